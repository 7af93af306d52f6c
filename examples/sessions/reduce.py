"""Print each session's user, first page, clicks and seconds. Clicks arrive by user, then time."""

import os
import sys
from collections.abc import Iterable, Iterator
from dataclasses import dataclass


@dataclass
class Session:
    user: str
    first_page: str
    start: int
    end: int
    clicks: int = 0


def sessions(lines: Iterable[str], gap: int) -> Iterator[Session]:
    current = None
    for line in lines:
        user, seconds, page = line.rstrip("\n").split("\t")
        time = int(seconds)
        if current is None or user != current.user or time - current.end > gap:
            if current is not None:
                yield current
            current = Session(user, page, start=time, end=time)
        current.end = time
        current.clicks += 1
    if current is not None:
        yield current


def main() -> None:
    for session in sessions(sys.stdin, int(os.environ["GAP_SECONDS"])):
        print(session.user, session.first_page, session.clicks, session.end - session.start, sep="\t")


if __name__ == "__main__":
    main()
