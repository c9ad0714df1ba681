"""Text as the terms of the search index.

A search finds the beginnings of words, without regard to case or accents. Every beginning is a term of its own, since
both databases can skip through the index for a whole term, and must read all of its matches for a prefix. A script that
has no spaces, such as Chinese, gives each character and each pair of neighbours, so that any part of it can be found.
"""

import re
import unicodedata
from collections.abc import Iterator

_LONGEST = 24
"""A longer word is told from others by this many characters."""
_UNSPACED = (
    "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff"  # Thai, Lao, Burmese and Khmer
    "\u2600-\u27bf\U0001f300-\U0001faff"  # Emoji
    "\u3005-\u3007\u3041-\u30fa\u30fc-\u30ff\uac00-\ud7a3"  # Japanese and Korean
    "\u3400-\u9fff\U00020000-\U000323af"  # Chinese
)
# The vowel signs of India's scripts are no letters to `\w`. A number such as 1,240.50 is one word.
_WORD = re.compile(rf"([{_UNSPACED}]+)|((?:[^\W_{_UNSPACED}]|[\u0900-\u0963\u0966-\u0dff]|(?<=\d)[.,](?=\d))+)")
_PART = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])|\d+")
_ACCENT = re.compile("[\u0300-\u036f]")


def terms_of(text: str) -> set[str]:
    """All that it can be found by. The parts of `refreshToken` or `ORD1043` count as words too."""
    terms: set[str] = set()
    for unspaced, word in _words(text):
        terms.update(unspaced, _pairs(unspaced))
        for part in {word, word.replace(",", ""), *_PART.findall(word)}:
            folded = part.casefold()[:_LONGEST]
            terms.update(folded[:end] for end in range(1, len(folded) + 1))
    return terms


def terms_sought(words: str) -> set[str]:
    """A text matches if it has every one."""
    terms: set[str] = set()
    for unspaced, word in _words(words):
        terms.update(_pairs(unspaced) if len(unspaced) > 1 else [unspaced or word.casefold()[:_LONGEST]])
    return terms


def _words(text: str) -> set[tuple[str, str]]:
    plain = unicodedata.normalize("NFC", _ACCENT.sub("", unicodedata.normalize("NFKD", text)))
    return set(_WORD.findall(plain))


def _pairs(unspaced: str) -> Iterator[str]:
    return (unspaced[start : start + 2] for start in range(len(unspaced) - 1))
