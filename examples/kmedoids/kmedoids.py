"""k-medoids by CLARA: find medoids on each of a few samples with PAM, and keep those that suit the whole table best."""

import math
import operator
from collections.abc import Sequence

from points import Point, Space, offer_samples, point_of, require_points, shorten, take_sample
from recipe import batches, choice, emit, fail, groups, rows, run, side, whole

K, SAMPLES, SAMPLE_SIZE = whole("k"), whole("samples"), whole("sample_size")
LARGEST_SAMPLE = 2000  # PAM holds the distance between every two points of a sample.

if not K <= SAMPLE_SIZE <= LARGEST_SAMPLE:
    fail(f"sample_size must be from k ({K}) to {LARGEST_SAMPLE}, not {SAMPLE_SIZE}")


def manhattan(a: Point, b: Point) -> float:
    return math.fsum(map(abs, map(operator.sub, a, b)))


distance = manhattan if choice("metric", "euclidean", "manhattan") == "manhattan" else math.dist


def nearest(point: Point, medoids: Sequence[Point]) -> tuple[float, int]:
    return min((distance(point, medoid), cluster) for cluster, medoid in enumerate(medoids))


def pam(points: list[Point], weights: list[float]) -> list[int]:
    """Add the best medoid until there are k. Then make the best swap of a medoid for a point, while any helps."""
    costs = [[weight * distance(medoid, point) for point, weight in zip(points, weights)] for medoid in points]

    def best_beside(others: list[int]) -> tuple[float, list[int]]:
        least = [min((costs[other][i] for other in others), default=math.inf) for i in range(len(points))]
        cost, added = min((math.fsum(map(min, least, costs[i])), i) for i in range(len(points)) if i not in others)
        return cost, [*others, added]

    cost, medoids = best_beside([])
    while len(medoids) < K:
        cost, medoids = best_beside(medoids)
    while (swap := min(best_beside(medoids[:i] + medoids[i + 1 :]) for i in range(K)))[0] < cost:
        cost, medoids = swap
    return medoids


def offer() -> None:
    offer_samples(SAMPLES, SAMPLE_SIZE)


def propose() -> None:
    """Print each sample's medoids, with spaces between."""
    space = Space()
    for _, candidates in groups():
        sample = take_sample(candidates, SAMPLE_SIZE)
        texts, points = list(sample), list(map(space.locate, sample))
        require_points(K, points)
        emit(" ".join(texts[i] for i in sorted(pam(points, list(sample.values())), key=points.__getitem__)))


def try_out() -> None:
    """For each proposal and cluster, print the number of rows, and terms of the sum of their distances."""
    space = Space()
    proposals = {text: list(map(space.locate, text.split())) for (text,) in side("proposals")}
    sizes = {text: [0] * K for text in proposals}
    terms: dict[str, list[list[float]]] = {text: [[] for _ in range(K)] for text in proposals}
    for batch in batches((space.locate(text), int(count)) for text, count in rows()):
        for proposal, medoids in proposals.items():
            for point, count in batch:
                away, cluster = nearest(point, medoids)
                sizes[proposal][cluster] += count
                terms[proposal][cluster].append(away * count)
            terms[proposal] = list(map(shorten, terms[proposal]))
    for proposal in proposals:
        for cluster in range(K):
            emit(proposal, cluster, sizes[proposal][cluster], *terms[proposal][cluster])


def choose() -> None:
    """Print each medoid of the proposal with the least total distance, and its cluster's size and distance."""
    tried = []
    for (proposal,), lines in groups():
        sizes = [0] * K
        terms: list[list[float]] = [[] for _ in range(K)]
        for cluster, size, *added in lines:
            sizes[int(cluster)] += int(size)
            terms[int(cluster)] += map(float, added)
        totals = list(map(math.fsum, terms))
        tried.append((math.fsum(totals), list(zip(proposal.split(), sizes, totals))))
    for medoid, members, total in min(tried)[1]:
        emit(medoid, members, f"{total:.10g}")


def find_rows() -> None:
    """Print the rows that lie on a medoid."""
    medoids = {text: (cluster + 1, *figures) for cluster, (text, *figures) in enumerate(side("medoids"))}
    for row in rows():
        if figures := medoids.get(point_of(row)):
            emit(*figures, *row)


def label() -> None:
    space = Space()
    medoids = [space.locate(text) for text, *_ in side("medoids")]
    for row in rows():
        away, cluster = nearest(space.locate(point_of(row)), medoids)
        emit(*row, cluster + 1, f"{away:.6g}")


run(offer, propose, try_out, choose, find_rows, label)
