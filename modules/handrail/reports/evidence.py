"""The ledger of evidence: how researchers' outputs become its items, and how a report cites them.

Whatever does not go in as it was given is listed in `cut`. A citation is `[E3]` or `[E3, E4]`. Models write them in
many other ways, so those are put into this one first.
"""

import re
import unicodedata
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from handrail.base.text import one_line
from handrail.base.values import Value
from handrail.reports.tool_readings import Readings, normal
from handrail.tools.masked_file import without_numbers

CITATION = re.compile(r"\[E[0-9]+(?:, E[0-9]+)*\]")

_TO = "-–—~～至到"
_ID = r"[EeＥ]\d{1,9}"
_MORE = rf" ?(?:[,;，；、 ]|and|和) ?{_ID}| ?[{_TO}] ?[EeＥ]?\d{{1,9}}"
_GROUP = rf"\\?[\[［【]\^? ?{_ID}(?>(?:{_MORE})*) ?\\?[\]］】]"
_LOOSE = re.compile(rf"(?>(?:{_GROUP})+)")
_NUMBER = re.compile(rf"([{_TO}]?) ?[Ee]?(\d+)")
_WIDEST_RANGE = 50

MAX_ITEMS = 200
MAX_NOTES = 50
_LONGEST = {"claim": 500, "source": 300, "excerpt": 800}
_LONGEST_NOTE = 400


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


@dataclass(frozen=True)
class Research:
    """What one finished visit of a researcher gave, and what its tools returned."""

    stage: str
    output: Mapping[str, Any]
    readings: Readings
    owes_findings: bool


def gather(research: Sequence[Research], gaps: Sequence[str]) -> Ledger:
    """One ledger from all the findings, with no ids yet. `gaps` are about researchers that did not finish."""
    items: dict[tuple[str, ...], EvidenceItem] = {}
    assumptions, missing, cut = list[str](), list(gaps), list[str]()
    for one in research:
        lists = {name: value for name, value in one.output.items() if isinstance(value, list)}
        claims = {name for name, value in lists.items() if any(isinstance(it, dict) and "claim" in it for it in value)}
        findings = [it for name, value in lists.items() if name == "findings" or name in claims for it in value]
        for finding in findings:
            if (item := _item(finding, one)) is None:
                cut.append(f"{one.stage} gave a finding with no claim: {one_line(str(finding), 150)}")
                continue
            same = (normal(item.claim).casefold().rstrip(".。"), one.readings.key(item.source), normal(item.excerpt))
            if same not in items or item.verified > items[same].verified:
                items[same] = item
        assumptions += _notes(one.output.get("assumptions"))
        missing += [f"{one.stage} could not read {failure}." for failure in one.readings.failures]
        missing += [f"{one.stage} gave no findings."] * (one.owes_findings and not findings)
        missing += _notes(one.output.get("gaps"))
    kept = [_shortened(item, cut) for item in _fitting(list(items.values()), cut)]
    return Ledger(
        items=tuple(kept),
        assumptions=_capped(assumptions, "assumptions", cut),
        gaps=_capped(missing, "gaps", cut),
        cut=(*cut[:MAX_NOTES], *[f"{len(cut) - MAX_NOTES} more cuts are not listed."] * (len(cut) > MAX_NOTES)),
    )


def numbered(ledger: Ledger, first: int) -> Ledger:
    items = (item.model_copy(update={"id": f"E{number}"}) for number, item in enumerate(ledger.items, first))
    return ledger.model_copy(update={"items": tuple(items)})


def _item(finding: object, research: Research) -> EvidenceItem | None:
    """A finding as an item. Only four of its keys are read, so it can't bring its own `verified` or `id`."""
    given = finding if isinstance(finding, dict) else {"claim": finding}
    claim, source, excerpt = (_text(given.get(key)) for key in ("claim", "source", "excerpt"))
    if not claim:
        return None
    excerpt = _less_line_numbers(excerpt, source, research.readings)
    sure = given.get("confidence")
    return EvidenceItem(
        id="",
        claim=claim,
        source=source,
        excerpt=excerpt,
        confidence=sure if isinstance(sure, int | float) and 0 <= sure <= 1 else None,
        verified=research.readings.verifies(source, excerpt),
        stage=research.stage,
    )


def _less_line_numbers(excerpt: str, source: str, readings: Readings) -> str:
    """A researcher may quote `read_file`'s numbers with the lines. The ledger holds only the file's own words."""
    first, _, rest = excerpt.partition("\n")
    later = without_numbers(rest)
    forms = filter(None, (excerpt, without_numbers(excerpt), later and f"{first}\n{later}"))
    return next((form for form in forms if readings.verifies(source, form)), excerpt)


def _text(value: object) -> str:
    return "" if value is None else str(value).strip()


def _notes(value: object) -> list[str]:
    return list(filter(None, map(_text, value if isinstance(value, list) else [value])))


def _fitting(items: list[EvidenceItem], cut: list[str]) -> list[EvidenceItem]:
    """The items that fit a ledger. Verified ones go first, and researchers take turns, so none is crowded out."""
    turns, ranks = Counter[tuple[str, bool]](), []
    for index, item in enumerate(items):
        turns[item.stage, item.verified] += 1
        ranks.append((not item.verified, turns[item.stage, item.verified], index))
    ranked = [index for *_, index in sorted(ranks)]
    for stage, count in Counter(items[index].stage for index in ranked[MAX_ITEMS:]).items():
        cut.insert(0, f"{count} of the findings of {stage} were left out: a ledger holds {MAX_ITEMS}.")
    return [items[index] for index in sorted(ranked[:MAX_ITEMS])]


def _shortened(item: EvidenceItem, cut: list[str]) -> EvidenceItem:
    long = {
        key: getattr(item, key)[: most - 1] + "…" for key, most in _LONGEST.items() if len(getattr(item, key)) > most
    }
    cut += [f"The {key} of “{one_line(item.claim, 60)}” was shortened to {_LONGEST[key]} characters." for key in long]
    return item.model_copy(update=long)


def _capped(notes: list[str], name: str, cut: list[str]) -> tuple[str, ...]:
    distinct = list({normal(note).casefold(): " ".join(note.split()) for note in notes}.values())
    if len(distinct) > MAX_NOTES:
        cut.insert(0, f"{len(distinct) - MAX_NOTES} of the {name} were left out: a ledger holds {MAX_NOTES}.")
    if long := sum(len(note) > _LONGEST_NOTE for note in distinct[:MAX_NOTES]):
        cut.insert(0, f"{long} of the {name} were shortened to {_LONGEST_NOTE} characters.")
    return tuple(one_line(note, _LONGEST_NOTE) for note in distinct[:MAX_NOTES])
