"""The columns key reads the CSV, TSV and JSON lines of Python, pyarrow and DuckDB to the values that they wrote."""

from __future__ import annotations

import csv
import itertools
import json
import re
from typing import Any

import duckdb  # type: ignore[import-not-found]
import pyarrow  # type: ignore[import-not-found]
import pyarrow.csv  # type: ignore[import-not-found]
from harness import SluiceTest

TEXTS = ["plain", "", " padded ", "a,b;c|d", "tab\there", "é 語 😀"]
TEXTS += ['say "hi"', '"', "two\nlines", "crlf\r\nend", "C:\\", '\\"']
ROWS = [{"id": n, "text": text, "unit price": None if n % 3 == 0 else n + 0.5} for n, text in enumerate(TEXTS * 20)]
NAMES = list(ROWS[0])
WANTED = ["text", "unit price", "id"]
NESTED = {"user": {"id": 2**63 - 1, "name": 'é"\n'}, "tags": ["a\tb", "語"], "ok": True, "none": None}
ESCAPES = {"t": "\t", "n": "\n", "r": "\r", "\\": "\\"}


class ColumnsTest(SluiceTest):
    def setUp(self) -> None:
        super().setUp()
        self.inputs = self.folder / "in"
        self.inputs.mkdir()

    def values(self, columns: list[str], **keys: Any) -> list[list[str]]:
        lines = self.mapper_lines(input="in", columns=columns, **keys)
        return [[re.sub(r"\\(.)", lambda m: ESCAPES[m[1]], field) for field in line.split("\t")] for line in lines]

    def check_every_file(self) -> None:
        expected = [["" if row[name] is None else str(row[name]) for name in WANTED] for row in ROWS]
        files = sorted(self.inputs.iterdir())
        for keys in ({}, {"split_size": 2000}):
            got = self.values(WANTED, **keys)
            for n, file in enumerate(files):
                self.assertEqual(got[n * len(ROWS) : (n + 1) * len(ROWS)], expected, file.name)
            self.assertEqual(len(got), len(files) * len(ROWS))

    def test_python(self) -> None:
        forms = itertools.product(",;\t|", [csv.QUOTE_MINIMAL, csv.QUOTE_ALL, csv.QUOTE_NONNUMERIC], ["\r\n", "\n"])
        encodings = itertools.cycle(["utf-8", "utf-8-sig", "utf-16"])
        for n, (delimiter, quoting, newline) in enumerate(forms):
            with open(self.inputs / f"{n:02}.csv", "w", newline="", encoding=next(encodings)) as file:
                form: dict[str, Any] = {"delimiter": delimiter, "quoting": quoting, "lineterminator": newline}
                writer = csv.DictWriter(file, NAMES, **form)
                writer.writeheader()
                writer.writerows(ROWS)
        for ascii_only in (True, False):
            text = "".join(json.dumps(row, ensure_ascii=ascii_only) + "\n" for row in ROWS)
            (self.inputs / f"{ascii_only}.jsonl").write_text(text, encoding="utf-8")
        self.check_every_file()

    def test_pyarrow(self) -> None:
        for n, (delimiter, style) in enumerate(itertools.product(",\t", ["needed", "all_valid"])):
            options = pyarrow.csv.WriteOptions(delimiter=delimiter, quoting_style=style)
            pyarrow.csv.write_csv(pyarrow.Table.from_pylist(ROWS), self.inputs / f"{n}.csv", options)
        self.check_every_file()

    def test_duckdb(self) -> None:
        table = duckdb.from_arrow(pyarrow.Table.from_pylist(ROWS))
        for name, options in {
            "a.csv": "HEADER",
            "b.tsv": "HEADER, DELIMITER '\t'",
            "c.csv.gz": "HEADER, DELIMITER ';', FORCE_QUOTE *",
            "d.json": "FORMAT JSON",
            "e.jsonl.zst": "FORMAT JSON, COMPRESSION ZSTD",
        }.items():
            table.query("t", f"COPY t TO '{self.inputs / name}' ({options})")
        self.check_every_file()

    def test_nested_values_are_the_same_text_from_any_writer(self) -> None:
        (self.inputs / "a.jsonl").write_text(json.dumps(NESTED) + "\n")
        table = duckdb.from_arrow(pyarrow.Table.from_pylist([NESTED]))
        table.query("t", f"COPY t TO '{self.inputs / 'b.jsonl'}' (FORMAT JSON)")
        user = json.dumps(NESTED["user"], ensure_ascii=False, separators=(",", ":"))
        expected = [str(2**63 - 1), user, '["a\\tb","語"]', "true", "", ""]
        self.assertEqual(self.values(["user.id", "user", "tags", "ok", "none", "absent"]), [expected, expected])

    def test_no_rows(self) -> None:
        empty = pyarrow.Table.from_pylist(ROWS).slice(0, 0)
        pyarrow.csv.write_csv(empty, self.inputs / "a.csv")
        duckdb.from_arrow(empty).query("t", f"COPY t TO '{self.inputs / 'b.jsonl'}' (FORMAT JSON)")
        self.assertEqual(self.values(WANTED), [])
