"""What Apriori and FP-growth share: making baskets from a table before them, and rules from their itemsets after.

Items are numbered from the most frequent down. An itemset travels as its numbers in rising order, such as `0 3 7`, and
then the number of baskets that hold it.
"""

import json
import math
import sys
from collections.abc import Iterable, Iterator
from fractions import Fraction
from itertools import combinations

import recipe
from recipe import Row, choice, emit, escape, fail, groups, names, real, rows, setting, side, unescape

Itemset = tuple[int, ...]


def share(name: str, zero_allowed: bool) -> Fraction:
    """A setting as an exact fraction, so that 7 baskets in 100 meet a support of 0.07."""
    least = "from 0" if zero_allowed else "above 0 and up"
    return Fraction(repr(real(name, lambda x: 0 < x <= 1 or zero_allowed and x == 0, f"{least} to 1")))


BASKET, ITEMS = names("basket"), names("items")
LAYOUT = choice("layout", "items", "attributes", "flags")
SEPARATOR = setting("separator") or ("," if not BASKET and len(ITEMS) <= 1 else "")
MIN_SUPPORT, MIN_CONFIDENCE = share("min_support", False), share("min_confidence", True)
MAX_SIZE = recipe.whole("max_size", 2) if setting("max_size") else sys.maxsize
FLAGS = dict.fromkeys(("1", "1.0", "true", "yes", "y", "t", "x"), True)
FLAGS.update(dict.fromkeys(("", "0", "0.0", "false", "no", "n", "f"), False))

if not ITEMS and (BASKET or LAYOUT != "items"):
    fail("items must name a column. For plain lines with no header, leave both items and basket empty")


def split_cell(text: str) -> list[str]:
    """The items of a cell: a JSON list, as Parquet's and JSON's lists arrive, or text with separators."""
    if text.startswith("["):
        try:
            return [
                item if isinstance(item, str) else json.dumps(item) for item in json.loads(text) if item is not None
            ]
        except ValueError:
            pass  # An item's name may start with a bracket.
    return text.split(SEPARATOR) if SEPARATOR else [text]


def items_of(cells: Row) -> Iterator[str]:
    for place, cell in enumerate(cells):
        text = (unescape(cell) if ITEMS else cell).strip()
        if LAYOUT == "items":
            yield from filter(None, map(str.strip, split_cell(text)))
        elif LAYOUT == "attributes":
            yield from [f"{ITEMS[place]}={text}"] if text else []
        elif text.lower() not in FLAGS:
            fail(f'column "{ITEMS[place]}" has "{cell}", which is not a flag such as 1, 0, true or false')
        elif FLAGS[text.lower()]:
            yield ITEMS[place]


def read() -> None:
    """Print each row's basket and items. Where a row is a whole basket, its key only spreads it over the reducers."""
    for row in recipe.note_values(rows(), range(len(BASKET + ITEMS))):
        key = [cell.strip() for cell in row[: len(BASKET)]]
        if "" in key:
            fail(f'column "{BASKET[key.index("")]}" has an empty cell, so the row belongs to no basket')
        items = list(map(escape, items_of(row[len(BASKET) :])))
        emit(json.dumps(key) if BASKET else recipe.ticket("\t".join(items)), *items)


def gather() -> None:
    total = several = 0
    for _, lines in groups():
        for basket in [{item for line in lines for item in line}] if BASKET else map(set, lines):
            total += 1
            several += len(basket) > 1
            if basket:
                emit(*sorted(basket))
    recipe.report("baskets", "total", total)
    recipe.report("baskets", "with_several_items", several)


def least_count() -> int:
    return math.ceil(MIN_SUPPORT * recipe.counter("baskets.total"))


def rank() -> None:
    """Print the frequent items as itemsets of one, each with its name."""
    recipe.require_values(BASKET + ITEMS, range(len(BASKET), len(BASKET + ITEMS)))
    if not recipe.counter("baskets.with_several_items"):
        fail("no basket has more than one item; check the settings basket and separator")
    least, most, frequent = least_count(), 0, []
    for item, count in rows():
        most = max(most, int(count))
        if int(count) >= least:
            frequent.append((-int(count), item))
    if not frequent:
        support = most / recipe.counter("baskets.total")
        fail(f"no item is frequent; lower min_support to well below {support:.3g}, the commonest item's share")
    for number, (negated, item) in enumerate(sorted(frequent)):
        emit(number, -negated, item)


def numbered_baskets() -> Iterator[Itemset]:
    """The frequent items of each basket in the task's input."""
    numbers = {item: int(number) for number, _, item in side("items")}
    return (tuple(sorted(numbers[item] for item in basket if item in numbers)) for basket in rows())


def parse(text: str) -> Itemset:
    return tuple(map(int, text.split()))


def spell(itemset: Iterable[int]) -> str:
    return " ".join(map(str, itemset))


class ItemNames:
    def __init__(self) -> None:
        self.names = {int(number): item for number, _, item in side("items")}

    def of(self, itemset: Iterable[int]) -> str:
        """The items with plus signs between. One that has such a sign itself is quoted."""
        items = sorted(self.names[number] for number in itemset)
        return " + ".join(f'"{item}"' if " + " in f" {item} " else item for item in items)


def itemsets() -> None:
    items, total = ItemNames(), recipe.counter("baskets.total")
    for text, count, *_ in rows():
        emit(items.of(parse(text)), len(parse(text)), count, f"{int(count) / total:.6g}")


def rules() -> None:
    """Print each way of dividing an itemset into `if` and `then` that has enough confidence."""
    items, total = ItemNames(), recipe.counter("baskets.total")
    counts = {parse(text): int(count) for folder in ("items", "sets") for text, count, *_ in side(folder)}
    for text, _ in rows():
        itemset = parse(text)
        both = counts[itemset]
        for given in (subset for size in range(1, len(itemset)) for subset in combinations(itemset, size)):
            if both * MIN_CONFIDENCE.denominator >= counts[given] * MIN_CONFIDENCE.numerator:
                rest = tuple(item for item in itemset if item not in given)
                figures = both / total, both / counts[given], both * total / (counts[given] * counts[rest])
                emit(items.of(given), items.of(rest), both, *(f"{figure:.6g}" for figure in figures))


if __name__ == "__main__":
    recipe.run(read, gather, rank, itemsets, rules)
