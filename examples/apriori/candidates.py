"""Print each set of k items in a basket, in round k, if all its subsets of k - 1 were frequent."""

import os
import sys
from collections import defaultdict
from itertools import combinations
from pathlib import Path

size = int(os.environ["SLUICE_ROUND"])
lines = (line for file in Path("frequent").iterdir() for line in file.read_text().splitlines())
frequent = {tuple(line.split("\t")[0].split()) for line in lines} if size > 1 else {()}

by_first_item = defaultdict(list)
for itemset in frequent:
    by_first_item[itemset[:1]].append(itemset)

for line in sys.stdin:
    basket = set(line.split())
    starts = [(), *((item,) for item in sorted(basket))]
    for smaller in (s for start in starts for s in by_first_item[start] if basket.issuperset(s)):
        for item in sorted(basket):
            candidate = (*smaller, item)
            if (item,) > smaller[-1:] and frequent.issuperset(combinations(candidate, size - 1)):
                print(*candidate)
