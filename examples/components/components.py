"""Connected components as a vertex program. Each vertex ends up labelled with the first name in its component.

A vertex takes the least label that it hears of, and tells its neighbours. That alone would take a superstep for each
edge of a long chain, so there are two shortcuts. A label is the name of a vertex, the leader of those that bear it. A
vertex that finds a lesser label tells its old leader, and every vertex keeps asking its leader for news. Whole groups
then merge at once.
"""

import operator
from collections.abc import Collection

import pregel

Message = tuple[str, str]  # "label" and a label, or "ask" and the name of the vertex that asks.


def compute(vertex: pregel.Vertex[str, Message], messages: Collection[Message]) -> None:
    leader = vertex.value or vertex.id
    label = min(leader, min((name for kind, name in messages if kind == "label"), default=leader))
    changed = label != vertex.value
    vertex.value = label
    vertex.aggregate("changed", changed)
    if changed:
        for neighbour, _ in vertex.edges():
            if label < neighbour:
                vertex.send(neighbour, ("label", label))
        if leader != vertex.id:
            vertex.send(leader, ("label", label))
    if not vertex.aggregated("changed", True):
        vertex.vote_to_halt()
    elif label != vertex.id:
        vertex.send(label, ("ask", vertex.id))
        for kind, name in messages:
            if kind == "ask":
                vertex.send(name, ("label", label))


pregel.run(compute, initial="", aggregators={"changed": operator.or_}, directed=False)
