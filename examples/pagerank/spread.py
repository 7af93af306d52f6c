"""Share each page's rank among its links. What dangling pages hold goes to a counter, in whole billionths."""

import itertools
import sys

dangling = 0
rows = (line.rstrip("\n").split("\t") for line in sys.stdin)
for page, group in itertools.groupby(rows, key=lambda row: row[0]):
    rank, *targets = (row[1] for row in group)  # In source order.
    print(page, 0, rank, sep="\t")  # Each line is a page, a share for it, and its old rank.
    for target in targets:
        print(target, f"{float(rank) / len(targets):.12f}", 0, sep="\t")
    if not targets:
        dangling += round(float(rank) * 1e9)
print(f"reporter:counter:pagerank,dangling,{dangling}", file=sys.stderr)
