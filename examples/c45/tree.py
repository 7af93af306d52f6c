"""A decision tree. It travels as a line for each node: its number, and JSON. Parents come before children."""

import json
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple, Optional

from kinds import Value
from recipe import Row, emit

Classes = dict[str, float]  # The rows of each class. A row with a missing value is shared among branches.


class Test(NamedTuple):
    feature: int
    threshold: Optional[float]  # None for a column of categories.
    branches: dict[str, int]  # The child for each category, or for "<=" and ">".


class Node(NamedTuple):
    classes: Classes
    is_open: bool  # Whether this is a leaf that the next round will try to split.
    test: Optional[Test] = None


def size(classes: Classes) -> float:
    return sum(classes.values())


def read_tree(lines: Iterable[Row]) -> list[Node]:
    nodes = (json.loads(text) for _, text in lines)
    return [Node(classes, is_open, test and Test(*test)) for classes, is_open, test in nodes]


def write_tree(tree: list[Node]) -> None:
    for number, node in enumerate(tree):
        emit(number, json.dumps(node))


def branch_of(threshold: Optional[float], value: Value) -> Value:
    if threshold is not None and isinstance(value, float):
        return "<=" if value <= threshold else ">"
    return value


def leaves_reached(tree: list[Node], values: Sequence[Value]) -> Iterator[tuple[int, float]]:
    """The leaves that a row reaches, each with its share of the row.

    A row whose value is missing, or is a category with no branch, takes every branch in the training rows' proportions.
    """
    stack = [(0, 1.0)]
    while stack:
        number, share = stack.pop()
        classes, _, test = tree[number]
        if not test:
            yield number, share
        elif (branch := branch_of(test.threshold, values[test.feature])) in test.branches:
            stack.append((test.branches[str(branch)], share))
        else:
            stack += ((child, share * size(tree[child].classes) / size(classes)) for child in test.branches.values())
