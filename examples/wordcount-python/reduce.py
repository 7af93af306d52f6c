"""Add up each word's counts. The lines of one word arrive together."""

import sys
from itertools import groupby


def main() -> None:
    rows = (line.split("\t") for line in sys.stdin)
    for word, group in groupby(rows, key=lambda row: row[0]):
        total = sum(int(count) for _, count in group)
        sys.stdout.write(f"{word}\t{total}\n")


if __name__ == "__main__":
    main()
