"""Print each different word of the input with the name of its file."""

import os
import re
import sys

WORD = re.compile(r"\w+")


def main() -> None:
    parts = os.environ["NAME_PARTS"]
    if not parts.isdecimal() or int(parts) < 1:
        sys.exit(f'name_parts must be a whole number of at least 1, not "{parts}"')
    document = "/".join(os.environ["SLUICE_INPUT_FILE"].split("/")[-int(parts) :])
    words = {word for line in sys.stdin for word in WORD.findall(line.lower())}
    for word in words:
        print(word, document, sep="\t")


if __name__ == "__main__":
    main()
