"""Turning what a program wrote for a terminal into the plain text that a person would be left looking at.

A terminal emulator would wrap long lines, forget what scrolls away and obey "clear the screen". All three lose output,
so this follows only what progress bars use: moving the cursor within the last lines, and erasing there.
"""

import re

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
