"""What one visit's tools returned, by source. All of it comes from the log's record of calls; none from the agent.

An agent could launder its own words through a tool, by writing a file and reading it back, or by having a server
repeat them. So a result counts only for text that the agent did not supply, from a file that no agent wrote.
"""

import json
import re
import unicodedata
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from urllib.parse import unquote_plus, urlsplit

from handrail.base.text import one_line
from handrail.chat.thread import Call
from handrail.llm.messages import ToolResult
from handrail.tools.masked_file import without_numbers

CallRecord = Sequence[tuple[Call, ToolResult]]
CallPosition = tuple[int, int]
"""Where a call is in the log: its reply's number, and its index in that reply."""

_MCP = re.compile(r"mcp__[A-Za-z0-9_-]+")
_SENDING = ("run_command", "write_file", "edit_file", "fetch_url")
_MATCH = re.compile(r"(.+?):(\d+)[:-] (.*)")
_LINES = re.compile(r"(?::|#L?|,? \(?lines? )\d+(?:[-–]L?\d+)?\)?$")
# A cut may have gone through a word or a number, so what touches it goes too.
_CUT = re.compile(r"[0-9A-Za-z.,]{0,30}\n?\[… [\d,]+ (?:characters cut …\]\n[0-9A-Za-z.,]{0,30}|more characters.*\])")
_NOTE = re.compile(
    r"^\(empty (?:file|page)\)$|^\(no output\)$"
    r"|^\[(?:Lines \d+ to \d+\. There is more|Only the first \d|This file is not UTF-8).*\]$",
    re.M,
)
_ERROR = re.compile(r"^Error \(.*?\): ")
_SHORTEST_ECHO = 24

BREAK = "\0"
"""Stands between two passages that do not follow each other. No excerpt spans it."""

_UNSPACED = "\u3001-\u30ff\u3400-\u9fff"
_WRAPPED = re.compile(f"(?<=[{_UNSPACED}]) (?=[{_UNSPACED}])")
# Thai and most scripts after it in Unicode put no spaces between words.
_FIRST_UNSPACED = "\u0e00"
_NUMBER_BEGUN = re.compile(r"(?:\d\.|(?<![\w\-−])[\-−])$")
_THOUSANDS = re.compile(r"(?<![\d.])\d{1,3},$"), re.compile(r"\d{3}(?!\d)")


@dataclass(frozen=True)
class SourceFiles:
    locate: Callable[[str], Path | None]
    """The file that a tool means by a path. None for one that can be no source."""
    is_agents: Callable[[Path, CallPosition], bool]
    """Whether an agent may have written it before that call."""


def arguments_of(call: Call) -> dict[str, Any]:
    return found if isinstance(found := next(iter(_documents(call.wire.arguments)), None), dict) else {}


def place_of(call: Call) -> CallPosition:
    return call.reply_seq, call.index


class Readings:
    def __init__(self, record: CallRecord, after: float, until: int, files: SourceFiles) -> None:
        """`record` is the thread's, and the visit's calls are those between `after` and `until`."""
        self._files = files
        self._texts: dict[str, list[tuple[str, int]]] = defaultdict(list)
        """By source: each text, and how many of `_sent` came before it."""
        self._sent: list[str] = []
        self._failures: dict[str, str | None] = {}
        for call, result in record:
            name = call.wire.name
            if call.reply_seq < until and (name in _SENDING or _MCP.fullmatch(name)):
                sent = BREAK.join(_strings(arguments_of(call)))
                self._sent.append(normal(f"{sent}{BREAK}{unquote_plus(sent)}").casefold())
            if after < call.reply_seq < until:
                self._note(call, result)

    @property
    def failures(self) -> list[str]:
        """The sources that it tried and never got, each with the reason."""
        return [failure for failure in self._failures.values() if failure]

    def key(self, source: str) -> str:
        """A source's name in one form, however it was written."""
        source = source.strip()
        if tool := _MCP.match(source):
            return tool[0]
        if address := _address(source):
            return address
        paths = [str(path) for it in (source, _LINES.sub("", source)) if (path := self._files.locate(it))]
        return next((path for path in paths if path in self._texts), paths[-1] if paths else f"?{source}")

    def verifies(self, source: str, excerpt: str) -> bool:
        wanted, texts = normal(excerpt), self._texts.get(self.key(source), ())
        sent = next((sent for text, sent in texts if occurs(wanted, text)), None)
        return sent is not None and not _is_echo(wanted.casefold(), BREAK.join(self._sent[:sent]))

    def _note(self, call: Call, result: ToolResult) -> None:
        name, arguments = call.wire.name, arguments_of(call)
        if name in ("read_file", "search_files", "fetch_url"):
            asked = str(arguments.get("url" if name == "fetch_url" else "path", "."))
            attempt = self.key(asked)
        elif _MCP.fullmatch(name):
            asked = attempt = f"{name} {json.dumps(arguments, ensure_ascii=False, sort_keys=True)}"
        else:
            return
        if result.error:
            if result.error != "bad_arguments":
                reason = one_line(_ERROR.sub("", result.text).partition(". ")[0].rstrip("."), 150)
                self._failures.setdefault(attempt, f"{one_line(asked, 120)} ({reason})")
            return
        self._failures[attempt] = None
        given = _NOTE.sub(BREAK, result.text)
        if name == "read_file":
            # A line's number is no part of the file, and must not pass for a figure in it.
            offset = str(arguments.get("offset", 1))
            first = max(int(offset), 1) if offset.isdecimal() else None
            given = without_numbers(given.rstrip(f"\n{BREAK}"), first) or given
        for source, text in self._passages(call, arguments, _CUT.sub(BREAK, given)):
            self._texts[source].append((normal(text), len(self._sent)))

    def _passages(self, call: Call, arguments: dict[str, Any], text: str) -> Iterator[tuple[str, str]]:
        match name := call.wire.name:
            case "read_file" | "search_files":
                found = {str(arguments.get("path")): text} if name == "read_file" else _by_file(text)
                for given, passage in found.items():
                    if (path := self._files.locate(given)) and not self._files.is_agents(path, place_of(call)):
                        yield str(path), passage
            case "fetch_url":
                yield self.key(str(arguments.get("url"))), text
            case _:
                data = _documents(text)
                whole = BREAK.join([text, *_strings(data)])
                yield name, whole
                if address := _address(str(arguments.get("url"))):
                    yield address, whole
                yield from _hits(data)


def _is_echo(excerpt: str, sent: str) -> bool:
    """Whether the agent sent the excerpt itself. Half is enough, since a server may add words of its own."""
    size = min(max(len(excerpt) // 2, _SHORTEST_ECHO), len(excerpt))
    starts = {*range(0, len(excerpt) - size, size // 16 + 1), len(excerpt) - size}
    return any(excerpt[start : start + size] in sent for start in starts)


def _address(text: str) -> str | None:
    with suppress(ValueError):
        url = urlsplit(text.strip())
        if url.scheme in ("http", "https") and url.netloc and " " not in text.strip():
            return f"{url.scheme}://{url.netloc.lower()}{url.path.rstrip('/')}?{url.query}"
    return None


def _by_file(matches: str) -> dict[str, str]:
    """The output of `search_files`, by file. Lines that follow each other in their file make one passage."""
    passages: dict[str, str] = defaultdict(str)
    expected = None
    for found in filter(None, map(_MATCH.fullmatch, matches.split("\n"))):
        name, number = found[1], int(found[2][:18])
        passages[name] += ("\n" if (name, number) == expected else BREAK) + found[3]
        expected = name, number + 1
    return passages


def _hits(data: object) -> Iterator[tuple[str, str]]:
    """Each search hit's address with its own texts, so that one hit's words can't be credited to another."""
    for value in _within(data):
        if isinstance(value, dict):
            texts = [it for it in value.values() if isinstance(it, str)]
            named = (str(value[key]) for key in ("url", "uri", "link", "href", "source") if key in value)
            if address := next(filter(None, map(_address, named)), None):
                yield address, BREAK.join(texts)


def _strings(data: object) -> list[str]:
    return [value for value in _within(data) if isinstance(value, str)]


def _within(data: object) -> Iterator[object]:
    waiting = [data]
    while waiting:
        yield (value := waiting.pop())
        waiting += value.values() if isinstance(value, dict) else value if isinstance(value, list) else ()


def _documents(text: str) -> list[object]:
    """The JSON values that a result starts with. A server that returns a list may send each element by itself."""
    found: list[object] = []
    rest = text.lstrip()
    with suppress(ValueError, RecursionError):
        while rest.startswith(("{", "[")):
            value, end = json.JSONDecoder().raw_decode(rest)
            found.append(value)
            rest = rest[end:].lstrip()
    return found


def normal(text: str) -> str:
    """The text in a form for comparing, in which line breaks and full-width characters make no difference."""
    return _WRAPPED.sub("", " ".join(unicodedata.normalize("NFKC", text).split()))


def occurs(excerpt: str, text: str) -> bool:
    """Whether the excerpt is in the text, and not as a piece of a longer word or number. Both must be `normal`."""
    if BREAK in excerpt or not any(map(str.isalnum, excerpt)):
        return False
    start = text.find(excerpt)
    while start >= 0 and (_splits(text, start) or _splits(text, start + len(excerpt))):
        start = text.find(excerpt, start + 1)
    return start >= 0


def _splits(text: str, at: int) -> bool:
    """Whether a cut here goes through a word or a number."""
    before, after = text[max(at - 8, 0) : at], text[at : at + 8]
    if not (before and after):
        return False
    pair = before[-1] + after[0]
    if pair.isnumeric() or (pair.isalnum() and max(pair) < _FIRST_UNSPACED):
        return True
    if before[-1].isdigit() and after[0] in ".,":
        before, after = before + after[0], after[1:]
    if not after[:1].isdigit():
        return False
    return bool(_NUMBER_BEGUN.search(before) or (_THOUSANDS[0].search(before) and _THOUSANDS[1].match(after)))
