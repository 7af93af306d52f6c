"""A table or a setting that a mining or ETL recipe cannot use is named, and nothing is published."""

from __future__ import annotations

import json

from harness import RecipeTest

CLUSTER, CLASSIFY = {"features": "a,b"}, {"features": "a,b", "label": "y"}
NUMERIC = {
    **dict.fromkeys(["kmeans", "kmedoids", "dbscan"], CLUSTER),
    **dict.fromkeys(["knn", "neural-network", "naive-bayes"], CLASSIFY),
    "c45": CLASSIFY | {"missing": ""},
    "column-stats": {"columns": "a,b", "missing": ""},
}
OTHER = {
    **dict.fromkeys(["apriori", "fp-growth"], {"basket": "a", "items": "b"}),
    "clean": {"text": "a", "dates": "", "numbers": "b", "required": "b"},
    "sample": {"columns": "a,b", "by": "b"},
    "dedupe": {"columns": "a,b", "key": "b"},
}


class MistakesTest(RecipeTest):
    def test_a_value_that_is_no_number(self) -> None:
        for (name, settings), cell in zip(NUMERIC.items(), ["n/a", "nan", "inf", "", "1,5", "", "1_0", "-Infinity"]):
            table = self.write_table("t.csv", ["a", "b", "y"], [(1, 2, "p"), (3, cell, "q"), (5, 6, "p")])
            searched = name in ("kmeans", "c45")  # The search for the line is slow, and the same for every recipe.
            if not searched:
                self.try_once(name)
            said = self.refuse(name, table, **settings)
            self.assertIn(
                f'column "b" has {json.dumps(cell) if cell else "an empty cell"}, which is not a number', said
            )
            self.assertEqual("decimal=comma" in said, cell == "1,5")
            self.assertIn("t.csv, line 3" if searched else "t.csv", said)

    def test_a_column_that_json_lines_lack(self) -> None:
        table = self.folder / "t.jsonl"
        table.write_text('{"a": 1, "y": "p"}\n')
        for name, settings in (NUMERIC | OTHER).items():
            self.try_once(name)
            self.assertIn('column "b"', self.refuse(name, table, **settings))

    def test_a_feature_that_new_rows_lack_does_not_pass_for_missing_values(self) -> None:
        table = self.write_table("t.csv", ["a", "b", "y"], [(1, 2, "p"), (3, 4, "q")])
        (self.folder / "new.jsonl").write_text('{"a": 1, "bb": 2}\n')
        for name in "c45", "naive-bayes":
            self.try_once(name)
            said = self.refuse(name, table, **CLASSIFY, new_rows="new.jsonl", missing="empty")
            self.assertIn('column "b" is missing from new_rows', said)

    def test_a_table_with_no_rows(self) -> None:
        table = self.write_table("t.csv", ["a", "b", "y"], [])
        for name, settings in NUMERIC.items():
            self.try_once(name)
            self.assertRegex(self.refuse(name, table, **settings), "has no rows|no value in any row")

    def test_settings_that_make_no_sense(self) -> None:
        for name, setting, message in (
            ("kmeans", "k=0", 'k must be a whole number of at least 1, not "0"'),
            ("kmeans", "k=46", "k is 46, but the table has only 45 different points"),
            ("kmeans", "features=length,colour", 'no column "colour"'),
            ("kmeans", "features=", "features must name at least one column"),
            ("kmedoids", "metric=cosine", 'metric must be euclidean or manhattan, not "cosine"'),
            ("dbscan", "eps=nan", 'eps must be a number above 0, not "nan"'),
            ("knn", "k=46", "k is 46, but the table has only 45 rows"),
            ("c45", "features=passed,wind", 'the label "passed" is also one of the features'),
            ("c45", "confidence=25", "confidence must be a number above 0 and up to 0.5"),
            ("naive-bayes", "categorical=colour", 'categorical names the column "colour"'),
            ("neural-network", "hidden=1.5", "hidden must be a whole number"),
            ("apriori", "min_support=5", "min_support must be a number above 0 and up to 1"),
            ("apriori", "min_support=0.7", "no item is frequent; lower min_support to well below 0.6,"),
            ("fp-growth", "basket=", "no basket has more than one item"),
            ("clean", "date_format=DD.MM.YYYY", "date_format must give a year, a month and a day"),
            ("clean", "date_format=%d/%m/%Y", 'every row was rejected; in one, column "date" is not a date'),
            ("sample", "size=120%", "size must be a number of rows, or a share"),
            ("sample", "size=0.1", "size must be a number of rows, or a share"),
            ("dedupe", "newest=name", 'column "name" has "'),
        ):
            self.try_once(name)
            key, value = setting.split("=")
            self.assertIn(message, self.refuse(name, None, **{key: value}))
