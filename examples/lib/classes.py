"""What the classifiers share. A training row is its class and then its features; a new row ends in the features."""

from collections import Counter
from collections.abc import Callable, Collection, Mapping

from recipe import Row, column, emit, fail, missing_cells, names, rows

LABEL, FEATURES, MISSING = column("label"), names("features", required=True), missing_cells()
MOST_CLASSES = 1000

if LABEL.casefold() in map(str.casefold, FEATURES):
    fail(f'the label "{LABEL}" is also one of the features, so a model would only copy it')

Model = Callable[[Row], Mapping[str, float]]  # From a row to each class's probability.


def class_of(row: Row) -> str:
    label = row[0].strip()
    if not label or label in MISSING:
        shown = f'"{label}"' if label else "an empty cell"
        fail(f'column "{LABEL}" has {shown}, but every training row needs a class')
    return label


def limit_classes(classes: Collection[str]) -> None:
    if len(classes) > MOST_CLASSES:
        fail(f'column "{LABEL}" has more than {MOST_CLASSES:,} different values, too many to be classes')


def verdict(probabilities: Mapping[str, float]) -> tuple[str, str]:
    """The most probable class, or of several the first by name, and its probability."""
    best = max(sorted(probabilities), key=probabilities.__getitem__)
    return best, f"{probabilities[best]:.6f}"


def score_rows(model: Model) -> None:
    for row in rows():
        emit(*row, *verdict(model(row)))


def count_outcomes(model: Model) -> None:
    """Print, for builtin:sum, how many training rows of each class the model puts in each class."""
    for outcome, count in Counter((class_of(row), verdict(model(row))[0]) for row in rows()).items():
        emit(*outcome, count)
