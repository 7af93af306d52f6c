#!/usr/bin/env python3
"""Run seeded random jobs on real Hadoop Streaming and on Sluice, and compare parts and counters."""

from __future__ import annotations

import argparse
import base64
import json
import os
import runpy
import shlex
import subprocess
import sys
import tempfile
import urllib.parse
from pathlib import Path
from typing import Any

import jobs
from builder import Job

HERE = Path(__file__).resolve().parent
CHECKS = runpy.run_path(str(HERE.parent / "run"))
FRAMEWORK_GROUP = CHECKS["FRAMEWORK_GROUP"]
# The groups and counters that describe the engine rather than the job.
ENGINE_GROUPS = ("File ", "Job Counters", "Shuffle Errors")
FIXED_COUNTERS = ["Map input records", "Map output records", "Reduce input groups", "Reduce output records"]


class Hadoop:
    """One JVM, whose working folder is emptied for each job."""

    def __init__(self, scratch: Path) -> None:
        self.folder = scratch / "hadoop"
        self.folder.mkdir()
        self.options = [
            f"-Dhadoop.tmp.dir={scratch}/tmp",
            f"-Dmapreduce.jobtracker.staging.root.dir={scratch}/staging",
            "-Dmapreduce.task.io.sort.mb=1",
            "-Dfs.file.impl.disable.cache=true",  # A cached file system keeps the first job's block size.
        ]
        env = {
            **os.environ,
            "LC_ALL": "C.UTF-8",
            "MAIN": str(HERE / "Session.java"),
            "JAVA_OPTS": "-XX:TieredStopAtLevel=1",
        }
        self.process = subprocess.Popen(
            ["nice", HERE / "hadoop-streaming"], cwd=self.folder, env=env, stdin=subprocess.PIPE, stdout=subprocess.PIPE
        )

    def run(self, job: Job) -> tuple[int, str]:
        assert self.process.stdin and self.process.stdout
        subprocess.run(["find", ".", "-mindepth", "1", "-ignore_readdir_race", "-delete"], cwd=self.folder, check=True)
        job.lay_out(self.folder)
        self.process.stdin.write(" ".join(map(urllib.parse.quote_plus, self.options + job.args())).encode() + b"\n")
        self.process.stdin.flush()
        log = ""
        for line in self.process.stdout:
            if line.startswith(b"exit "):
                return int(line.split()[1]), log
            log += line.decode(errors="replace")
        sys.exit(f"Hadoop stopped:\n{log}")

    def close(self) -> None:
        self.process.communicate()


def expectation(job: Job, status: int, log: str, folder: Path) -> dict[str, Any]:
    """Put what Hadoop did in the form of a case's `expect`."""
    if status != 0:
        return {"ok": False}
    counters = {
        name: group for name, group in CHECKS["read_counters"](log).items() if not name.startswith(ENGINE_GROUPS)
    }
    framework = counters.get(FRAMEWORK_GROUP, {})
    fixed = FIXED_COUNTERS + ([] if framework.get("Combine input records") else ["Reduce input records"])
    counters[FRAMEWORK_GROUP] = {name: framework[name] for name in fixed if name in framework}
    parts = {name: blob(data) for name, data in CHECKS["read_parts"](folder / "out").items()}
    return {"ok": True, "parts": parts, "compare": job.compare, "counters": counters}


def blob(data: bytes) -> dict[str, Any]:
    try:
        return {"text": data.decode()}
    except UnicodeDecodeError:
        return {"base64": base64.b64encode(data).decode()}


def keep(folder: Path, name: str, case: dict[str, Any], log: str) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    named = {"name": name, "about": "A random job that once differed."} | case
    (folder / f"{name}.json").write_text(json.dumps(named, indent=1, ensure_ascii=False) + "\n")
    (folder / f"{name}.log").write_text(log)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sluice", type=os.path.abspath, help="the binary to test")
    parser.add_argument("--first", type=int, default=0, help="the first seed")
    parser.add_argument("--count", type=int, default=400, help="how many jobs")
    parser.add_argument(
        "--keep", type=Path, metavar="DIR", help="write each job that differs as a case, with Hadoop's log"
    )
    options = parser.parse_args()

    different = refused = 0
    with tempfile.TemporaryDirectory(prefix="oracle-") as scratch:
        os.environ.update(XDG_STATE_HOME=f"{scratch}/state", XDG_CACHE_HOME=f"{scratch}/cache", HADOOP_CONF_DIR="")
        hadoop = Hadoop(Path(scratch))
        for seed in range(options.first, options.first + options.count):
            job = jobs.make(seed)
            status, log = hadoop.run(job)
            refused += status != 0
            files = {name: blob(data) | {"exec": True} for name, data in job.files.items()}
            case = {"args": job.args(), "files": files, "expect": expectation(job, status, log, hadoop.folder)}
            if problems := CHECKS["check"](case, [options.sluice, "streaming"]):
                different += 1
                print(f"DIFFERS seed {seed}: {shlex.join(job.args())}", *problems, sep="\n    ", flush=True)
                if options.keep:
                    keep(options.keep, f"seed-{seed}", case, log)
        hadoop.close()
    print(f"Hadoop failed {refused} of the jobs, and Sluice must fail those too.")
    print(f"{options.count - different} passed, {different} failed")
    return 1 if different else 0


if __name__ == "__main__":
    sys.exit(main())
