"""Turn each click into user, time in seconds and page. Count the clicks that have no user."""

import csv
import sys
from datetime import datetime


def main() -> None:
    for click in csv.DictReader(sys.stdin):
        if not click["user"]:
            print("reporter:counter:clicks,anonymous,1", file=sys.stderr)
            continue
        seconds = int(datetime.fromisoformat(click["time"]).timestamp())
        print(click["user"], seconds, click["page"], sep="\t")


if __name__ == "__main__":
    main()
