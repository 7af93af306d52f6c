"""Naive Bayes: within each class, a normal distribution for each number, and smoothed frequencies for each category."""

import math
from collections import defaultdict
from collections.abc import Iterator
from decimal import Decimal

from classes import FEATURES, Model, class_of, count_outcomes, limit_classes, score_rows
from kinds import Kinds, limit_categories, require_new_values
from moments import Moments
from recipe import Row, batches, emit, escape, real, rows, run, side

SMOOTHING = real("smoothing", lambda x: x > 0, "above 0")
VARIANCE_SMOOTHING = 1e-9  # This share of the largest variance is added to each, so that none is zero.
CLASS_ITSELF = -1  # Stands in for a feature's place, in the lines that count a class's rows.

Tally = dict[str, dict[str, Moments]]  # Of one feature, by category and class. Numbers have the one category "".


def count() -> None:
    """Print moments for builtin:sum, by feature, category and class. Of a category, only the count matters."""
    kinds = Kinds()
    for batch in batches(rows()):
        tallies: dict[tuple[int, str, str], Moments] = defaultdict(Moments)
        for row in batch:
            label = class_of(row)
            tallies[CLASS_ITSELF, "", label].count += 1
            for place, value in enumerate(kinds.values(row)):
                if isinstance(value, float):
                    tallies[place, "", label].add(Decimal(repr(value)))
                elif value is not None:
                    tallies[place, value, label].count += 1
        for key, moments in tallies.items():
            emit(*key, *moments.fields())


def pooled(by_class: dict[str, Moments]) -> Moments:
    everything = Moments()
    for moments in by_class.values():
        everything.merge(moments)
    return everything


def frequencies(tally: Tally, label: str) -> Iterator[tuple[object, ...]]:
    counts = {category: by_class.get(label, Moments()).count for category, by_class in tally.items()}
    total = sum(counts.values()) + SMOOTHING * len(counts)
    return ((category, seen, (seen + SMOOTHING) / total, "", "") for category, seen in counts.items())


def normal(tally: Tally, label: str, floor: float) -> Iterator[tuple[object, ...]]:
    """A class in which the number is always missing takes the distribution of the whole table."""
    own = tally[""].get(label)
    moments = own or pooled(tally[""])
    yield "", own.count if own else 0, "", moments.mean(), math.sqrt(moments.variance() + floor)


def fit() -> None:
    """Print the model, in the columns that the job file names. A line with no column gives a class's own share."""
    tallies: dict[int, Tally] = defaultdict(lambda: defaultdict(dict))
    for feature, category, label, *fields in rows():
        tally = tallies[int(feature)]
        tally[category][label] = Moments(fields)
        limit_classes(tally[category])
        limit_categories(int(feature), tally)
    classes = tallies.pop(CLASS_ITSELF)[""]
    largest = max((pooled(tally[""]).variance() for tally in tallies.values() if "" in tally), default=0)
    floor, total = VARIANCE_SMOOTHING * (largest or 1), pooled(classes).count
    for label, members in classes.items():
        emit(label, "", "", members.count, members.count / total, "", "")
        for place, tally in sorted(tallies.items()):
            for figures in normal(tally, label, floor) if "" in tally else frequencies(tally, label):
                emit(label, escape(FEATURES[place]), *figures)


def model() -> Model:
    kinds, places = Kinds(), {escape(name): place for place, name in enumerate(FEATURES)}
    priors, normals, categories = dict[str, float](), {}, {}
    for label, column, category, _, probability, mean, deviation in side("model"):
        if not column:
            priors[label] = math.log(float(probability))
        elif category:
            categories[label, places[column], category] = math.log(float(probability))
        else:
            normals[label, places[column]] = float(mean), float(deviation)

    def log_likelihood(label: str, place: int, value: object) -> float:
        """A missing value, or a category that no training row had, counts for no class."""
        if not isinstance(value, float):
            return categories.get((label, place, value), 0) if isinstance(value, str) else 0
        mean, deviation = normals[label, place]
        distance = min(abs(value - mean) / deviation, 1e150)  # Its square must fit in a float.
        return -(distance**2) / 2 - math.log(deviation)

    def probabilities(row: Row) -> dict[str, float]:
        values = list(enumerate(kinds.values(row)))
        scores = [
            math.fsum([prior, *(log_likelihood(label, *each) for each in values)]) for label, prior in priors.items()
        ]
        top = max(scores)
        odds = [math.exp(score - top) for score in scores]
        total = math.fsum(odds)
        return {label: each / total for label, each in zip(priors, odds)}

    return probabilities


def assess() -> None:
    count_outcomes(model())


def score() -> None:
    require_new_values()
    score_rows(model())


run(count, fit, assess, score)
