"""Parallel FP-growth.

The frequent items are dealt into groups, and a reducer finds the sets whose rarest item is in its group. For that it
needs, of each basket, only the part up to the basket's last item of the group.
"""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from typing import Optional

from baskets import MAX_SIZE, Itemset, least_count, numbered_baskets, parse, spell
from recipe import batches, emit, groups, run, whole

GROUPS = whole("groups")


class Node:
    __slots__ = ("parent", "item", "count")

    def __init__(self, parent: Optional["Node"], item: int) -> None:
        self.parent, self.item, self.count = parent, item, 0

    def ancestors(self) -> Itemset:
        """The items above this node, from the root down."""
        items, node = [], self.parent
        while node:
            items.append(node.item)
            node = node.parent
        return tuple(reversed(items))


def build_tree(baskets: Iterable[tuple[Itemset, int]]) -> dict[int, list[Node]]:
    """An FP-tree, in which baskets that start alike share nodes. Return its header table: the nodes of each item."""
    header: dict[int, dict[Optional[Node], Node]] = defaultdict(dict)  # An item's nodes, by their parents.
    for basket, count in baskets:
        node = None
        for item in basket:
            if node not in header[item]:
                header[item][node] = Node(node, item)
            node = header[item][node]
            node.count += count
    return {item: list(nodes.values()) for item, nodes in header.items()}


def extend(itemset: Itemset, nodes: list[Node], least: int) -> Iterator[tuple[Itemset, int]]:
    """The frequent sets that add earlier items to an itemset, given the nodes of its first item."""
    if len(itemset) >= MAX_SIZE:
        return
    paths = [(node.ancestors(), node.count) for node in nodes]
    counts: dict[int, int] = defaultdict(int)
    for path, count in paths:
        for item in path:
            counts[item] += count
    conditional = build_tree((tuple(item for item in path if counts[item] >= least), count) for path, count in paths)
    for item, its_nodes in conditional.items():
        yield (item, *itemset), counts[item]
        yield from extend((item, *itemset), its_nodes, least)


def deal() -> None:
    for batch in batches(numbered_baskets()):
        prefixes: Counter[tuple[int, Itemset]] = Counter()
        for basket in batch:
            ends = {item % GROUPS: place + 1 for place, item in enumerate(basket) if place}
            prefixes.update((group, basket[:end]) for group, end in ends.items())
        for (group, prefix), count in prefixes.items():
            emit(group, spell(prefix), count)


def mine() -> None:
    least = least_count()
    for (group,), lines in groups():
        for item, nodes in build_tree((parse(prefix), int(count)) for prefix, count in lines).items():
            if item % GROUPS == int(group):
                for itemset, count in extend((item,), nodes, least):
                    emit(spell(itemset), count)


run(deal, mine)
