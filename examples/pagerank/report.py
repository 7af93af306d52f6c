"""Scale the ranks to add up to 1, and round them to five significant digits."""

import json
import os
import sys
from decimal import Decimal
from pathlib import Path

pages = json.loads(Path(os.environ["SLUICE_COUNTERS"]).read_text())["graph.pages"]
for line in sys.stdin:
    page, rank = line.split("\t")
    print(page, format(Decimal(f"{float(rank) / pages:.4e}"), "f"), sep="\t")
