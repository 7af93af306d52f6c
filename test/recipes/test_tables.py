"""The examples that join, count and cut tables, against SQLite."""

from __future__ import annotations

import random
import sqlite3
from collections.abc import Sequence
from datetime import datetime, timedelta, timezone
from pathlib import Path

from harness import RecipeTest, read_table


class TablesTest(RecipeTest):
    def setUp(self) -> None:
        super().setUp()
        self.database = sqlite3.connect(":memory:")
        self.addCleanup(self.database.close)
        self.rng = random.Random(1)

    def table(self, name: str, header: list[str], rows: Sequence[Sequence[object]]) -> Path:
        self.database.execute(f"create table {name} ({', '.join(header)})")
        self.database.executemany(f"insert into {name} values ({', '.join('?' * len(header))})", rows)
        return self.write_table(f"{name}.csv", header, rows)

    def query(self, sql: str) -> list[list[str]]:
        return [["" if cell is None else str(cell) for cell in row] for row in self.database.execute(sql)]

    def test_join_and_lookup(self) -> None:
        keys = [None, "7", "07", "a b", "tab\there", *map(str, range(20, 40))]
        left = self.table("a", ["v", "k"], [(f"a\n{n}", self.rng.choice(keys)) for n in range(100)])
        right = self.table("b", ["id", "v"], [(self.rng.choice(keys), f"b,{n}") for n in range(30)])
        settings = {"key": "k", "columns": "v", "right": right.name, "right_key": "id", "right_columns": "v"}
        for how in ("left", "inner"):
            rows = read_table(self.run_recipe("join", left, **settings, right_prefix="b_", how=how))
            wanted = self.query(f"select k, a.v, b.v from a {how} join b on k = id")
            self.assertCountEqual([[row["k"], row["v"], row["b_v"]] for row in rows], wanted)

        self.assertIn("join.matched is 0", self.refuse("join", None, right_key="name"))

        small = self.table("c", ["id", "w"], [(key, f"c{key}") for key in keys[::2]])
        settings = {"key": "k", "columns": "v", "table_key": "id"}
        rows = read_table(self.run_recipe("lookup", left, **settings, table=small, table_columns="w"))
        wanted = self.query("select k, v, w from a left join c on k = id order by a.rowid")
        self.assertEqual([list(row.values()) for row in rows], wanted)
        self.try_once("lookup")
        self.assertIn(
            "different rows", self.refuse("lookup", left, **settings, table=right, table_columns="v", table_prefix="b")
        )

    def test_top_n(self) -> None:
        table = self.table("t", ["n", "word"], [(n, f"w {int(self.rng.expovariate(0.2))}") for n in range(300)])
        rows = read_table(self.run_recipe("top-n", table, column="word", n=12))
        wanted = self.query("select word, count(*) from t group by 1 order by 2 desc, 1 limit 12")
        self.assertEqual([list(row.values()) for row in rows], wanted)
        self.assertIn("n must be a whole number", self.refuse("top-n", None, n=-1))

    def test_sessions(self) -> None:
        times = self.rng.sample(range(1_770_000_000, 1_770_020_000), 200)
        zone = timezone(timedelta(hours=-8))
        spelt = [self.rng.choice([str(time), datetime.fromtimestamp(time, zone).isoformat()]) for time in times]
        clicks = [(f"u{time % 7}", text, time, f"/{time}") for time, text in zip(times, spelt)]
        table = self.table("t", ["who", "at", "unix", "page"], clicks)
        rows = read_table(self.run_recipe("sessions", table, user="who", time="at", gap_seconds=600))
        wanted = self.query("""
            with marked as (select *, unix - lag(unix, 1, 0) over (partition by who order by unix) > 600 starts from t),
                numbered as (select *, sum(starts) over (partition by who order by unix) session from marked)
            select who, '/' || min(unix), count(*), max(unix) - min(unix) from numbered group by who, session""")
        self.assertCountEqual([[row["who"], row["first_page"], row["clicks"], row["seconds"]] for row in rows], wanted)
        self.try_once("sessions")
        self.assertIn('column "page" has "/', self.refuse("sessions", table, user="who", time="page"))
