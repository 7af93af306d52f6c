"""For each row that reaches an open leaf, print the leaf's number with each column, its value and the row's class."""

import csv
import sys

from tree import OPEN, reaches, read_leaves

open_leaves = [(number, leaf) for number, leaf in enumerate(read_leaves()) if leaf[0] == OPEN]
for row in csv.DictReader(sys.stdin):
    _, label = row.popitem()
    for number, leaf in open_leaves:
        if reaches(row, leaf):
            for column, value in row.items():
                print(number, column, value, label, sep="\t")
