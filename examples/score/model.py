"""A text classifier with one wide hidden layer. Replace it with your own model."""

from __future__ import annotations

import zlib
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

BUCKETS = 4096
HIDDEN_UNITS = 4096

Matrix = NDArray[np.float64]


def count_fragments(texts: Sequence[str]) -> Matrix:
    """Give each text a row of length 1 that counts its runs of one to three characters."""
    counts = np.zeros((len(texts), BUCKETS))
    for row, text in enumerate(texts):
        padded = f" {text.lower()} "
        for length in (1, 2, 3):
            for start in range(len(padded) - length + 1):
                counts[row, zlib.crc32(padded[start : start + length].encode()) % BUCKETS] += length
    normalized: Matrix = counts / np.linalg.norm(counts, axis=1, keepdims=True)
    return normalized


class Model:
    """The hidden layer is random and fixed, and the last layer is fitted to the examples by ridge regression.

    Loading draws the hidden layer's 128 MiB of weights from a seed, which stands in for reading a large file.
    """

    def __init__(self, examples: Path) -> None:
        rows = [line.split("\t", 1) for line in examples.read_text(encoding="utf-8-sig").splitlines() if line.strip()]
        self.labels = sorted({label for label, _ in rows})
        # Unlike default_rng, RandomState gives the same numbers in every version of numpy.
        self.hidden = np.random.RandomState(0).standard_normal((BUCKETS, HIDDEN_UNITS))
        features = self.features([text for _, text in rows])
        wanted = np.array([[label == known for known in self.labels] for label, _ in rows], dtype=float)
        self.last = features.T @ np.linalg.solve(features @ features.T + 0.01 * np.eye(len(rows)), wanted)

    def features(self, texts: Sequence[str]) -> Matrix:
        activations: Matrix = np.maximum(count_fragments(texts) @ self.hidden, 0) / np.sqrt(HIDDEN_UNITS)
        return activations

    def score(self, texts: Sequence[str]) -> list[tuple[str, float]]:
        """Give each text its likeliest label, with a score that is near 1 for a clear case."""
        scores = self.features(texts) @ self.last
        return [(self.labels[int(row.argmax())], float(row.max())) for row in scores]
