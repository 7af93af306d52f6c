"""A k-d tree. One over a sample cuts space into parts for the reducers, and one in each part finds neighbours."""

from collections.abc import Callable, Iterator
from typing import Generic, TypeVar

from points import SEED, Point, Space
from recipe import emit, rows, run, side, ticket, whole

T = TypeVar("T")

PART_SIZE = whole("part_size")
MAX_DEPTH = 100  # Only hundreds of features that are nearly always zero get this deep, a few points at each cut.
RESIDENT, VISITOR = "0", "1"  # A reducer gets a part's own points first, and holds only those.


class Tree(Generic[T]):
    """A leaf has points and an item for each. Any other node has two halves: below `cut` on `axis`, and the rest."""

    def __init__(self, entries: list[tuple[Point, T]], leaf_size: int = 24, depth: int = 0) -> None:
        self.points, self.items = [point for point, _ in entries], [item for _, item in entries]
        self.halves: list[Tree[T]] = []
        if len(entries) <= leaf_size or depth == MAX_DEPTH:
            return
        extents = [max(values) - min(values) for values in zip(*self.points)]
        if not any(extents):
            return
        self.axis = extents.index(max(extents))
        values = sorted(point[self.axis] for point in self.points)
        self.cut = next(value for value in values[len(values) // 2 :] if value > values[0])
        self.points, self.items = [], []
        self.halves = [
            Tree([entry for entry in entries if (entry[0][self.axis] >= self.cut) == upper], leaf_size, depth + 1)
            for upper in (False, True)
        ]

    def search(self, point: Point, wanted: Callable[["Tree[T]", float], bool]) -> Iterator["Tree[T]"]:
        """Yield leaves, the point's own first. `wanted` gets each node, and a distance that nothing in it is below."""
        stack = [(self, 0.0)]
        while stack:
            node, gap = stack.pop()
            if not wanted(node, gap):
                continue
            if node.halves:
                offset = point[node.axis] - node.cut
                stack += (node.halves[offset < 0], max(gap, abs(offset))), (node.halves[offset >= 0], gap)
            else:
                yield node

    def within(self, point: Point, radius: float) -> Iterator["Tree[T]"]:
        return self.search(point, lambda _, gap: gap <= radius)

    def bottom_up(self) -> Iterator["Tree[T]"]:
        for half in self.halves:
            yield from half.bottom_up()
        yield self


def sampling_rate(space: Space) -> float:
    """About 32 points for each part, but from 100 to 50,000 in all."""
    return min(1, max(100 / space.points, min(32 / PART_SIZE, 50_000 / space.points)))


def sample() -> None:
    rate = sampling_rate(Space())
    for text, *_ in rows():
        if ticket(f"{SEED} {text}") <= rate:
            emit(text)


class Parts:
    """Boxes that hold up to about `part_size` points each, cut by the sample in the side `sample`."""

    def __init__(self, space: Space) -> None:
        entries = [(space.locate(text), None) for (text,) in side("sample")]
        self.tree = Tree(entries, max(1, round(sampling_rate(space) * PART_SIZE)))
        self.numbers = {node: number for number, node in enumerate(self.tree.bottom_up())}

    def near(self, point: Point, radius: float) -> Iterator[int]:
        """The part that holds the point, and then the others that may have something within the radius."""
        return (self.numbers[leaf] for leaf in self.tree.within(point, radius))

    def home(self, point: Point) -> int:
        return next(self.near(point, 0))


if __name__ == "__main__":
    run(sample)
