"""Summarise columns of numbers. Summaries merge exactly, so a mapper prints only one for thousands of rows."""

import math
from collections import defaultdict
from decimal import Decimal

import recipe
from moments import Moments
from recipe import Row, batches, emit, escape, groups, names, number, rows, run, unescape

BY, COLUMNS, MISSING = names("by"), names("columns", required=True), recipe.missing_cells()
EVERY_COLUMN = range(len(BY + COLUMNS))


class Summary:
    def __init__(self) -> None:
        self.missing, self.least, self.greatest, self.moments = 0, Decimal("inf"), Decimal("-inf"), Moments()

    def add(self, cell: str, column: str) -> None:
        if cell in MISSING:
            self.missing += 1
            return
        is_zero = not number(cell, column, "; if it stands for a missing value, list it in missing")
        value = Decimal(0 if is_zero else cell)  # From the text, since a float would round a long number.
        self.least, self.greatest = min(self.least, value), max(self.greatest, value)
        self.moments.add(value)

    def merge(self, fields: Row) -> None:
        self.missing += int(fields[0])
        self.least, self.greatest = min(self.least, Decimal(fields[1])), max(self.greatest, Decimal(fields[2]))
        self.moments.merge(Moments(fields[3:]))


def summarise() -> None:
    for batch in batches(recipe.note_values(rows(), EVERY_COLUMN)):
        summaries: dict[str, list[Summary]] = defaultdict(lambda: [Summary() for _ in COLUMNS])
        for row in batch:
            group = escape("\t".join(row[: len(BY)]))  # As one field, so that it can be the key.
            for summary, cell, column in zip(summaries[group], row[len(BY) :], COLUMNS):
                summary.add(cell.strip(), column)
        for group, columns in summaries.items():
            for place, summary in enumerate(columns):
                emit(group, place, summary.missing, summary.least, summary.greatest, *summary.moments.fields())


def describe() -> None:
    recipe.require_values(BY + COLUMNS, EVERY_COLUMN)
    for (group, place), lines in groups(2):
        summary = Summary()
        for fields in lines:
            summary.merge(fields)
        moments, figures = summary.moments, [""] * 5
        if moments.count:
            figures[:3] = (f"{exact.normalize():f}" for exact in (summary.least, summary.greatest, moments.total))
            figures[3] = f"{moments.mean():.15g}"
        if moments.count > 1:
            figures[4] = f"{math.sqrt(moments.variance(of_sample=True)):.10g}"
        cells = [unescape(group)] if BY else []
        emit(*cells, escape(COLUMNS[int(place)]), moments.count, summary.missing, *figures)


run(summarise, describe)
