"""k-means and DBSCAN against scikit-learn, and k-medoids against brute force."""

from __future__ import annotations

from itertools import combinations
from pathlib import Path
from typing import Any

import numpy as np
from harness import RecipeTest, Table, read_table, spread
from sklearn import cluster, datasets, metrics, preprocessing


def numbers(table: Table, *columns: str) -> Any:
    return np.array([[float(row[column]) for column in columns] for row in table]).squeeze()


class ClusteringTest(RecipeTest):
    def cluster(self, name: str, points: Any, **settings: object) -> tuple[Path, Table]:
        """Return the output folder, and its rows in the order of the points."""
        self.features = [f"x{i}" for i in range(points.shape[1])]
        table = self.write_table(
            "points.csv", ["row", *self.features], ([i, *p] for i, p in enumerate(points.tolist()))
        )
        output = self.run_recipe(name, table, id="row", features=",".join(self.features), **settings)
        rows = read_table(output)
        self.assertEqual([int(row["row"]) for row in rows], list(range(len(points))))
        return output, rows

    def test_kmeans_reaches_a_fixed_point_as_good_as_scikit_learns(self) -> None:
        blobs = datasets.make_blobs(3000, centers=5, cluster_std=0.9, random_state=1)[0]  # More than the sample holds.
        for points, k, scale in (
            (datasets.load_iris().data, 3, False),
            (datasets.load_wine().data, 3, True),
            (blobs, 5, False),
        ):
            output, rows = self.cluster("kmeans", points, k=k, scale=scale, tolerance=0)
            centres = read_table(output / "centres")
            scaler = preprocessing.StandardScaler(with_mean=False, with_std=scale).fit(points)
            points, ours = scaler.transform(points), scaler.transform(numbers(centres, *self.features))
            again = cluster.KMeans(k, init=ours, n_init=1, tol=0).fit(points)
            np.testing.assert_allclose(ours, again.cluster_centers_, rtol=1e-9)
            np.testing.assert_array_equal(numbers(rows, "cluster") - 1, again.labels_)
            np.testing.assert_array_equal(numbers(centres, "cluster_size"), np.bincount(again.labels_))
            np.testing.assert_allclose(numbers(centres, "sum_of_squares").sum(), again.inertia_, rtol=1e-8)
            self.assertLess(again.inertia_, 1.002 * cluster.KMeans(k, n_init=10, random_state=0).fit(points).inertia_)

    def test_kmedoids_cannot_be_improved_by_a_swap_and_is_close_to_the_best(self) -> None:
        points = datasets.load_iris().data[::3].repeat([1, 3] * 25, axis=0)
        for metric in "euclidean", "manhattan":
            output, rows = self.cluster("kmedoids", points, k=3, metric=metric, samples=1)
            medoids = read_table(output / "medoids")
            distances = metrics.pairwise_distances(points, metric=metric)
            chosen = [int(medoid["row"]) for medoid in medoids]
            ours = distances[chosen]
            cost = ours.min(axis=0).sum()
            self.assertAlmostEqual(numbers(medoids, "total_distance").sum(), cost, places=4)
            swaps = ([*kept, new] for kept in combinations(chosen, 2) for new in range(len(points)))
            self.assertLess(cost, min(distances[swap].min(axis=0).sum() for swap in swaps) + 1e-5)
            triples = combinations(np.unique(points, axis=0, return_index=True)[1], 3)
            self.assertLess(cost, 1.02 * min(distances[list(triple)].min(axis=0).sum() for triple in triples))
            assigned = ours[numbers(rows, "cluster").astype(int) - 1, range(len(points))]
            np.testing.assert_allclose(assigned, ours.min(axis=0), atol=1e-6)

    def test_kmedoids_samples_by_rows_and_not_by_different_points(self) -> None:
        scattered = datasets.make_blobs(2000, centers=[(10, 0), (0, 10)], random_state=1)[0]
        output, _ = self.cluster("kmedoids", np.vstack([scattered, np.zeros((1000, 2))]), k=3, sample_size=60)
        self.assertEqual(sorted(numbers(read_table(output / "medoids"), "cluster_size")), [1000] * 3)

    def test_dbscan_agrees_with_scikit_learn_across_many_parts(self) -> None:
        moons = datasets.make_moons(1500, noise=0.09, random_state=1)[0].round(2)  # Rounding makes duplicates.
        for points, eps, least, part_size in (moons, 0.0555, 7, 40), (datasets.load_iris().data, 0.45, 4, 10):
            _, rows = self.cluster("dbscan", points, eps=eps, min_points=least, part_size=part_size)
            theirs = cluster.DBSCAN(eps, min_samples=least).fit(points)
            cores, ours = theirs.core_sample_indices_, np.array([int(row["cluster"] or -1) for row in rows])
            self.assertEqual([i for i, row in enumerate(rows) if row["cluster_role"] == "core"], list(cores))
            self.assertEqual(metrics.adjusted_rand_score(ours[cores], theirs.labels_[cores]), 1)
            np.testing.assert_array_equal(ours == -1, theirs.labels_ == -1)
            # scikit-learn gives a border point to whichever cluster reaches it first. Here it joins the nearest.
            distances = metrics.pairwise_distances(points, points[cores])
            for i in np.flatnonzero(ours > 0):
                self.assertIn(ours[i], ours[cores][distances[i] <= distances[i].min() + 1e-7])
            sizes = list(np.bincount(ours[ours > 0])[1:])
            self.assertEqual(sizes, sorted(sizes, reverse=True))

    def test_dbscan_may_find_only_noise(self) -> None:
        self.assertEqual(
            {row["cluster_role"] for row in read_table(self.run_recipe("dbscan", None, eps=1e-3))}, {"noise"}
        )

    def test_splits_and_parts_change_nothing(self) -> None:
        points = datasets.make_blobs(2200, centers=3, cluster_std=1.2, random_state=2)[0]
        cases: list[tuple[str, dict[str, object], dict[str, object]]]
        cases = [
            ("kmeans", {"restarts": 1}, {}),
            ("kmedoids", {"sample_size": 40}, {}),
            ("dbscan", {}, {"part_size": 99}),
        ]
        for name, settings, changed in cases:
            _, whole = self.cluster(name, points, **settings)
            spread(self.init(name), 60_000)
            self.assertEqual(self.cluster(name, points, **settings, **changed)[1], whole)
