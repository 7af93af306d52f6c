"""Print each different word of the input with the name of its file."""

import os
import re
import sys

WORD = re.compile(r"\w+")


def main() -> None:
    document = os.path.basename(os.environ["SLUICE_INPUT_FILE"])
    words = {word for line in sys.stdin for word in WORD.findall(line.lower())}
    for word in words:
        print(word, document, sep="\t")


if __name__ == "__main__":
    main()
