"""Print each left row with each right row of its key. Those come just before it. An empty key matches nothing."""

import csv
import os
import sys
from itertools import groupby


def main() -> None:
    how = os.environ["HOW"]
    if how not in ("left", "inner"):
        sys.exit(f'how must be left or inner, not "{how}"')
    blank = ["" for _ in next(csv.reader([os.environ["RIGHT_COLUMNS"]]))]
    without_match = [blank] if how == "left" else []
    unmatched = 0
    rows = (line.rstrip("\n").split("\t") for line in sys.stdin)
    for key, group in groupby(rows, key=lambda row: row[0]):
        matches: list[list[str]] = []
        for _, table, *fields in group:
            if table == "left":
                unmatched += not matches
                for match in matches or without_match:
                    print(key, *fields, *match, sep="\t")
            elif key:
                matches.append(fields)
    print(f"reporter:counter:join,unmatched,{unmatched}", file=sys.stderr)


if __name__ == "__main__":
    main()
