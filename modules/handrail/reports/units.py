"""The words of a figure, in English and Chinese: units, currencies, and numbers that are spelt out.

A name may have several meanings, as `$` and `KB` do.
"""

import re
from collections import defaultdict
from decimal import Decimal
from typing import NamedTuple

_SMALL = "zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen sixteen"
_TENS = "twenty thirty forty fifty sixty seventy eighty ninety"
_ENGLISH = {word: n for n, word in enumerate(f"{_SMALL} seventeen eighteen nineteen".split())}
_ENGLISH |= {word: 10 * n for n, word in enumerate(_TENS.split(), 2)}
_CHINESE = {sign: n for n, sign in enumerate("零一二三四五六七八九")} | {"两": 2, "兩": 2}
_ENGLISH_SCALES = {"hundred": 100, "thousand": 10**3, "million": 10**6, "billion": 10**9, "trillion": 10**12}
_CHINESE_SCALES = {"十": 10, "百": 100, "千": 10**3, "万": 10**4, "萬": 10**4, "亿": 10**8, "億": 10**8}
_NUMERALS, _SCALES = _ENGLISH | _CHINESE, _ENGLISH_SCALES | _CHINESE_SCALES

_NUMERAL, _SCALE, _DIGIT = "|".join(_ENGLISH), "|".join(_ENGLISH_SCALES), "".join(_CHINESE)
_BELOW_100 = rf"(?:(?:{'|'.join(_TENS.split())})[- ])?(?:{_NUMERAL})\b"
_IN_ENGLISH = rf"\b{_BELOW_100}(?:(?: (?:{_SCALE})\b){{1,2}}(?: (?:and )?{_BELOW_100})?){{0,6}}"
_IN_CHINESE = rf"[{_DIGIT}十](?:(?!百分)[{_DIGIT}{''.join(_CHINESE_SCALES)}]){{0,20}}(?:点[{_DIGIT}]{{1,6}})?"
# 四成五 is 45%, but 成 also begins many words, as in 周五成交.
_IN_TENTHS = (
    rf"(?<![第周期统唯单同之月])[{_DIGIT}1-9]成(?![本功员为立长交果绩品熟不分人年都就效色了])"
    rf"(?:[{_DIGIT}1-9半](?![\d直些样起般定个年月]))?"
)

IN_WORDS = f"{_IN_TENTHS}|{_IN_ENGLISH}|{_IN_CHINESE}"
"""A pattern for what `value_of` reads."""


class Unit(NamedTuple):
    kind: str
    """Only amounts of one kind can be equal. Each currency is a kind."""
    size: Decimal

    @property
    def family(self) -> str:
        return "money" if self.kind.isupper() else "share" if self.kind in ("percent", "points") else self.kind


# Symbols count only in the case given. A name of four letters or more counts in any case, and with a plural's s.
_TABLE = """
percent 1: %, percent, per cent, pct, 百分之
percent 0.1: ‰, 千分之
points 1: pp, ppt, percentage point, percent point, % point, 个百分点, 百分点
points 0.01: bp, basis point, 个基点, 基点
USD 1: $, US$, USD, usd, dollar, US dollar, 美元, 美金
USD 0.01: cent, 美分
CAD 1: $, C$, CA$, CAD, dollar, Canadian dollar, 加元
AUD 1: $, A$, AU$, AUD, dollar, Australian dollar, 澳元
HKD 1: $, HK$, HKD, dollar, Hong Kong dollar, 港元, 港币
EUR 1: €, EUR, eur, euro, 欧元
EUR 0.01: cent
GBP 1: £, GBP, gbp, pound, 英镑
CNY 1: ¥, ￥, CNY, cny, RMB, rmb, yuan, 元, 块钱, 人民币
JPY 1: ¥, ￥, JPY, yen, 日元, 円
INR 1: ₹, INR, rupee, 卢比
CHF 1: CHF, Swiss franc, 瑞士法郎
mass 0.001: mg, milligram, 毫克
mass 1: g, gram, 克
mass 500: 斤
mass 453.59237: lb, lbs, pound, 磅
mass 1000: kg, KG, Kg, kilo, kilogram, 千克, 公斤
mass 1000000: ton, tons, tonne, 吨
time 0.000000001: ns, nanosecond, 纳秒
time 0.000001: µs, μs, microsecond, 微秒
time 0.001: ms, msec, millisecond, 毫秒
time 1: s, sec, secs, second, 秒
time 60: m, min, mins, minute, 分钟
time 3600: h, hr, hrs, hour, 小时, 个小时
time 86400: day, days, 天
time 604800: week, 周, 个星期
time 2629800: month, 个月
time 31557600: yr, yrs, year, 年
length 0.001: mm, millimetre, millimeter, 毫米
length 0.01: cm, centimetre, centimeter, 厘米
length 1: m, metre, meter, 米
length 1000: km, kilometre, kilometer, 千米, 公里
length 1609.344: mile, 英里
volume 0.001: ml, mL, millilitre, milliliter, 毫升
volume 1: L, litre, liter, 升
data 0.125: bit, bits, 比特
data 1: B, byte, 字节
data 1000: kB, KB, kb, Kb, kilobyte
data 1024: kB, KB, kb, Kb, KiB, kilobyte
data 1000000: MB, mb, Mb, megabyte
data 1048576: MB, mb, Mb, MiB, megabyte
data 1000000000: GB, gb, Gb, gigabyte
data 1073741824: GB, gb, Gb, GiB, gigabyte
data 1000000000000: TB, terabyte
data 1099511627776: TB, TiB, terabyte
power 1: W, watt, 瓦
power 1000: kW, kilowatt, 千瓦
power 1000000: MW, megawatt, 兆瓦
energy 1: kWh, 千瓦时
energy 1000: MWh, 兆瓦时
celsius 1: °C, ℃, 摄氏度
fahrenheit 1: °F, ℉, 华氏度
"""


def _is_word(name: str) -> bool:
    return len(name) > 3 and name.isascii()


_UNITS: dict[str, list[Unit]] = defaultdict(list)
for _kind, _size, _names in re.findall(r"(\w+) (\S+): (.*)", _TABLE):
    for _name in _names.split(", "):
        _UNITS[_name.lower() if _is_word(_name) else _name].append(Unit(_kind, Decimal(_size)))


def _pattern(names: list[str]) -> str:
    each = (f"(?i:{re.escape(it)}s?)" if _is_word(it) else re.escape(it) for it in sorted(names, key=len, reverse=True))
    return f"(?-i:{'|'.join(each)})"


_WORD_EDGE = r"(?:(?<![A-Za-z])|(?![A-Za-z]))"
_LEADING = re.compile(r"[A-Z]*[$€£¥￥₹]|.分之|人民币|USD|CAD|AUD|HKD|EUR|GBP|CNY|RMB|JPY|INR|CHF")

UNIT = _pattern([name for name in _UNITS if not name.endswith("分之")]) + _WORD_EDGE
"""A pattern for a unit after a number."""
BEFORE = _WORD_EDGE + _pattern(list(filter(_LEADING.fullmatch, _UNITS)))
"""A pattern for a unit before a number."""


def units_of(name: str) -> list[Unit]:
    return next(_UNITS[it] for it in (name, name.lower(), name.lower().removesuffix("s")) if it in _UNITS)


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
        if sign in _NUMERALS:
            parts.append(_NUMERALS[sign])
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
