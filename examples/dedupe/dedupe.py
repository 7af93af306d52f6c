"""Put a key and an age in front of each row, so that the shuffle brings the row to keep first."""

import json
import math
import unicodedata
from collections import Counter

import recipe
from recipe import emit, fail, names, rows, run

COLUMNS = names("columns", required=True)
KEY, NEWEST = recipe.places("key", COLUMNS), recipe.places("newest", COLUMNS)
LOOSE = recipe.choice("match", "exact", "loose") == "loose"

if len(NEWEST) > 1:
    fail("newest must name one column")


def loosen(cell: str) -> str:
    return " ".join(unicodedata.normalize("NFKC", recipe.unescape(cell)).casefold().split())


def recency(cell: str) -> tuple[str, str]:
    """The kind of a cell, and its number or its time in seconds. An empty cell is the oldest."""
    if not cell:
        return "empty", "-inf"
    if math.isfinite(recipe.to_float(cell)):
        return "numbers", cell
    try:
        return "dates", repr(recipe.timestamp(cell))
    except ValueError:
        fail(f'column "{COLUMNS[NEWEST[0]]}" has "{cell}", which is not a number, or a date such as 2026-12-24')


def tag() -> None:
    """An empty key identifies nobody, so such a row is a duplicate only of rows that are equal throughout."""
    kinds: Counter[str] = Counter()
    for row in recipe.note_values(rows(), KEY + NEWEST):
        cells = list(map(loosen, row)) if LOOSE else row
        key = [cells[place] for place in KEY]
        identity = [key] if any(map(str.strip, key)) else [[], cells]
        kind, age = recency(row[NEWEST[0]].strip() if NEWEST else "")
        kinds[kind] += 1
        emit(json.dumps(identity, ensure_ascii=False), age, *row)
    for kind, count in kinds.items() if NEWEST else ():
        recipe.report("newest", kind, count)


def untag() -> None:
    recipe.require_values(COLUMNS, KEY + NEWEST)
    if recipe.counter("newest.numbers") and recipe.counter("newest.dates"):
        fail(f'column "{COLUMNS[NEWEST[0]]}" has both numbers and dates, which cannot be compared')
    for _, _, *row in rows():
        emit(*row)


run(tag, untag)
