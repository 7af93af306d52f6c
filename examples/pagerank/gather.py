"""Give each page its new rank: its shares, and an equal part of what dangling pages held. Count those that moved."""

import json
import os
import sys
from pathlib import Path

counters = json.loads(Path(os.environ["SLUICE_COUNTERS"]).read_text())
damping, tolerance = float(os.environ["DAMPING"]), float(os.environ["TOLERANCE"])
moved = 0
for line in sys.stdin:
    page, shares, old = line.split("\t")
    rank = 1 - damping + damping * (float(shares) + counters["pagerank.dangling"] / 1e9 / counters["graph.pages"])
    moved += abs(rank - float(old)) > tolerance * rank
    print(page, f"{rank:.12f}", sep="\t")
print(f"reporter:counter:pagerank,moved,{moved}", file=sys.stderr)
