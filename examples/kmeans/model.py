"""The centroids as they were before this round."""

from pathlib import Path


def read_centroids() -> dict[str, list[float]]:
    rows = (line.split() for file in Path("centroids").iterdir() for line in file.read_text().splitlines())
    return {row[0]: [float(x) for x in row[1:]] for row in sorted(rows) if row}
