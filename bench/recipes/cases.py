"""The table and the settings with which bench/recipes/run times each recipe."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator
from random import Random
from typing import NamedTuple

Rows = Iterator[tuple[object, ...]]


class Case(NamedTuple):
    name: str
    rows: int  # Of the smaller run. It must fill whatever the recipe holds a bounded amount of, such as a batch.
    table: Callable[[int, Random], Rows]  # Yields a header, and then so many rows.
    settings: dict[str, object]
    grows: str = ""  # What makes a task's memory grow, if the recipe's README says that something does.
    as_json: bool = False  # The recipe reads JSON lines, and not CSV.


def blobs(count: int, chance: Random) -> Rows:
    """Four overlapping classes, which get denser as rows are added."""
    yield "row", "x", "y", "z", "kind"
    for row in range(count):
        kind = chance.randrange(4)
        yield row, *(f"{chance.gauss(middle, 1):.4f}" for middle in (kind % 2 * 5, kind // 2 * 5, 0)), f"k{kind}"


def sales(count: int, chance: Random) -> Rows:
    """Baskets of eight from 1,000 products, a few of which are popular."""
    yield "order", "product"
    for row in range(count):
        yield row // 8, f"p{int(math.pow(1000, chance.random()))}"


def payments(count: int, chance: Random) -> Rows:
    yield "payer", "date", "amount"
    for _ in range(count):
        yield (
            f"payer {chance.randrange(count // 2)}",
            f"2026-01-{chance.randint(1, 32):02}",
            chance.randrange(10**5) / 100,
        )


def clicks(count: int, chance: Random) -> Rows:
    """A day's clicks, twenty for each user."""
    yield "user", "time", "page"
    for _ in range(count):
        yield chance.randrange(count // 20), 1_800_000_000 + chance.randrange(86_400), f"/{chance.randrange(100)}"


def links(count: int, chance: Random) -> Rows:
    """Five edges for each vertex. A few vertices are the targets of many."""
    yield "source", "target", "km"
    for row in range(count):
        yield row // 5, int(count / 5 * chance.random() ** 2), chance.randint(1, 3)


def pages(count: int, chance: Random) -> Rows:
    """Documents of 100 words, each tenth like the one before."""
    yield ("text",)
    words: list[str] = []
    for row in range(count):
        words = words[1:] if row % 10 == 9 else ["".join(chance.choices("abcdefgh", k=5)) for _ in range(100)]
        yield (" ".join([*words, "of the"]),)


CLUSTER: dict[str, object] = {"id": "row", "features": "x,y,z"}
CLASSIFY = CLUSTER | {"label": "kind"}
SELF_JOIN: dict[str, object] = dict(key="row", columns="x", right="table.csv", right_key="row", right_columns="y")
CASES = [
    Case("kmeans", 10_000, blobs, CLUSTER | {"k": 4}),
    Case("kmedoids", 10_000, blobs, CLUSTER | {"k": 4}),
    Case("dbscan", 5_000, blobs, CLUSTER | {"eps": 0.4, "min_points": 10, "part_size": 1000}),
    Case("c45", 5_000, blobs, CLASSIFY, grows="the tree"),
    Case("naive-bayes", 10_000, blobs, CLASSIFY),
    Case("knn", 5_000, blobs, CLASSIFY | {"part_size": 1000}),
    Case("neural-network", 5_000, blobs, CLASSIFY | {"rounds": 3}),
    Case("apriori", 50_000, sales, {"min_support": 0.01}),
    Case("fp-growth", 50_000, sales, {"min_support": 0.01}, grows="a group's tree"),
    Case("column-stats", 50_000, blobs, {"columns": "x,y,z", "by": "kind"}),
    Case("clean", 20_000, payments, {}),
    Case("sample", 30_000, blobs, {"columns": "row,x,kind", "by": "kind", "size": 100}),
    Case("dedupe", 30_000, payments, {"columns": "payer,date,amount", "key": "payer", "newest": "amount"}),
    Case("join", 50_000, blobs, SELF_JOIN),
    Case("top-n", 50_000, payments, {"column": "payer"}),
    Case("sessions", 30_000, clicks, {}),
    Case("pagerank", 20_000, links, {"tolerance": 0.001}),
    Case("components", 21_000, links, {}),
    Case("shortest-paths", 20_000, links, {"columns": "source,target,km", "origin": "0"}, grows="messages, to a limit"),
    Case("corpus", 2_000, pages, {}, as_json=True),
]
