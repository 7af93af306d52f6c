"""The steps of corpus cleaning. A document is known by a hash of its text, which also gives the shuffled order."""

import hashlib
import json
import os
import sys
from collections import Counter
from pathlib import Path

import documents
import minhash
import quality
import recipe

SHARDS = recipe.whole("shards")
SEED = str(recipe.whole("seed", least=0)).encode()
KEPT = "kept"
# Shards are cut between ranges of hashes, each of which starts with the same digits. A shard gets about 100 or more.
RANGE_DIGITS = 3 if SHARDS <= 40 else 4

encode = json.JSONEncoder(ensure_ascii=False, separators=(",", ":")).encode


def read() -> None:
    """Print each document's hash, its verdict so far, its bands if it is kept, and its JSON."""
    sys.stdout.reconfigure(errors="replace")  # type: ignore[union-attr]  # JSON can hold half a surrogate pair.
    for document in documents.read():
        name = hashlib.blake2b(document.text.encode(errors="replace"), digest_size=16, key=SEED).hexdigest()
        verdict = document.fault or quality.fault(document.text) or KEPT
        bands = minhash.bands(document.text) if verdict == KEPT else []
        fields = {"hash": name, **document.columns, "text": document.text, "metadata": encode(document.metadata)}
        recipe.emit(name, verdict, " ".join(bands), encode(fields))


def spread_bands() -> None:
    for name, _, bands, _ in recipe.rows():
        sys.stdout.writelines(f"{band}\t{name}\n" for band in bands.split())


def link() -> None:
    """Pair each document of a band with the band's first. As in all lists of pairs, each is printed both ways."""
    band_before = first = ""
    for band, name in recipe.rows():
        if band != band_before:
            band_before, first = band, name
        elif name != first:
            pair(first, name)


def merge() -> None:
    """Pair all of a document's partners with the first of them, until only pairs with a cluster's first are left.

    Partners of partners are reached in one round, so a chain takes far fewer rounds than it has links.
    """
    moved = 0
    for (name,), partners in recipe.groups():
        (first,) = next(partners)
        if first < name:
            pair(first, name)
            for (partner,) in partners:
                pair(first, partner)
                moved += 1
    recipe.report("clusters", "moved", moved)


def pair(one: str, other: str) -> None:
    sys.stdout.write(f"{one}\t{other}\n{other}\t{one}\n")


def judge() -> None:
    """Print each document's verdict, hash and JSON. A hash's partners in its cluster come before its documents."""
    documents.require_fields()
    verdicts: Counter[str] = Counter()
    for (name,), lines in recipe.groups():
        original, seen = name, False
        for fields in lines:
            if len(fields) == 1:
                original = min(original, fields[0])
                continue
            verdict, _, document = fields
            if verdict == KEPT:
                if seen or original != name:
                    verdict = "exact_duplicate" if seen else "near_duplicate"
                    document = f'{{"duplicate_of":"{original}",{document[1:]}'
                seen = True
            verdicts[verdict] += 1
            recipe.emit(verdict, name, document)
    for verdict, count in verdicts.items():
        recipe.report("documents", verdict, count)


def measure() -> None:
    """Print each kept document's range and size. Extra empty ranges make sure that every reducer gets a key."""
    require_kept()
    for verdict, name, document in recipe.rows():
        if verdict == KEPT:
            recipe.emit(name[:RANGE_DIGITS], len(document.encode()))
    for number in range(32 * SHARDS):
        recipe.emit(f"empty{number}", 0)


def require_kept() -> None:
    """An empty corpus is never what was meant. Most likely the quality rules do not suit the language."""
    counters = json.loads(Path(os.environ["SLUICE_COUNTERS"]).read_text(encoding="utf-8"))
    verdicts = {name.partition(".")[2]: count for name, count in counters.items() if name.startswith("documents.")}
    if not verdicts:
        recipe.fail("the input has no documents; of a WARC file, only responses, resources and conversions count")
    if KEPT not in verdicts:
        reasons = ", ".join(f"{count} {verdict}" for verdict, count in Counter(verdicts).most_common())
        recipe.fail(f"every document was rejected ({reasons}); see the settings stop_words, min_words and filter")


def deal() -> None:
    """Cut the order of hashes into shards of equal size, and print each kept document under its shard's key.

    A key reaches the same reducer in any step with as many reducers, so the step sizes has found a key for each shard.
    """
    ranges = sorted(recipe.side("sizes"))
    keys = [key for _, key in sorted({int(reducer): key for key, _, reducer in ranges}.items())]
    total, before, key_of = sum(int(size) for _, size, _ in ranges), 0, {}
    for digits, size, _ in ranges:
        if size != "0":
            key_of[digits] = keys[(before + int(size) // 2) * len(keys) // total]
            before += int(size)
    for verdict, name, document in recipe.rows():
        if verdict == KEPT:
            recipe.emit(key_of[name[:RANGE_DIGITS]], "train", document)


recipe.run(read, spread_bands, link, merge, judge, measure, deal)
