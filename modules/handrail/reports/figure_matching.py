"""Whether evidence backs a figure: it has the same amount, with no sign or unit that differs, or the figure follows
from two of its amounts by one step: a sum, a difference, a ratio or a percentage change.

Among many numbers, some two give nearly any result. So only a few pairs are tried, and none where there are more.
"""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from decimal import Decimal
from itertools import combinations, islice

from handrail.reports.figures import Amount, Figure, Sign, agree, figures_in, months_in

_ROW = re.compile(r"[^\d,],\d|,\d{1,2}(?!\d)|,\d{4}|\d{4},\d|\d,[^\W\d]")
MAX_PAIRS = 6

Pair = tuple[Amount, Amount]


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


def pairs_in(rows: Iterable[Sequence[Figure]]) -> list[Pair]:
    """The pairs of amounts to try. Rows with equally many figures are a table, and pair only within a column."""
    rows = [row for row in rows if row]
    is_table = len(rows) > 1 and len({len(row) for row in rows}) == 1
    groups: dict[tuple[int, bool], dict[Amount, None]] = defaultdict(dict)
    for row in rows:
        for column, figure in enumerate(row):
            if not (figure.casual or figure.is_date):
                number, unit = figure.amounts[0]
                signed = Amount(-number if figure.sign == "minus" else number, unit)
                groups[column * is_table, figure.is_share][signed] = None
    pairs = list(islice((pair for group in groups.values() for pair in combinations(group, 2)), MAX_PAIRS + 1))
    return pairs if len(pairs) <= MAX_PAIRS else []


def follows(figure: Figure, pairs: Iterable[Pair]) -> bool:
    results = (result for pair in pairs for result in _results(figure, *pair))
    return not figure.is_date and any(_is_near(figure, result) for result in results)


def rounds(figure: Figure, exact: Figure) -> bool:
    """Whether `figure` is `exact` rounded, as `$29.5k` is 29520 and `18%` is the fraction 0.184."""
    if figure.is_date or exact.is_date or exact.casual or not agree(figure.sign, exact.sign):
        return False
    amount = exact.amounts[0]
    if figure.is_share and not amount.unit:
        return amount.number < 1 and _is_near(figure, amount.number * 100)
    return _kind(amount) in (None, _kind(figure.amounts[0])) and _is_near(figure, _in_unit_of(figure, amount))


def _results(figure: Figure, one: Amount, other: Amount) -> Iterator[Decimal]:
    """The sums, differences, ratios and changes of two amounts that the figure's unit and direction allow."""
    kinds, wanted = {_kind(one), _kind(other)} - {None}, _kind(figure.amounts[0])
    is_change = figure.sign in ("minus", "fall", "plus")
    small, large = sorted(_in_unit_of(figure, it) for it in (one, other))
    if figure.is_share and kinds != {"percent"}:
        if wanted == "percent" and len(kinds) < 2 and small > 0:
            yield from (100 * it for it in _shares(figure.sign, small, large))
    elif figure.is_share == (kinds == {"percent"}):
        if figure.is_share or not wanted or kinds <= {wanted}:
            yield from [large - small] if is_change else [large - small, abs(large + small)]
        if small > 0 and not (is_change or figure.is_share) and (not wanted or not kinds or wanted in kinds):
            yield from (large / small, small / large)


def _shares(sign: Sign, small: Decimal, large: Decimal) -> list[Decimal]:
    fall, rise, part = 1 - small / large, large / small - 1, small / large
    return {"minus": [fall], "fall": [fall], "plus": [rise], "open": [fall, part], "none": [rise, part]}[sign]


def _kind(amount: Amount) -> str | None:
    return amount.unit.kind if amount.unit else None


def _in_unit_of(figure: Figure, amount: Amount) -> Decimal:
    unit = figure.amounts[0].unit
    return amount.number * amount.unit.size / (unit.size if unit else 1) if amount.unit else amount.number


def _is_near(figure: Figure, result: Decimal) -> bool:
    """Whether a result matches the figure to its last digit that is not 0, and to a whole percent or two digits."""
    number = figure.amounts[0].number.normalize()
    place = min(int(number.as_tuple().exponent), 0 if figure.is_share else number.adjusted() - 1)
    return abs(result - number) * 2 <= Decimal(10) ** place
