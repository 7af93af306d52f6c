"""Tell columns of numbers from columns of categories, for the classifiers that take both.

A column holds numbers if any of its values starts like one. So a stray "n/a" or "1,5" is reported, and does not quietly
turn a column into categories. The setting `categorical` names the exceptions, such as postcodes.
"""

import re
from collections.abc import Sized
from typing import Union

from classes import FEATURES, MISSING
from recipe import Row, batches, emit, fail, number, places, rows, run, side

Value = Union[float, str, None]  # A number, a category, or missing.

CATEGORICAL = places("categorical", FEATURES)
MOST_CATEGORIES = 10_000
NUMBER_START = re.compile(r"[-+−(]?[$€£¥]? ?[.,]?\d")
IF_EMPTY = "; to take it as a missing value, use --set missing=empty"
IF_TEXT = "; if it stands for a missing value, list it in missing, or else list the column in categorical"


def survey() -> None:
    """Print, for builtin:max, whether each feature has any value, and any that starts like a number."""
    filled, numeric = [False] * len(FEATURES), [False] * len(FEATURES)
    for row in rows():
        for place, cell in enumerate(map(str.strip, row[1:])):
            if not numeric[place] and cell and cell not in MISSING:
                filled[place], numeric[place] = True, bool(NUMBER_START.match(cell))
    for place in range(len(FEATURES)):
        emit(place, int(filled[place]), int(numeric[place]))


def survey_new() -> None:
    """Print, for builtin:max, whether each feature has a cell that is not empty among the rows to score."""
    for batch in batches(rows()):
        for place, cells in enumerate(zip(*batch)):
            emit(place, int(any(cells)))


def require_new_values() -> None:
    """Stop at a feature that the rows to score lack. JSON lines have no header, so it would pass for missing values."""
    for place, filled in side("new"):
        if filled == "0":
            name = FEATURES[int(place)]
            fail(f'column "{name}" is missing from new_rows, or empty throughout; add it, or leave it out of features')


def limit_categories(place: int, categories: Sized) -> None:
    if len(categories) > MOST_CATEGORIES:
        fail(f'column "{FEATURES[place]}" has more than {MOST_CATEGORIES:,} categories; leave it out of features')


class Kinds:
    """The survey's findings, from the side `kinds`."""

    def __init__(self) -> None:
        found = {int(place): (filled == "1", numeric == "1") for place, filled, numeric in side("kinds")}
        for place, name in enumerate(FEATURES):
            if place not in found or not found[place][0]:
                fail(f'column "{name}" is missing, or has no value in any row')
        self.numeric = [found[place][1] and place not in CATEGORICAL for place in range(len(FEATURES))]

    def values(self, row: Row) -> list[Value]:
        return [self.value(place, cell.strip()) for place, cell in enumerate(row[-len(FEATURES) :])]

    def value(self, place: int, cell: str) -> Value:
        if cell in MISSING:
            return None
        if self.numeric[place]:
            return number(cell, FEATURES[place], IF_TEXT if cell else IF_EMPTY)
        return cell or fail(f'column "{FEATURES[place]}" has an empty cell{IF_EMPTY}')


if __name__ == "__main__":
    run(survey, survey_new)
