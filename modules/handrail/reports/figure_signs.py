"""Whether a figure is negative or a fall, by what stands around it. What could be read both ways is left open."""

import re
from typing import Literal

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
_NEGATIVE = re.compile(
    rf"\b(?:{_FELL}|los[ste]|losses|losing|deficits?|negative|minus|below|under|less|lower\w*|fewer|smaller|cuts?|off"
    r"|reduc\w+|short\w*|behind|worse\w*|contract\w+|slid\w*|slip\w+|slump\w*|plung\w+|plummet\w*|tumbl\w+|s[aiu]nks?"
    r"|dip(?:s|ped)?|shed|eased|weak\w+|sav(?:e[ds]?|ings?)|discount\w*|refund\w*|outflows?|debits?|owe[ds]?|faster"
    r"|cheaper|miss\w*|expenses?|costs?|spent|charge[ds]?|paid)\b|[降跌减亏负低少滑缩损↓▼]|赤字|零下|回落|流出|支出",
    re.IGNORECASE,
)
_CELL_BEGUN, _CELL_ENDED = re.compile(r"(?:\| ?|\t|  )\($"), re.compile(r"\)(?: ?\||\t|  |\n|$)")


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


def speaks_of_a_fall(text: str) -> bool:
    return bool(_NEGATIVE.search(text))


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
    if len(said) == 1 and not re.search(
        r"\b(?:ma[dk]\w+|t[ao]+k\w*|add\w*|sp[e]+d\w*|use\w*|giv\w+|gave) up $", before
    ):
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
