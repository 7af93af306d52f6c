"""Turn each click into user, time in microseconds and page. Count the clicks that have no user."""

import os
import re
import sys
from datetime import datetime, timezone

# Nine or ten digits, so that neither 20260302 nor milliseconds pass for seconds.
UNIX_SECONDS = re.compile(r"\d{9,10}(\.\d+)?")


def microseconds(text: str) -> int:
    if UNIX_SECONDS.fullmatch(text):
        return round(float(text) * 1e6)
    time = datetime.fromisoformat(text.replace("Z", "+00:00"))
    return round(time.replace(tzinfo=time.tzinfo or timezone.utc).timestamp() * 1e6)


def main() -> None:
    anonymous = 0
    for line in sys.stdin:
        user, time, page = line.rstrip("\n").split("\t")
        if not user.strip():
            anonymous += 1
            continue
        try:
            print(user, microseconds(time.strip()), page, sep="\t")
        except ValueError:
            column = os.environ["TIME"]
            sys.exit(f'column "{column}" has "{time}", which is neither an ISO 8601 time nor Unix seconds')
    print(f"reporter:counter:clicks,anonymous,{anonymous}", file=sys.stderr)


if __name__ == "__main__":
    main()
