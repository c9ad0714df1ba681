"""The figures in a text, by value, so that `1,200`, `1200` and `1.2 thousand` are one, as are a date's spellings.

Signs and units other than percent are not compared. Nothing is rounded or worked out.
"""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from decimal import Decimal
from typing import Literal

from handrail.reports.numerals import IN_WORDS, scale_of, value_of

Quantity = tuple[Literal["number", "percent", "month", "day"], Decimal]
"""A day is its month times 100, plus the day of that month."""

_NARROW = str.maketrans("０１２３４５６７８９．％／－\u00a0\u202f\u2009", "0123456789.%/-   ")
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
_PERCENT = r" ?(?:%|per ?cent(?:age points?)?\b|pct\b|pp\b|个百分点)"
_NUMBER = (
    r"(?P<share>百分之)?"
    rf"(?:(?P<digits>\d{{1,3}}(?:,\d{{3}}){{1,9}}(?!\d)(?:\.\d+)?|\d+(?:\.\d+)?|(?<![\w.])\.\d+)|(?P<words>{IN_WORDS}))"
    r"(?P<scale> ?(?:thousand|million|billion|trillion)\b|(?:k|mn?|bn?)(?![a-z])| ?[百千]?[万萬]?[亿億]"
    r"| ?[百千]?[万萬]| ?千(?![克米瓦卡]))?"
    rf"(?P<percent>{_PERCENT})?"
)
_RANGE_OF_PERCENT = re.compile(rf"(?:{_TO}| and )[\d.]{{1,20}}{_PERCENT}", re.IGNORECASE)
_IN_NAME = re.compile(r"(?<!USD|EUR|GBP|RMB|CNY|JPY|HKD)(?<=[A-Za-z_])")
_LONGEST = 60
_LEAST_IN_WORDS = 100


@dataclass(frozen=True)
class Figure:
    text: str
    quantities: frozenset[Quantity]
    """A date has several, and needs them all."""
    casual: bool = False
    """The 3 of `Q3`, or the two of `two causes`: it can back a figure, but needs no backing."""


def unbacked(text: str, known: set[Quantity], *, bare_percents: bool = False) -> list[str]:
    """The text's figures that are not among `known`. With `bare_percents`, 12 may stand for 12%."""

    def is_known(quantity: Quantity) -> bool:
        return quantity in known or (bare_percents and quantity[0] == "number" and ("percent", quantity[1]) in known)

    lacking = (it.text for it in _figures(_narrow(text)) if not (it.casual or all(map(is_known, it.quantities))))
    return list(dict.fromkeys(lacking))


def stated_in(texts: Iterable[str]) -> set[Quantity]:
    known: set[Quantity] = set()
    for text in map(_narrow, texts):
        # In a row of comma-separated values, `North,120,340` is two numbers.
        rows = (row for row in text.split() if re.search(r"[^\d,],\d|,\d{1,2}(?!\d)|,\d{4}|\d{4},\d|\d,[^\W\d]", row))
        for part in (text, *(row.replace(",", " ; ") for row in rows)):
            known.update(*(figure.quantities for figure in _figures(part)))
        named = re.findall(rf"\b{_MONTH}", text, re.ASCII)
        known.update(("month", Decimal(_SHORT.index(name[:3]) + 1)) for name in named)
    return known


def _narrow(text: str) -> str:
    """Not NFKC, which would make 102 of 10², and a thousands separator of a Chinese comma."""
    return re.sub(r"(?<=[０-９])，(?=[０-９]{3})", ",", text).translate(_NARROW)


def _figures(text: str) -> Iterator[Figure]:
    for pattern in _DATES:
        yield from map(_date, re.finditer(pattern, text, re.ASCII))
        text = re.sub(pattern, " ; ", text, flags=re.ASCII)
    yield from map(_number, re.finditer(_NUMBER, text, re.ASCII | re.IGNORECASE))


def _date(found: re.Match[str]) -> Figure:
    parts = found.groupdict()
    month = int(parts["month"]) if parts["month"].isdigit() else _SHORT.index(parts["month"][:3]) + 1
    quantities: set[Quantity] = {("month", Decimal(month))}
    quantities.update(("day", Decimal(month * 100 + int(day))) for day in (parts["day"], parts.get("last")) if day)
    if parts["year"]:
        quantities.add(("number", Decimal(parts["year"])))
    return Figure(found[0].rstrip("T."), frozenset(quantities))


def _number(found: re.Match[str]) -> Figure:
    digits, words = (found["digits"] or "").replace(",", "")[:_LONGEST], found["words"]
    value = (Decimal(digits) if digits else value_of(words)) * scale_of(found["scale"] or "")
    percent = bool(found["share"] or found["percent"] or _RANGE_OF_PERCENT.match(found.string, found.end()))
    if percent:
        return Figure(found[0], frozenset([("percent", value)]))
    casual = bool(_IN_NAME.match(found.string, found.start())) if digits else value < _LEAST_IN_WORDS
    return Figure(found[0], frozenset([("number", value)]), casual)
