"""Turn each cell into a summary of itself: column, values, gaps, sum, sum of squares, least, greatest."""

import csv
import os
import sys
from decimal import Decimal

for row in csv.DictReader(sys.stdin):
    for column in os.environ["COLUMNS_WANTED"].split(","):
        if cell := row[column].strip():
            value = Decimal(cell)
            print(column, 1, 0, value, value * value, value, value, sep="\t")
        else:
            print(column, 0, 1, 0, 0, "Infinity", "-Infinity", sep="\t")
