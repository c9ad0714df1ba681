"""The figures in a text, by value, so that `1,200`, `1200` and `1.2 thousand` are one, as are a date's spellings.

What stands around a figure says whether it is negative or a fall. What could be read both ways is left open.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from decimal import Decimal
from typing import Literal, NamedTuple

from handrail.reports.units import BEFORE, IN_WORDS, UNIT, Unit, scale_of, units_of, value_of

MONTH, DAY = Unit("month", Decimal(1)), Unit("day", Decimal(1))
"""The units of a date's parts. A day is its month times 100, plus the day of that month."""

_NARROW = str.maketrans("０１２３４５６７８９．％／－＋（）＄\u00a0\u202f\u2009", "0123456789.%/-+()$   ")
_MONTHS = "January February March April May June July August September October November December"
_SHORT = [name[:3] for name in _MONTHS.split()]
_MONTH = rf"(?P<month>{_MONTHS.replace(' ', '|')}|Sept|{'|'.join(_SHORT)})\b\.?"
_TO = r" ?(?:[-–—~～至到]|to) ?"
_M, _D, _TH = r"(?P<month>1[0-2]|0?[1-9])", r"(?:[12]\d|3[01]|0?[1-9])", r"(?:st|nd|rd|th)?"
_YEAR, _START, _END = r"(?P<year>(?:19|20)\d\d)", r"(?<![\d.])", r"(?![\d%]|[.,]\d)"
_DATES = (
    rf"{_START}{_YEAR}(?P<by>[-/.]){_M}(?P=by)(?P<day>{_D})(?!\d)T?",
    rf"{_START}(?:{_YEAR} ?年 ?)?{_M} ?月(?: ?(?P<day>{_D})(?: ?[日号]?{_TO}(?P<last>{_D}))? ?[日号])?",
    rf"{_START}\b(?P<day>{_D}){_TH}(?:{_TO}(?P<last>{_D}){_TH})? (?:of )?{_MONTH}(?:,? {_YEAR}{_END})?",
    rf"\b{_MONTH} (?P<day>{_D}){_TH}(?:{_TO}(?P<last>{_D}){_TH})?{_END}(?:,? {_YEAR}{_END})?",
)
_SCALE_WORD = r"(?:thousand|million|billion|trillion)(?=s?\b)|[百千]?[万萬]?[亿億]|[百千]?[万萬]|千(?![克米瓦卡分])"
_SCALE_LETTER = r"(?:k|mn?|bn?)(?![a-z])"
_NUMBER = re.compile(
    rf"(?:(?P<before>{BEFORE}) ?(?:[-−(](?=\d))?)?"
    rf"(?:(?P<words>{IN_WORDS})|(?P<digits>\d{{1,3}}(?:,\d{{3}}){{1,9}}(?!\d)(?:\.\d+)?|\d+(?:\.\d+)?|(?<![\w.])\.\d+))"
    rf"(?:[多余]? ?(?P<scale>{_SCALE_WORD}|(?<=\d){_SCALE_LETTER}|(?<= )(?:mn|bn)\b))?"
    rf"(?:[多余]?[ -]?(?P<unit>{UNIT})(?! ?\d(?<=[$€£¥￥₹]\d))|(?P<points> ?(?:points?\b|pts\b|个点)))?",
    re.ASCII | re.IGNORECASE,
)
_DECLARED = re.compile(
    rf"(?:(?<=[(\[_/:：,] )|(?<=[(\[_/:：,])|(?<=\bin )|(?<=\bof )|(?=[%$€£¥￥]|percent|百分|[百千]?[万亿]))"
    rf"(?:(?P<before>{BEFORE}) ?(?:in )?)?(?P<scale>{_SCALE_WORD}|{_SCALE_LETTER}|'?000)?(?(scale)s?)(?: of)? ?"
    rf"(?P<unit>{UNIT}|百分[比率]|percentage)?(?![A-Za-z\d]| \d)",
    re.ASCII | re.IGNORECASE,
)
_RANGE = re.compile(rf"{_TO}| and | or |[和或、/]", re.IGNORECASE)
_IN_NAME = re.compile(r"(?<=[A-Za-z_])|(?<=[A-Z]{2}-)")
PERIOD = r"(?:week|wk|day|month|quarter|sprint)"
_ORDINAL = r"(?:5[0-3]|[0-4]?\d)(?!\d|[.,]\d)"
_PERIODS = re.compile(  # With `other`, the number is a count: "last week 12 shops shut".
    rf"\b(?P<other>(?:this|that|last|next|per|an?|one|each|every|same|first|previous) )?"
    rf"{PERIOD}(?:s {_ORDINAL}(?:(?:,? and |,? or |, ){_ORDINAL})+"
    rf"|s? {_ORDINAL}(?:(?:{_TO}| vs\.? | versus | against ){_ORDINAL})?)"
    rf"|第 ?{_ORDINAL}(?:(?:{_TO}| ?[、和与] ?){_ORDINAL})* ?(?:周|天|季度|个月)",
    re.ASCII | re.IGNORECASE,
)
_LONGEST = 60
_LEAST_IN_WORDS = 100

Sign = Literal["minus", "fall", "plus", "open", "none"]
"""`fall` and `plus` may be words. `open` may be negative: the figure is in brackets, or the text speaks of a fall."""

_FELL = "fell|falls?|fallen|falling|dropp?(?:ed|s|ing)?|declin(?:e[ds]?|ing)|decreas(?:e[ds]?|ing)|shr[aiu]nks?|down"
_FELL += "|plunged|plummeted|slumped|tumbled|slid|slipped|dipped|sank"
_ROSE = "rose|rise[ns]?|rising|gr[eo]w[ns]?|growing|growth|increas(?:e[ds]?|ing)|climb(?:ed|s)?|jump(?:ed|s)?|up"
_ROSE += "|soared|surged|leapt|gained"
_CUT = "cut(?:s|ting)?|lower(?:ed|s|ing)|reduc(?:e[ds]?|ing|tion)|slash(?:ed|es)|dropped|decreased"
_RAISED = "rais(?:e[ds]?|ing)|hike[ds]?|lift(?:ed|s)|boost(?:ed|s)|increased"
_FELL_ZH = "下降|下跌|下滑|减少|降低|降幅|跌幅|负增长|降价|下调|削减|缩减|[降跌]了"
_ROSE_ZH = "(?<!负)增长|上升|上涨|增加|提高|增幅|涨幅|涨价|提价|上调|涨了"
_SPEAKS_OF_A_FALL = re.compile(
    rf"\b(?:{_FELL}|los[ste]|losses|losing|deficits?|negative|minus|below|under|less|lower\w*|fewer|smaller|cuts?|off"
    r"|reduc\w+|short\w*|behind|worse\w*|contract\w+|slid\w*|slip\w+|slump\w*|plung\w+|plummet\w*|tumbl\w+|s[aiu]nks?"
    r"|dip(?:s|ped)?|shed|eased|weak\w+|sav(?:e[ds]?|ings?)|discount\w*|refund\w*|outflows?|debits?|owe[ds]?|faster"
    r"|cheaper|miss\w*|expenses?|costs?|spent|charge[ds]?|paid)\b|[降跌减亏负低少滑缩损↓▼]|赤字|零下|回落|流出|支出",
    re.IGNORECASE,
)
_UP_IN_A_VERB = re.compile(r"\b(?:ma[dk]\w+|t[ao]+k\w*|add\w*|sp[e]+d\w*|use\w*|giv\w+|gave) up $")
_CELL_BEGUN, _CELL_ENDED = re.compile(r"(?:\| ?|\t|  )\($"), re.compile(r"\)(?: ?\||\t|  |\n|$)")


class Amount(NamedTuple):
    number: Decimal
    unit: Unit | None


@dataclass(frozen=True)
class Figure:
    text: str
    amounts: tuple[Amount, ...]
    """What it may mean: `5m` is five million, or metres, or minutes."""
    sign: Sign = "none"
    casual: bool = False
    """The 3 of `Q3` or `week 3`, or the two of `two causes`: it can back a figure, but needs no backing."""
    scaled: bool = False

    @property
    def is_date(self) -> bool:
        return self.amounts[0].unit in (MONTH, DAY)

    @property
    def is_share(self) -> bool:
        return all(unit and unit.family == "share" for _, unit in self.amounts)


def figures_in(text: str, around: str = "") -> Iterator[Figure]:
    """`around` is what else bears on them, such as a table's head. A date gives a figure for each of its parts."""
    text, around = _narrow(text), _narrow(around)
    for pattern in _DATES:
        for found in re.finditer(pattern, text, re.ASCII):
            yield from _date(found)
        text = re.sub(pattern, " ; ", text, flags=re.ASCII)
    numbers = list(_NUMBER.finditer(text))
    declared = _declared(around) if numbers else []
    may_be_negative = bool(numbers) and any(map(_SPEAKS_OF_A_FALL.search, (text, around)))
    periods = {at for it in _PERIODS.finditer(text) if not it["other"] for at in range(*it.span())}
    for before, found, after in zip([None, *numbers], numbers, [*numbers[1:], None], strict=False):
        figure, shared = _number(found), list(declared)
        if found.end() - 1 in periods:
            yield Figure(figure.text, (Amount(figure.amounts[0].number, None),), casual=True)
            continue
        # The ends of a range share what only one of them has: $3-5 million.
        for first, last, other in ((before, found, before), (found, after, after)):
            if first and last and other and _RANGE.fullmatch(text, first.end(), last.start()):
                shared += _measures(other) if other is after or other["before"] else ()
        yield replace(
            figure,
            amounts=tuple(dict.fromkeys([*figure.amounts, *_measured(figure, shared)])),
            sign="open" if figure.sign == "none" and may_be_negative else figure.sign,
        )


def months_in(text: str) -> Iterator[Figure]:
    """The months that are named with no day. "May" is no figure to check, but it can back one."""
    for name in re.findall(rf"\b{_MONTH}", text, re.ASCII):
        yield Figure(name, (Amount(Decimal(_SHORT.index(name[:3]) + 1), MONTH),))


def _narrow(text: str) -> str:
    """Full-width digits and signs as ASCII. NFKC would make 102 of 10², and a separator of a Chinese comma."""
    return re.sub(r"(?<=[０-９])，(?=[０-９]{3})", ",", text).translate(_NARROW)


def _date(found: re.Match[str]) -> Iterator[Figure]:
    parts = found.groupdict()
    month = int(parts["month"]) if parts["month"].isdigit() else _SHORT.index(parts["month"][:3]) + 1
    days = [(month * 100 + int(day), DAY) for day in (parts["day"], parts.get("last")) if day]
    for number, unit in [(month, MONTH), *days, *([(int(parts["year"]), None)] if parts["year"] else [])]:
        yield Figure(found[0].rstrip("T."), (Amount(Decimal(number), unit),))


def _number(found: re.Match[str]) -> Figure:
    text, (start, end) = found.string, found.span()
    digits = (found["digits"] or "").replace(",", "")[:_LONGEST]
    value = Decimal(digits) if digits else value_of(found["words"])
    amounts = tuple(Amount(value * scale, unit) for scale, unit in _measures(found))
    is_share = Figure("", amounts).is_share
    in_name = bool(_IN_NAME.match(text, start)) and not found["before"]
    casual = not is_share and (in_name if digits else amounts[0].number < _LEAST_IN_WORDS)
    sign = sign_of(text, start, end, is_amount=bool(amounts[0].unit or found["scale"]))
    signed = start > 0 and sign in ("minus", "plus") and text[start - 1] in "-−+"
    return Figure(text[start - signed : end], amounts, sign, casual, bool(found["scale"]))


def _measures(found: re.Match[str]) -> list[Amount]:
    """The amounts that 1 could stand for, by the scale and the unit that the number is written with."""
    scale, names = found["scale"] or "", list(filter(None, (found["before"], found["unit"])))
    if "成" in found[0]:
        names = ["%"]
    size = Decimal(1000 if scale.endswith("000") else scale_of(scale))
    meant = [units_of("%" if re.match("百分[比率]|percentage$", name, re.IGNORECASE) else name) for name in names]
    # "$5 CAD" is the dollar that both name.
    units = [unit for unit in meant[0] if unit in meant[-1]] or meant[0] if meant else []
    measures = [Amount(size, unit) for unit in units] or [Amount(size, None)]
    if scale in ("m", "B") and not names:
        measures += [Amount(Decimal(1), unit) for unit in units_of(scale)]
    if found.groupdict().get("points"):
        measures += [Amount(size, unit) for unit in units_of("pp")]
    return measures


def _declared(text: str) -> list[Amount]:
    """Scales and units that stand with no number, as in `Revenue ($M)`, `in thousands` and `(万元)`."""
    bare = _NUMBER.sub(lambda it: it[0] if it["digits"] == "000" else " ; ", text)
    named = (found for found in _DECLARED.finditer(bare) if any(found.groups()))
    return list(dict.fromkeys(measure for found in named for measure in _measures(found)))


def _measured(figure: Figure, measures: list[Amount]) -> Iterator[Amount]:
    """The figure's further meanings, if it takes a scale or a unit that it lacks from `measures`."""
    number, own = figure.amounts[0]
    scales = {Decimal(1)} if figure.scaled else {Decimal(1), *(scale for scale, unit in measures if unit is None)}
    for scale, unit in measures:
        if own is None or (unit is None and own.family == "money") or unit == own:
            for size in scales if figure.scaled or scale == 1 else [scale]:
                yield Amount(number * size, own or unit)


def _led_by(english: str, transitive: str, chinese: str) -> re.Pattern[str]:
    """A pattern for the words before a change, as in "cut tea prices by 5%". "Rose to 5%" names a level instead."""
    about = r"(?:by|of|about|around|nearly|almost|roughly|some|just|only|over|another|a further|more than)"
    noun = rf"(?!(?:{_FELL}|{_ROSE}|{_CUT}|{_RAISED}|\w+ed|hurts?|hits?|and|but|as|while|which|that|to) )[a-z'’-]+ "
    verb = rf"(?:{english}|{transitive}) |(?:{transitive}) (?:{noun}){{1,5}}by "
    return re.compile(rf"(?:\b(?:{verb})(?:{about} ){{0,3}}|(?:{chinese})[了约近达为 ]{{0,3}})$", re.IGNORECASE)


_WORDS: tuple[tuple[Sign, re.Pattern[str], re.Pattern[str]], ...] = (
    (
        "fall",
        _led_by(_FELL, _CUT, _FELL_ZH),
        re.compile(r" (?:price )?(?:fall|drop|decline|decrease|cut|reduction|lower|cheaper)\b(?!-)"),
    ),
    ("plus", _led_by(_ROSE, _RAISED, _ROSE_ZH), re.compile(r" (?:price )?(?:rise|increase|growth|jump|hike|higher)\b")),
)
_NEAR = 70


def sign_of(text: str, start: int, end: int, *, is_amount: bool) -> Sign:
    """The sign of the figure at that place. Words count only if it has a unit: "set up 3 servers" is no rise."""
    before, figure = text[max(start - _NEAR, 0) : start], text[start:end]
    if re.match(r"\D{1,4}?[-−(]\d", figure):  # $-5, $(5)
        return "minus"
    if before.endswith(("-", "−", "–")):
        return _of_dash(before, text[end : end + 2])
    if re.search(r"(?:(?<![A-Za-z])minus |负|零下)$", before):
        return "minus"
    if re.search(r"(?:^|[\s(|,:]|[^\x00-\x7f])\+$", before):
        return "plus"
    if before.endswith("(") and text.startswith(")", end):
        # In accounts it is negative. In a sentence, and as (1) in a table, it is an aside.
        in_accounts = _CELL_BEGUN.search(before) and _CELL_ENDED.match(text, end) and re.search(r"\d[,.]\d", figure)
        return "minus" if in_accounts and "%" not in figure else "open"
    said = [sign for sign, leads, follows in _WORDS if is_amount and (leads.search(before) or follows.match(text, end))]
    if len(said) == 1 and not _UP_IN_A_VERB.search(before):
        return said[0]
    return "open" if said else "none"


def _of_dash(before: str, after: str) -> Sign:
    dash, before = before[-1], before[:-1]
    if re.search(r"(?:[A-Za-z0-9%)\]/_.+-]|\d[^\x00-\x7f\W]{1,3})$", before):  # 3-5, UTF-8, +/-2, 3万-5万
        return "none"
    after_number = re.search(r"\d ?\S{0,3} $", before) and not re.search(r"[|,:;=，：] $", before)
    in_list = re.search(r"(?:^|\n) *$", before) and re.match(r" ?[^\W\d]", after)
    return "open" if dash != "−" and (dash == "–" or after_number or in_list or before[-1:].isalpha()) else "minus"


def agree(one: Sign, other: Sign) -> bool:
    """Whether two signs can describe one figure. A fall of 5 may be called 5, but -5 may not."""
    return {one, other} not in ({"minus", "plus"}, {"fall", "plus"}, {"minus", "none"})
