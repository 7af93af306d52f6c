"""Move each centroid to the mean of its points, given their count and sums. Count those that moved."""

import sys

from model import read_centroids

centroids = read_centroids()
for name, count, *sums in map(str.split, sys.stdin):
    old = centroids[name]
    new = [round(float(total) / int(count), 6) for total in sums] if int(count) else old
    print(name, *(f"{x:.6f}" for x in new), sep="\t")
    print(f"reporter:counter:kmeans,moved,{int(new != old)}", file=sys.stderr)
