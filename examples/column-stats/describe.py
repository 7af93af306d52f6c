"""Turn a column's summary into values, gaps, least, greatest, mean and sample standard deviation."""

import sys
from fractions import Fraction

for line in sys.stdin:
    column, values, gaps, total, squares, least, greatest = line.rstrip("\n").split("\t")
    n = int(values)
    if n == 0:
        print(column, n, gaps, sep="\t")
        continue
    mean = Fraction(total) / n
    variance = (Fraction(squares) - n * mean**2) / max(n - 1, 1)
    figures = float(least), float(greatest), float(mean), float(variance) ** 0.5
    print(column, n, gaps, *(f"{figure:.3f}" for figure in figures), sep="\t")
