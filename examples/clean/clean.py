"""Tidy a table's text, and convert its dates and numbers to plain ones. A row that cannot be converted is set aside."""

import re
from datetime import datetime
from decimal import Decimal

import recipe
from recipe import Row, emit, escape, fail, names, report, rows, run, setting, unescape

TEXT, DATES, NUMBERS, MISSING = names("text"), names("dates"), names("numbers"), recipe.missing_cells()
COLUMNS = TEXT + DATES + NUMBERS
REQUIRED = recipe.places("required", COLUMNS)
DATE_FORMAT = setting("date_format")
POINT, THOUSANDS = (".", ",") if recipe.choice("decimal", "point", "comma") == "point" else (",", ".")

# Thousands must come in threes, so that "12,50" is not taken for 1250 where the decimal sign is a point.
DIGITS = rf"(?:\d*|[1-9]\d{{0,2}}(?:[{THOUSANDS} '’]\d{{3}})+)(?:[{POINT}]\d+)?(?:[eE][-+]?\d\d?)?"
NUMBER = re.compile(rf"([-+]?)[$€£¥]? ?([-+]?)(?=[{POINT}]?\d)({DIGITS}) ?[$€£¥]?", re.ASCII)


def to_date(text: str) -> str:
    try:
        return datetime.strptime(text, DATE_FORMAT).date().isoformat()
    except (ValueError, re.error):
        raise ValueError(f"not a date in the form {DATE_FORMAT}") from None


def to_number(text: str) -> str:
    signed = re.sub(r"^\((.*)\)$", r"-\1", text).replace("−", "-")  # Accountants write -5 as (5).
    match = NUMBER.fullmatch(signed)
    if not match or match[1] and match[2]:
        raise ValueError(f"not a number with a decimal {setting('decimal').lower()}")
    digits = re.sub(f"[{THOUSANDS} '’]", "", match[3]).replace(POINT, ".")
    return f"{Decimal(match[1] + match[2] + digits):f}"


CONVERTERS = [escape] * len(TEXT) + [to_date] * len(DATES) + [to_number] * len(NUMBERS)


def cleaned(row: Row) -> tuple[Row, Row]:
    """The row's clean cells, and the column and the reason if it is rejected."""
    cells: Row = []
    for place, (cell, converter) in enumerate(zip(row, CONVERTERS)):
        text = " ".join(unescape(cell).split())
        absent = not text or text in MISSING
        if absent and place in REQUIRED:
            return cells, [COLUMNS[place], "missing"]
        try:
            cells.append("" if absent else converter(text))
        except ValueError as reason:
            return cells, [COLUMNS[place], str(reason)]
    return cells, []


def convert() -> None:
    kept = rejected = 0
    for row in recipe.note_values(rows(), REQUIRED):
        cells, problem = cleaned(row)
        if problem:
            emit("rejected", *map(escape, problem), *row)
            rejected += 1
        else:
            emit("clean", *cells)
            kept += 1
    report("clean", "kept", kept)
    report("clean", "rejected", rejected)


def keep() -> None:
    recipe.require_values(COLUMNS, REQUIRED)
    any_kept = recipe.counter("clean.kept")
    for verdict, *cells in rows():
        if verdict == "clean":
            emit(*cells)
        elif not any_kept:
            column, reason, *row = cells
            fail(f'every row was rejected; in one, column "{column}" is {reason}: {" | ".join(row)}')


def check_settings() -> None:
    if not COLUMNS:
        fail("text, dates or numbers must name at least one column")
    day = datetime(2026, 12, 24)
    try:
        understood = to_date(day.strftime(DATE_FORMAT))
    except ValueError:
        understood = ""
    if understood != "2026-12-24":
        fail(f'date_format must give a year, a month and a day, as %d.%m.%Y does, not "{DATE_FORMAT}"')


run(convert, keep, check_settings)
