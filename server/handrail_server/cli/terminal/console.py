"""The two output streams, and how text, numbers and a run's data are printed on them. Nothing is read as markup."""

import getpass
import json
import math
import os
import sys
from collections.abc import Mapping
from itertools import islice
from typing import Any

from rich.console import Console
from rich.segment import Segment, Segments
from rich.text import Text

from handrail.base.text import CONTROLS, one_line
from handrail.base.text import plain as plain

out = Console(markup=False, highlight=False, emoji=False)
err = Console(markup=False, highlight=False, emoji=False, stderr=True)


def say(console: Console, text: str, style: str | None = None) -> None:
    """Any text, made harmless, and with no line breaks put in: a path or a command can be copied whole."""
    console.print(plain(text), style=style, soft_wrap=True)


def print_indented(console: Console, text: str, indent: int, style: str | None = None) -> None:
    """Every line is indented, so that none can pass for Handrail's own. Only a terminal has a width to wrap at."""
    text = plain(text)
    if console.is_terminal:
        lines = [it.plain for it in Text(text).wrap(console, max(console.width - indent, 10), overflow="fold")]
    else:
        lines = text.splitlines()
    say(console, "\n".join((" " * indent + line).rstrip() for line in lines), style)


def print_json(value: object) -> None:
    """The value may be, or hold, Pydantic models."""
    text = json.dumps(value, indent=2, ensure_ascii=False, default=lambda it: it.model_dump(mode="json"))
    sys.stdout.write(CONTROLS.sub(lambda found: f"\\u{ord(found[0]):04x}", text) + "\n")


def percent(share: float) -> str:
    """Rounding never turns a few into none, or most into all."""
    return "<1%" if 0 < share < 0.01 else ">99%" if 0.99 < share < 1 else f"{share:.0%}"


def user_name() -> str:
    try:
        return getpass.getuser()
    except (KeyError, OSError):
        return f"uid-{os.getuid()}"


def is_interactive() -> bool:
    return bool(sys.stdin and sys.stdin.isatty())


def as_text(value: object) -> str:
    """As a person would type it."""
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def in_short(values: Mapping[str, Any]) -> str:
    pairs = (f"{name}: {one_line(as_text(value), 60)}" for name, value in islice(values.items(), 40))
    return one_line(", ".join(pairs), 200)


def print_values(console: Console, values: Mapping[str, Any], indent: int = 4) -> None:
    """Whole. A value's further lines are marked, so that none can pass for another value."""
    for name, value in values.items():
        first, *rest = plain(f"{name}: {as_text(value)}").splitlines()
        console.print("\n".join(" " * indent + line for line in [first, *(f"  │ {it}" for it in rest)]), soft_wrap=True)


def duration(seconds: float) -> str:
    minutes, left = divmod(math.ceil(max(seconds, 0)), 60)
    if minutes >= 60:
        return f"{minutes // 60} h {minutes % 60} min"
    return f"{minutes} min {left} s" if minutes else f"{left} s"


def times(count: int) -> str:
    return f" ×{count:,}" if count > 1 else ""


class Lines:
    """How a transcript prints."""

    def __init__(self, console: Console, *, full: bool) -> None:
        self.full = full
        self._console = console

    def short(self, text: str, limit: int = 300) -> str:
        return text if self.full else one_line(text, limit)

    def line(self, text: str, style: str = "", note: str = "") -> None:
        line = Text.assemble((plain(text), style), (plain(note), "dim"))
        self._console.print(line, soft_wrap=not self._console.is_terminal)

    def clipped(self, text: str, style: str) -> None:
        """Cut to the terminal's width. A file or pipe has none, and is spared the cost of laying the line out."""
        if self._console.is_terminal:
            self._console.print(Text(plain(text), style=style), no_wrap=True, overflow="ellipsis")
        else:
            self._console.print(Segments([Segment(plain(text)), Segment.line()]), crop=False)

    def ending(self, lead: str, text: str) -> str:
        """`lead`, and as much of the end of `text` as fits on a terminal's line beside it."""
        room = max(self._console.width - len(lead), 20)
        is_cut = self._console.is_terminal and not self.full and len(text) > room
        return f"{lead}…{text[1 - room :]}" if is_cut else lead + text

    def block(self, text: str) -> None:
        if text.strip():
            print_indented(self._console, text.strip(), 6, "dim")

    def speech(self, name: str, text: str) -> None:
        """Every line bears the name, so that those of several agents can be told apart, and found with grep."""
        console, prefix = self._console, Text(plain(f"  {one_line(name, 40)} │ "), style="magenta")
        said = Text(plain(text.strip()))
        lines = said.wrap(console, max(console.width - prefix.cell_len, 10)) if console.is_terminal else said.split()
        console.print(Text("\n").join(Text.assemble(prefix, line.plain.rstrip()) for line in lines), soft_wrap=True)
