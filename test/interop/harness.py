"""Run the built binary in a temporary folder, for tests that exchange files with other tools."""

from __future__ import annotations

import json
import os
import subprocess
import tempfile
import unittest
from pathlib import Path

BINARY = os.environ.get("SLUICE_TEST_BINARY", str(Path(__file__).resolve().parents[2] / "bin" / "sluice"))


class SluiceTest(unittest.TestCase):
    """Gives each test an empty folder, in which its jobs run."""

    def setUp(self) -> None:
        temporary = tempfile.TemporaryDirectory()
        self.addCleanup(temporary.cleanup)
        self.folder = Path(temporary.name)
        self.output = self.folder / "out"

    def sluice(self, *arguments: str) -> subprocess.CompletedProcess[str]:
        homes = {"XDG_STATE_HOME": str(self.folder / ".state"), "XDG_CACHE_HOME": str(self.folder / ".cache")}
        return subprocess.run(
            [BINARY, *arguments], cwd=self.folder, env=os.environ | homes, capture_output=True, text=True, timeout=600
        )

    def write_job(self, **keys: object) -> None:
        """Write job.toml. Values are strings, numbers, booleans or lists. The output is replaced on each run."""
        keys = {"output": "out", "if_exists": "replace"} | keys
        text = "".join(f"{key} = {json.dumps(value, ensure_ascii=False)}\n" for key, value in keys.items())
        (self.folder / "job.toml").write_text(text, encoding="utf-8")

    def run_job(self, *flags: str, **keys: object) -> list[Path]:
        """Run a job that must succeed, and return its part files in order."""
        self.write_job(**keys)
        result = self.sluice("run", "job.toml", *flags)
        self.assertEqual(result.returncode, 0, result.stderr)
        return sorted(self.output.rglob("part-*"))

    def fail_job(self, *flags: str, **keys: object) -> str:
        """Run a job that must fail and publish nothing, and return its stderr."""
        self.write_job(**(keys | {"output": "failed"}))
        result = self.sluice("run", "job.toml", *flags)
        self.assertNotEqual(result.returncode, 0, result.stderr)
        self.assertFalse((self.folder / "failed").exists())
        return result.stderr

    def mapper_lines(self, *flags: str, **keys: object) -> list[str]:
        """Return the lines that a job's mappers receive, in input order."""
        parts = self.run_job(*flags, mapper="cat", **keys)
        return b"".join(part.read_bytes() for part in parts).decode().split("\n")[:-1]
