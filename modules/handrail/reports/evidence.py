"""The ledger that an `evidence` stage gives, and citations of its items.

A citation is `[E3]` or `[E3, E4]`. Models write them in many other ways, so those are put into this one first.
"""

import re
import unicodedata

from handrail.base.values import Value

CITATION = re.compile(r"\[E[0-9]+(?:, E[0-9]+)*\]")

_TO = "-–—~～至到"
_ID = r"[EeＥ]\d{1,9}"
_MORE = rf" ?(?:[,;，；、 ]|and|和) ?{_ID}| ?[{_TO}] ?[EeＥ]?\d{{1,9}}"
_GROUP = rf"\\?[\[［【]\^? ?{_ID}(?>(?:{_MORE})*) ?\\?[\]］】]"
_LOOSE = re.compile(rf"(?>(?:{_GROUP})+)")
_NUMBER = re.compile(rf"([{_TO}]?) ?[Ee]?(\d+)")
_WIDEST_RANGE = 50


class EvidenceItem(Value):
    """One claim, and the passage that it rests on."""

    id: str
    claim: str
    source: str
    excerpt: str
    confidence: float | None = None
    """The researcher's own, from 0 to 1."""
    verified: bool
    """The excerpt occurs in what that researcher's tools returned from that source."""
    stage: str


class Ledger(Value):
    items: tuple[EvidenceItem, ...] = ()
    assumptions: tuple[str, ...] = ()
    gaps: tuple[str, ...] = ()
    cut: tuple[str, ...] = ()
    """What was left out or shortened, and why."""


def tidy(text: str) -> str:
    """Rewrite citations in the one form. That also keeps Markdown from reading one as a link to anywhere."""
    text = _LOOSE.sub(_rewritten, text)
    text = re.sub(rf"({CITATION.pattern})\(", r"\1 (", text)
    return re.sub(rf"(?m)^( {{0,3}}{CITATION.pattern}):", r"\1", text)


def cited(text: str) -> list[str]:
    """The ids that the text cites, in order of first use."""
    return list(dict.fromkeys(id for found in CITATION.findall(tidy(text)) for id in found[1:-1].split(", ")))


def without_citations(text: str) -> str:
    return CITATION.sub(" ", tidy(text))


def _rewritten(found: re.Match[str]) -> str:
    numbers: list[int] = []
    for through, digits in _NUMBER.findall(unicodedata.normalize("NFKC", found[0])):
        if through and int(digits) - numbers[-1] <= _WIDEST_RANGE:
            numbers += range(numbers[-1] + 1, int(digits))
        numbers.append(int(digits))
    return f"[{', '.join(f'E{number}' for number in dict.fromkeys(numbers))}]"
