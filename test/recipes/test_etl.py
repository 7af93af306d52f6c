"""Statistics, cleaning, sampling and removing duplicates, against pandas and answers worked out here."""

from __future__ import annotations

import random
from collections import Counter

import numpy as np
import pandas as pd
from harness import RecipeTest, read_table, spread
from sklearn import datasets


class TablesTest(RecipeTest):
    def test_column_stats_by_group_from_parquet(self) -> None:
        frame = datasets.load_iris(as_frame=True).frame
        columns = list(frame.columns[:4])
        frame.iloc[::7, 1] = None
        frame.to_parquet(self.folder / "iris.parquet")
        output = self.run_recipe("column-stats", self.folder / "iris.parquet", columns=",".join(columns), by="target")
        rows = read_table(output)
        self.assertEqual([(row["target"], row["column"]) for row in rows], [(t, c) for t in "012" for c in columns])
        for row in rows:
            cells = frame[frame.target == int(row["target"])][row["column"]]
            theirs = cells.count(), cells.isna().sum(), *cells.agg(["min", "max", "sum", "mean", "std"])
            np.testing.assert_allclose(list(map(float, list(row.values())[2:])), theirs, rtol=1e-9)

    def test_column_stats_keeps_small_differences_between_large_numbers(self) -> None:
        table = self.write_table("t.csv", ["n"], ([10**18 + i] for i in (1, 2, 3)))
        (row,) = read_table(self.run_recipe("column-stats", table, columns="n"))
        self.assertEqual((row["sum"], row["deviation"]), (str(3 * 10**18 + 6), "1"))

    def test_clean_converts_or_rejects_each_row(self) -> None:
        good = {"1.250,5 €": "1250.5", "-3": "-3", "(7,25)": "-7.25", "1\u00a0000": "1000", ",5": "0.5", "k.A.": ""}
        bad = ["12.50", "1,2,3", "nan", "inf", "€", "--1", "0.500"]
        rows = [(" a \n b ", "9.1.2026", cell) for cell in [*good, *bad]] + [("c", "30.02.2026", "1"), ("", "", "1")]
        table = self.write_table("t.csv", ["who", "day", "sum"], rows)
        settings = {"date_format": "%d.%m.%Y", "decimal": "comma", "missing": "k.A.", "required": "who"}
        output = self.run_recipe("clean", table, text="who", dates="day", numbers="sum", **settings)
        self.assertEqual(read_table(output), [{"who": "a b", "day": "2026-01-09", "sum": n} for n in good.values()])
        rejected = [(row["rejected_column"], row["sum"].lstrip("'")) for row in read_table(output / "rejected")]
        self.assertEqual(rejected, [("sum", cell) for cell in bad] + [("day", "1"), ("who", "1")])

    def test_sample_draws_from_each_group(self) -> None:
        rows = [(str(i), "rare" if i < 3 else f"tab\t{i % 3}") for i in range(3000)]
        table = self.write_table("t.csv", ["n", "g"], rows)

        def draw(seed: int) -> list[tuple[str, ...]]:
            output = self.run_recipe("sample", table, columns="n,g", by="g", size=100, seed=seed)
            return [tuple(row.values()) for row in read_table(output)]

        drawn = draw(1)
        self.assertEqual(
            Counter(g for _, g in set(drawn) & set(rows)), {"rare": 3, **{f"tab\t{i}": 100 for i in range(3)}}
        )
        self.assertAlmostEqual(np.mean([int(n) for n, _ in drawn]), 1500, delta=200)
        self.assertLess(len(set(drawn) & set(draw(2))), 70)
        spread(self.init("sample"), 9000)
        self.assertEqual(draw(1), drawn)

    def test_sample_draws_equal_rows_one_by_one(self) -> None:
        table = self.write_table("t.csv", ["v"], [["a"]] * 7500 + [["b"]] * 2500)
        for size in "1000", "10%":
            drawn = Counter(row["v"] for row in read_table(self.run_recipe("sample", table, columns="v", size=size)))
            np.testing.assert_allclose([drawn["a"], drawn["b"]], [750, 250], atol=90)

    def test_dedupe_as_pandas_does(self) -> None:
        chance = random.Random(1)
        rows = [
            (chance.choice("aA") + str(chance.randrange(40)), f"2026-01-0{chance.randrange(1, 5)}", chance.choice("xy"))
            for _ in range(500)
        ]
        table = self.write_table("t.csv", ["k", "day", "v"], rows)
        spread(self.init("dedupe"), 3000)
        frame = pd.DataFrame(rows, columns=["k", "day", "v"])
        newest = frame.sort_values("day", ascending=False, kind="stable")
        for settings, theirs in (
            ({}, frame.drop_duplicates()),
            ({"key": "k"}, frame.drop_duplicates("k")),
            ({"key": "k", "newest": "day", "match": "loose"}, newest[~newest.k.str.lower().duplicated()]),
        ):
            ours = read_table(self.run_recipe("dedupe", table, columns="k,day,v", **settings))
            self.assertEqual(sorted(list(row.values()) for row in ours), sorted(theirs.values.tolist()))

    def test_dedupe_keeps_different_rows_that_have_no_key(self) -> None:
        table = self.write_table("t.csv", ["k", "v"], [("", 1), ("", 2), ("", 2), ("a", 3), ("a", 4)])
        self.assertEqual(
            sorted(row["v"] for row in read_table(self.run_recipe("dedupe", table, columns="k,v", key="k"))),
            list("123"),
        )

    def test_dedupe_does_not_compare_numbers_with_dates(self) -> None:
        table = self.write_table("t.csv", ["k", "day"], [("a", 20261224), ("a", "2026-01-02")])
        self.try_once("dedupe")
        self.assertIn("both numbers and dates", self.refuse("dedupe", table, columns="k,day", key="k", newest="day"))

    def test_one_recipes_parquet_is_the_next_ones_input(self) -> None:
        cleaned = self.run_recipe("clean", None, format="parquet", required="amount")
        self.assertEqual(pd.read_parquet(cleaned / "part-00000.parquet").amount.max(), 12004.1)
        unique = self.run_recipe("dedupe", cleaned, columns="payer,amount", format="jsonl")
        (row,) = read_table(self.run_recipe("column-stats", unique, columns="amount"))
        self.assertEqual((row["values"], row["sum"]), ("5", "13307.35"))
