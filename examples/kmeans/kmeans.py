"""k-means: choose centres on a sample, then move each to the mean of its points until none moves."""

import math
import os
import random
from collections.abc import Sequence
from itertools import repeat

from points import FEATURES, SEED, Point, Space, offer_samples, point_of, require_points, shorten, take_sample
from recipe import batches, emit, groups, real, report, rows, run, side, whole

K, RESTARTS, MAX_ROUNDS = whole("k"), whole("restarts"), whole("max_rounds")
TOLERANCE = real("tolerance", lambda x: x >= 0, "of at least 0")
SAMPLE_SIZE, SAMPLE_ROUNDS = max(2000, 20 * K), 30


def nearest(point: Point, centres: Sequence[Point]) -> tuple[int, float]:
    distances = list(map(math.dist, repeat(point), centres))
    least = min(distances)
    return distances.index(least), least


def seed_centres(points: list[Point], weights: list[float], chance: random.Random) -> list[Point]:
    """Greedy k-means++: draw a few points, far ones more often, and keep the one that lowers the cost most."""

    def costs_from(centre: Point) -> list[float]:
        return [weight * math.dist(point, centre) ** 2 for point, weight in zip(points, weights)]

    centres = chance.choices(points, weights)
    costs = costs_from(centres[0])
    while len(centres) < K:
        drawn = chance.choices(points, costs, k=2 + int(math.log(K)))
        trials = [(list(map(min, costs, costs_from(centre))), centre) for centre in drawn]
        costs, centre = min(trials, key=lambda trial: math.fsum(trial[0]))
        centres.append(centre)
    return centres


def settle(points: list[Point], weights: list[float], centres: list[Point]) -> tuple[float, list[Point]]:
    """Run k-means on the sample. Return its sum of squared distances, and the centres."""
    weighted = [(weight, *(weight * x for x in point)) for point, weight in zip(points, weights)]
    for _ in range(SAMPLE_ROUNDS):
        found = [nearest(point, centres) for point in points]
        members: list[list[Point]] = [[] for _ in centres]
        for (cluster, _), terms in zip(found, weighted):
            members[cluster].append(terms)
        sums = [list(map(math.fsum, zip(*terms))) for terms in members]
        moved = [tuple(x / total[0] for x in total[1:]) if total else old for total, old in zip(sums, centres)]
        if moved == centres:
            break
        centres = moved
    return math.fsum(weight * distance**2 for weight, (_, distance) in zip(weights, found)), sorted(centres)


def offer() -> None:
    offer_samples(1, SAMPLE_SIZE)


def start() -> None:
    space, chance = Space(), random.Random(SEED)
    sample = take_sample((row[1:] for row in rows()), SAMPLE_SIZE)
    points, weights = list(map(space.locate, sample)), list(sample.values())
    require_points(K, points)
    _, centres = min(settle(points, weights, seed_centres(points, weights, chance)) for _ in range(RESTARTS))
    for cluster, centre in enumerate(centres):
        emit(cluster + 1, 0, 0, *space.unscale(centre))


def read_centres(space: Space) -> list[Point]:
    return [space.scale(map(float, line[3:])) for line in side("centres")]


def assign() -> None:
    """For each cluster, print terms of the sums of its rows, of their squared distances, and of each coordinate."""
    space = Space()
    centres = read_centres(space)
    sums: list[list[list[float]]] = [[[] for _ in range(2 + len(FEATURES))] for _ in centres]
    for batch in batches(rows()):
        members: dict[int, list[Point]] = {}
        for text, count in batch:
            point, times = space.locate(text), int(count)
            cluster, distance = nearest(point, centres)
            terms = (1, distance * distance, *point)
            members.setdefault(cluster, []).append(terms if times == 1 else tuple(times * x for x in terms))
        for cluster, added in members.items():
            sums[cluster] = [shorten([*old, *new]) for old, new in zip(sums[cluster], zip(*added))]
    for cluster, totals in enumerate(sums):
        emit(cluster, *(" ".join(map(repr, terms)) for terms in totals))


def move() -> None:
    """Print the new centres. The last round prints the old ones again, since its counts are theirs."""
    space = Space()
    centres = read_centres(space)
    clusters, moving = [], 0
    for (cluster,), lines in groups():
        size, squares, *totals = (math.fsum(map(float, " ".join(terms).split())) for terms in zip(*lines))
        old = centres[int(cluster)]
        new = tuple(total / size for total in totals) if size else old
        moving += rounded(space, new) != rounded(space, old) and math.dist(old, new) > TOLERANCE * space.spread
        clusters.append((int(cluster) + 1, int(size), f"{squares:.10g}", old, new))
    last = not moving or int(os.environ["SLUICE_ROUND"]) == MAX_ROUNDS
    for *figures, old, new in clusters:
        emit(*figures, *rounded(space, old if last else new))
    report("kmeans", "moving", moving)


def rounded(space: Space, centre: Point) -> list[str]:
    """The centre in the table's own units, less the last digits, which hold only rounding errors."""
    return [f"{x:.14g}" for x in space.unscale(centre)]


def label() -> None:
    space = Space()
    centres = read_centres(space)
    for row in rows():
        cluster, distance = nearest(space.locate(point_of(row)), centres)
        emit(*row, cluster + 1, f"{distance:.6g}")


run(offer, start, assign, move, label)
