"""Prints the path, 1, whether it was a server error, and the bytes sent, for each request (of $DAY, if set)."""

import os
import re
import sys

# The start of nginx's "combined" format. The request of a client that spoke no HTTP has no path.
ENTRY = re.compile(rb'[^\[]*\[([^:\]]+):[^\]]*\] "(?:[A-Z]+ ([^\s?"]+))?[^"]*" (\d{3}) (\d+)')


def main() -> None:
    wanted = os.environb.get(b"DAY") or None
    bad = 0
    for line in sys.stdin.buffer:
        entry = ENTRY.match(line)
        if not entry:
            bad += 1
            continue
        day, path, status, size = entry.groups()
        if wanted in (day, None):
            sys.stdout.buffer.write(b"%s\t1\t%d\t%s\n" % (path or b"-", status >= b"500", size))
    print(f"reporter:counter:parse,bad,{bad}", file=sys.stderr)


if __name__ == "__main__":
    main()
