"""A built-in takes Parquet's dictionary codes directly, and must give what it gives for the same rows as lines."""

from __future__ import annotations

import json
import random
from decimal import Decimal

import duckdb  # type: ignore[import-not-found]
import pyarrow as pa  # type: ignore[import-not-found]
import pyarrow.parquet as pq  # type: ignore[import-not-found]
from harness import SluiceTest

ROWS = 20_000


def sales(seed: int) -> pa.Table:
    r = random.Random(seed)
    cities = ["", "Rome", "Oslo", "a\ttab", "a name of more than sixteen bytes", "Zürich"]
    return pa.table(
        {
            "city": [None if i % 5000 > 4900 and i % 3 else r.choice(cities) for i in range(ROWS)],
            "shop": [r.randrange(-5, 40) for _ in range(ROWS)],
            "units": pa.array([r.randrange(-(2**31), 2**31) for _ in range(ROWS)], pa.int32()),
            "huge": [r.choice([-1, 1, 1]) * r.getrandbits(r.choice([8, 56, 63])) for _ in range(ROWS)],
            "price": pa.array([Decimal(r.randrange(-(10**6), 10**6)) / 100 for _ in range(ROWS)], pa.decimal128(12, 2)),
            "ratio": [r.choice([r.random(), round(r.uniform(-9, 9), 2), 1e-7, 3.0]) for _ in range(ROWS)],
        }
    )


class BuiltinsTest(SluiceTest):
    def result(self, **keys: object) -> tuple[bytes, object]:
        parts = self.run_job("--slots", "1", input="in", **keys)
        counters = json.loads(self.sluice("status", "last", "--json").stdout)["counters"]
        return b"".join(part.read_bytes() for part in parts), counters["input.lines"]

    def test_results_are_those_of_the_same_lines(self) -> None:
        (self.folder / "in").mkdir()
        pq.write_table(sales(1), self.folder / "in/dictionaries.parquet", row_group_size=7000, max_rows_per_page=900)
        pq.write_table(sales(2), self.folder / "in/plain.parquet", use_dictionary=["city", "shop"])
        duckdb.from_arrow(sales(3)).write_parquet(str(self.folder / "in/duckdb.parquet"))
        cases = [("count", ["city"]), ("count", ["shop", "price"]), ("min", ["city", "price"])]
        cases += [("sum", ["city", value]) for value in ("units", "huge", "price", "ratio", "shop")]
        cases += [("max", ["shop", value]) for value in ("huge", "ratio")]
        for builtin, columns in cases:
            with self.subTest(builtin=builtin, columns=columns):
                job = {"columns": columns, "reducer": f"builtin:{builtin}"}
                self.assertEqual(self.result(**job), self.result(mapper="cat", **job))

    def test_a_missing_number_is_named_by_its_row(self) -> None:
        units = [None if row == 12_345 else row for row in range(1, ROWS)]
        pq.write_table(pa.table({"city": ["Rome"] * len(units), "units": units}), self.folder / "in.parquet")
        job = {"input": "in.parquet", "columns": ["city", "units"], "reducer": "builtin:sum"}
        self.assertRegex(self.fail_job(**job), r"in\.parquet, \w+ 12345\b")
        (part,) = self.run_job(skip_bad_lines=1, **job)
        self.assertEqual(part.read_text(), f"Rome\t{sum(range(ROWS)) - 12_345}\n")

    def test_many_nulls_are_skipped_in_one_pass(self) -> None:
        units = [row if row % 3 else None for row in range(1, 3 * ROWS + 1)]
        pq.write_table(pa.table({"city": ["Rome"] * len(units), "units": units}), self.folder / "in.parquet")
        job = {"input": "in.parquet", "columns": ["city", "units"], "reducer": "builtin:sum"}
        self.assertIn("empty or null", self.fail_job(**job))
        self.assertIn(f"record {3 * ROWS}:", self.fail_job(skip_bad_lines=ROWS - 1, **job))
        (part,) = self.run_job(skip_bad_lines=ROWS, **job)
        self.assertEqual(part.read_text(), f"Rome\t{sum(filter(None, units))}\n")
        skipped = [line.split("\t")[1] for line in next((self.output / "_skipped").iterdir()).read_text().splitlines()]
        self.assertEqual(skipped, [str(row) for row in range(3, 3 * ROWS + 1, 3)])
