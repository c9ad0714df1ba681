"""Changes to a text that keep most of its structure, which changing bytes at random rarely does."""

import re

_ODD = r"""
null ~ true no 0 -1 1.5 1e999 -0.0 .nan NaN 99999999999999999999999 0x10 ١٢ ² "" " " [] {} [[]] [{}] [null] {"a":"b"}
{"goto":[]} "a" "start" "end" "\u0000" "\ud800" "\n" "\r" "a\u2028b" "\u0085" "\ufeff" "---" "\n---\n" "#" "*a" &a | >-
"../a" "/a" "." "a@1" "a@0" "goto:" "goto:a" "{{a}}" "steps.a.output" "vars.a" "item" "İ" "ß" "审核" "'" "`" "%s"
"""
ODD = [*(word.encode() for word in _ODD.split()), b"9" * 5000, b'"' + b"a" * 300 + b'"', b"[" * 40 + b"]" * 40]
_VALUE = re.compile(rb"(?:(?<=: )|(?<=- ))(?:\"[^\"\n]*\"|[^\s,\[\]{}][^\n,\]}]*)")
_KEY = re.compile(rb"[\w-]+(?=\"?: )")


class Mutator:
    """Takes its lines, keys and values from the seeds."""

    def __init__(self, seeds):
        self._lines = sorted({line.strip() for seed in seeds for line in seed.split(b"\n")})
        self._values = sorted({value for seed in seeds for value in _VALUE.findall(seed)}) or self._lines
        self._keys = sorted({key for seed in seeds for key in _KEY.findall(seed)}) or self._lines

    def __call__(self, data, random):
        lines = data.split(b"\n")
        at = random.randrange(len(lines))
        indent = lines[at][: len(lines[at]) - len(lines[at].lstrip(b" "))]
        match random.randrange(9):
            case 0 | 1:
                return _swap(_VALUE, data, random.choice(ODD), random)
            case 2:
                return _swap(_VALUE, data, random.choice(self._values), random)
            case 3:
                return _swap(_VALUE, data, random.choice(_VALUE.findall(data) or ODD), random)
            case 4:
                return _swap(_KEY, data, random.choice(self._keys), random)
            case 5:
                lines.insert(at, indent + random.choice(self._lines))
            case 6:
                del lines[at : at + random.randint(1, 3)]
            case 7:
                lines[at:at] = lines[at : at + random.randint(1, 8)]
            case 8:
                return b"\xef\xbb\xbf" + b"\r\n".join(lines)
        return b"\n".join(lines)


def _swap(pattern, data, new, random):
    found = list(pattern.finditer(data)) or list(re.finditer(rb"\w+|$", data))
    start, end = random.choice(found).span()
    return data[:start] + new + data[end:]
