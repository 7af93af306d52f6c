"""Run recipes as a user does: copied out of the built binary into an empty folder, with --input and --set."""

from __future__ import annotations

import csv
import os
import re
import subprocess
import sys
import tempfile
import unittest
from collections.abc import Iterable, Sequence
from pathlib import Path

BINARY = os.environ.get("SLUICE_TEST_BINARY", str(Path(__file__).resolve().parents[2] / "bin" / "sluice"))
# Recipes run in a virtualenv with no packages, which the Makefile makes, so that they cannot come to rely on any.
PLAIN_PYTHON = Path(sys.prefix) / "plain" / "bin"

Table = list[dict[str, str]]


def read_table(folder: Path) -> Table:
    """The rows of a folder's CSV parts, in order."""
    parts = sorted(folder.glob("part-*.csv"))
    assert parts, f"{folder} has no CSV parts"
    return [row for part in parts for row in csv.DictReader(part.read_text(encoding="utf-8").splitlines(keepends=True))]


def spread(job: Path, split_size: int) -> None:
    """Make a job file's steps use small splits and two reducers, as they would on a large table."""
    text = re.sub(r'(?m)^(reducers *= \{ default = )""', r"\g<1>2", job.read_text())
    head, *steps = re.split(r"(?m)^(?=\[\[step\]\])", text)

    def changed(step: str) -> str:
        keys = set(re.findall(r"(?m)^(\w+) *=", step))
        added = "" if keys & {"split_size", "lines_per_task"} else f"split_size = {split_size}\n"
        if keys & {"reducer", "sort", "total_order"} and "reducers" not in keys:
            added += "reducers = 2\n"
        first, rest = step.split("\n", 1)
        return f"{first}\n{added}{rest}"

    job.write_text(head + "".join(map(changed, steps)) if steps else changed(head))


class RecipeTest(unittest.TestCase):
    """Gives each test an empty folder, in which its commands run."""

    maxDiff = 4000

    def setUp(self) -> None:
        temporary = tempfile.TemporaryDirectory()
        self.addCleanup(temporary.cleanup)
        self.folder = Path(temporary.name)
        self.environment = {name: value for name, value in os.environ.items() if not name.startswith("SLUICE_")} | {
            "PATH": f"{PLAIN_PYTHON}:{os.environ['PATH']}",
            "XDG_STATE_HOME": str(self.folder / ".state"),
            "XDG_CONFIG_HOME": str(self.folder / ".config"),
            "XDG_CACHE_HOME": str(Path(sys.prefix) / "cache"),  # Shared, so that a recipe's packages install once.
        }

    def sluice(self, *arguments: object) -> subprocess.CompletedProcess[str]:
        command = [BINARY, *map(str, arguments)]
        return subprocess.run(
            command, cwd=self.folder, env=self.environment, capture_output=True, text=True, timeout=900
        )

    def succeed(self, *arguments: object) -> str:
        result = self.sluice(*arguments)
        self.assertEqual(result.returncode, 0, result.stderr)
        return result.stdout

    def init(self, name: str) -> Path:
        """The job file of this test's copy of an example."""
        if not (self.folder / name).exists():
            self.succeed("init", "--example", name, name)
        return self.folder / name / "job.toml"

    def write_table(self, name: str, header: Sequence[str], rows: Iterable[Iterable[object]]) -> Path:
        with (self.folder / name).open("w", newline="", encoding="utf-8") as file:
            csv.writer(file).writerows([header, *rows])
        return self.folder / name

    def attempt(self, name: str, table: Path | None, settings: dict[str, object]) -> tuple[Path, int, str]:
        output = Path(tempfile.mkdtemp(dir=self.folder)) / "out"
        flags = [f"--set={key}={value}" for key, value in settings.items()] + ([f"--input={table}"] if table else [])
        result = self.sluice("run", self.init(name), "--output", output, *flags)
        return output, result.returncode, result.stderr

    def run_recipe(self, name: str, table: Path | None, /, **settings: object) -> Path:
        """Run a recipe on a table, or on its own sample, and return the output folder."""
        output, status, said = self.attempt(name, table, settings)
        self.assertEqual(status, 0, said)
        return output

    def try_once(self, name: str) -> None:
        """Spare a recipe that is meant to fail its retries, and the search for the line that fails."""
        job = self.init(name)
        job.write_text("attempts = 1\n" + job.read_text().removeprefix("attempts = 1\n"))

    def refuse(self, name: str, table: Path | None, /, **settings: object) -> str:
        """Run a recipe that must fail with a plain message and publish nothing, and return its stderr."""
        output, status, said = self.attempt(name, table, settings)
        self.assertNotEqual(status, 0, said)
        self.assertFalse(output.exists())
        self.assertNotIn("Traceback", said)
        return said
