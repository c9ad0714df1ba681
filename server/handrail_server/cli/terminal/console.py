"""The two output streams. Nothing printed here is read as markup."""

import getpass
import json
import os
import sys

from rich.console import Console
from rich.text import Text

from handrail.base.text import CONTROLS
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
