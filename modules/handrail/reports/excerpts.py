"""Whether an excerpt occurs in a text: letter for letter, and not as a piece of a longer word or number."""

import re
import unicodedata

BREAK = "\0"
"""Stands between two passages that do not follow each other. No excerpt spans it."""

_UNSPACED = "\u3001-\u30ff\u3400-\u9fff"
_WRAPPED = re.compile(f"(?<=[{_UNSPACED}]) (?=[{_UNSPACED}])")
# Thai and most scripts after it in Unicode put no spaces between words.
_FIRST_UNSPACED = "\u0e00"
_NUMBER_BEGUN = re.compile(r"(?:\d\.|(?<![\w\-−])[\-−])$")
_THOUSANDS = re.compile(r"(?<![\d.])\d{1,3},$"), re.compile(r"\d{3}(?!\d)")


def normal(text: str) -> str:
    """The text in a form for comparing, in which line breaks and full-width characters make no difference."""
    return _WRAPPED.sub("", " ".join(unicodedata.normalize("NFKC", text).split()))


def occurs(excerpt: str, text: str) -> bool:
    """Whether the excerpt is in the text. Both must have been through `normal`."""
    if BREAK in excerpt or not any(map(str.isalnum, excerpt)):
        return False
    start = text.find(excerpt)
    while start >= 0 and (_splits(text, start) or _splits(text, start + len(excerpt))):
        start = text.find(excerpt, start + 1)
    return start >= 0


def _splits(text: str, at: int) -> bool:
    """Whether a cut here goes through a word or a number."""
    before, after = text[max(at - 8, 0) : at], text[at : at + 8]
    if not (before and after):
        return False
    pair = before[-1] + after[0]
    if pair.isnumeric() or (pair.isalnum() and max(pair) < _FIRST_UNSPACED):
        return True
    if before[-1].isdigit() and after[0] in ".,":
        before, after = before + after[0], after[1:]
    if not after[:1].isdigit():
        return False
    return bool(_NUMBER_BEGUN.search(before) or (_THOUSANDS[0].search(before) and _THOUSANDS[1].match(after)))
