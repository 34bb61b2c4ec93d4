"""Runs the built program, in a scratch folder and for a limited time."""

import os
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
RELEASED = ROOT / "tests" / "released"
# A scenario with every released section and kind of thing.
WORLD = RELEASED / "world.toml"
# No run or server lasts longer than this, even on a slow machine.
TIME_LIMIT_S = 120


class Unreadable(Exception):
    """The product did not answer in a way that says what it offers."""


@dataclass(frozen=True)
class Product:
    simloop: Path

    def run(self, *words: str | Path, stdin: str = "") -> subprocess.CompletedProcess[str]:
        with scratch_folder() as folder:
            return subprocess.run(
                [self.simloop, *words],
                input=stdin,
                capture_output=True,
                encoding="utf-8",
                cwd=folder,
                env={**os.environ, "NO_COLOR": "1"},
                timeout=TIME_LIMIT_S,
            )

    def output(self, *words: str | Path, stdin: str = "") -> str:
        """The standard output of a run that must succeed."""
        result = self.run(*words, stdin=stdin)
        if result.returncode != 0:
            command = " ".join(map(str, words))
            raise Unreadable(f"`simloop {command}` failed:\n{result.stderr.strip()}")
        return result.stdout

    def run_scenario(self, text: str, *flags: str) -> subprocess.CompletedProcess[str]:
        with scratch_folder() as folder:
            (folder / "scenario.toml").write_text(text, encoding="utf-8")
            return self.run("run", folder / "scenario.toml", "--threads", "1", *flags)


@contextmanager
def scratch_folder() -> Iterator[Path]:
    with tempfile.TemporaryDirectory() as folder:
        yield Path(folder)
