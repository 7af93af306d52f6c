"""Print each session's user, start, first page, clicks and seconds. Clicks arrive by user, then time."""

import os
import sys
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from datetime import datetime, timezone

SECOND = 1_000_000  # Times are in microseconds.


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
        user, microseconds, page = line.rstrip("\n").split("\t")
        time = int(microseconds)
        if current is None or user != current.user or time - current.end > gap:
            if current is not None:
                yield current
            current = Session(user, page, start=time, end=time)
        current.end = time
        current.clicks += 1
    if current is not None:
        yield current


def main() -> None:
    gap = os.environ["GAP_SECONDS"]
    if not gap.isdecimal():
        sys.exit(f'gap_seconds must be a whole number, not "{gap}"')
    for session in sessions(sys.stdin, int(gap) * SECOND):
        start = datetime.fromtimestamp(session.start / SECOND, timezone.utc).isoformat()
        seconds = (session.end - session.start) // SECOND
        print(session.user, start, session.first_page, session.clicks, seconds, sep="\t")


if __name__ == "__main__":
    main()
