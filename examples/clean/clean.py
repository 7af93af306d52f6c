"""Give each payment an ISO date, a tidy name and an amount in cents, or reject it with the reason."""

import csv
import re
import sys
from datetime import datetime


def iso_date(text: str) -> str:
    try:
        return f"{datetime.strptime(text, '%d.%m.%Y'):%Y-%m-%d}"
    except ValueError:
        raise ValueError("date") from None


def cents(text: str) -> int:
    match = re.fullmatch(r"(-?(?:\d+|\d{1,3}(?:\.\d{3})+))(?:,(\d\d?))?(?: ?€)?", text)
    if not match:
        raise ValueError("amount")
    return int(match[1].replace(".", "") + (match[2] or "").ljust(2, "0"))


for row in csv.reader(sys.stdin, delimiter=";"):
    cells = [" ".join(cell.split()) for cell in row]
    if not any(cells):
        continue
    try:
        if len(cells) != 3:
            raise ValueError("columns")
        print("good", iso_date(cells[0]), cells[1], cents(cells[2]), sep="\t")
    except ValueError as reason:
        print("rejected", reason, *cells, sep="\t")
        print(f"reporter:counter:rejected,{reason},1", file=sys.stderr)
