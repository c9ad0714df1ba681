"""Whether evidence backs a figure: the same amount, with no sign or unit that differs."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from decimal import Decimal

from handrail.reports.arithmetic import follows, pairs_in, rounds
from handrail.reports.figure_signs import agree
from handrail.reports.figures import Amount, Figure, figures_in, months_in

_ROW = re.compile(r"[^\d,],\d|,\d{1,2}(?!\d)|,\d{4}|\d{4},\d|\d,[^\W\d]")


class StatedFigures:
    """The figures that can back others."""

    def __init__(self, figures: Iterable[Figure] = ()) -> None:
        self._by_value: dict[Decimal, list[Figure]] = defaultdict(list)
        for figure in dict.fromkeys(figures):
            for value in _values(figure):
                self._by_value[value].append(figure)

    def alike(self, figure: Figure) -> list[Figure]:
        """The stated figures that have this one's number or amount, whatever their signs and units."""
        return [other for value in _values(figure) for other in self._by_value.get(value, ())]

    def backs(self, figure: Figure) -> bool:
        return any(agree(figure.sign, it.sign) and _is_same_amount(figure, it) for it in self.alike(figure))

    def differing(self, figure: Figure) -> Figure | None:
        """A stated figure with the same number but another sign or unit, if none backs this one."""
        number = figure.amounts[0].number
        same = (it for it in self.alike(figure) if it.amounts[0].number == number and not it.is_date)
        return None if figure.is_date or self.backs(figure) else next(same, None)


class FindingFigures:
    """The figures of a claim and of its verified excerpt. The claim is a researcher's wording, and proves nothing."""

    def __init__(self, claim: str, excerpt: str) -> None:
        quoted, self.claimed = stated_in(excerpt), list(figures_in(claim, claim))
        source, labels = StatedFigures(quoted), {it.amounts[0] for it in self.claimed if it.casual}
        # A bare number is no share where the excerpt marks its shares, or where the claim calls it week 42.
        marks_shares = any(it.is_share for it in quoted)
        self.quoted = [
            _as_claimed(it, self.claimed, may_be_share=not (marks_shares or it.amounts[0] in labels))
            for it in dict.fromkeys(quoted)
        ]
        self.unquoted = [it for it in self.claimed if not (source.backs(it) or _is_contradicted(it, source))]
        self.rows = [
            [replace(it, casual=True) if it.amounts[0] in labels else it for it in figures_in(_split(line))]
            for line in excerpt.splitlines()
        ]
        """The excerpt's figures, to reckon with. The 42 of a row is not one, if the claim calls it week 42."""


def stated_by(findings: Sequence[FindingFigures]) -> Iterator[Figure]:
    """What findings that are cited together back: their excerpts' figures, and claimed ones that follow from those."""
    quoted = [figure for it in findings for figure in it.quoted]
    yield from quoted
    source, shared = StatedFigures(quoted), pairs_in(row for it in findings for row in it.rows)
    for finding in findings:
        pairs = [*shared, *pairs_in(finding.rows), *pairs_in([list(filter(source.backs, finding.claimed))])]
        for figure in finding.unquoted:
            if follows(figure, pairs) or any(rounds(figure, it) for row in finding.rows for it in row):
                yield figure


def stated_in(text: str) -> list[Figure]:
    split = " ; ".join(_split(row) for row in text.split() if _ROW.search(row))
    return [*figures_in(text, text), *figures_in(split, text), *months_in(text)]


def unbacked(text: str, stated: StatedFigures, around: str = "") -> Iterator[Figure]:
    lacking = {it.text: it for it in figures_in(text, around) if not (it.casual or stated.backs(it))}
    return iter(lacking.values())


def _split(line: str) -> str:
    """The line with a row of comma-separated values taken apart, so that `North,120,340` is two numbers."""
    return " ".join(word.replace(",", " ; ") if _ROW.search(word) else word for word in line.split())


def _as_claimed(quoted: Figure, claimed: list[Figure], *, may_be_share: bool) -> Figure:
    """The quoted figure, with any unit and direction that the claim adds."""
    for figure in claimed:
        if figure.amounts[0].number != quoted.amounts[0].number or figure.is_date or figure.casual:
            continue
        if not _families(quoted) and (may_be_share or not figure.is_share):
            quoted = replace(quoted, amounts=tuple(dict.fromkeys([*quoted.amounts, *figure.amounts])))
        if quoted.sign in ("none", "open") and figure.sign not in ("none", "open") and _is_same_amount(figure, quoted):
            quoted = replace(quoted, sign="plus" if figure.sign == "plus" else "fall")
    return quoted


def _is_contradicted(figure: Figure, source: StatedFigures) -> bool:
    return (other := source.differing(figure)) is not None and bool(_families(other) or other.sign != "none")


def _values(figure: Figure) -> list[Decimal]:
    sized = (number * unit.size for number, unit in figure.amounts if unit)
    return list(dict.fromkeys([*(number for number, _ in figure.amounts), *sized]))


def _is_same_amount(one: Figure, other: Figure) -> bool:
    return any(_is_equal(one, mine, other, theirs) for mine in one.amounts for theirs in other.amounts)


def _is_equal(one: Figure, mine: Amount, other: Figure, theirs: Amount) -> bool:
    """Whether two amounts agree. A bare number may have any unit but a share, a date or one its table rules out."""
    if mine.unit and theirs.unit:
        return mine.unit.kind == theirs.unit.kind and mine.number * mine.unit.size == theirs.number * theirs.unit.size
    bare, unit = (other, mine.unit) if mine.unit else (one, theirs.unit)
    return mine.number == theirs.number and not (unit and unit.family in {"share", "month", "day", *_families(bare)})


def _families(figure: Figure) -> set[str]:
    return {unit.family for _, unit in figure.amounts if unit}
