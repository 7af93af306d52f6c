"""Turn each click into user, time in microseconds and page. Count the clicks that have no user."""

import os
import re
import sys

import recipe

# Nine or ten digits, so that neither 20260302 nor milliseconds pass for seconds.
UNIX_SECONDS = re.compile(r"\d{9,10}(\.\d+)?")


def microseconds(text: str) -> int:
    return round((float(text) if UNIX_SECONDS.fullmatch(text) else recipe.timestamp(text)) * 1e6)


def main() -> None:
    anonymous = with_user = 0
    for line in sys.stdin:
        user, time, page = line.rstrip("\n").split("\t")
        if not user.strip():
            anonymous += 1
            continue
        with_user += 1
        try:
            print(user, microseconds(time.strip()), page, sep="\t")
        except ValueError:
            column = os.environ["TIME"]
            sys.exit(f'column "{column}" has "{time}", which is neither an ISO 8601 time nor Unix seconds')
    recipe.report("clicks", "anonymous", anonymous)
    recipe.report("clicks", "with_user", with_user)


if __name__ == "__main__":
    main()
