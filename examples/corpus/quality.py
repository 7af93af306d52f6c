"""The quality rules that were used for Gopher (Rae et al., 2021). A word is whatever stands between spaces."""

import re
from itertools import filterfalse

import recipe

ENABLED = recipe.flag("filter")
MIN_WORDS = recipe.whole("min_words")
MAX_WORDS = recipe.whole("max_words")
STOP_WORDS = set(recipe.names("stop_words"))

LETTER = re.compile(r"[^\W\d_]")
LETTER_OR_DIGIT = re.compile(r"[^\W_]")


def fault(text: str) -> str:
    """The first rule that a text breaks, which names its folder of rejects, or "" if it is good."""
    if not ENABLED:
        return ""
    tokens, lines = text.split(), text.splitlines()
    without_letters = list(filterfalse(LETTER.search, filterfalse(str.isalpha, tokens)))
    symbols = list(filterfalse(LETTER_OR_DIGIT.search, without_letters))
    words = len(tokens) - len(symbols)
    if words < MIN_WORDS:
        return "too_short"
    if words > MAX_WORDS:
        return "too_long"
    if not 3 <= (len("".join(tokens)) - len("".join(symbols))) / words <= 10:
        return "word_length"
    if max(text.count("#"), text.count("...") + text.count("…")) / len(tokens) > 0.1:
        return "symbols"
    if sum(line.lstrip().startswith(("•", "-")) for line in lines) / len(lines) > 0.9:
        return "bullets"
    if sum(line.rstrip().endswith(("...", "…")) for line in lines) / len(lines) > 0.3:
        return "ellipses"
    if (len(tokens) - len(without_letters)) / len(tokens) < 0.8:
        return "few_letters"
    if len(STOP_WORDS.intersection(tokens)) < min(2, len(STOP_WORDS)):
        return "few_stop_words"
    return ""
