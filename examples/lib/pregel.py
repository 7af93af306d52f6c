"""Pregel's model for graphs: you write `compute(vertex, messages)`, and call `run(compute)`.

In each superstep, `compute` is called for every vertex that is awake or has messages. It may change `vertex.value`,
send messages that arrive in the next superstep, add to aggregators that all vertices can read in the next superstep,
and vote to halt. The job ends when every vertex has halted and no message is under way. Values and messages can be
anything that JSON holds, so a tuple comes back as a list.

A superstep is one round of the job file's loop. Between steps the graph is lines, with tabs between the fields:

    VERTEX  edges    TARGET WEIGHT TARGET WEIGHT ...    Made and sorted once. A hub has many such lines.
    VERTEX  awake    VALUE
    VERTEX  halted   VALUE
    VERTEX  message  MESSAGE                            Sorts after the three kinds above.
    (empty) totals   {NAME: VALUE}                      One task's share of the aggregators.
"""

from __future__ import annotations

import csv
import json
import math
import os
import re
import sys
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import redirect_stdout
from functools import reduce
from itertools import chain, groupby, islice
from operator import itemgetter
from typing import Any, Generic, TypeVar

V = TypeVar("V")  # A vertex's value.
M = TypeVar("M")  # A message.

EDGES_PER_LINE = 1000
HELD_MESSAGES = 4000  # A vertex with more has them on disk.
HELD_TARGETS = 20_000  # A task combines the messages for this many vertices before it prints them.
INTEGERS = r"-?\d+(\.0)?\t-?\d+(\.0)?"

encode = json.JSONEncoder(separators=(",", ":")).encode
output = sys.stdout  # While a step runs, `print` goes to stderr instead, so that it is safe in `compute`.
write = output.write


class Superstep(Generic[M]):
    """What the vertices of one task share: the messages that they send, and the aggregators."""

    def __init__(self, combiner: Callable[[M, M], M] | None, aggregators: Mapping[str, Callable[[Any, Any], Any]]):
        self.number = int(os.environ["SLUICE_ROUND"]) - 1
        self.vertex_count = counter("vertices")
        self.combiner, self.aggregators = combiner, aggregators
        self.outbox: dict[str, M] = {}
        self.sent = 0
        self.totals: dict[str, Any] = {}
        self.last_totals: dict[str, Any] = {}
        for part in sorted(os.listdir("totals")):
            with open(f"totals/{part}", encoding="utf-8") as lines:
                for _, _, share in fields_of(lines):
                    for name, value in json.loads(share).items():
                        self.add(self.last_totals, name, value)

    def add(self, totals: dict[str, Any], name: str, value: object) -> None:
        combine = self.aggregators[name]
        totals[name] = combine(totals[name], value) if name in totals else value

    def send(self, target: str, message: M) -> None:
        self.sent += 1
        if self.combiner is None:
            write(f"{target}\tmessage\t{encode(message)}\n")
        elif target in self.outbox:
            self.outbox[target] = self.combiner(self.outbox[target], message)
        else:
            self.outbox[target] = message
            if len(self.outbox) >= HELD_TARGETS:
                self.flush()

    def flush(self) -> None:
        output.writelines(f"{target}\tmessage\t{encode(message)}\n" for target, message in self.outbox.items())
        self.outbox.clear()

    def receive(self, texts: Iterator[str]) -> Collection[M]:
        if self.combiner is not None:
            return [reduce(self.combiner, map(json.loads, texts))]
        held = list(islice(texts, HELD_MESSAGES))
        return list(map(json.loads, held)) if len(held) < HELD_MESSAGES else SpilledMessages(chain(held, texts))


class SpilledMessages(Collection[M]):
    """The messages of a vertex that has too many to hold. They wait in the task's folder."""

    def __init__(self, texts: Iterable[str]):
        with open("messages.jsonl", "w") as file:
            self.count = sum(1 for text in texts if file.write(text + "\n"))

    def __iter__(self) -> Iterator[M]:
        with open("messages.jsonl") as file:
            yield from map(json.loads, file)

    def __len__(self) -> int:
        return self.count

    def __contains__(self, message: object) -> bool:
        return any(message == each for each in self)


class Vertex(Generic[V, M]):
    """What `compute` gets. A tab, newline or backslash in an `id` is escaped, as in all that `columns` reads."""

    def __init__(self, name: str, value: V, edge_lines: list[str], step: Superstep[M]):
        self.id, self.value, self.halted = name, value, False
        self.superstep, self.vertex_count = step.number, step.vertex_count
        self._edge_lines, self._step = edge_lines, step

    def edges(self) -> Iterator[tuple[str, float]]:
        """The target and the weight of each edge that leaves the vertex."""
        for line in self._edge_lines:
            fields = line.split("\t")
            yield from zip(fields[::2], map(float, fields[1::2]))

    def send(self, target: str, message: M) -> None:
        """Send a message to any vertex. One that does not exist is created, with the initial value and no edges."""
        self._step.send(target, message)

    def vote_to_halt(self) -> None:
        """Sleep until a message comes."""
        self.halted = True

    def aggregate(self, name: str, value: object) -> None:
        self._step.add(self._step.totals, name, value)

    def aggregated(self, name: str, default: object = None) -> Any:
        """All that the vertices gave the aggregator in the last superstep, combined, or `default` if none did."""
        if name not in self._step.aggregators:
            raise KeyError(name)
        return self._step.last_totals.get(name, default)


def run(
    compute: Callable[[Vertex[V, M], Collection[M]], None],
    *,
    initial: V | None = None,
    combiner: Callable[[M, M], M] | None = None,
    aggregators: Mapping[str, Callable[[Any, Any], Any]] | None = None,
    directed: bool = True,
    weight_of_repeats: Callable[[list[float]], float] = math.fsum,
    result: Callable[[V], Sequence[object] | None] = lambda value: [value],
) -> None:
    """Run the step that the script's argument names.

    `combiner` and each of `aggregators` merge two values into one, in any order, as `min` does. `weight_of_repeats`
    merges the weights of an edge that is listed more than once. `result` gives the fields of a vertex's final value,
    or None to leave the vertex out.
    """
    steps: dict[str, Callable[[], None]] = {
        "read": lambda: read_edges(directed),
        "group": lambda: group_edges(weight_of_repeats),
        "start": lambda: start(initial),
        "superstep": lambda: superstep(compute, initial, Superstep(combiner, aggregators or {})),
        "result": lambda: print_results(result),
    }
    with redirect_stdout(sys.stderr):
        for name in sys.argv[1:]:
            steps[name]()


def read_edges(directed: bool) -> None:
    """Print each edge, and each end that no edge may leave. A row with only one end is a vertex without an edge."""
    columns = next(csv.reader([os.environ["COLUMNS_OF_EDGE"]]))
    if len(columns) not in (0, 2, 3):
        sys.exit("columns must name an edge's source, its target and perhaps its weight, as in --set columns=from,to")
    for line in sys.stdin:
        row = line.rstrip("\n").split("\t") if columns else plain_fields(line)
        if not row:
            continue
        source, target, *rest = map(str.strip, row)
        if not source and not target:
            sys.exit(f"a row has no value in {' or '.join(columns[:2]) or 'its first two fields'}")
        if not source or not target:
            write(f"{source or target}\t\t\n")
            continue
        if source.endswith(".0") != target.endswith(".0") and re.fullmatch(INTEGERS, f"{source}\t{target}"):
            sys.exit(
                f'the edge from "{source}" to "{target}" spells whole numbers in two ways, as pandas does in a column '
                "with blanks, but 2 and 2.0 would be two vertices; save both columns as integers (Int64)"
            )
        weight = checked_weight(rest[0], columns[2] if columns else "weight") if rest else ""
        write(f"{source}\t{target}\t{weight}\n")
        if source != target:
            write(f"{target}\t\t\n" if directed else f"{target}\t{source}\t{weight}\n")


def plain_fields(line: str) -> list[str]:
    """The fields of a line of an edge list that has no header. A comment or a blank line has none."""
    if line.startswith(("#", "%")) or not line.strip():
        return []
    fields = line.strip().replace("\\", "\\\\").split("\t" if "\t" in line else None)
    if len(fields) not in (2, 3):
        sys.exit("with no columns, a line must be a source, a target and perhaps a weight, with tabs or spaces between")
    return fields


def checked_weight(cell: str, column: str) -> str:
    try:
        weight = float(cell) if "_" not in cell else math.nan
    except ValueError:
        weight = math.nan
    if not 0 <= weight <= 1e100:
        sys.exit(f'column "{column}" has "{cell}", which is not a number from 0 to 1e100')
    return repr(weight)


def group_edges(weight_of_repeats: Callable[[list[float]], float]) -> None:
    """Put each vertex's edges on lines of their own. An edge without a weight has weight 1, however often listed."""

    def merged(rows: Iterable[list[str]]) -> Iterator[str]:
        for target, repeats in groupby(rows, itemgetter(1)):
            if target:
                weights = [float(row[2]) for row in repeats if row[2]]
                yield f"{target}\t{weight_of_repeats(weights) if weights else 1}"

    vertex_count = edge_count = 0
    for vertex, rows in groupby(fields_of(sys.stdin), itemgetter(0)):
        vertex_count += 1
        edges = merged(rows)
        batch = list(islice(edges, EDGES_PER_LINE))
        while True:
            edge_count += len(batch)
            write(f"{vertex}\tedges\t" + "\t".join(batch) + "\n")
            batch = list(islice(edges, EDGES_PER_LINE))
            if not batch:
                break
    report(vertices=vertex_count, edges=edge_count)


def start(initial: object) -> None:
    if not counter("vertices"):
        sys.exit("the table has no rows")
    if not counter("edges"):
        sys.exit(f"no row has both a source and a target; check the names in columns: {os.environ['COLUMNS_OF_EDGE']}")
    for vertex, _ in groupby(fields_of(sys.stdin), itemgetter(0)):
        write(f"{vertex}\tawake\t{encode(initial)}\n")
    write("\ttotals\t{}\n")


def superstep(compute: Callable[[Vertex[V, M], Collection[M]], None], initial: object, step: Superstep[M]) -> None:
    awake, initial_text = 0, encode(initial)
    for name, rows in groupby(fields_of(sys.stdin), itemgetter(0)):
        if not name:  # The aggregators arrive as a side instead, since every task needs them.
            continue
        state, value, edge_lines = "halted", initial_text, []
        messages: Collection[M] = []
        for _, kind, text in rows:
            if kind == "edges":
                edge_lines.append(text)
            elif kind == "message":
                messages = step.receive(chain([text], map(itemgetter(2), rows)))  # noqa: B031  # Takes the rest.
            else:
                state, value = kind, text
        if state == "awake" or messages:
            vertex = Vertex(name, json.loads(value), edge_lines, step)
            compute(vertex, messages)
            state, value = "halted" if vertex.halted else "awake", encode(vertex.value)
            awake += not vertex.halted
        write(f"{name}\t{state}\t{value}\n")
    step.flush()
    write(f"\ttotals\t{encode(step.totals)}\n")
    report(messages=step.sent, unfinished=awake + step.sent)


def print_results(result: Callable[[V], Sequence[object] | None]) -> None:
    for vertex, kind, text in fields_of(sys.stdin):
        fields = result(json.loads(text)) if kind in ("awake", "halted") else None
        if fields is not None:
            print(vertex, *fields, sep="\t", file=output)


def fields_of(lines: Iterable[str]) -> Iterator[list[str]]:
    return (line[:-1].split("\t", 2) for line in lines)


def counter(name: str) -> int:
    with open(os.environ["SLUICE_COUNTERS"], encoding="utf-8") as file:
        return int(json.load(file).get(f"pregel.{name}", 0))


def report(**amounts: int) -> None:
    for name, amount in amounts.items():
        print(f"reporter:counter:pregel,{name},{amount}", file=sys.stderr)
