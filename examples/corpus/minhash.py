"""MinHash signatures, cut into bands. Documents that share a band count as near duplicates.

Two documents agree at one place of their signatures with a probability of J, the Jaccard similarity of their sets of
shingles, or runs of words. So they share a band with a probability of about 1 - (1 - J^band_size)^bands.
"""

import hashlib
import re
import unicodedata
import zlib
from array import array
from itertools import count, repeat

import recipe

NGRAM = recipe.whole("ngram")
BAND_SIZE = recipe.whole("band_size")
PLACES = recipe.whole("bands") * BAND_SIZE

# The table keeps the bytes of other scripts, and makes a space of all else but ASCII's letters and digits.
SPACES = bytes(byte if byte > 127 or chr(byte).isalnum() else ord(" ") for byte in range(256))
NUMBER = r"\d\d*(?:[.,]\d+)?"
ACCENTS = "[\u0300-\u036f]+"
PUNCTUATION = "[\u0080-\u00bf\u2000-\u206f\u3000-\u303f]"
IDEOGRAPH = "[\u3040-\u30ff\u3400-\u9fff]"  # Chinese and Japanese have no spaces, so each character is a word.


def words(text: str) -> list[bytes]:
    """The words in lower case, without accents or punctuation, and with 0 for every number."""
    if not text.isascii():
        text = re.sub(ACCENTS, "", unicodedata.normalize("NFKD", text))
        text = re.sub(IDEOGRAPH, r" \g<0> ", re.sub(PUNCTUATION, " ", text))
    return re.sub(NUMBER, "0", text.lower()).encode(errors="replace").translate(SPACES).split()


def shingles(text: str) -> set[int]:
    """A hash of each run of words. Python hashes a tuple of numbers alike in every process, unlike a text."""
    numbers = list(map(zlib.crc32, words(text)))
    return set(map(hash, zip(*(numbers[start:] for start in range(min(NGRAM, len(numbers)))))))


def signature(members: set[int]) -> list[int]:
    """For each place, the least hash among the members that fall on it.

    Hashing every member once for each place would be slow. Instead each pass drops every member on one place, until
    all places are taken, and a place belongs to the first pass that reaches it. This is the fast similarity sketch of
    Dahlgaard, Knudsen and Thorup (2017). Each member is still as likely as any other to win a place.
    """
    least: dict[int, int] = {}
    for number in count():
        for value in sorted(map(hash, zip(members, repeat(number), members))):
            least.setdefault(value % PLACES, value)
        if len(least) == PLACES:
            break
    return [least[place] for place in range(PLACES)]


def bands(text: str) -> list[str]:
    members = shingles(text)
    values = array("q", signature(members) if members else [])
    starts = range(0, len(values), BAND_SIZE)
    return [hashlib.blake2b(values[start : start + BAND_SIZE], digest_size=10).hexdigest() for start in starts]
