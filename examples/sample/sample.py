"""Draw rows at random. Each row gets a ticket from its content and the seed, and the lowest tickets win."""

import heapq
from itertools import islice

import recipe
from recipe import emit, escape, groups, names, rows, run, setting, ticket

COLUMNS = names("columns", required=True)
BY = recipe.places("by", COLUMNS)
SEED = setting("seed")
IN_PERCENT = setting("size").endswith("%")
SHARE = recipe.to_float(setting("size")[:-1]) / 100 if IN_PERCENT else 1
SIZE = int(setting("size")) if setting("size").strip().isdecimal() else None

if not (0 < SHARE <= 1 if IN_PERCENT else SIZE):
    recipe.fail(f'size must be a number of rows, or a share above 0% and up to 100%, not "{setting("size")}"')


def read() -> None:
    """Print each row as one field, so that builtin:count can count equal rows."""
    for row in recipe.note_values(rows(), BY):
        emit(escape("\t".join(row)))


def draw() -> None:
    """Print the group, ticket and cells of each row that may win. Each of several equal rows has its own ticket."""
    recipe.require_values(COLUMNS, BY)
    for text, count in rows():
        tickets = (drawn for copy in range(int(count)) if (drawn := ticket(f"{SEED} {copy} {text}")) <= SHARE)
        for drawn in heapq.nsmallest(SIZE, tickets) if SIZE else tickets:
            row = recipe.unescape(text).split("\t")
            # A share needs no groups, so each winner is a key of its own, and they spread over the reducers.
            key = escape("\t".join(row[place] for place in BY)) if SIZE else f"{drawn:.20f}"
            emit(key, f"{drawn:.20f}", *row)


def lowest() -> None:
    """Keep the first lines of each group. That can be done to any part of the lines, so it is also the combiner."""
    for group, lines in groups():
        for line in islice(lines, SIZE):
            emit(*group, *line)


run(read, draw, lowest)
