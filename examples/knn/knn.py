"""k nearest neighbours, exactly, on parts of space.

A reducer holds one part's training points, and new points stream past. Each new point first asks its own part. The
k-th distance there is its reach, and it then asks every other part that lies within that.
"""

import json
import math
from collections import defaultdict
from itertools import repeat

from classes import class_of, verdict
from kdtree import RESIDENT, VISITOR, Parts, Tree
from points import Point, Space, point_of
from recipe import emit, fail, groups, rows, run, whole

K = whole("k")
Neighbour = tuple[float, str, int]  # A distance, a class, and the number of such rows.


def read() -> None:
    for row in rows():
        emit(point_of(row), class_of(row))


def closest(found: list[Neighbour]) -> tuple[float, list[Neighbour]]:
    """The distance of the k-th nearest row, and the neighbours that are no further away."""
    found.sort()
    total = 0
    for reach, _, count in found:
        total += count
        if total >= K:
            return reach, [neighbour for neighbour in found if neighbour[0] <= reach]
    return math.inf, found


def look_up(tree: Tree[tuple[str, int]], point: Point, reach: float) -> tuple[float, list[Neighbour]]:
    found: list[Neighbour] = []

    def wanted(_: object, gap: float) -> bool:
        return gap <= reach  # The reach shrinks as the search goes on.

    for leaf in tree.search(point, wanted):
        distances = list(map(math.dist, repeat(point), leaf.points))
        if min(distances, default=math.inf) <= reach:
            kth, found = closest(found + [(away, *item) for away, item in zip(distances, leaf.items) if away <= reach])
            reach = min(reach, kth)
    return reach, found


def send_training() -> None:
    space = Space()
    if space.rows < K:
        fail(f"k is {K}, but the table has only {space.rows} rows")
    parts = Parts(space)
    for text, label, count in rows():
        emit(parts.home(space.locate(text)), RESIDENT, text, label, count)


def send_home() -> None:
    space = Space()
    parts = Parts(space)
    for (text,) in rows():
        emit(parts.home(space.locate(text)), VISITOR, text, math.inf, "")


def send_abroad() -> None:
    """A point takes its own part's answer back there, to be passed on with those of the other parts."""
    space = Space()
    parts = Parts(space)
    for text, reach, answer in rows():
        for visited, part in enumerate(parts.near(space.locate(text), float(reach))):
            emit(part, VISITOR, text, reach, "" if visited else answer)


def search() -> None:
    """Print each visitor with its reach and, as JSON, its neighbours in the part."""
    space = Space()
    for _, lines in groups():
        residents, tree = [], None
        for role, text, *fields in lines:
            if role == RESIDENT:
                residents.append((space.locate(text), (fields[0], int(fields[1]))))
            elif fields[1]:
                emit(text, *fields)
            else:
                tree = tree or Tree(residents)
                reach, found = look_up(tree, space.locate(text), float(fields[0]))
                emit(text, reach, json.dumps(found))


def shares(found: list[Neighbour]) -> dict[str, float]:
    """Each class's share of k votes. The rows that tie at the k-th distance share the votes that are left."""
    reach, found = closest(found)
    tied = sum(count for away, _, count in found if away == reach)
    left = K - sum(count for away, _, count in found if away < reach)
    votes: dict[str, int] = defaultdict(int)
    for away, label, count in found:
        votes[label] += count * (left if away == reach else tied)
    return {label: count / (K * tied) for label, count in votes.items()}


def key_rows() -> None:
    for row in rows():
        emit(point_of(row), "row", *row)


def vote() -> None:
    for _, lines in groups():
        found: list[Neighbour] = []
        for kind, *fields in lines:  # The rows come last, in the order of the step's sources.
            if kind == "row":
                emit(*fields, *verdict(shares(found)))
            else:
                _, found = closest(found + [(away, label, count) for away, label, count in json.loads(fields[0])])


run(read, send_training, send_home, send_abroad, search, key_rows, vote)
