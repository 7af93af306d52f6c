"""Rows as points in space, for the recipes that measure distances.

A point travels as its coordinates with commas between, such as `1.5,20.0`. A recipe's first step lists each different
point once, as `point, [class,] rows`, so that a million equal rows cost no more than one.
"""

import heapq
import math
import operator
from collections.abc import Iterable, Sequence
from decimal import Decimal
from itertools import repeat

from moments import Moments
from recipe import Row, batches, emit, fail, flag, names, number, rows, run, setting, side, ticket

Point = tuple[float, ...]

FEATURES = names("features", required=True)
SCALE = flag("scale")
SEED = setting("seed")
ADVICE = "; leave the column out of features, or set such rows aside with the clean recipe"


def point_of(row: Row) -> str:
    """The point of a row that ends in the features."""
    return ",".join(map(repr, map(number, row[-len(FEATURES) :], FEATURES, repeat(ADVICE))))


def read() -> None:
    for row in rows():
        emit(point_of(row))


def measure() -> None:
    """Print, for builtin:sum, each feature's number of points and its moments."""
    points, features = 0, [Moments() for _ in FEATURES]
    for text, *_, count in rows():
        points += 1
        for moments, coordinate in zip(features, text.split(",")):
            moments.add(Decimal(coordinate), int(count))
    for place, moments in enumerate(features):
        emit(place, points, *moments.fields())


class Space:
    """The table's size and spread, from the side `space`. With `scale`, a feature's unit is its standard deviation."""

    def __init__(self) -> None:
        lines = sorted(side("space"), key=lambda line: int(line[0]))
        features = [Moments(line[2:]) for line in lines]
        if not features or not features[0].count:
            fail("the table has no rows")
        self.points, self.rows = int(lines[0][1]), features[0].count
        deviations = [math.sqrt(moments.variance()) for moments in features]
        self.units = [deviation if SCALE and deviation else 1.0 for deviation in deviations]
        self.middle = self.scale(moments.mean() for moments in features)
        self.spread = math.hypot(*self.scale(deviations))

    def scale(self, coordinates: Iterable[float]) -> Point:
        return tuple(map(operator.truediv, coordinates, self.units) if SCALE else coordinates)

    def unscale(self, point: Point) -> Point:
        return tuple(map(operator.mul, point, self.units))

    def locate(self, text: str) -> Point:
        return self.scale(map(float, text.split(",")))


def shorten(terms: list[float]) -> list[float]:
    """A few floats with exactly the sum of the terms. math.fsum of all tasks' floats is then the same for any split."""
    kept: list[float] = []
    while rest := math.fsum(terms + [-term for term in kept]):
        kept.append(rest)
    return kept


def offer_samples(samples: int, size: int) -> None:
    """As a mapper, print each sample's number with this task's candidates for it. `take_sample` chooses among them.

    This is priority sampling: a point's priority is its number of rows over a random ticket, and the highest win.
    """
    best: list[list[tuple[float, str, str]]] = [[] for _ in range(samples)]
    for batch in batches(rows()):
        for sample, kept in enumerate(best):
            kept += ((int(count) / ticket(f"{SEED} {sample} {text}"), text, count) for text, count in batch)
            kept[:] = heapq.nlargest(size + 1, kept)
    for sample, kept in enumerate(best):
        for candidate in kept:
            emit(sample, *candidate)


def take_sample(candidates: Iterable[Row], size: int) -> dict[str, float]:
    """The points of a sample, each with the number of rows that it stands for."""
    best = heapq.nlargest(size + 1, ((float(priority), text, int(count)) for priority, text, count in candidates))
    threshold = best[size][0] if len(best) > size else 0.0
    return {text: max(count, threshold) for _, text, count in best[:size]}


def require_points(k: int, points: Sequence[Point]) -> None:
    if len(set(points)) < k:
        fail(f"k is {k}, but the table has only {len(set(points))} different points")


if __name__ == "__main__":
    run(read, measure)
