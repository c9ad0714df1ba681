"""Numbers that are written in words, in English and in Chinese."""

import re
from decimal import Decimal

_SMALL = "zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen sixteen"
_TENS = "twenty thirty forty fifty sixty seventy eighty ninety"
_ENGLISH = {word: n for n, word in enumerate(f"{_SMALL} seventeen eighteen nineteen".split())}
_ENGLISH |= {word: 10 * n for n, word in enumerate(_TENS.split(), 2)}
_CHINESE = {sign: n for n, sign in enumerate("零一二三四五六七八九")} | {"两": 2, "兩": 2}
_ENGLISH_SCALES = {"hundred": 100, "thousand": 10**3, "million": 10**6, "billion": 10**9, "trillion": 10**12}
_CHINESE_SCALES = {"十": 10, "百": 100, "千": 10**3, "万": 10**4, "萬": 10**4, "亿": 10**8, "億": 10**8}
_UNITS, _SCALES = _ENGLISH | _CHINESE, _ENGLISH_SCALES | _CHINESE_SCALES

_UNIT, _SCALE, _DIGIT = "|".join(_ENGLISH), "|".join(_ENGLISH_SCALES), "".join(_CHINESE)
_BELOW_100 = rf"(?:(?:{'|'.join(_TENS.split())})[- ])?(?:{_UNIT})\b"
_IN_ENGLISH = rf"\b{_BELOW_100}(?:(?: (?:{_SCALE})\b){{1,2}}(?: (?:and )?{_BELOW_100})?){{0,6}}"
_IN_CHINESE = rf"[{_DIGIT}十](?:(?!百分)[{_DIGIT}{''.join(_CHINESE_SCALES)}]){{0,20}}(?:点[{_DIGIT}]{{1,6}})?"
# 四成五 is 45%, but 成 also begins many words, as in 周五成交.
_IN_TENTHS = (
    rf"(?<![第周期统唯单同之月])[{_DIGIT}1-9]成(?![本功员为立长交果绩品熟不分人年都就效色了])"
    rf"(?:[{_DIGIT}1-9半](?![\d直些样起般定个年月]))?"
)

IN_WORDS = f"{_IN_TENTHS}|{_IN_ENGLISH}|{_IN_CHINESE}"
"""A pattern for what `value_of` reads."""


def value_of(words: str) -> Decimal:
    if "成" in words:
        tenths, _, more = words.replace("半", "5").partition("成")
        return Decimal("".join(str(_CHINESE.get(sign, sign)) for sign in tenths + (more or "0")))
    whole, _, fraction = words.lower().partition("点")
    parts: list[int] = []
    signs = [sign for sign in re.findall(r"[a-z]+|\w", whole) if sign != "and"]
    if len(signs) > 1 and all(sign in _CHINESE for sign in signs):
        parts, signs = [int(_digits(whole))], []
    for sign in signs:
        if sign in _UNITS:
            parts.append(_UNITS[sign])
        else:
            smaller = 0
            while parts and parts[-1] < _SCALES[sign]:
                smaller += parts.pop()
            parts.append((smaller or 1) * _SCALES[sign])
    # 一万二 is 12,000: a last digit straight after a scale counts in the next scale down.
    if len(signs) > 2 and signs[-1] in _CHINESE and signs[-2] in _CHINESE_SCALES:
        parts[-1] *= _SCALES[signs[-2]] // 10
    return Decimal(f"{sum(parts)}.{_digits(fraction)}")


def scale_of(words: str) -> int:
    """The multiplier that follows a number's digits, such as `million` or `千万`."""
    scale = 1
    for sign in re.findall(r"[a-z]+|\w", words.lower()):
        scale *= _SCALES.get(sign) or {"k": 10**3, "m": 10**6, "mn": 10**6, "b": 10**9, "bn": 10**9}[sign]
    return scale


def _digits(signs: str) -> str:
    return "".join(str(_CHINESE[sign]) for sign in signs)
