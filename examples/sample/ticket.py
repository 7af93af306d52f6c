"""Put each row's group, its second field, and a ticket in front of it. A hash draws the same ticket on any retry."""

import hashlib
import os
import sys

for line in sys.stdin:
    row = line.rstrip("\n")
    ticket = hashlib.sha256(f"{os.environ['SEED']} {row}".encode()).hexdigest()[:16]
    print(row.split("\t")[1], ticket, row, sep="\t")
