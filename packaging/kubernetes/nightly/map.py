"""Print each word of the input, in lower case."""

import sys

for line in sys.stdin:
    for word in line.lower().split():
        print(word)
