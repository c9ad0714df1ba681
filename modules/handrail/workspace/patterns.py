"""The patterns of a .gitignore file, matched as git matches them.

`pathspec` differs from git on negations such as `!*/`, and a pattern with many wildcards can keep it busy for ever.
Here each stretch between two wildcards is matched at its first place and never again, which misses no match.
"""

import codecs
import re
from collections.abc import Iterator

MAX_LINE_BYTES = 1000

_SET = rb"\[[!^]?+(?:\]|\[:\w*:\]|\\.|[^\]\\])(?>(?:\[:\w*:\]|\\.|[^\]\\])*)\]"
_TOKEN = re.compile(_SET + rb"|\\.|\*+|.", re.DOTALL)
_MEMBER = re.compile(rb"\[:(\w*):\]|\\?(.)(?:-\\?(.))?", re.DOTALL)
_CLASSES = {
    b"alnum": rb"0-9A-Za-z",
    b"alpha": rb"A-Za-z",
    b"blank": rb" \t",
    b"cntrl": rb"\0-\x1f\x7f",
    b"digit": rb"0-9",
    b"graph": rb"!-~",
    b"lower": rb"a-z",
    b"print": rb" -~",
    b"punct": rb"!-/:-@\[-`{-~",
    b"space": rb" \t\n\r",
    b"upper": rb"A-Z",
    b"xdigit": rb"0-9A-Fa-f",
}
_NOTHING = rb"(?!)"


class Patterns:
    def __init__(self, text: bytes) -> None:
        by_name, by_path = list[tuple[int, bytes]](), list[tuple[int, bytes]]()
        self._ignores = list[bool]()
        for number, line in enumerate(_lines(text)):
            self._ignores.append(not line.startswith(b"!"))
            body = line.removeprefix(b"!").removesuffix(b"/")
            expression = _path(body.removeprefix(b"/")) + (b"/" if line.endswith(b"/") else b"/?")
            (by_path if b"/" in body else by_name).append((number, expression))
        self._by_name, self._by_path = _Last(by_name), _Last(by_path)

    def verdict(self, path: bytes) -> bool | None:
        """Whether the path is ignored, or None if no pattern has a say. A folder's path ends in a slash.

        The folders above it are not looked at: git does not enter one that it ignores.
        """
        number = max(self._by_name.find(path, path.rfind(b"/", 0, -1) + 1), self._by_path.find(path, 0))
        return None if number < 0 else self._ignores[number]


class _Last:
    """Finds the last of some numbered expressions that matches, in one call."""

    def __init__(self, expressions: list[tuple[int, bytes]]) -> None:
        self._numbers = [-1, *(number for number, _ in reversed(expressions))]
        either = b"|".join(it + rb"\Z()" for _, it in reversed(expressions))
        self._match = re.compile(either or _NOTHING, re.DOTALL).match

    def find(self, path: bytes, start: int) -> int:
        return self._numbers[found.lastindex or 0] if (found := self._match(path, start)) else -1


def _lines(text: bytes) -> Iterator[bytes]:
    for whole in text.removeprefix(codecs.BOM_UTF8).split(b"\n"):
        line = whole.removesuffix(b"\r").partition(b"\0")[0]
        bare = line.rstrip(b" ")
        is_escaped = (len(bare) - len(bare.rstrip(b"\\"))) % 2
        if bare and not bare.startswith(b"#") and len(bare) <= MAX_LINE_BYTES:
            yield line[: len(bare) + is_escaped]


def _path(pattern: bytes) -> bytes:
    names: list[list[bytes]] = [[]]
    for token in _TOKEN.findall(pattern):
        if token in (b"/", b"\\/"):
            names.append([])
        else:
            names[-1].append(token)
    stretches = [b""]
    for number, name in enumerate(names, 1):
        if len(name) == 1 and name[0].startswith(b"**"):
            stretches.append(b"" if number < len(names) else _name([b"*"]))
        else:
            stretches[-1] += _name(name) + b"/" * (number < len(names))
    return _joined(stretches, rb"(?:[^/]++/)*?")


def _name(tokens: list[bytes]) -> bytes:
    stretches = [b""]
    for token in tokens:
        if token.startswith(b"*"):
            stretches.append(b"")
        else:
            stretches[-1] += _character(token)
    return _joined(stretches, rb"[^/]*?") if any(stretches) else rb"[^/]++" if tokens else _NOTHING


def _joined(stretches: list[bytes], wildcard: bytes) -> bytes:
    first, *rest = stretches
    return first + b"".join(b"(?>%s%s)" % (wildcard, it) for it in rest[:-1]) + (wildcard + rest[-1] if rest else b"")


def _character(token: bytes) -> bytes:
    if token in (b"[", b"\\"):  # It is never closed, or escapes nothing.
        return _NOTHING
    if not token.startswith(b"["):
        return rb"[^/]" if token == b"?" else re.escape(token[-1:])
    negated, members = token[1] in b"!^", b""
    for kind, low, high in _MEMBER.findall(token[1 + negated : -1]):
        if not low and kind not in _CLASSES:
            return _NOTHING
        members += rb"\x%02x-\x%02x" % (ord(low), ord(max(low, high))) if low else _CLASSES[kind]
    return b"(?!/)[%s%s]" % (b"^" * negated, members)
