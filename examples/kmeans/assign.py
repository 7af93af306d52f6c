"""Print each point's nearest centroid, a count of one, and the point."""

import math
import sys

from model import read_centroids

centroids = read_centroids()
for name, centroid in centroids.items():
    print(name, 0, *(0 for _ in centroid), sep="\t")  # So that one without points is not lost.
for fields in filter(None, map(str.split, sys.stdin)):
    point = [float(x) for x in fields]
    _, nearest = min((math.dist(point, centroid), name) for name, centroid in centroids.items())
    print(nearest, 1, *fields, sep="\t")
