"""The classifiers against scikit-learn, and C4.5 against a plain recursive version that holds the rows in memory."""

from __future__ import annotations

import math
import random
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from harness import RecipeTest, read_table, spread
from scipy import stats
from sklearn import datasets, model_selection, naive_bayes, neighbors, neural_network, pipeline, preprocessing

Weighted = list[tuple[list[Any], str, float]]  # Each row's values, class and weight.
Rule = tuple[list[str], Counter[str]]


def weights(rows: Weighted) -> Any:
    classes: Any = Counter()
    for _, label, weight in rows:
        classes[label] += weight
    return classes


def size(rows: Weighted) -> float:
    return sum(weight for _, _, weight in rows)


def entropy(counts: Any) -> float:
    return -sum(n / sum(counts) * math.log2(n / sum(counts)) for n in counts if n)


def divisions(known: Weighted, column: int) -> Iterator[dict[str, Weighted]]:
    values = sorted({row[0][column] for row in known})
    if values and isinstance(values[0], str):
        division = {f"= {value}": [row for row in known if row[0][column] == value] for value in values}
        yield from [division] if sum(size(part) >= 2 for part in division.values()) >= 2 else []
        return
    for low, high in zip(values, values[1:]):
        below, above = [row for row in known if row[0][column] <= low], [row for row in known if row[0][column] > low]
        if min(size(below), size(above)) >= max(2, min(25, size(known) / 10 / len(weights(known)))):
            yield {f"<= {round((low + high) / 2, 9)}": below, f"> {round((low + high) / 2, 9)}": above}


def expected_errors(classes: Any) -> float:
    """Quinlan's upper limit at a confidence of 25%: the Wilson interval, with a correction for continuity."""
    total, z = sum(classes.values()), stats.norm.ppf(0.75)

    def upper(wrong: float) -> float:
        if wrong + 0.5 >= total:
            return float(total)
        p = (wrong + 0.5) / total
        return float(total * max(np.roots([1 + z * z / total, -2 * p - z * z / total, p * p])))

    wrong = total - max(classes.values())
    return (
        upper(wrong) if wrong >= 1 else float(np.interp(wrong, [0, 1], [total * (1 - 0.25 ** (1 / total)), upper(1)]))
    )


def c45(rows: Weighted, prune: bool) -> list[Rule]:
    tests = []
    for column in range(len(rows[0][0])):
        known = [row for row in rows if row[0][column] is not None]
        options = list(divisions(known, column))
        if options:
            after = [
                round(sum(size(part) * entropy(weights(part).values()) for part in o.values()), 9) for o in options
            ]
            best = options[after.index(min(after))]
            gain = (size(known) * entropy(weights(known).values()) - min(after) - math.log2(len(options))) / size(rows)
            if gain > 1e-8:
                ratio = gain / entropy([*map(size, best.values()), max(size(rows) - size(known), 0)])
                tests.append((round(ratio, 7), -column, gain, best))
    leaf: list[Rule] = [([], weights(rows))]
    if not tests:
        return leaf
    _, negated, _, division = max(test for test in tests if test[2] >= np.mean([test[2] for test in tests]) - 1e-8)
    unknown, rules = [row for row in rows if row[0][-negated] is None], []
    for condition, part in division.items():
        share = size(part) / (size(rows) - size(unknown))
        below = c45(part + [(values, label, weight * share) for values, label, weight in unknown], prune)
        rules += [([f"x{-negated} {condition}", *way], classes) for way, classes in below]
    branched = sum(expected_errors(classes) for _, classes in rules)
    return leaf if prune and expected_errors(weights(rows)) <= branched + 0.1 else rules


def tightest(conditions: list[str]) -> Iterator[str]:
    """Of each column's upper bounds the least, and of its lower bounds the greatest."""
    values: dict[tuple[str, str], list[str]] = {}
    for column, sign, value in map(str.split, conditions):
        values.setdefault((column, sign), []).append(value)
    for (column, sign), each in values.items():
        yield f"{column} {sign} {each[0] if sign == '=' else (max if sign == '>' else min)(each, key=float)}"


def halves(points: Any, labels: Any) -> Any:
    return model_selection.train_test_split(points, labels.astype(str), test_size=0.3, random_state=1)


class ClassificationTest(RecipeTest):
    def classify(self, name: str, known: Any, labels: Any, new: Any, **settings: object) -> tuple[Path, Any, Any]:
        """Return the output folder, and the new rows' classes and probabilities."""
        features = [f"x{i}" for i in range(len(known[0]))]
        table = self.write_table("known.csv", [*features, "y"], ([*row, label] for row, label in zip(known, labels)))
        self.write_table("new.csv", ["row", *features], ([i, *row] for i, row in enumerate(new)))
        settings |= {"label": "y", "features": ",".join(features), "id": "row", "new_rows": "new.csv"}
        output = self.run_recipe(name, table, **settings)
        rows = read_table(output)
        self.assertEqual([int(row["row"]) for row in rows], list(range(len(new))))
        return output, [row["predicted_y"] for row in rows], [float(row["predicted_probability"]) for row in rows]

    def assert_same(self, name: str, model: Any, known: Any, labels: Any, new: Any, **settings: object) -> None:
        _, classes, probabilities = self.classify(name, known, labels, new, **settings)
        self.assertEqual(classes, list(model.fit(known, labels).predict(new)))
        np.testing.assert_allclose(probabilities, model.predict_proba(new).max(axis=1), atol=1e-6)

    def test_naive_bayes_on_numbers(self) -> None:
        for load in datasets.load_iris, datasets.load_digits:
            known, new, labels, _ = halves(*(part[:500] for part in load(return_X_y=True)))
            self.assert_same("naive-bayes", naive_bayes.GaussianNB(), known, labels, new[:50])

    def test_naive_bayes_on_categories(self) -> None:
        points, labels = datasets.load_iris(return_X_y=True)
        points = (points - points.min(axis=0)).astype(int)
        model = naive_bayes.CategoricalNB(alpha=0.5)
        self.assert_same(
            "naive-bayes", model, points, labels.astype(str), points, categorical="x0,x1,x2,x3", smoothing=0.5
        )

    def test_knn_across_many_parts(self) -> None:
        known, new, labels, _ = halves(*datasets.load_wine(return_X_y=True))
        scaled = pipeline.make_pipeline(preprocessing.StandardScaler(), neighbors.KNeighborsClassifier(7))
        self.assert_same("knn", scaled, known, labels, new, k=7, scale=True, part_size=5)  # Parts smaller than k.
        known, new, labels, _ = halves(*datasets.make_moons(2000, noise=0.4, random_state=1))
        spread(self.init("knn"), 40_000)
        self.assert_same("knn", neighbors.KNeighborsClassifier(4), known, labels, new.repeat(2, 0), k=4, part_size=100)

    def test_knn_shares_the_last_votes_among_tied_rows(self) -> None:
        _, classes, probabilities = self.classify("knn", [[0]] + [[1]] * 6 + [[-1]] * 2, "aazzzzzzz", [[0]], k=5)
        self.assertEqual((classes, probabilities), (["z"], [0.7]))  # 4 votes times 7 of 8 rows, out of 5.

    def test_neural_network_is_as_accurate_as_scikit_learns(self) -> None:
        digits = datasets.load_digits(return_X_y=True)
        circles = datasets.make_circles(8000, noise=0.1, factor=0.5, random_state=1)  # Two shards, to be averaged.
        for data, rounds in (digits, 3), (circles, 3):
            known, new, labels, truth = halves(*data)
            _, classes, _ = self.classify("neural-network", known, labels, new, rounds=rounds)
            network = neural_network.MLPClassifier(16, "tanh", learning_rate_init=0.02, random_state=1)
            theirs = pipeline.make_pipeline(preprocessing.StandardScaler(), network).fit(known, labels)
            self.assertGreater(np.mean(classes == truth), max(theirs.score(new, truth) - 0.03, 0.9))

    def test_the_published_network_gives_the_published_scores(self) -> None:
        known, new, labels, _ = halves(*datasets.load_iris(return_X_y=True))
        output, _, probabilities = self.classify("neural-network", known, labels, new, rounds=1)
        values = {"": np.ones(len(new))} | {f"x{i}": column for i, column in enumerate(new.T)}
        sums: dict[str, Any] = {"hidden": Counter(), "output": Counter()}
        for row in read_table(output / "network"):
            given = values[row["input"]] if row["input"] in values else np.tanh(sums["hidden"][row["input"]])
            sums[row["layer"]][row["unit"]] += float(row["weight"]) * given
        odds = np.exp(list(sums["output"].values()))
        np.testing.assert_allclose(probabilities, odds.max(axis=0) / odds.sum(axis=0), atol=1e-6)

    def test_c45_grows_and_prunes_the_tree_of_the_plain_algorithm(self) -> None:
        chance = random.Random(1)
        mixed: list[list[Any]] = [
            [chance.choice("abc"), chance.randrange(20) / 2, chance.choice("uv")] for _ in range(300)
        ]
        noisy = [
            "no" if ((a == "a") != (b > 4 and c == "u")) != (chance.random() < 0.15) else "yes" for a, b, c in mixed
        ]
        mixed = [[None if chance.random() < 0.08 else value for value in row] for row in mixed]
        iris, sizes = datasets.load_iris(), []
        for rows, labels, prune in (mixed, noisy, False), (mixed, noisy, True), (iris.data.tolist(), iris.target, True):
            output, _, _ = self.classify("c45", rows, labels, rows[:1], prune=prune)
            ours = read_table(output / "rules")
            theirs = c45([(row, str(label), 1) for row, label in zip(rows, labels)], prune)
            self.assertEqual([rule["if"] for rule in ours], [" and ".join(tightest(way)) for way, _ in theirs])
            for rule, (_, classes) in zip(ours, theirs):
                self.assertAlmostEqual(classes[rule["predicted_y"]], max(classes.values()))
                self.assertAlmostEqual(float(rule["training_rows"]), sum(classes.values()), delta=0.006)
            sizes.append(len(ours))
        self.assertLess(sizes[1], sizes[0])

    def test_c45_sends_a_row_with_an_unknown_value_down_every_branch(self) -> None:
        _, classes, probabilities = self.classify("c45", [["a"]] * 6 + [["b"]] * 2, "ppppppqq", [["b"], ["?"], ["new"]])
        self.assertEqual((classes, probabilities), (["q", "p", "p"], [1, 0.75, 0.75]))

    def test_a_table_may_have_one_class(self) -> None:
        for name, settings in ("c45", {}), ("naive-bayes", {}), ("neural-network", {"rounds": 1}), ("knn", {"k": 2}):
            self.assertEqual(self.classify(name, [[1], [1]], "aa", [[3]], **settings)[1:], (["a"], [1]))
