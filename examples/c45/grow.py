"""Grow a C4.5 tree, a level in each round: count values at the open leaves, rate each column's test, take the best."""

import json
import math
import os
from collections import defaultdict
from collections.abc import Iterable, Iterator
from itertools import groupby
from typing import NamedTuple, Optional

from classes import class_of, limit_classes
from kinds import Kinds, Value, limit_categories
from recipe import Row, batches, emit, groups, report, rows, run, side, whole
from tree import Classes, Node, Test, leaves_reached, read_tree, size, write_tree

MIN_ROWS, MAX_DEPTH = whole("min_rows"), whole("max_depth")
ROW = 2**24  # Shares of rows are counted in whole units of 1/ROW, so that their sums are exact.
MISSING, KNOWN, VALUE = "0", "1", "2"  # The kinds of count, in the order in which a reducer gets them.
NOISE = 1e-9  # Smaller differences in a gain or a number of rows are rounding errors.


class Candidate(NamedTuple):
    gain: float
    gain_ratio: float
    feature: int
    threshold: Optional[float]
    branches: dict[str, Classes]


def read() -> None:
    kinds = Kinds()
    for row in rows():
        emit(class_of(row), json.dumps(kinds.values(row)))


def leaf(classes: Classes, depth: int) -> Node:
    return Node(classes, len(classes) > 1 and size(classes) + NOISE >= 2 * MIN_ROWS and depth < MAX_DEPTH)


def plant() -> None:
    classes: Classes = {}
    for label, count in rows():
        classes[label] = int(count)
        limit_classes(classes)
    write_tree([leaf(classes, 0)])


def count() -> None:
    """For each open leaf and feature, print the rows of each class: with no value, with any, and with each value."""
    tree = read_tree(side("tree"))
    for batch in batches(rows()):
        counts: dict[tuple[int, int, str, Value, str], int] = defaultdict(int)
        for label, text in batch:
            values = json.loads(text)
            for node, share in leaves_reached(tree, values):
                if tree[node].is_open and (weight := round(share * ROW)):
                    for feature, value in enumerate(values):
                        counts[node, feature, MISSING if value is None else VALUE, value, label] += weight
        for (node, feature, kind, _, label), weight in list(counts.items()):
            if kind == VALUE:
                counts[node, feature, KNOWN, None, label] += weight
        for key, weight in counts.items():
            emit(*key, weight)


def information(counts: Iterable[float]) -> float:
    """The bits needed to tell so many rows of each kind apart: their entropy times their number."""
    present = [count for count in counts if count > 0]
    total = math.fsum(present)
    return math.fsum([count * math.log2(total / count) for count in present])


def add_up(lines: Iterable[Row]) -> Classes:
    weights: dict[str, int] = defaultdict(int)
    for _, _, label, weight in lines:
        weights[label] += int(weight)
    return {label: weights[label] / ROW for label in sorted(weights)}


def best_threshold(known: Classes, values: Iterator[tuple[str, Classes]]) -> tuple[float, dict[str, Classes], int]:
    """Of values in rising order, the cut with the most gain, its branches, and the number of cuts that were allowed."""
    total = size(known)
    least = max(MIN_ROWS, min(25, total / 10 / len(known)))
    below, previous, tried = dict.fromkeys(known, 0.0), 0.0, 0
    best, threshold, branches = math.inf, 0.0, {}
    for text, classes in values:
        value = float(text)
        if least <= size(below) <= total - least:
            tried += 1
            above = {label: known[label] - count for label, count in below.items()}
            bits = information(below.values()) + information(above.values())
            if bits < best - NOISE:
                middle = float(f"{(previous + value) / 2:.14g}")
                best, branches = bits, {"<=": dict(below), ">": above}
                threshold = middle if previous <= middle < value else previous
        for label, count in classes.items():
            below[label] += count
        previous = value
    return threshold, branches, tried


def rate_test(feature: int, is_numeric: bool, lines: Iterator[Row]) -> Optional[Candidate]:
    """One feature's test at one leaf, unless it gains nothing or lacks two branches of `min_rows`."""
    counts = ((key, add_up(same)) for key, same in groupby(lines, lambda line: line[:2]))
    (kind, _), first = next(counts)
    missing, known = (first, next(counts, ((), {}))[1]) if kind == MISSING else ({}, first)
    if not known:
        return None
    values = ((value, classes) for (_, value), classes in counts)
    threshold, branches, tried = best_threshold(known, values) if is_numeric else (None, {}, 1)
    for category, classes in values:
        branches[category] = classes
        limit_categories(feature, branches)
    sizes = list(map(size, branches.values()))
    if sum(count >= MIN_ROWS for count in sizes) < 2:
        return None
    # Choosing among many thresholds makes chance gains, which log2(tried) takes off again.
    after = math.fsum(information(classes.values()) for classes in branches.values())
    bits = information(known.values()) - after - math.log2(tried)
    gain = bits / (size(known) + size(missing))
    if gain <= NOISE:
        return None
    for classes, count in zip(branches.values(), sizes):
        for label in missing:
            classes[label] = classes.get(label, 0) + missing[label] * count / size(known)
    return Candidate(gain, bits / information([*sizes, size(missing)]), feature, threshold, branches)


def rate() -> None:
    numeric = Kinds().numeric
    for (node, feature), lines in groups(2):
        if candidate := rate_test(int(feature), numeric[int(feature)], lines):
            emit(node, json.dumps(candidate))


def choose(candidates: list[Candidate]) -> Candidate:
    """Of the tests with at least the average gain, the one with the best gain ratio, or of equals the first feature."""
    average = math.fsum(candidate.gain for candidate in candidates) / len(candidates)
    good = (candidate for candidate in candidates if candidate.gain >= average - NOISE)
    return max(good, key=lambda candidate: (round(candidate.gain_ratio / NOISE), -candidate.feature))


def split() -> None:
    tree, depth = [node._replace(is_open=False) for node in read_tree(side("tree"))], int(os.environ["SLUICE_ROUND"])
    for (node,), lines in groups():
        best = choose([Candidate(*json.loads(text)) for (text,) in lines])
        test = Test(best.feature, best.threshold, {})
        tree[int(node)] = tree[int(node)]._replace(test=test)
        for branch, classes in best.branches.items():
            test.branches[branch] = len(tree)
            tree.append(leaf({label: count for label, count in sorted(classes.items()) if count}, depth))
    write_tree(tree)
    report("tree", "open", sum(node.is_open for node in tree))


run(read, plant, count, rate, split)
