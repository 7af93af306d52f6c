"""Merge each column's summaries into one. Exact decimals give the same answer however often that is done."""

import decimal
import itertools
import sys
from decimal import Decimal

decimal.getcontext().prec = 100
rows = (line.rstrip("\n").split("\t") for line in sys.stdin)
for column, summaries in itertools.groupby(rows, key=lambda row: row[0]):
    sums, least, greatest = [Decimal(0)] * 4, Decimal("Infinity"), Decimal("-Infinity")
    for summary in summaries:
        *parts, low, high = map(Decimal, summary[1:])
        sums = [total + part for total, part in zip(sums, parts)]
        least, greatest = min(least, low), max(greatest, high)
    print(column, *sums, least, greatest, sep="\t")
