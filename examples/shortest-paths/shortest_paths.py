"""Shortest paths as a vertex program. A vertex sleeps until it hears of a shorter way, and then passes that on."""

import math
import operator
from collections.abc import Collection

import pregel
import recipe

ORIGINS = {recipe.escape(name) for name in recipe.names("origin")} or recipe.fail("origin must name a vertex")

Way = tuple[float, str]  # A distance, and the vertex before this one.


def compute(vertex: pregel.Vertex[Way, Way], messages: Collection[Way]) -> None:
    if vertex.superstep == 0 and vertex.id in ORIGINS:
        vertex.aggregate("origins", [vertex.id])
        messages = [(0, "")]
    if vertex.superstep == 1:
        for origin in sorted(ORIGINS.difference(vertex.aggregated("origins", []))):
            recipe.fail(f'origin is "{origin}", which is not a vertex of the graph')
    distance, previous = min(messages, default=(math.inf, ""))
    if distance < vertex.value[0]:
        vertex.value = distance, previous
        for target, weight in vertex.edges():
            vertex.send(target, (distance + weight, vertex.id))
    if vertex.superstep > 0:  # So that superstep 1 runs, and notices an origin that is missing.
        vertex.vote_to_halt()


pregel.run(
    compute,
    initial=(math.inf, ""),
    combiner=min,
    aggregators={"origins": operator.add},
    directed=recipe.flag("directed"),
    weight_of_repeats=min,
    result=lambda way: [f"{way[0]:.15g}", way[1]] if way[0] < math.inf else None,
)
