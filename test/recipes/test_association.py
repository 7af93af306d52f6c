"""Apriori and FP-growth against mlxtend."""

from __future__ import annotations

import json
import random
from pathlib import Path

import pandas as pd
from harness import RecipeTest, read_table
from mlxtend import frequent_patterns

CHANCE = random.Random(1)
BASKETS = [
    sorted({f"item {int(CHANCE.expovariate(0.2))}" for _ in range(CHANCE.randrange(1, 12))}) for _ in range(1000)
]
ITEMS = sorted({item for basket in BASKETS for item in basket})
FLAGS = [[item in basket for item in ITEMS] for basket in BASKETS]


def joined(items: frozenset[str]) -> str:
    return " + ".join(sorted(items))


class AssociationTest(RecipeTest):
    def assert_as_mlxtend(self, output: Path, least: int, max_size: int | None = None) -> None:
        sets = frequent_patterns.apriori(pd.DataFrame(FLAGS, columns=ITEMS), (least - 0.5) / 1000, True, max_size)
        ours = sorted((row["items"], int(row["baskets"])) for row in read_table(output / "itemsets"))
        self.assertEqual(ours, sorted(zip(map(joined, sets.itemsets), round(sets.support * 1000))))
        theirs = frequent_patterns.association_rules(sets, 1000, min_threshold=0.6 - 1e-9)
        rules = read_table(output)
        by_items = {(row["if"], row["then"]): row for row in rules}
        self.assertEqual(len(rules), len(theirs))
        self.assertGreater(len(rules), 10)
        for rule in theirs.itertuples():
            row = by_items[joined(rule.antecedents), joined(rule.consequents)]
            for figure in "support", "confidence", "lift":
                self.assertAlmostEqual(float(row[figure]), getattr(rule, figure), places=4)
        lifts = [float(row["lift"]) for row in rules]
        self.assertEqual(lifts, sorted(lifts, reverse=True))

    def test_a_row_for_each_item(self) -> None:
        rows = [(i, item) for i, basket in enumerate(BASKETS) for item in basket + basket[:1]]
        table = self.write_table("sales.csv", ["Receipt", "What"], CHANCE.sample(rows, len(rows)))
        for name in "apriori", "fp-growth":
            settings = {"basket": "receipt", "items": "what"}
            self.assert_as_mlxtend(self.run_recipe(name, table, **settings, min_support=0.014), 14)
            self.assert_as_mlxtend(self.run_recipe(name, table, **settings, min_support=0.014, max_size=3), 14, 3)

    def test_a_row_for_each_basket(self) -> None:
        lines, lists = self.folder / "baskets.txt", self.folder / "baskets.jsonl"
        lines.write_text("".join(", ".join(basket) + "\n" for basket in BASKETS))
        lists.write_text("".join(json.dumps({"bought": basket}) + "\n" for basket in BASKETS))
        cases: list[tuple[Path, dict[str, object]]] = [
            (lines, {"items": ""}),
            (lists, {"items": "bought"}),
            (self.write_table("flags.csv", ITEMS, FLAGS), {"items": ",".join(ITEMS), "layout": "flags"}),
        ]
        for table, settings in cases:
            self.assert_as_mlxtend(
                self.run_recipe("fp-growth", table, basket="", min_support=0.03, groups=3, **settings), 30
            )

    def test_attributes_are_named_for_their_columns(self) -> None:
        table = self.write_table("t.csv", ["a", "b"], [(1, 1), (1, 1), (2, "")])
        output = self.run_recipe("apriori", table, basket="", items="a,b", layout="attributes", min_support=0.5)
        self.assertEqual([(row["if"], row["then"]) for row in read_table(output)], [("a=1", "b=1"), ("b=1", "a=1")])

    def test_there_may_be_frequent_items_but_no_rules(self) -> None:
        for name in "apriori", "fp-growth":
            output = self.run_recipe(name, None, min_support=0.6)
            self.assertEqual([row["items"] for row in read_table(output / "itemsets")], ["tea"])
            self.assertEqual(read_table(output), [])
