"""Prune the grown tree, list it as rules, and score rows with it."""

import math
from collections import defaultdict
from collections.abc import Iterator
from statistics import NormalDist

from classes import FEATURES, score_rows, verdict
from kinds import Kinds, require_new_values
from recipe import Row, emit, escape, flag, real, rows, run, side
from tree import Classes, Node, leaves_reached, read_tree, size, write_tree

PRUNE = flag("prune")
CONFIDENCE = real("confidence", lambda x: 0 < x <= 0.5, "above 0 and up to 0.5")


def errors(classes: Classes) -> float:
    return size(classes) - max(classes.values())


def pessimistic(total: float, wrong: float) -> float:
    """C4.5's estimate of a leaf's errors on new rows: the upper end of a confidence interval for those in training."""
    if wrong < 1:
        if_none = total * (1 - math.pow(CONFIDENCE, 1 / total))
        return if_none + wrong * (pessimistic(total, 1) - if_none)
    if wrong + 0.5 >= total:
        return total
    z, rate = NormalDist().inv_cdf(1 - CONFIDENCE), (wrong + 0.5) / total
    margin = z * math.sqrt(rate * (1 - rate) / total + (z / total) ** 2 / 4)
    return total * (rate + z * z / (2 * total) + margin) / (1 + z * z / total)


def prune() -> None:
    """From the leaves up, make a leaf of each node that is then expected to do about as well as its branches."""
    tree, expected = read_tree(rows()), dict[int, float]()
    for number, (classes, _, test) in reversed(list(enumerate(tree))):
        expected[number] = pessimistic(size(classes), errors(classes))
        if test and PRUNE:
            branched = math.fsum(expected[child] for child in test.branches.values())
            if expected[number] <= branched + 0.1:
                tree[number] = Node(classes, False)
            else:
                expected[number] = branched
    write_tree(tree)


def paths(tree: list[Node], number: int, conditions: dict[str, object]) -> Iterator[tuple[dict[str, object], Classes]]:
    """Each leaf, with the conditions on the way to it. A bound on a number replaces a looser one from further up."""
    classes, _, test = tree[number]
    if not test:
        yield conditions, classes
        return
    for branch, child in test.branches.items():
        sign, value = ("=", branch) if test.threshold is None else (branch, test.threshold)
        yield from paths(tree, child, {**conditions, f"{escape(FEATURES[test.feature])} {sign}": value})


def rules() -> None:
    for conditions, classes in paths(read_tree(rows()), 0, {}):
        rule = " and ".join(f"{comparison} {value}" for comparison, value in conditions.items()) or "always"
        emit(rule, verdict(classes)[0], *(f"{round(count, 2):.15g}" for count in (size(classes), errors(classes))))


def score() -> None:
    tree, kinds = read_tree(side("tree")), Kinds()
    require_new_values()

    def probabilities(row: Row) -> Classes:
        shares: Classes = defaultdict(float)
        for number, share in leaves_reached(tree, kinds.values(row)):
            classes = tree[number].classes
            for label, count in classes.items():
                shares[label] += share * count / size(classes)
        return shares

    score_rows(probabilities)


run(prune, rules, score)
