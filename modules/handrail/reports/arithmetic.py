"""Whether a figure follows from two others by one step: a sum, a difference, a ratio or a percentage change.

Among many numbers, some two give nearly any result. So only a few pairs are tried, and none where there are more.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from decimal import Decimal
from itertools import combinations, islice

from handrail.reports.figure_signs import Sign, agree
from handrail.reports.figures import Amount, Figure

MAX_PAIRS = 6

Pair = tuple[Amount, Amount]


def pairs_in(rows: Iterable[Sequence[Figure]]) -> list[Pair]:
    """The pairs of amounts to try. Rows with equally many figures are a table, and pair only within a column."""
    rows = [row for row in rows if row]
    is_table = len(rows) > 1 and len({len(row) for row in rows}) == 1
    groups: dict[tuple[int, bool], dict[Amount, None]] = defaultdict(dict)
    for row in rows:
        for column, figure in enumerate(row):
            if not (figure.casual or figure.is_date):
                number, unit = figure.amounts[0]
                groups[column * is_table, figure.is_share][
                    Amount(-number if figure.sign == "minus" else number, unit)
                ] = None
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
