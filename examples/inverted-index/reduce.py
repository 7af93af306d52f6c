"""Join each word's files into one line. They arrive in input order, which is by name."""

import sys
from itertools import groupby


def main() -> None:
    rows = (line.rstrip("\n").split("\t") for line in sys.stdin)
    for word, group in groupby(rows, key=lambda row: row[0]):
        # A large file is shared among several maps, and each may report it.
        documents = dict.fromkeys(document for _, document in group)
        print(word, ",".join(documents), sep="\t")


if __name__ == "__main__":
    main()
