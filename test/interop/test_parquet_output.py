"""pyarrow and DuckDB read the Parquet files that Sluice writes."""

from __future__ import annotations

import datetime as dt
import json
import math
import random
from typing import Any

import duckdb  # type: ignore[import-not-found]
import pyarrow as pa  # type: ignore[import-not-found]
import pyarrow.parquet as pq  # type: ignore[import-not-found]
from harness import SluiceTest

UTC = dt.timezone.utc
COLUMNS = ["s", "i:int", "f:float", "b:bool", "d:date", "t:timestamp", "j:json"]
NAMES = [column[0] for column in COLUMNS]


class ParquetOutput(SluiceTest):
    def convert(self, lines: list[str], *flags: str, **keys: object) -> list[Any]:
        (self.folder / "in.txt").write_text("".join(line + "\n" for line in lines), encoding="utf-8")
        job = {"input": "in.txt", "mapper": "cat", "output_format": "parquet", "output_columns": COLUMNS}
        return self.run_job(*flags, **(job | keys))

    def assert_both_read(self, parts: list[Any], want: list[tuple[Any, ...]]) -> None:
        arrow = pa.concat_tables(pq.read_table(part, page_checksum_verification=True) for part in parts)
        connection = duckdb.connect()
        connection.sql("SET TimeZone = 'UTC'")
        duck = connection.read_parquet([str(part) for part in parts]).to_arrow_table()
        for table in (arrow, duck):
            self.assertTrue([tuple(row.values()) for row in table.to_pylist()] == want, table.slice(0, 5).to_pylist())

    def test_every_type_and_codec(self) -> None:
        lines = [
            'a\\tb\\né\\\\\t-9223372036854775808\t1.5\ttrue\t0001-01-01\t2024-02-29T13:05:09.000001+01:00\t{"a":[1]}',
            "\t\t\t\t\t\t",
            "z\t9223372036854775807\t-inf\tfalse\t1969-12-31\t1969-12-31 23:59:59.5\t7",
        ]
        first, last = dt.datetime(2024, 2, 29, 12, 5, 9, 1, UTC), dt.datetime(1969, 12, 31, 23, 59, 59, 500000, UTC)
        want = [
            ("a\tb\né\\", -(2**63), 1.5, True, dt.date(1, 1, 1), first, '{"a":[1]}'),
            ("", None, None, None, None, None, None),
            ("z", 2**63 - 1, -math.inf, False, dt.date(1969, 12, 31), last, "7"),
        ]
        for codec in ("snappy", "gzip", "zstd"):
            keys: dict[str, object] = {} if codec == "snappy" else {"compress": codec}
            parts = self.convert(lines, **keys)
            self.assertEqual([part.name for part in parts], ["part-00000.parquet"])
            self.assertEqual(pq.read_metadata(parts[0]).row_group(0).column(0).compression, codec.upper())
            self.assert_both_read(parts, want)
        types = [str(kind) for kind in duckdb.read_parquet(str(parts[0])).types]
        self.assertEqual(types, ["VARCHAR", "BIGINT", "DOUBLE", "BOOLEAN", "DATE", "TIMESTAMP WITH TIME ZONE", "JSON"])

    def test_many_pages_and_row_groups_with_their_statistics(self) -> None:
        rng = random.Random(1)
        rows = [
            (f"{rng.getrandbits(4 if i % 20000 < 9000 else 200):x}", i if i % 7 else None, rng.random(), i % 3 == 0)
            for i in range(60000)
        ]
        lines = ["\t".join("" if value is None else str(value) for value in row) for row in rows]
        flags = ("--memory", "64MiB", "--slots", "4")
        parts = self.convert(lines, *flags, output_columns=COLUMNS[:4], split_size="1GiB")
        self.assert_both_read(parts, rows)
        file = pq.ParquetFile(parts[0])
        self.assertGreater(file.num_row_groups, 1)
        for group in range(file.num_row_groups):
            for index, column in enumerate(file.read_row_group(group).columns[:3]):
                values, stats = column.drop_null().to_pylist(), file.metadata.row_group(group).column(index).statistics
                self.assertEqual(
                    (stats.min, stats.max, stats.null_count), (min(values), max(values), column.null_count)
                )

    def test_filters_find_nan_zeros_and_long_strings(self) -> None:
        (part,) = self.convert(["a\t0\t-0.0", "z" * 999 + "\tnan\t-0.0"], output_columns=["s", "f:float", "z:float"])
        for condition, count in (("f > 1", 1), ("z = 0", 2), ("s > 'y'", 1)):
            self.assertEqual(duckdb.sql(f"SELECT count(*) FROM '{part}' WHERE {condition}").fetchall(), [(count,)])

    def test_no_rows(self) -> None:
        parts = self.convert(["x"], mapper="grep -v x")
        self.assert_both_read(parts, [])
        self.assertEqual(pq.read_schema(parts[0]).names, NAMES)
        self.output.rename(self.folder / "first")
        self.assertEqual(self.mapper_lines(input="first"), [])

    def test_several_tasks_give_one_file_or_partitions(self) -> None:
        lines = [f"key{i % 3}\t{i}" for i in range(3000)]
        totals = [(f"key{k}", sum(range(k, 3000, 3))) for k in range(3)]
        keys: dict[str, object] = {"output_columns": ["k", "n:int"], "split_size": "4KiB", "reducer": "builtin:sum"}
        self.convert(lines, output="one.parquet", single_file=True, **keys)
        self.assert_both_read([self.folder / "one.parquet"], totals)
        self.convert([f"k={line}" for line in lines], output_columns=["n:int"], output_by_first_field=True)
        query = f"SELECT k, sum(n) FROM '{self.output}/*/*.parquet' GROUP BY k ORDER BY k"
        self.assertEqual(duckdb.sql(query).fetchall(), totals)

    def test_columns_pass_through_unchanged(self) -> None:
        line = 'a\\tb\t-1\t1e-07\ttrue\t2024-01-02\t2024-01-02T03:04:05.000006Z\t{"k":["x\\\\ny"]}'
        (part,) = self.convert([line])
        part.rename(self.folder / "copy.parquet")
        self.assertEqual(self.mapper_lines(input="copy.parquet", columns=NAMES), [line])
        self.assertEqual(json.loads(self.mapper_lines(input="copy.parquet")[0])["j"], {"k": ["x\ny"]})

    def test_nanoseconds_are_not_dropped_silently(self) -> None:
        (self.folder / "in.txt").write_text("2024-01-01T00:00:00.123456789Z\n")
        stderr = self.fail_job(input="in.txt", mapper="cat", output_format="parquet", output_columns=["t:timestamp"])
        self.assertRegex(stderr, r"123456789Z.* microseconds")
