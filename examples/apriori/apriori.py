"""Apriori: each round counts the sets of one more item, all of whose subsets the round before found frequent."""

import functools
import os
from collections import Counter, defaultdict

from baskets import MAX_SIZE, Itemset, least_count, numbered_baskets, parse, spell
from recipe import emit, rows, run, side

MOST_COUNTS = 100_000  # A mapper prints its counts and starts afresh when it has this many.


def count() -> None:
    size = int(os.environ["SLUICE_ROUND"]) + 1
    # The frequent sets of the round before, as a trie: each prefix of one, with the items that may come next.
    following: dict[Itemset, set[int]] = defaultdict(set)
    for text, *_ in side("smaller"):
        itemset = parse(text)
        for length, item in enumerate(itemset):
            following[itemset[:length]].add(item)

    @functools.lru_cache(MOST_COUNTS)
    def subsets_of(itemset: Itemset) -> list[set[int]]:
        """For each item left out of the set, the last items that make the rest frequent."""
        return [following.get(itemset[:i] + itemset[i + 1 :], set()) for i in range(len(itemset))]

    counts: Counter[Itemset] = Counter()
    for items in numbered_baskets():
        basket, smaller = set(items), list[Itemset]([()])
        if size > min(len(basket), MAX_SIZE):
            continue
        for _ in range(size - 1):
            smaller = [(*prefix, item) for prefix in smaller for item in basket & following[prefix]]
        for itemset in smaller:
            counts.update((*itemset, last) for last in basket.intersection(*subsets_of(itemset)) if last > itemset[-1])
        if len(counts) > MOST_COUNTS:
            flush(counts)
    flush(counts)


def flush(counts: Counter[Itemset]) -> None:
    for itemset, baskets in counts.items():
        emit(spell(itemset), baskets)
    counts.clear()


def keep_frequent() -> None:
    least = least_count()
    for itemset, baskets in rows():
        if int(baskets) >= least:
            emit(itemset, baskets)


run(count, keep_frequent)
