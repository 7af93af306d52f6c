"""Print each row with the small table's fields for its key, or with empty fields. An empty key matches nothing."""

import csv
import os
import sys
from pathlib import Path


def read_table() -> dict[str, list[str]]:
    table: dict[str, list[str]] = {}
    for part in Path("table").iterdir():
        with part.open(encoding="utf-8") as lines:
            for line in lines:
                key, *fields = line.rstrip("\n").split("\t")
                if key in table:
                    sys.exit(
                        f'the table has different rows for the key "{key}"; to keep them all, use the example join'
                    )
                if key:
                    table[key] = fields
    return table


def main() -> None:
    table = read_table()
    blank = ["" for _ in next(csv.reader([os.environ["TABLE_COLUMNS"]]))]
    unmatched = 0
    for line in sys.stdin:
        row = line.rstrip("\n").split("\t")
        unmatched += row[0] not in table
        print(*row, *table.get(row[0], blank), sep="\t")
    print(f"reporter:counter:lookup,unmatched,{unmatched}", file=sys.stderr)


if __name__ == "__main__":
    main()
