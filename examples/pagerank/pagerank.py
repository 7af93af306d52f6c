"""PageRank as a vertex program. In each superstep a vertex shares its rank among its edges, by their weights."""

import math
import operator
from collections.abc import Collection

import pregel
import recipe

DAMPING = recipe.real("damping", lambda damping: 0 <= damping < 1, "of at least 0 and below 1")
TOLERANCE = recipe.real("tolerance", lambda tolerance: tolerance > 0, "above 0")


def compute(vertex: pregel.Vertex[float, float], messages: Collection[float]) -> None:
    if vertex.superstep == 0:
        vertex.value = 1 / vertex.vertex_count
    else:
        # A vertex that no edge leaves is dangling. Its rank goes to all vertices alike.
        received = sum(messages) + vertex.aggregated("dangling", 0) / vertex.vertex_count
        rank = (1 - DAMPING) / vertex.vertex_count + DAMPING * received
        vertex.aggregate("change", addable(abs(rank - vertex.value)))
        vertex.value = rank
    if vertex.aggregated("change", math.inf) < TOLERANCE:
        vertex.vote_to_halt()
        return
    total_weight = sum(weight for _, weight in vertex.edges())
    if total_weight == 0:
        vertex.aggregate("dangling", addable(vertex.value))
        return
    for target, weight in vertex.edges():
        vertex.send(target, addable(vertex.value * weight / total_weight))


def addable(share: float) -> float:
    """Round to a multiple of 2^-52. Such shares add up exactly, so the ranks are the same on any number of slots."""
    return share + 1.0 - 1.0


pregel.run(
    compute,
    initial=0.0,
    combiner=operator.add,
    aggregators={"dangling": operator.add, "change": operator.add},
    directed=recipe.flag("directed"),
    result=lambda rank: [f"{rank:.6g}"],
)
