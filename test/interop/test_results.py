"""Python's csv module, pyarrow, DuckDB and Sluice itself read the CSV and JSON lines that Sluice writes."""

from __future__ import annotations

import csv
import json
import random
from datetime import date, datetime, timezone
from pathlib import Path

import duckdb  # type: ignore[import-not-found]
import pyarrow as pa  # type: ignore[import-not-found]
import pyarrow.csv  # type: ignore[import-not-found]
import pyarrow.json  # type: ignore[import-not-found]
from harness import SluiceTest

COLUMNS = ["id:int", "text", "share:float", "ok:bool", "day:date", "at:timestamp", "tags:json"]
NAMES = [column.split(":")[0] for column in COLUMNS]
PIECES = ["a", "größe", "😀", ",", ";", "|", '"', "'", "\\", "\t", "\n", "\r\n", "\r", " ", "#", "=", "\ufeff", "NULL"]


def escape(text: str) -> str:
    return text.replace("\\", "\\\\").replace("\t", "\\t").replace("\n", "\\n").replace("\r", "\\r")


def random_rows(count: int) -> list[list[object]]:
    """Return rows with awkward text, and with a null in each typed column now and then."""
    rng = random.Random(16)
    rows = []
    for n in range(count):
        text = "".join(rng.choices(PIECES, k=rng.randint(1, 5)))
        at = datetime(2026, 1, 1 + n % 28, n % 24, 30, 5, rng.choice([0, 123456]), timezone.utc)
        typed = [rng.randint(-999, 999) + 0.125, n % 2 == 0, at.date(), at, [text, "x"]]
        rows.append([2**62 - n, text, *(None if rng.random() < 0.1 else value for value in typed)])
    return rows


def field(value: object) -> str:
    if isinstance(value, (list, bool)):
        return json.dumps(value, ensure_ascii=False, separators=(",", ":"))
    if isinstance(value, date):
        return value.isoformat().replace("+00:00", "Z")
    return "" if value is None else str(value)


class ResultsTest(SluiceTest):
    def setUp(self) -> None:
        super().setUp()
        self.rows = random_rows(400)
        self.lines = ["\t".join(escape(field(value)) for value in row) for row in self.rows]
        (self.folder / "in").write_text("".join(line + "\n" for line in self.lines), encoding="utf-8")

    def write(self, output_format: str, **keys: object) -> list[Path]:
        exact = {"csv_exact": True} if output_format == "csv" else {}
        settings = {"input": "in", "raw": True, "split_size": 15000, "output_columns": COLUMNS} | exact | keys
        return self.run_job(output_format=output_format, **settings)

    def assert_rows(self, got: list[list[object]], *, tags_as_text: bool) -> None:
        if tags_as_text:
            got = [[*row[:-1], json.loads(str(row[-1])) if row[-1] else None] for row in got]
        self.assertEqual(got, self.rows)

    def test_csv_module(self) -> None:
        self.write("csv", output="all.csv", single_file=True)
        with (self.folder / "all.csv").open(encoding="utf-8", newline="") as file:
            self.assertEqual(list(csv.reader(file)), [NAMES, *([field(value) for value in row] for row in self.rows)])

    def test_pyarrow_infers_the_types_of_csv(self) -> None:
        options = pyarrow.csv.ParseOptions(newlines_in_values=True)
        parts = self.write("csv", compress="gzip")
        self.assertGreater(len(parts), 1)
        tables = [pyarrow.csv.read_csv(part, parse_options=options) for part in parts]
        self.assert_rows([list(row.values()) for table in tables for row in table.to_pylist()], tags_as_text=True)

    def test_pyarrow_reads_json_lines(self) -> None:
        options = pyarrow.json.ParseOptions(explicit_schema=pa.schema({"at": pa.timestamp("us", "UTC")}))
        parts = self.write("jsonl", compress="zstd")
        rows = [row for part in parts for row in pyarrow.json.read_json(part, parse_options=options).to_pylist()]
        dated = [row | {"day": row["day"] and row["day"].date()} for row in rows]
        self.assert_rows([[row[name] for name in NAMES] for row in dated], tags_as_text=False)

    def test_duckdb_infers_the_types_of_both(self) -> None:
        for output_format, compress, suffix in [("csv", "zstd", "csv.zst"), ("jsonl", "gzip", "jsonl.gz")]:
            with self.subTest(output_format):
                self.write(output_format, compress=compress)
                database = duckdb.connect()
                database.execute("set timezone = 'UTC'")
                query = f"""select * replace ("at"::timestamptz as "at") from '{self.output}/*.{suffix}'"""
                rows = database.sql(query).to_arrow_table().to_pylist()
                self.assert_rows([list(row.values()) for row in rows], tags_as_text=output_format == "csv")

    def test_sluice_reads_its_own_output(self) -> None:
        for output_format in ["csv", "jsonl", "parquet"]:
            with self.subTest(output_format):
                self.write(output_format, output=output_format)
                self.assertEqual(self.mapper_lines(input=output_format, columns=NAMES, split_size=5000), self.lines)

    def test_no_rows(self) -> None:
        sources: list[dict[str, object]] = [{"mapper": "sed d"}, {"input": "none*", "allow_missing": True}]
        for keys in sources:
            with self.subTest(keys):
                part = self.write("csv", **keys)[0]
                self.assertEqual(part.read_text(), ",".join(NAMES) + "\n")
                self.assertEqual(pyarrow.csv.read_csv(part).to_pydict(), {name: [] for name in NAMES})
                self.assertEqual(duckdb.sql(f"select count(*) from '{part}'").fetchall(), [(0,)])
                part = self.write("jsonl", **keys)[0]
                self.assertEqual(duckdb.sql(f"select count(*) from '{part}'").fetchall(), [(0,)])
