"""Print each order with its customer, who comes just before. An order without one is kept, and counted."""

import itertools
import sys
from pathlib import Path

countries = dict(line.split("\t") for line in Path("countries/countries.tsv").read_text().splitlines())
rows = (line.rstrip("\n").split("\t") for line in sys.stdin)
for _, group in itertools.groupby(rows, key=lambda row: row[0]):
    customer = None
    for _, kind, first, second in group:
        if kind == "customer":
            customer = first, countries.get(second, second)
            continue
        print(first, second, *(customer or ("?", "?")), sep="\t")
        if not customer:
            print("reporter:counter:orders,unmatched,1", file=sys.stderr)
