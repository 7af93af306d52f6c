"""Split each open leaf by the test with the best gain ratio, or close it with its most common class."""

import math
import os
import sys
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from typing import Optional

from tree import OPEN, read_leaves

Classes = Counter[str]
Split = dict[tuple[str, str, str], Classes]  # For each branch's column, sign and value, the rows that take it.
LEAST_ROWS = 2  # A split needs two branches this large.


def size(rows: Classes) -> int:
    return sum(rows.values())


def entropy(counts: Iterable[int]) -> float:
    sizes = list(counts)
    return -sum(n / sum(sizes) * math.log2(n / sum(sizes)) for n in sizes)


def gain(split: Split) -> float:
    rows = sum(split.values(), Classes())
    after = sum(size(branch) / size(rows) * entropy(branch.values()) for branch in split.values())
    return round(entropy(rows.values()) - after, 9)  # Rounded, so that ties are ties.


def gain_ratio(split: Split) -> float:
    return round(gain(split) / entropy(map(size, split.values())), 6)


def splits(column: str, by_value: dict[str, Classes]) -> Iterator[Split]:
    """A branch for each value or, if they are numbers, two branches at each threshold."""
    if column not in os.environ["NUMERIC"].split(","):
        yield {(column, "=", value): rows for value, rows in by_value.items()}
        return
    values = sorted(by_value, key=float)
    everything, below = sum(by_value.values(), Classes()), Classes()
    for value, following in zip(values, values[1:]):
        below = below + by_value[value]
        if float(value) < float(following):
            yield {(column, "<=", value): below, (column, ">", value): everything - below}


def best_split(by_column: dict[str, dict[str, Classes]]) -> Optional[Split]:
    """Of each column's split with the most gain, those with at least the average gain compete on gain ratio."""
    candidates = []
    for column, by_value in by_column.items():
        allowed = (s for s in splits(column, by_value) if sum(size(rows) >= LEAST_ROWS for rows in s.values()) >= 2)
        if (best := max(allowed, key=gain, default=None)) and gain(best) > 0:
            candidates.append(best)
    average = sum(map(gain, candidates)) / max(len(candidates), 1)
    return max((s for s in candidates if gain(s) >= average - 1e-9), key=gain_ratio, default=None)


def main() -> None:
    counts: dict[int, dict[str, dict[str, Classes]]] = defaultdict(lambda: defaultdict(lambda: defaultdict(Classes)))
    for line in sys.stdin:
        leaf_number, column, value, label, count = line.rstrip("\n").split("\t")
        counts[int(leaf_number)][column][value][label] = int(count)
    opened = 0
    for number, (label, *way) in enumerate(read_leaves()):
        if label != OPEN:
            print(label, *way, sep="\t")
        elif split := best_split(counts[number]):
            opened += len(split)
            for test in split:
                print(OPEN, *way, *test, sep="\t")
        else:
            rows = sum(next(iter(counts[number].values())).values(), Classes())
            print(max(sorted(rows), key=rows.__getitem__), *way, sep="\t")
    print(f"reporter:counter:tree,open,{opened}", file=sys.stderr)


if __name__ == "__main__":
    main()
