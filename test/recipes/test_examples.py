"""Every example runs straight from `sluice init`, passes `sluice check`, and gives one answer wherever it runs."""

from __future__ import annotations

import os
import random
import subprocess
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

from harness import BINARY, PLAIN_PYTHON, RecipeTest, spread

LISTING = subprocess.run([BINARY, "init", "--list"], capture_output=True, text=True, check=True).stdout
NAMES = [line.split()[0] for line in LISTING.splitlines()]


def contents(output: Path) -> dict[str, list[bytes]]:
    """The lines of each folder of an output, with a table's header only once."""
    folders: dict[str, list[bytes]] = {}
    for part in sorted(output.rglob("part-*")):
        lines = folders.setdefault(str(part.parent.relative_to(output)), [])
        lines += part.read_bytes().splitlines()[part.suffix == ".csv" and bool(lines) :]
    return folders


class ExamplesTest(RecipeTest):
    cluster: list[str]

    @classmethod
    def setUpClass(cls) -> None:
        """Start a coordinator and two executors. An address of their own keeps them apart from other tests' daemons."""
        temporary = tempfile.TemporaryDirectory()
        cls.addClassCleanup(temporary.cleanup)
        folder = Path(temporary.name)
        address = "127.{}.{}.{}:24222".format(*random.SystemRandom().choices(range(1, 255), k=3))
        (folder / "token").write_text(os.urandom(16).hex())
        token = f"--token-file={folder / 'token'}"
        cls.cluster = [f"--cluster=nats://{address}", token]
        environment = {"PATH": f"{PLAIN_PYTHON}:{os.environ['PATH']}", "XDG_CONFIG_HOME": str(folder)}
        for name, ready, flags in (
            ("head", "in charge", ["coordinator", f"--listen={address}", token]),
            ("a", "ready for work", ["executor", "--name=a", "--slots=2", *cls.cluster]),
            ("b", "ready for work", ["executor", "--name=b", "--slots=2", *cls.cluster]),
        ):
            log = folder / f"{name}.log"
            with log.open("w") as file:
                command = [BINARY, *flags, f"--data={folder / name}"]
                daemon = subprocess.Popen(command, stderr=file, env=os.environ | environment)
            cls.addClassCleanup(daemon.wait)
            cls.addClassCleanup(daemon.kill)
            deadline = time.monotonic() + 120
            while ready not in log.read_text():
                assert daemon.poll() is None and time.monotonic() < deadline, log.read_text()
                time.sleep(0.02)

    def test_there_are_at_least_25(self) -> None:
        self.assertGreaterEqual(len(NAMES), 25)

    def try_example(self, name: str) -> None:
        job = self.init(name)
        self.succeed("run", job, "--slots=1", "--output=alone")
        one, expected = contents(self.folder / "alone"), (job.parent / "expected.txt").read_text()
        if one.get(".") != expected.encode().splitlines():  # A result in subfolders is printed in another form.
            self.assertEqual(self.succeed("run", job, "--slots=1", "--output=-"), expected)

        checked = self.sluice("check", job)
        self.assertEqual(checked.returncode, 0, checked.stderr)
        self.assertNotIn("warning", checked.stderr)

        size = sum(file.stat().st_size for file in (job.parent / "input").rglob("*"))
        spread(job, max(size // 2, 200))
        self.succeed("run", job, *self.cluster, "--output=together")
        other = contents(self.folder / "together")
        self.assertTrue(any(one.values()))
        self.assertEqual(*({folder: sorted(lines) for folder, lines in each.items()} for each in (one, other)))


def case_for(name: str) -> Callable[[ExamplesTest], None]:
    return lambda self: self.try_example(name)


for example in NAMES:
    setattr(ExamplesTest, f"test_{example.replace('-', '_')}", case_for(example))
