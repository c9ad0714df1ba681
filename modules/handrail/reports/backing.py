"""Whether evidence backs a figure: the same amount, with no sign or unit that differs. Nothing is rounded or summed."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from decimal import Decimal

from handrail.reports.figures import DAY, MONTH, Amount, Figure, figures_in, months_in
from handrail.reports.signs import agree


class Stated:
    """The figures that can back others."""

    def __init__(self, figures: Iterable[Figure] = ()) -> None:
        self._by_value: dict[Decimal, list[Figure]] = defaultdict(list)
        for figure in dict.fromkeys(figures):
            for value in _values(figure):
                self._by_value[value].append(figure)

    def alike(self, figure: Figure) -> list[Figure]:
        """Those with its number or its amount, whatever their signs and units."""
        return [other for value in _values(figure) for other in self._by_value.get(value, ())]

    def backs(self, figure: Figure) -> bool:
        return any(agree(figure.sign, it.sign) and _is_same_amount(figure, it) for it in self.alike(figure))

    def differing(self, figure: Figure) -> Figure | None:
        """One that has the same number, where none backs it."""
        number = figure.amounts[0].number
        same = (it for it in self.alike(figure) if it.amounts[0].number == number and not _is_date(it))
        return None if _is_date(figure) or self.backs(figure) else next(same, None)


def stated_in(text: str) -> list[Figure]:
    # In a row of comma-separated values, `North,120,340` is two numbers.
    rows = (row for row in text.split() if re.search(r"[^\d,],\d|,\d{1,2}(?!\d)|,\d{4}|\d{4},\d|\d,[^\W\d]", row))
    split = " ; ".join(row.replace(",", " ; ") for row in rows)
    return [*figures_in(text, text), *figures_in(split, text), *months_in(text)]


def stated_by(claim: str, excerpt: str) -> list[Figure]:
    """A claim is a researcher's wording. It may add a unit to the source's number, but not contradict the source."""
    quoted = stated_in(excerpt)
    source = Stated(quoted)

    def contradicts(figure: Figure) -> bool:
        other = source.differing(figure)
        return other is not None and (
            bool(_families(other)) or (not agree(figure.sign, other.sign) and other.sign != "none")
        )

    return [*quoted, *(figure for figure in stated_in(claim) if not contradicts(figure))]


def unbacked(text: str, stated: Stated, around: str = "") -> Iterator[Figure]:
    lacking = {it.text: it for it in figures_in(text, around) if not (it.casual or stated.backs(it))}
    return iter(lacking.values())


def _values(figure: Figure) -> list[Decimal]:
    sized = (number * unit.size for number, unit in figure.amounts if unit)
    return list(dict.fromkeys([*(number for number, _ in figure.amounts), *sized]))


def _is_same_amount(one: Figure, other: Figure) -> bool:
    return any(
        _equal(mine, theirs) if mine.unit and theirs.unit else _stands_for(one, mine, other, theirs)
        for mine in one.amounts
        for theirs in other.amounts
    )


def _equal(one: Amount, other: Amount) -> bool:
    assert one.unit and other.unit
    return one.unit.kind == other.unit.kind and one.number * one.unit.size == other.number * other.unit.size


def _stands_for(one: Figure, mine: Amount, other: Figure, theirs: Amount) -> bool:
    """A bare number may have any unit but a share or a date, unless its table gives it another of that family."""
    bare, unit = (other, mine.unit) if mine.unit else (one, theirs.unit)
    return mine.number == theirs.number and not (unit and unit.family in {"share", "month", "day", *_families(bare)})


def _families(figure: Figure) -> set[str]:
    return {unit.family for _, unit in figure.amounts if unit}


def _is_date(figure: Figure) -> bool:
    return figure.amounts[0].unit in (MONTH, DAY)
