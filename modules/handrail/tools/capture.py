"""A command's output in bounded memory, as the plain text that a person would be left looking at.

A terminal emulator would wrap long lines, forget what scrolls away and obey "clear the screen". All three lose output,
so `Screen` follows only what progress bars use: moving the cursor within the last lines, and erasing there.
"""

import codecs
import os
import re
from collections.abc import Mapping

_REDRAWN_LINES = 200
"""How far up the cursor can go. Earlier lines are final."""
_REDRAWN_COLUMNS = 16_000
"""A line that grows longer than this is final so far."""
_LONGEST_ESCAPE = 4096

_COLOUR = re.compile(r"\x1b\[[0-9;:]{0,64}m")
_CONTROL = re.compile(
    rf"""
      [\r\x07\x08\x0e\x0f]
    | \x1b (?: \[ (?P<numbers>[0-?]{{0,64}}) [ -/]{{0,4}} (?P<action>[@-~])
             | [\]P^_X] [^\x07\x1b\n]{{0,{_LONGEST_ESCAPE}}} (?:\x07|\x1b\\)  # A link's address, or a window's title.
             | [ -/]{{0,4}} [0-~]
           )?
    """,
    re.VERBOSE,
)
_UNFINISHED = re.compile(r"\x1b(?:\[[0-?]*[ -/]*|[\]P^_X][^\x07\x1b\n]*\x1b?|[ -/]*)\Z")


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


class Screen:
    """Takes text in pieces, and gives each part back once nothing can redraw it. Its memory is bounded."""

    def __init__(self) -> None:
        self._lines = [""]
        self._row = self._column = 0
        self._saved = (0, 0)
        self._final: list[str] = []
        self._unfinished = ""

    def feed(self, text: str) -> str:
        text, self._unfinished = self._unfinished + text, ""
        if not any(control in text for control in "\x1b\r\x07\x08\x0e\x0f"):
            self._write(text)
            return self._take_final()
        if found := _UNFINISHED.search(text, max(len(text) - _LONGEST_ESCAPE - 3, 0)):
            text, self._unfinished = text[: found.start()], found[0]
        text, done = _COLOUR.sub("", text).replace("\r\n", "\n"), 0
        for control in _CONTROL.finditer(text):
            self._write(text[done : control.start()])
            self._obey(control)
            done = control.end()
        self._write(text[done:])
        return self._take_final()

    def close(self) -> str:
        """The text that was still held."""
        rest = "\n".join(self._lines)
        self._lines, self._row, self._column = [""], 0, 0
        return rest

    def _take_final(self) -> str:
        final, self._final = "".join(self._final), []
        return final

    def _write(self, text: str) -> None:
        start = 0
        while self._row < len(self._lines) - 1 and (end := text.find("\n", start)) >= 0:
            self._put(text[start:end])
            self._row, self._column, start = self._row + 1, 0, end + 1
        first, *more = text[start:].rsplit("\n", _REDRAWN_LINES)
        first, newline, scrolled = first.partition("\n")
        self._put(first)
        if newline:
            self._release(len(self._lines))
            self._final.append(scrolled + "\n")
        if more:
            self._lines += more
            self._row, self._column = len(self._lines) - 1, len(more[-1])
            self._release(len(self._lines) - _REDRAWN_LINES)
        if self._column > _REDRAWN_COLUMNS:
            self._release(self._row)
            self._final.append(self._lines[0])
            self._lines[0], self._column = "", 0

    def _put(self, text: str) -> None:
        """Text at the start of a line replaces all of it, so that the end of a longer state does not show through."""
        if text:
            line, column = self._lines[self._row] if self._column else "", self._column
            self._lines[self._row] = line[:column].ljust(column) + text + line[column + len(text) :]
            self._column += len(text)

    def _release(self, count: int) -> None:
        if count > 0:
            self._final.append("\n".join(self._lines[:count]) + "\n")
            del self._lines[:count]
            self._row, self._saved = self._row - count, (max(self._saved[0] - count, 0), self._saved[1])

    def _obey(self, control: re.Match[str]) -> None:
        number = int(control["numbers"]) if (control["numbers"] or "").isdigit() else 0
        steps, row, column = number or 1, self._row, self._column
        match control["action"] or control[0]:
            case "\r":
                column = 0
            case "\b" | "D":
                column -= steps
            case "C":
                column += min(steps, 200)
            case "G":
                column = min(steps, 200) - 1
            case "A" | "\x1bM":
                row -= steps
            case "B":
                row += steps
            case "F":
                row, column = row - steps, 0
            case "E":
                row, column = row + steps, 0
            case "s" | "\x1b7":
                self._saved = (row, column)
            case "u" | "\x1b8" if not control["numbers"]:
                row, column = self._saved
            case "K":
                line = self._lines[row]
                self._lines[row] = {0: line[:column], 1: " " * column + line[column:]}.get(number, "")
            case "J" if number == 0:
                self._lines[row:] = [self._lines[row][:column]]
        self._row, self._column = min(max(row, 0), len(self._lines) - 1), max(column, 0)


def plain_text(text: str) -> str:
    screen = Screen()
    return screen.feed(text) + screen.close()
