"""A text file as a model sees it, and the way back from the model's text to the file's bytes.

The model sees `\\n` for every line end, no byte-order mark, and a placeholder for each secret. A write puts all three
back. Meanwhile each secret is one private-use character, so that no match can begin or end inside it.
"""

import codecs
import hashlib
import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Mapping
from functools import cached_property
from typing import Literal

from handrail.base.text import LINE_END, mask, placeholder, with_lf, with_line_ends_of
from handrail.base.values import Value

MAX_DOCUMENT_BYTES = 10_000_000

_UNDECODED = re.compile("[\udc80-\udcff]")
_PRIVATE_USE = range(0x100000, 0x10FFFE)

_NUMBERED = re.compile(r" *(\d{1,12})(?:\t(.*))?", re.S)

Knowledge = Literal["unread", "changed", "partial", "whole"]


class MaskedFile:
    def __init__(self, data: bytes, secrets: Mapping[str, str]) -> None:
        """No value in `secrets` may span lines."""
        self._mark = codecs.BOM_UTF8 if data.startswith(codecs.BOM_UTF8) else b""
        text = data.removeprefix(self._mark).decode(errors="surrogateescape")
        self.is_utf8 = not is_lossy(text)
        unused = (chr(code) for code in _PRIVATE_USE if chr(code) not in text)
        self._stand_ins: dict[str, str] = {}
        self._values: dict[str, str] = {}

        def stand_in(name: str, value: str) -> str:
            character = self._stand_ins[placeholder(name)] = next(unused)
            self._values[character] = value
            return character

        self.stored = mask(text, secrets, stand_in)
        """With the file's own line ends, and a stand-in character for each secret."""
        self._secrets = {name: value for name, value in secrets.items() if placeholder(name) in self._stand_ins}

    @cached_property
    def text(self) -> str:
        """`stored`, with `\\n` for every line end."""
        return with_lf(self.stored)

    @cached_property
    def shown(self) -> str:
        """The text as `read_file` gives it, except that bytes which are not UTF-8 are still surrogates."""
        return self.with_placeholders(self.text)

    @property
    def fingerprint(self) -> str:
        """A hash of the masked text, so that the log offers no way to test a guess at a secret."""
        return hashlib.sha256(self.shown.encode(errors="surrogateescape")).hexdigest()[:32]

    @property
    def line_end(self) -> str:
        """The file's commonest line end."""
        counts = Counter(LINE_END.findall(self.stored) if "\r" in self.stored else ())
        return max(counts, key=counts.__getitem__, default="\n")

    @property
    def ambiguous_placeholders(self) -> list[str]:
        """The placeholders that stand for a secret in one place of the file, and are its very text in another."""
        return [name for name in self._stand_ins if name in self.text]

    def with_stand_ins(self, text: str) -> str:
        """The model's text, with the stand-in for each secret that this file holds, be it masked there or not."""
        for name, character in self._stand_ins.items():
            text = text.replace(name, character)
        return mask(text, self._secrets, lambda name, _: self._stand_ins[placeholder(name)])

    def with_placeholders(self, text: str) -> str:
        for name, character in self._stand_ins.items():
            text = text.replace(character, name)
        return text

    def secrets_missing_from(self, text: str) -> list[str]:
        return [name for name, character in self._stand_ins.items() if character not in text]

    def with_own_line_ends(self, text: str) -> str:
        """A line that the file has keeps its end, and a new one gets the commonest. Text with a CR is left alone."""
        return text if "\r" in text or "\r" not in self.stored else with_line_ends_of(self.stored, text, self.line_end)

    def with_replaced(self, starts: list[int], length: int, new: str) -> str:
        """`stored`, with `new` in place of `length` characters at each of these offsets into `text`."""
        offsets = self._stored_offsets(offset for start in starts for offset in (start, start + length))
        pieces, done, usual, end_after = [], 0, self.line_end, LINE_END.search(self.stored)
        for start in offsets:
            if end_after and end_after.start() < start:
                end_after = LINE_END.search(self.stored, start)
            pieces += [self.stored[done:start], new.replace("\n", end_after[0] if end_after else usual)]
            done = next(offsets)
        return "".join(pieces) + self.stored[done:]

    def encoded(self, stored: str) -> bytes:
        """The bytes to write for a new version of `stored`."""
        for character, value in self._values.items():
            stored = stored.replace(character, value)
        return self._mark + stored.encode(errors="surrogateescape")

    def _stored_offsets(self, offsets: Iterator[int]) -> Iterator[int]:
        """Turns rising offsets into `text` into offsets into `stored`, where each CRLF takes one character more."""
        shift, pair = 0, self.stored.find("\r\n")
        for offset in offsets:
            while 0 <= pair < offset + shift:
                shift, pair = shift + 1, self.stored.find("\r\n", pair + 2)
            yield offset + shift


def is_lossy(text: str) -> bool:
    """Whether text that was decoded with `surrogateescape` came from bytes that are not UTF-8."""
    return not text.isascii() and bool(_UNDECODED.search(text))


def sendable(text: str) -> str:
    """The text with the replacement character for each byte that is not UTF-8."""
    return text if text.isascii() else _UNDECODED.sub("\ufffd", text)


def without_numbers(text: str, first: int | None = None) -> str | None:
    """The text less its line numbers. None unless every line has one and they count up, from `first` if it is given."""
    lines = []
    for index, line in enumerate(text.removesuffix("\n").split("\n")):
        found = _NUMBERED.fullmatch(line)
        if not found:
            return None
        first = int(found[1]) if first is None else first
        if int(found[1]) != first + index:
            return None
        lines.append(found[2] or "")
    return "\n".join(lines) if "\t" in text else None


class FileSeen(Value):
    """Logged with the result of a call that read or wrote a file."""

    path: str
    fingerprint: str
    """A hash of the whole file, as the call left it."""
    lines: tuple[int, int] | None = None
    """The first and the last line that a read showed in full. None for a write or an edit."""
    at_end: bool = False
    """Whether the last of `lines` is the last of the file."""
    edited_from: str | None = None
    """The file's fingerprint before an edit."""


class SeenFiles:
    """What one agent has seen of each file, so that it replaces no text that it never saw. Folded from its log."""

    def __init__(self) -> None:
        self._entries: defaultdict[str, list[tuple[str, int, FileSeen]]] = defaultdict(list)

    def add(self, call_key: str, reply_seq: int, seen: FileSeen) -> None:
        self._entries[seen.path].append((call_key, reply_seq, seen))

    def keep_only(self, call_keys: Collection[str]) -> None:
        """Forget the other calls. After a compaction the model has only a summary, and can't write a file from it."""
        for entries in self._entries.values():
            entries[:] = [(key, seq, seen) for key, seq, seen in entries if key in call_keys]

    def knowledge(self, path: str, fingerprint: str, reply_seq: int) -> Knowledge:
        """How well the model knew this version of the file when it wrote the reply at `reply_seq`."""
        whole: set[str] = set()
        pages: defaultdict[str, list[FileSeen]] = defaultdict(list)
        for _, written_at, seen in self._entries.get(path, ()):
            if seen.lines is None:
                if seen.edited_from is None or seen.edited_from in whole:
                    whole.add(seen.fingerprint)
            # The result of a read in the same reply came too late to shape the write.
            elif written_at < reply_seq:
                pages[seen.fingerprint].append(seen)
                if _cover_the_file(pages[seen.fingerprint]):
                    whole.add(seen.fingerprint)
        if fingerprint in whole:
            return "whole"
        return "partial" if fingerprint in pages else "changed" if whole or pages else "unread"


def _cover_the_file(pages: list[FileSeen]) -> bool:
    reached = 0
    for (first, last), at_end in sorted((page.lines, page.at_end) for page in pages if page.lines):
        if first > reached + 1:
            return False
        if at_end:
            return True
        reached = max(reached, last)
    return False
