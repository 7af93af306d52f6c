"""Means and variances from exact sums, which are the same however the rows are shared among tasks."""

import decimal
from collections.abc import Sequence
from decimal import Decimal

decimal.getcontext().prec = 1000  # Enough to add the squares of the largest and the smallest number without rounding.


class Moments:
    """The count, sum and sum of squares of some numbers. Adding these fields, as builtin:sum does, merges two."""

    def __init__(self, fields: Sequence[str] = ("0", "0", "0")) -> None:
        self.count, self.total, self.squares = int(fields[0]), Decimal(fields[1]), Decimal(fields[2])

    def fields(self) -> tuple[int, Decimal, Decimal]:
        return self.count, self.total, self.squares

    def add(self, value: Decimal, times: int = 1) -> None:
        self.count += times
        self.total += value * times
        self.squares += value * value * times

    def merge(self, other: "Moments") -> None:
        self.count += other.count
        self.total += other.total
        self.squares += other.squares

    def mean(self) -> float:
        return float(self.total / self.count)

    def variance(self, of_sample: bool = False) -> float:
        return float((self.squares * self.count - self.total**2) / (self.count * (self.count - of_sample)))
