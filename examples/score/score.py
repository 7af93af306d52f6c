"""Read lines of an ID, a tab and a text. Print each ID with the model's label and score."""

import sys
from itertools import islice
from pathlib import Path

from model import Model

# One large product of matrices is much faster than many small ones.
BATCH_LINES = 256


def main() -> None:
    model = Model(Path("examples.tsv"))  # This happens once for each task, however many files the task reads.
    print("reporter:counter:model,loads,1", file=sys.stderr)
    rows = (line.rstrip("\n").partition("\t") for line in sys.stdin if line.strip())
    while batch := list(islice(rows, BATCH_LINES)):
        scores = model.score([text for _, _, text in batch])
        for index, (label, score) in enumerate(scores):
            print(f"{batch[index][0]}\t{label}\t{score:.2f}")


if __name__ == "__main__":
    main()
