"""The parts from which random Streaming jobs are built."""

from __future__ import annotations

import bz2
import gzip
import zlib
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from random import Random

LIB = "org.apache.hadoop.mapred.lib."
CODECS = "org.apache.hadoop.io.compress."
TEXT = "org.apache.hadoop.io.Text"
OLD_NAMES = {
    "mapreduce.job.reduces": "mapred.reduce.tasks",
    "mapreduce.job.output.key.comparator.class": "mapred.output.key.comparator.class",
    "mapreduce.map.output.key.field.separator": "map.output.key.field.separator",
    "mapreduce.partition.keypartitioner.options": "mapred.text.key.partitioner.options",
    "mapreduce.partition.keycomparator.options": "mapred.text.key.comparator.options",
    "mapreduce.input.fileinputformat.split.minsize": "mapred.min.split.size",
    "mapreduce.input.fileinputformat.split.maxsize": "mapred.max.split.size",
    "mapreduce.input.lineinputformat.linespermap": "mapred.line.input.format.linespermap",
    "mapreduce.input.keyvaluelinerecordreader.key.value.separator": "key.value.separator.in.input.line",
    "mapreduce.output.textoutputformat.separator": "mapred.textoutputformat.separator",
    "mapreduce.output.fileoutputformat.compress": "mapred.output.compress",
    "mapreduce.output.fileoutputformat.compress.codec": "mapred.output.compression.codec",
    "mapreduce.fieldsel.data.field.separator": "mapred.data.field.separator",
}
WORDS = [
    *"a b ab abc B zebra é → 😀 ｚ 0 7 12 -3 x.y p,q k=v a:b".encode().split(),
    *(b"", b"", b" ", b"two words", b"\xff", b"\xe2\x86", b"\xed\xa0\x80", b"\x00", b"\xef\xbb\xbf"),
]
NUMBERS = b"0 1 2 9 10 11 100 -1 -2 -10 1.5 1.25 -1.5 0.5 1.50 2.0 -0 -0.25 12345678901234567890".split()
SEPARATORS = ["\t", "\t", ",", ".", " ", ":", "|", "::", "→", "ab"]
COMPRESS: dict[str, Callable[[bytes], bytes]] = {".gz": gzip.compress, ".bz2": bz2.compress, ".deflate": zlib.compress}

# Each shows in its output what it was given.
SCRIPTS = {
    "hex.sh": "od -An -v -tx1 | tr -d ' \\n'; echo",
    "split.sh": 'cksum | sed "s|^|${mapreduce_map_input_file##*/} $map_input_start $map_input_length\t|"',
    "count.sh": 'cat; printf \'reporter:counter:%s,%s,%s\\n\' "$1" \'a b\' 3 g "$2" "$3" >&2',
    "vars.sh": 'cat >/dev/null; for name; do printenv "$name" || echo "no $name"; done',
    "order.sh": 'cut -f "$1" | cat -n',
    "noisy.sh": "cat; printf '9%%\\rreporter:counter:g,cr,1\\r"
    "reporter:counter:g,crlf,2\\r\\nreporter:counter:g,last,3' >&2",
    "side.sh": 'd=${mapreduce_task_output_dir#file:}/$1; mkdir -p "$d"; '
    'sort | tee "$d/$mapred_task_is_map$mapred_task_partition"',
    "args.sh": "cat >/dev/null; printf '<%s>\\n' \"$@\"",
}


@dataclass
class Job:
    """A command line and its files."""

    rng: Random
    files: dict[str, bytes] = field(default_factory=dict)
    generic: list[str] = field(default_factory=list)
    options: list[str] = field(default_factory=list)
    # How parts are compared, as in ../README.md.
    compare: str = "lines"

    def args(self) -> list[str]:
        return [*self.generic, *self.options, "-output", "out"]

    def lay_out(self, root: Path) -> None:
        for name, content in self.files.items():
            (root / name).parent.mkdir(parents=True, exist_ok=True)
            (root / name).write_bytes(content)
            (root / name).chmod(0o755)

    def chance(self, share: float) -> bool:
        return self.rng.random() < share

    def define(self, name: str, value: object) -> None:
        """Set a property by any of its names, in any of the ways."""
        text = f"{OLD_NAMES.get(name, name) if self.chance(0.3) else name}={value}"
        if self.chance(0.15):
            self.options += ["-jobconf", text]
        else:
            self.generic += ["-D", text] if self.chance(0.8) else [f"-D{text}"]

    def maybe(self, share: float, name: str, *values: object) -> None:
        if self.chance(share):
            self.define(name, self.rng.choice(values))

    def script(self, name: str) -> str:
        self.files[f"job/{name}"] = f"#!/bin/sh\n{SCRIPTS[name]}\n".encode()
        if "-files" in self.generic:  # Only the first counts.
            self.options += ["-file", f"job/{name}"]
        else:
            self.generic += ["-files", f"job/{name}"]
        return name

    def reducers(self, *choices: int) -> int:
        count = self.rng.choice(choices)
        if self.chance(0.6):
            self.options += ["-numReduceTasks", str(count)]
        else:
            self.define("mapreduce.job.reduces", count)
        return count

    def rows(self, separator: str, fields: range, words: list[bytes] = WORDS) -> list[bytes]:
        return [
            separator.encode().join(self.rng.choices(words, k=self.rng.choice(fields)))
            for _ in range(self.rng.randrange(1, 40))
        ]

    def text(self, rows: list[bytes]) -> bytes:
        ends = [b"\n", b"\r\n", b"\r"] if self.chance(0.3) else [b"\n"]
        data = b"".join(row + self.rng.choice(ends) for row in rows)
        return (b"\xef\xbb\xbf" if self.chance(0.1) else b"") + (data[:-1] if self.chance(0.3) else data)

    def input(
        self, make: Callable[[], bytes], most: int = 3, suffixes: tuple[str, ...] = ("", "", "", *COMPRESS)
    ) -> None:
        for number in range(self.rng.randint(1, most)):
            suffix = self.rng.choice(suffixes)
            self.files[f"in/f{number}{suffix}"] = COMPRESS.get(suffix, bytes)(b"" if self.chance(0.05) else make())
        self.options += ["-input", "in"]

    def output_settings(self) -> None:
        self.maybe(0.2, "mapreduce.output.textoutputformat.separator", ",", " = ", "→", "")
        if self.chance(0.2):
            self.define("mapreduce.output.fileoutputformat.compress", self.rng.choice(["true", "TRUE", " true", "yes"]))
            names = ["GzipCodec", "BZip2Codec", "DefaultCodec", "DeflateCodec"]
            self.maybe(0.7, "mapreduce.output.fileoutputformat.compress.codec", *(CODECS + name for name in names))
        if self.chance(0.15):
            self.options.append("-lazyOutput")
