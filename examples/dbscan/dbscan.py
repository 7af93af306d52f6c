"""DBSCAN, exactly, on parts of space.

A reducer holds one part's points, and the points of other parts that come within `eps` of it stream past. The core
points that are connected within a part form a patch, named for the first of them. Patches that touch form a cluster.
"""

import math
from collections import Counter
from collections.abc import Iterator
from itertools import chain, compress, repeat

from kdtree import RESIDENT, VISITOR, Parts, Tree
from points import Point, Space, point_of
from recipe import Row, emit, groups, real, report, rows, run, side, whole

EPS = real("eps", lambda x: x > 0, "above 0")
MIN_POINTS = whole("min_points")


def are_near(point: Point, others: list[Point]) -> Iterator[bool]:
    return map(EPS.__ge__, map(math.dist, repeat(point), others))


def parts_in_turn() -> Iterator[tuple[list[Row], Iterator[Row]]]:
    """For a reducer, each part's residents and its visitors."""
    for _, lines in groups():
        residents: list[Row] = []
        for role, *fields in lines:
            if role == VISITOR:
                yield residents, chain([fields], (line[1:] for line in lines))
                break
            residents.append(fields)
        else:
            yield residents, iter([])


def send_points() -> None:
    space = Space()
    parts = Parts(space)
    for text, count in rows():
        home, *others = parts.near(space.locate(text), EPS)
        emit(home, RESIDENT, text, count)
        for part in others:
            emit(part, VISITOR, text)


def count_neighbours() -> None:
    """Print how many of the part's rows are near each point, counting no further than is needed."""
    space = Space()
    for residents, visitors in parts_in_turn():
        tree = Tree([(space.locate(text), int(count)) for text, count in residents])
        for text, *_ in chain(residents, visitors):
            point, found = space.locate(text), 0
            for leaf in tree.within(point, EPS):
                found += sum(compress(leaf.items, are_near(point, leaf.points)))
                if found >= MIN_POINTS:
                    break
            if found:
                emit(text, found)


def send_cores() -> None:
    """Only core points are residents this time. Any other point visits its own part too."""
    space = Space()
    parts = Parts(space)
    for text, neighbours in rows():
        is_core = int(neighbours) >= MIN_POINTS
        for visited, part in enumerate(parts.near(space.locate(text), EPS)):
            emit(part, RESIDENT if is_core and not visited else VISITOR, text, int(is_core))


def find_patches(cores: list[tuple[Point, str]]) -> dict[str, str]:
    """Each core point's patch. A point leaves the tree once it is reached, so a dense patch is not quadratic."""
    tree, patches = Tree(cores), dict[str, str]()
    emptied: set[Tree[str]] = set()

    def wanted(node: Tree[str], gap: float) -> bool:
        if gap > EPS or node in emptied:
            return False
        if not node.points and emptied.issuperset(node.halves):
            emptied.add(node)
        return node not in emptied

    for first, name in sorted(cores, key=lambda core: core[1]):
        reached = [] if name in patches else [first]
        for point in reached:
            for leaf in tree.search(point, wanted):
                near = list(are_near(point, leaf.points))
                if any(near):
                    reached += compress(leaf.points, near)
                    patches.update(zip(compress(leaf.items, near), repeat(name)))
                    far = [not is_near for is_near in near]
                    leaf.points, leaf.items = list(compress(leaf.points, far)), list(compress(leaf.items, far))
    return patches


class Patches:
    """The core points of one part."""

    def __init__(self, cores: list[tuple[Point, str]]) -> None:
        self.of, self.tree = find_patches(cores), Tree(cores)
        self.below: dict[Tree[str], set[str]] = {}
        for node in self.tree.bottom_up():
            self.below[node] = {self.of[text] for text in node.items}.union(*map(self.below.__getitem__, node.halves))

    def touched_by(self, point: Point) -> set[str]:
        found: set[str] = set()
        for leaf in self.tree.search(point, lambda node, gap: gap <= EPS and not self.below[node] <= found):
            found.update(self.of[text] for text in compress(leaf.items, are_near(point, leaf.points)))
        return found

    def nearest_core(self, point: Point) -> tuple[float, str]:
        leaves = self.tree.within(point, EPS)
        cores = (core for leaf in leaves for core in zip(map(math.dist, repeat(point), leaf.points), leaf.items))
        return min(cores, default=(math.inf, ""))


def connect() -> None:
    """For each point, print the patch that it is in, those that it touches, or the nearest core point's."""
    space = Space()
    for residents, visitors in parts_in_turn():
        patches = Patches([(space.locate(text), text) for text, _ in residents])
        for text, patch in patches.of.items():
            emit(text, "in", patch)
        for text, is_core in visitors:
            if is_core == "1":
                for patch in patches.touched_by(space.locate(text)):
                    emit(text, "touches", patch)
            elif (nearest := patches.nearest_core(space.locate(text)))[0] <= EPS:
                emit(text, "borders", patches.of[nearest[1]], *nearest)


def key_rows() -> None:
    for row in rows():
        emit(point_of(row), "row", *row)


def join() -> None:
    """Print each row with its patch and role, and links: two patches that touch, or one twice with its rows."""
    for _, lines in groups():
        patch, role, touched, nearest, count = "", "noise", [], (math.inf, ""), 0
        for kind, *fields in lines:  # The rows come last, in the order of the step's sources.
            if kind == "in":
                patch, role = fields[0], "core"
            elif kind == "touches":
                touched.append(fields[0])
            elif kind == "borders" and (float(fields[1]), fields[2]) < nearest:
                patch, role, nearest = fields[0], "border", (float(fields[1]), fields[2])
            elif kind == "row":
                emit("row", patch, role, *fields)
                count += 1
        for other in touched:
            emit("link", patch, other, 0)
        if patch:
            emit("link", patch, patch, count)


def merge() -> None:
    """Print each patch's cluster. Clusters are numbered from the largest down."""
    leaders: dict[str, str] = {}
    sizes: Counter[str] = Counter()

    def leader(patch: str) -> str:
        while leaders.setdefault(patch, patch) != patch:
            leaders[patch] = leaders[leaders[patch]]
            patch = leaders[patch]
        return patch

    for _, one, other, count in rows():
        first, second = sorted((leader(one), leader(other)))
        leaders[second] = first
        sizes[first] += int(count) + (sizes.pop(second, 0) if second != first else 0)
    numbers = {name: number + 1 for number, name in enumerate(sorted(sizes, key=lambda name: (-sizes[name], name)))}
    for patch in sorted(leaders):
        emit(patch, numbers[leader(patch)])
    report("dbscan", "clusters", len(numbers))


def label() -> None:
    clusters, noise = {patch: number for patch, number in side("clusters")}, 0
    for _, patch, role, *row in (row for row in rows() if row[0] == "row"):
        emit(*row, clusters[patch] if patch else "", role)
        noise += not patch
    report("dbscan", "noise", noise)


run(send_points, count_neighbours, send_cores, connect, key_rows, join, merge, label)
