"""Random jobs that use many of Streaming's features at once."""

from __future__ import annotations

import io
import struct
import tarfile
import zipfile

from builder import LIB, NUMBERS, Job

NAMES = [b"abcd", b"abce", b"Bxyz", "éa→".encode(), b"zzzz"]


def read_rows(job: Job, separator: str) -> list[bool]:
    """Get rows of four fields to the mapper in any format. Say which of its fields are numbers."""
    kind = job.rng.choice(["text", "keyed", "delimited", "pairs", "nline", "combine"])

    def make() -> bytes:
        pools = NAMES, NUMBERS, NAMES, NUMBERS
        rows = [separator.encode().join(map(job.rng.choice, pools)) for _ in range(job.rng.randint(1, 30))]
        return b";;;".join(rows) if kind == "delimited" else job.text(rows)

    job.input(make, suffixes=("",) if kind == "nline" else ("", "", ".gz", ".deflate"))
    job.maybe(0.5, "fs.local.block.size", 64, 200)
    job.define("stream.map.input.field.separator", separator)
    if kind == "keyed":
        job.define("stream.map.input.ignoreKey", "false")
    if kind == "delimited":
        job.define("textinputformat.record.delimiter", ";;;")
    if kind == "pairs":
        job.options += ["-inputformat", "KeyValueTextInputFormat"]
        job.define("mapreduce.input.keyvaluelinerecordreader.key.value.separator", separator)
    if kind == "nline":
        job.options += ["-inputformat", LIB + "NLineInputFormat"]
        job.define("mapreduce.input.lineinputformat.linespermap", 9)
    if kind == "combine":
        job.options += ["-inputformat", LIB + "CombineTextInputFormat"]
        job.maybe(0.5, "mapreduce.input.fileinputformat.split.maxsize", 150)
    offset = [True] if kind in ("keyed", "nline", "combine") else []
    return [*offset, False, True, False, True]


def shuffle_keys(job: Job, separator: str, numeric: list[bool]) -> None:
    """Partition and order keys that have these fields."""
    job.define("mapreduce.map.output.key.field.separator", separator)
    if job.chance(0.6):
        job.options += ["-partitioner", LIB + "KeyFieldBasedPartitioner"]
        job.maybe(0.8, "mapreduce.partition.keypartitioner.options", "-k1,1", "-k2,2", "-k1.2,1.3 -k3", "-k1,2")
    if job.chance(0.6):
        fields = job.rng.choices(range(len(numeric)), k=job.rng.randint(1, 2))
        specs = [f"-k{n + 1},{n + 1}{job.rng.choice(['n', 'nr', 'r'] if numeric[n] else ['', 'r'])}" for n in fields]
        job.define("mapreduce.job.output.key.comparator.class", LIB + "KeyFieldBasedComparator")
        job.define("mapreduce.partition.keycomparator.options", " ".join([*specs, "-k1"]))
        job.maybe(0.3, "mapreduce.job.output.group.comparator.class", LIB + "KeyFieldBasedComparator")


def mixtures(job: Job) -> None:
    """Any input format, key, partitioner, order, combiner and output together."""
    separator = job.rng.choice("\t,:")
    numeric = read_rows(job, separator)
    fields = job.rng.randint(1, len(numeric))
    job.options += ["-mapper", job.rng.choice(["cat", job.script("noisy.sh")])]
    job.define("stream.map.output.field.separator", separator)
    job.define("stream.num.map.output.key.fields", fields)
    shuffle_keys(job, separator, numeric[:fields])
    tabs = fields if separator == "\t" else 1
    if job.chance(0.4):
        job.options += ["-combiner", job.rng.choice(["cat", LIB + "IdentityReducer"])]
        job.define("stream.num.reduce.output.key.fields", tabs)
    reducers = [f"{job.script('order.sh')} 1-{tabs}", f"{job.script('side.sh')} sub/dir", LIB + "IdentityReducer"]
    job.options += ["-reducer", job.rng.choice(reducers)]
    job.reducers(1, 2, 5)
    job.output_settings()


def typed_value(job: Job, depth: int = 0) -> bytes:
    """Give a value of any of typedbytes' types."""
    rng, text = job.rng, job.rng.choice([*NAMES, b"", b"a\tb"])
    code = rng.randrange(8 if depth > 1 else 11)
    if code in (0, 7):
        return struct.pack(">Bi", code, len(text)) + text
    if code < 5:
        return struct.pack(">B" + "b?iq"[code - 1], code, rng.choice([0, 1, -7, 100]))
    if code < 7:
        return struct.pack(">B" + "fd"[code - 5], code, rng.choice([0.1, -2.5, 1e7, 1e-4, 3, float("inf")]))
    items = [typed_value(job, depth + 1) for _ in range(rng.randrange(4))]
    if code == 10:  # Java sorts a map, so its keys must be of one type.
        form = rng.choice([b"\x07\0\0\0\1%c", b"\x03\0\0\0%c"])
        items = [form % rng.choice(b"\x09abz") + item for item in items]
    if code == 9:
        return b"\x09" + b"".join(items) + b"\xff"
    return struct.pack(">Bi", code, len(items)) + b"".join(items)


def typed(job: Job) -> None:
    """A mapper's own typedbytes, through the shuffle and into text."""
    job.input(lambda: b"", most=1)
    job.files["job/pairs"] = b"".join(typed_value(job) for _ in range(40))
    job.define("stream.map.output", "typedbytes")
    job.options += ["-file", "job/pairs", "-mapper", "cat pairs"]
    if job.chance(0.6):
        job.options += ["-reducer", "cat"]
        if job.chance(0.6):
            job.define("stream.reduce.input", "typedbytes")
            job.define("stream.reduce.output", "typedbytes")
    job.reducers(0, 1, 3)


def archive(suffix: str, members: dict[str, bytes]) -> bytes:
    packed = io.BytesIO()
    if suffix in (".zip", ".jar"):
        with zipfile.ZipFile(packed, "w") as zipped:
            for name, content in members.items():
                zipped.writestr(name, content)
    else:
        with tarfile.open(fileobj=packed, mode="w" if suffix == ".tar" else "w:gz") as tar:
            for name, content in members.items():
                info = tarfile.TarInfo(name)
                info.size, info.mode = len(content), 0o755
                tar.addfile(info, io.BytesIO(content))
    return packed.getvalue()


def shipments(job: Job) -> None:
    """Files, folders and archives, by every option, and where a program is sought."""
    job.input(lambda: job.text(job.rows("\t", range(3))), most=1)
    suffix, alias = job.rng.choice([".zip", ".jar", ".tar", ".tar.gz", ".tgz"]), job.rng.choice(["", "#lib"])
    job.files[f"job/pack{suffix}"] = archive(
        suffix, {"bin/run": b'#!/bin/sh\nexec /bin/cat "$@"\n', "d/t": b"packed\n"}
    )
    job.files |= {"job/one": b"one\n", "job/folder/two": b"two\n"}
    if job.chance(0.7) or not alias:
        job.generic += ["-archives", f"job/pack{suffix}{alias}", "-files", "job/one#uno,job/folder"]
    else:
        job.options += ["-cacheArchive", f"job/pack{suffix}#lib", "-cacheFile", "job/one#uno", "job/folder#folder"]
    root = alias[1:] or f"pack{suffix}"
    job.options += ["-mapper", f"{job.rng.choice(['cat', f'{root}/bin/run'])} - uno folder/two {root}/d/t"]
    if job.chance(0.4):
        job.options += ["-cmdenv", "PATH=/nowhere"]
    job.reducers(0, 2)
