"""The driver against real Ray nodes. `.ci/cluster` runs this, in a network with only loopback."""

import os
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import time
import unittest
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
DRIVER = str(ROOT / "cluster/sweep_on_ray.py")
SIMLOOP = os.environ["SIMLOOP"]
ADDRESS = "127.0.0.1:6379"
PATIENCE_S = 300
SWEEP = """
scenario = "../worlds/base.toml"
seeds = {seeds}
ticks = 10
report = ["things.pilot.health", "power.consumed_j"]
vary = {{ "thing.heater.watts" = [500, 2500], "event.0.tick" = [2, 1000] }}
"""


def wait_until(condition: Callable[[], bool]) -> None:
    deadline = time.monotonic() + PATIENCE_S
    while not condition():
        if time.monotonic() > deadline:
            raise TimeoutError
        time.sleep(0.02)


def processes_of(node: str) -> Iterator[tuple[int, bytes]]:
    """The id and the command of each process that has inherited the node's name."""
    for process in Path("/proc").glob("[0-9]*"):
        with suppress(OSError):
            if f"TEST_NODE={node}".encode() in (process / "environ").read_bytes().split(b"\0"):
                yield int(process.name), (process / "cmdline").read_bytes()


def kill(node: str) -> None:
    """Ends a node with no warning, as a power cut would."""
    # Ray's workers overwrite their environment with their title, and end with their node.
    for process, _ in list(processes_of(node)):
        with suppress(ProcessLookupError):
            os.kill(process, signal.SIGKILL)


class DriverTest(unittest.TestCase):
    def setUp(self) -> None:
        interfaces = [name for _, name in socket.if_nameindex()]
        self.assertEqual(interfaces, ["lo"], "Ray must have only loopback; run .ci/cluster")
        self.folder = Path(tempfile.mkdtemp(prefix="ray"))
        self.addCleanup(shutil.rmtree, self.folder, ignore_errors=True)
        self.environment = os.environ | {"HOME": str(self.folder), "RAY_TMPDIR": str(self.folder)}
        self.environment.pop("RAY_ADDRESS", None)
        self.files = self.folder / "my files"
        for folder in ["worlds", "sweeps"]:
            (self.files / folder).mkdir(parents=True)
        shutil.copy(ROOT / "assets/starter.toml", self.files / "worlds/base.toml")
        shutil.copy(ROOT / "assets/deck.txt", self.files / "worlds")
        self.out = self.files / "results.csv"

    def on_one_machine(self, seeds: int) -> bytes:
        (self.files / "sweeps/a.toml").write_text(SWEEP.format(seeds=seeds))
        command = [SIMLOOP, "sweep", "sweeps/a.toml", "--out=alone.csv"]
        subprocess.run(command, cwd=self.files, check=True, stdout=subprocess.DEVNULL)
        return (self.files / "alone.csv").read_bytes()

    def drive(self, python: list[str], *flags: str) -> subprocess.Popen[bytes]:
        words = [DRIVER, "sweeps/a.toml", "--out=results.csv", f"--program={SIMLOOP}", *flags]
        driver = subprocess.Popen([*python, *words], cwd=self.files, env=self.environment)
        self.addCleanup(driver.kill)
        return driver

    def start_node(self, name: str, *flags: str) -> None:
        """Starts a node to which the sweep's folder looks empty, as on another machine."""
        self.addCleanup(kill, name)
        start = ["ray", "start", "--node-ip-address=127.0.0.1", "--disable-usage-stats", *flags]
        start += ["--num-cpus=1", "--object-store-memory=600000000"]
        hide = ["unshare", "--mount", "sh", "-c", 'mount -t tmpfs none "$0" && exec "$@"']
        subprocess.run(
            [*hide, self.files, *start],
            env=self.environment | {"TEST_NODE": name, "TMPDIR": str(self.folder)},
            cwd=self.folder,
            check=True,
            stdout=subprocess.DEVNULL,
        )

    def test_two_nodes_write_the_same_file_though_one_is_killed(self) -> None:
        wanted = self.on_one_machine(seeds=20)
        # The nodes and the driver find this cluster's token in their home, the scratch folder.
        token = ["ray", "get-auth-token", "--generate"]
        subprocess.run(token, env=self.environment, check=True, stdout=subprocess.DEVNULL)
        self.start_node("head", "--head", "--port=6379", "--include-dashboard=false")
        self.start_node("second", f"--address={ADDRESS}")
        driver = self.drive([sys.executable], f"--address={ADDRESS}", "--share=4")

        def is_in_a_share() -> bool:
            """Stops the program on the second node, so that its share is sure to be lost."""
            self.assertIsNone(driver.poll(), "the second node has had no share")
            shares = [process for process, words in processes_of("second") if b"--runs=" in words]
            with suppress(ProcessLookupError):
                for process in shares:
                    os.kill(process, signal.SIGSTOP)
                return bool(shares)
            return False

        wait_until(lambda: self.out.exists() and self.out.read_bytes().count(b"\n") > 1)
        wait_until(is_in_a_share)
        kill("second")
        self.assertEqual(driver.wait(PATIENCE_S), 0)
        self.assertEqual(self.out.read_bytes(), wanted)

    def test_the_documented_command_starts_a_local_ray_and_goes_on_after_a_kill(self) -> None:
        wanted = self.on_one_machine(seeds=10)
        self.out.write_bytes(wanted[: len(wanted) // 3])
        self.assertEqual(self.drive(["uv", "run"], "--html=a.html").wait(PATIENCE_S), 0)
        self.assertEqual(self.out.read_bytes(), wanted)
        self.assertIn('"rows":40', (self.files / "a.html").read_text())

    def test_a_file_of_another_sweep_is_refused(self) -> None:
        self.out.write_bytes(other := self.on_one_machine(seeds=1))
        (self.files / "sweeps/a.toml").write_text(SWEEP.format(seeds=2))
        self.assertEqual(self.drive([sys.executable]).wait(PATIENCE_S), 2)
        self.assertEqual(self.out.read_bytes(), other)


if __name__ == "__main__":
    unittest.main()
