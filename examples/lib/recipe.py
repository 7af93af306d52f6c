"""What every recipe needs: its settings, the rows of a table, and messages that name what is wrong.

A recipe is a script of small commands, which the job file runs as `python3 script.py COMMAND`. The script reads its
settings as it loads, so running it with no command, as the job's `setup` does, checks them before any task starts.
"""

import csv
import hashlib
import itertools
import json
import math
import os
import re
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from datetime import datetime, timezone
from typing import NoReturn, TypeVar

T = TypeVar("T")
Row = list[str]

LARGEST = 1e100  # Sums of squares of such numbers still fit in a float.
BATCH = 4096  # How many rows a command holds at once, where working on many together is quicker.


def run(*commands: Callable[[], None]) -> None:
    """Run the command that the script's argument names, if it has one."""
    for name in sys.argv[1:]:
        {command.__name__: command for command in commands}[name]()


def fail(message: str) -> NoReturn:
    sys.exit(message)


def setting(name: str) -> str:
    """The value of a parameter, which the job file puts in `env` under its name in upper case."""
    return os.environ.get(name.upper(), "")


def names(name: str, required: bool = False) -> list[str]:
    """A setting that is a list, such as of columns."""
    listed = next(csv.reader([setting(name)]), [])
    if required and not listed:
        fail(f"{name} must name at least one column, as in --set {name}=a,b")
    return listed


def column(name: str) -> str:
    """A setting that names exactly one column."""
    return setting(name) or fail(f"{name} must name a column, as in --set {name}=a")


def places(name: str, among: Sequence[str]) -> list[int]:
    """Where the columns of a setting stand among others. As in `columns`, letter case does not matter."""
    known = [each.casefold() for each in among]
    for wanted in names(name):
        if wanted.casefold() not in known:
            fail(f'{name} names the column "{wanted}", which is not among those that are read: {", ".join(among)}')
    return [known.index(wanted.casefold()) for wanted in names(name)]


def whole(name: str, least: int = 1) -> int:
    text = setting(name).strip()
    if not text.isdecimal() or int(text) < least:
        fail(f'{name} must be a whole number of at least {least}, not "{text}"')
    return int(text)


def real(name: str, allowed: Callable[[float], bool], meaning: str) -> float:
    """A setting that is a number. `meaning` puts `allowed` into words: "above 0"."""
    value = to_float(setting(name))
    if not (math.isfinite(value) and allowed(value)):
        fail(f'{name} must be a number {meaning}, not "{setting(name)}"')
    return value


def choice(name: str, *options: str) -> str:
    if setting(name).lower() not in options:
        fail(f'{name} must be {", ".join(options[:-1])} or {options[-1]}, not "{setting(name)}"')
    return setting(name).lower()


def flag(name: str) -> bool:
    return choice(name, "true", "false", "yes", "no") in ("true", "yes")


def missing_cells() -> set[str]:
    """The texts that stand for a missing value. The setting spells the empty cell `empty`."""
    return {"" if text == "empty" else text for text in names("missing")}


def to_float(text: str) -> float:
    """The number, or NaN if the text is not one. Python alone would also take 1_000, and other scripts' digits."""
    try:
        return float(text) if text.isascii() and "_" not in text else math.nan
    except ValueError:
        return math.nan


def number(cell: str, column: str, advice: str = "") -> float:
    """The number in a cell. When a mapper fails here, Sluice finds the file and the line."""
    value = to_float(cell)
    if abs(value) <= LARGEST:
        return value + 0.0  # Makes -0.0 the same as 0.0.
    if math.isfinite(value):
        fail(f'column "{column}" has {cell}, which is beyond the limit of {LARGEST:g}')
    if re.fullmatch(r"[-+]?[\d. ]*\d,[\d,.]+", cell.strip()):
        advice = "; the clean recipe converts numbers with commas, and needs decimal=comma for a decimal comma"
    shown = f'"{cell}"' if cell.strip() else "an empty cell"
    fail(f'column "{column}" has {shown}, which is not a number{advice}')


def timestamp(text: str) -> float:
    """The Unix seconds of an ISO date or time, which is in UTC unless it has an offset. Raises ValueError."""
    # Before Python 3.11, fromisoformat takes no Z, and only 3 or 6 digits after the point.
    padded = re.sub(r"(?<=\.)\d+", lambda digits: digits[0].ljust(6, "0")[:6], text.replace("Z", "+00:00"))
    time = datetime.fromisoformat(padded)
    return time.replace(tzinfo=time.tzinfo or timezone.utc).timestamp()


def rows() -> Iterator[Row]:
    """The fields of each line of the task's input."""
    return (line.rstrip("\n").split("\t") for line in sys.stdin)


def groups(fields: int = 1) -> Iterator[tuple[Row, Iterator[Row]]]:
    """For a reducer, each key of so many fields, with the remaining fields of its lines."""
    for key, lines in itertools.groupby(rows(), lambda row: row[:fields]):
        yield key, (row[fields:] for row in lines)


def batches(items: Iterable[T], size: int = BATCH) -> Iterator[list[T]]:
    remaining = iter(items)
    return iter(lambda: list(itertools.islice(remaining, size)), [])


def side(folder: str) -> Iterator[Row]:
    """The fields of each line of a side."""
    for name in sorted(os.listdir(folder)):
        with open(os.path.join(folder, name), encoding="utf-8", newline="\n") as lines:
            yield from (line.rstrip("\n").split("\t") for line in lines)


def emit(*fields: object) -> None:
    sys.stdout.write("\t".join(map(str, fields)) + "\n")


def escape(text: str) -> str:
    """Write a text as `columns` does. Cells arrive that way, so those that are only passed on need nothing."""
    return text.replace("\\", "\\\\").replace("\t", "\\t").replace("\n", "\\n").replace("\r", "\\r")


def unescape(cell: str) -> str:
    return re.sub(r"\\([tnr\\])", lambda match: {"t": "\t", "n": "\n", "r": "\r", "\\": "\\"}[match[1]], cell)


def report(group: str, name: object, amount: int) -> None:
    print(f"reporter:counter:{group},{name},{amount}", file=sys.stderr)


def counter(name: str) -> int:
    """The total of a counter that an earlier step reported."""
    with open(os.environ["SLUICE_COUNTERS"], encoding="utf-8") as file:
        return int(json.load(file).get(name, 0))


def note_values(table: Iterable[Row], watched: Sequence[int]) -> Iterator[Row]:
    """Pass rows on, and report which of the watched columns have a value, for `require_values` in a later step."""
    unseen = list(watched)
    for row in table:
        if unseen:
            unseen = [place for place in unseen if not row[place]]
        yield row
    for place in set(watched).difference(unseen):
        report("tasks_with_values", f"column_{place + 1}", 1)


def require_values(columns: Sequence[str], watched: Iterable[int]) -> None:
    """Stop at a column that is empty throughout. JSON lines have no header, so that is how a misspelt name looks."""
    for place in watched:
        if not counter(f"tasks_with_values.column_{place + 1}"):
            fail(f'column "{columns[place]}" is missing, or has no value in any row')


def ticket(text: str) -> float:
    """A random number above 0 and up to 1 that depends only on the text, and so not on the task that draws it."""
    return (int.from_bytes(hashlib.blake2b(text.encode(), digest_size=8).digest(), "big") + 1) / 2**64
