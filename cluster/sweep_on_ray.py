#!/usr/bin/env python3
# /// script
# requires-python = ">=3.10"
# dependencies = ["ray>=2.61,<3"]
# ///
"""Runs a sweep on a Ray cluster, and writes the very file that `simloop sweep` would.

The program itself checks the sweep and the rows that are there, and prints the summary. This script
only hands out shares, and appends their rows in order.
"""

import argparse
import fcntl
import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass
from logging import WARNING
from pathlib import Path
from typing import Any

# A share is made to take about this long. Starting one then costs little, and so does losing one.
SHARE_SECONDS = 10.0
# How many shares for each core may be running, or waiting for an earlier one.
SHARES_AHEAD = 16
RETRIES = 5
REPORT_EVERY_S = 10.0


class SweepError(Exception):
    """Ends the sweep with a message. Trying again would not help."""


class ShareLostError(Exception):
    """The program was killed while it did a share."""


@dataclass(frozen=True)
class Job:
    """All that a worker needs. It may share no folder with this machine."""

    program: bytes
    # Each file by its absolute path here, so that the paths between them hold in a copy.
    files: dict[str, bytes]
    folder: str
    sweep: str
    flags: list[str]
    fingerprint: str


def fingerprint_of(results: Path) -> str:
    return Path(f"{results.resolve()}.sweep").read_text()


def run_share(job: Job, runs: range) -> tuple[bytes, float]:
    """Runs on a worker. Returns the rows of `runs`, and the seconds that one run took."""
    with tempfile.TemporaryDirectory(prefix="simloop-") as scratch:
        root = Path(scratch, "root").resolve()

        def copy_of(path: str) -> Path:
            copy = root / Path(job.folder, path).relative_to("/")
            if not copy.resolve().is_relative_to(root):
                raise SweepError(f"{path} cannot be sent, since its `..` lead past the root")
            return copy

        copy_of(".").mkdir(parents=True)
        for path, contents in job.files.items():
            copy_of(path).parent.mkdir(parents=True, exist_ok=True)
            copy_of(path).write_bytes(contents)
        program, out = Path(scratch, "simloop"), Path(scratch, "share.csv")
        program.write_bytes(job.program)
        program.chmod(0o700)

        sweep = copy_of(job.sweep) if Path(job.sweep).is_absolute() else job.sweep
        flags = [f"--out={out}", f"--runs={runs.start}..{runs.stop}", "--threads=1", *job.flags]
        command = [str(program), "sweep", *flags, "--json", "--log=error", "--", str(sweep)]
        try:
            ended = subprocess.run(command, cwd=copy_of("."), capture_output=True, check=False)
        except OSError as error:
            raise SweepError(f"the program does not start on a worker: {error}") from None
        said = f"{runs.start}..{runs.stop}: {ended.stderr.decode(errors='replace').strip()}"
        # A signal that the program can catch gives the status 1.
        if ended.returncode < 0 or ended.returncode == 1:
            raise ShareLostError(f"the program ended with status {ended.returncode} in runs {said}")
        if ended.returncode != 0:
            raise SweepError(f"a worker cannot do the runs {said}")
        if fingerprint_of(out) != job.fingerprint:
            raise SweepError("a worker has other files; name them by relative paths")

        # The header may have line breaks in quotes, so it ends at the first one outside them.
        with out.open("rb") as rows:
            quotes = 0
            while (quotes := quotes + rows.readline().count(b'"')) % 2:
                pass
            return rows.read(), summary_in(ended.stdout)["wall_seconds"] / len(runs)


def summary_in(output: bytes) -> dict[str, Any]:
    """What `--json` has printed, among anything that a game prints."""
    start = output.rindex(b'{"runs":')
    summary: dict[str, Any] = json.loads(output[start:].splitlines()[0])
    return summary


def run_shares(job: Job, runs: range, share: int | None) -> Iterator[tuple[range, bytes]]:
    """Yields the rows of `runs`, share by share and in order. Ray repeats a share that is lost."""
    import ray

    task = ray.remote(run_share).options(max_retries=RETRIES, retry_exceptions=[ShareLostError])
    sent = ray.put(job)
    ahead: deque[tuple[range, Any]] = deque()
    running: list[Any] = []
    size = share or 1
    while runs or ahead:
        cores = max(1, int(ray.cluster_resources().get("CPU", 0)))
        # Shares that wait for a core tell a cluster that it may grow.
        while runs and len(running) < 2 * cores and len(ahead) < SHARES_AHEAD * cores:
            # The last shares are small, so that all cores end at about the same time.
            count = share or max(1, min(size, len(runs) // cores))
            running.append(task.remote(sent, runs[:count]))
            ahead.append((runs[:count], running[-1]))
            runs = runs[count:]
        done, running = ray.wait(running, timeout=REPORT_EVERY_S)
        for _, seconds_a_run in ray.get(done):
            size = max(1, min(8 * size, int(SHARE_SECONDS / seconds_a_run)))
        # An empty share lets the caller tell that it still waits.
        yield range(0), b""
        while ahead and ahead[0][1] not in running:
            first, result = ahead.popleft()
            yield first, ray.get(result)[0]


def fill(out: Path, job: Job, runs: range, options: argparse.Namespace) -> None:
    """Appends the rows of `runs` to `out`."""
    # Ray reads these as it is imported. Without the second, it would send this whole folder.
    os.environ.setdefault("RAY_USAGE_STATS_ENABLED", "0")
    os.environ.setdefault("RAY_ENABLE_UV_RUN_RUNTIME_ENV", "0")
    if not options.address:
        # In spite of its name, this makes a Ray on any system use the loopback address.
        os.environ.setdefault("RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER", "0")
    import ray
    from ray.exceptions import RayError, RayTaskError

    with out.open("ab") as rows:
        try:
            fcntl.flock(rows, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise SweepError(f"{out}: another sweep is writing it") from None
        try:
            if options.address:
                ray.init(address=options.address, logging_level=WARNING)
            else:
                ray.init(address="local", include_dashboard=False, logging_level=WARNING)
            started = told = time.monotonic()
            done = 0
            for share, text in run_shares(job, runs, options.share):
                rows.write(text)
                rows.flush()
                done += len(share)
                if (now := time.monotonic()) - told > REPORT_EVERY_S:
                    told, left_s = now, (now - started) * (len(runs) - done) / max(done, 1)
                    left = f"{left_s:.0f} s left" if done else "waiting for the first share"
                    print(f"{done} of {len(runs)} runs, {left}", file=sys.stderr)
            print(f"Ray did {done} runs in {time.monotonic() - started:.1f} s", file=sys.stderr)
        except RayError as error:
            cause = error.cause if isinstance(error, RayTaskError) else error
            raise SweepError(f"{cause}\nThe same command goes on from the rows so far.") from None
        finally:
            ray.shutdown()


def read_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=(__doc__ or "").partition("\n")[0])
    add = parser.add_argument
    add("sweep", help="a sweep file")
    add("--out", type=Path, help="the CSV file to write, or to go on with [the sweep's, in .csv]")
    add("--html", help="draw the results on this page")
    add("--time-limit", metavar="SECONDS", help="give up a run after this much wall time")
    add("--program", default="simloop", help="simloop, or a game with its command line [simloop]")
    add("--address", default=os.environ.get("RAY_ADDRESS"), help="the cluster [a new local Ray]")
    add("--share", type=int, metavar="N", help="the runs in a share [about 10 s worth]")
    add("--file", action="append", default=[], help="another file that the game reads, to send")
    options = parser.parse_args()
    if options.share is not None and options.share < 1:
        parser.error("a share needs at least one run")
    return options


def run_sweep(options: argparse.Namespace) -> int:
    program = shutil.which(options.program)
    if program is None:
        raise SweepError(f"there is no program `{options.program}`; name it with --program")
    out = options.out or Path(options.sweep).with_suffix(".csv")
    flags = [f"--time-limit={options.time_limit}"] if options.time_limit else []
    page = [f"--html={options.html}"] if options.html else []
    here = [program, "sweep", f"--out={out}", *flags, *page]

    # With no run to do, the program checks everything, and leaves the file ready for more rows.
    command = [*here, "--runs=0..0", "--json", "--", options.sweep]
    checked = subprocess.run(command, stdout=subprocess.PIPE, check=False)
    if checked.returncode != 0:
        return checked.returncode
    summary = summary_in(checked.stdout)
    if runs := range(summary["rows"], summary["runs"]):
        paths = [Path.cwd() / name for name in summary["files"] + options.file]
        job = Job(
            program=Path(program).read_bytes(),
            files={str(path): path.read_bytes() for path in paths},
            folder=str(Path.cwd()),
            sweep=options.sweep,
            flags=flags,
            fingerprint=fingerprint_of(out),
        )
        fill(out, job, runs, options)
    # This also repeats one of the cluster's rows here, and fails if it differs.
    return subprocess.run([*here, "--", options.sweep], check=False).returncode


def main() -> int:
    try:
        return run_sweep(read_options())
    except (SweepError, OSError) as error:
        print(f"error: {error}", file=sys.stderr)
        return 2
    except KeyboardInterrupt:
        print("error: the sweep was interrupted; the same command goes on", file=sys.stderr)
        return 1


if __name__ == "__main__":
    sys.exit(main())
