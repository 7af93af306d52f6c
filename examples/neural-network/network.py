"""A network with one hidden layer of tanh units and a softmax output, trained by averaging.

The rows are dealt into shards by their content. In each round, every shard improves its own copy of the network by
stochastic gradient descent, and the copies are averaged. A unit is a line: its layer, its name, its bias and weights.
"""

import math
import os
import random
from collections.abc import Sequence
from operator import mul

from classes import Model, class_of, count_outcomes, limit_classes, score_rows
from points import FEATURES, SEED, Space, point_of
from recipe import emit, escape, fail, groups, real, rows, run, side, ticket, whole

HIDDEN, ROUNDS = whole("hidden"), whole("rounds")
LEARNING_RATE = real("learning_rate", lambda x: 0 < x <= 1, "above 0 and up to 1")
SHARD_ROWS = 5000
LEAST_STEPS = 2000  # A small shard is gone through several times in a round.

Layer = dict[str, list[float]]


def inputs(space: Space, text: str) -> list[float]:
    """A 1 for the bias, and each feature in standard deviations from its mean."""
    return [1.0, *(x - middle for x, middle in zip(space.locate(text), space.middle))]


class Network:
    def __init__(self) -> None:
        self.layers: dict[str, Layer] = {"hidden": {}, "output": {}}
        for layer, name, *weights in sorted(side("network")):
            self.layers[layer][name] = list(map(float, weights))
        self.hidden, self.output = self.layers["hidden"], self.layers["output"]

    def forward(self, given: Sequence[float]) -> tuple[list[float], dict[str, float]]:
        """The hidden layer's values, after a 1 for the bias, and each class's probability."""
        values = [1.0, *(math.tanh(sum(map(mul, unit, given))) for unit in self.hidden.values())]
        scores = [sum(map(mul, unit, values)) for unit in self.output.values()]
        top = max(scores)
        odds = [math.exp(score - top) for score in scores]
        total = sum(odds)
        return values, {label: each / total for label, each in zip(self.output, odds)}

    def learn(self, given: Sequence[float], label: str, rate: float) -> None:
        """Take one step down the gradient of a row's cross-entropy."""
        values, probabilities = self.forward(given)
        errors = [rate * (probability - (name == label)) for name, probability in probabilities.items()]
        outgoing = list(zip(*self.output.values()))[1:]
        for unit, value, weights in zip(self.hidden.values(), values[1:], outgoing):
            error = (1 - value * value) * sum(map(mul, errors, weights))
            unit[:] = [weight - error * x for weight, x in zip(unit, given)]
        for unit, error in zip(self.output.values(), errors):
            unit[:] = [weight - error * value for weight, value in zip(unit, values)]


def read() -> None:
    for row in rows():
        emit(point_of(row), class_of(row))


def start() -> None:
    """Given the classes, print a network with small random weights, by Glorot's rule."""
    chance, classes = random.Random(SEED), list[str]()
    for (label,) in rows():
        classes.append(label)
        limit_classes(classes)
    if not classes:
        fail("the table has no rows")
    for layer, units, width in ("hidden", list(map(str, range(HIDDEN))), len(FEATURES)), ("output", classes, HIDDEN):
        limit = math.sqrt(6 / (width + len(units)))
        for name in units:
            emit(layer, name, 0, *(f"{chance.uniform(-limit, limit):.9f}" for _ in range(width)))


def deal() -> None:
    """Print each row's shard. Equal rows go to one shard after another, so that every shard resembles the table."""
    shards = math.ceil(Space().rows / SHARD_ROWS)
    for text, label, count in rows():
        first = int(ticket(f"{SEED} {text} {label}") * shards)
        for copy in range(int(count)):
            emit((first + copy) % shards, text, label)


def train() -> None:
    """Print each shard's network, times the shard's share of the rows, so that builtin:sum gives the average."""
    space, this_round = Space(), int(os.environ["SLUICE_ROUND"])
    rate = LEARNING_RATE * (1 - (this_round - 1) / ROUNDS)
    for (shard,), lines in groups():
        network, chance = Network(), random.Random(f"{SEED} {this_round} {shard}")
        examples = [(inputs(space, text), label) for text, label in sorted(lines)]
        for _ in range(math.ceil(LEAST_STEPS / len(examples))):
            chance.shuffle(examples)
            for given, label in examples:
                network.learn(given, label, rate)
        for layer, units in network.layers.items():
            for name, weights in units.items():
                emit(layer, name, *(f"{weight * len(examples) / space.rows:.12f}" for weight in weights))


def describe() -> None:
    """Print each weight, with the standardising of the features folded in. A bias is a weight with no input."""
    space = Space()
    for layer, unit, *numbers in rows():
        bias, *weights = map(float, numbers)
        sources = sorted(map(str, range(HIDDEN)))  # The order in which Network holds them.
        if layer == "hidden":
            bias -= sum(map(mul, weights, space.middle))
            sources, weights = list(map(escape, FEATURES)), list(space.scale(weights))
        for source, weight in zip(["", *sources], [bias, *weights]):
            emit(layer, unit, source, f"{weight:.12g}")


def model() -> Model:
    space, network = Space(), Network()
    return lambda row: network.forward(inputs(space, point_of(row)))[1]


def assess() -> None:
    count_outcomes(model())


def score() -> None:
    score_rows(model())


run(read, start, deal, train, describe, assess, score)
