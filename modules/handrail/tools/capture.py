"""A command's output, in bounded memory."""

import codecs
import os
import re
from collections.abc import Mapping

from handrail.tools.screen import Screen, plain_text


class Capture:
    """Keeps the head and the tail of the output, as plain text.

    Colours and redrawn lines go first, so they neither use up the limit nor disguise a secret. Secrets are masked next,
    as the bytes arrive, so neither a read nor the cut splits one.
    """

    def __init__(self, limit: int, secrets: Mapping[str, str], *, raw: bool = False) -> None:
        """`raw` is for output that is data: it stays as printed, apart from its secrets."""
        self._half = limit // 2
        self._screen = None if raw else Screen()
        self._decoder = codecs.getincrementaldecoder("utf-8")("surrogateescape")
        self._masks = {
            os.fsencode(form): f"[secret:{name}]".encode()
            for name, value in secrets.items()
            for form in (value, plain_text(value))
            if form
        }
        longest_first = sorted(self._masks, key=len, reverse=True)
        self._secret = re.compile(b"|".join(map(re.escape, longest_first)))
        self._held_back = len(longest_first[0]) - 1 if longest_first else 0
        self._pending = self._head = self._tail = b""
        self._size = 0

    def add(self, data: bytes) -> None:
        if self._screen:
            data = self._screen.feed(self._decoder.decode(data)).encode(errors="surrogateescape")
        self._pending += data
        self._settle(max(len(self._pending) - self._held_back, 0))

    @property
    def is_cut(self) -> bool:
        """Whether the middle was dropped. Ask only once the output has ended."""
        self._finish()
        return self._size > 2 * self._half

    def text(self) -> str:
        """The output that was kept. Ask only once it has ended."""
        self._finish()
        cut = self._size - len(self._head) - len(self._tail)
        gap = f"\n[… {cut:,} bytes cut …]\n".encode() if cut else b""
        return (self._head + gap + self._tail).decode(errors="replace")

    def _finish(self) -> None:
        if self._screen:
            rest = self._screen.feed(self._decoder.decode(b"", final=True)) + self._screen.close()
            self._pending += rest.encode(errors="surrogateescape")
        self._settle(len(self._pending))

    def _settle(self, end: int) -> None:
        """Move on what lies before `end`, and the whole of any secret that starts there."""
        done = 0
        for match in self._secret.finditer(self._pending) if self._masks else ():
            if match.start() >= end:
                break
            self._keep(self._pending[done : match.start()] + self._masks[match[0]])
            done = match.end()
        self._keep(self._pending[done:end])
        self._pending = self._pending[max(done, end) :]

    def _keep(self, data: bytes) -> None:
        room = self._half - len(self._head)
        self._size += len(data)
        self._head += data[:room]
        self._tail = (self._tail + data[room:])[-self._half :]
