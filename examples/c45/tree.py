"""A tree is its leaves, a line each: the class, or ? while it is open, then three fields for each test on the way."""

from pathlib import Path

OPEN = "?"


def read_leaves() -> list[list[str]]:
    return [line.split("\t") for file in sorted(Path("tree").iterdir()) for line in file.read_text().splitlines()]


def reaches(row: dict[str, str], leaf: list[str]) -> bool:
    tests = zip(leaf[1::3], leaf[2::3], leaf[3::3])
    return all(
        row[column] == value if sign == "=" else (float(row[column]) <= float(value)) == (sign == "<=")
        for column, sign, value in tests
    )
