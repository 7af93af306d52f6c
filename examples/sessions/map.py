"""Turn each click into user, time in seconds and page. Count the clicks that have no user."""

import csv
import sys
from datetime import datetime


def field(text: str) -> str:
    """A tab or newline in a value would start another field or line."""
    return " ".join(text.split())


def main() -> None:
    clicks = csv.DictReader(sys.stdin)
    if clicks.fieldnames and not {"time", "user", "page"} <= set(clicks.fieldnames):
        sys.exit(f"expected the columns time, user and page, but the header has {clicks.fieldnames}")
    for click in clicks:
        user = field(click["user"])
        if not user:
            print("reporter:counter:clicks,anonymous,1", file=sys.stderr)
            continue
        seconds = int(datetime.fromisoformat(click["time"]).timestamp())
        print(user, seconds, field(click["page"]), sep="\t")


if __name__ == "__main__":
    main()
