"""Keys that are pressed while no prompt reads them."""

import asyncio
import os
import re
import signal
import sys
import termios
import time
import tty
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

from prompt_toolkit.input import Input
from prompt_toolkit.input.typeahead import get_typeahead, store_typeahead

_QUIET_SECONDS = 0.7
"""Longer than the gap in a double press, and than the wait before a held key repeats."""


@contextmanager
def keeping_typing() -> Iterator[None]:
    """Stops the terminal from discarding unread keys at Ctrl-C. They are discarded before a shell could run them."""
    if not sys.stdin.isatty():
        yield
        return
    before, keeping = termios.tcgetattr(sys.stdin), termios.tcgetattr(sys.stdin)
    keeping[tty.LFLAG] |= termios.NOFLSH

    def apply(settings: list[Any], *, discard: bool = False) -> None:
        # The terminal may be gone, or belong to another job by now.
        with suppress(OSError, termios.error):
            if os.tcgetpgrp(sys.stdin.fileno()) == os.getpgrp():
                termios.tcsetattr(sys.stdin, termios.TCSAFLUSH if discard else termios.TCSANOW, settings)

    def leave(number: int, frame: object) -> None:
        apply(before, discard=True)
        signal.signal(number, signal.SIG_DFL)
        signal.raise_signal(number)
        # Only a suspended process gets here, when it is continued.
        signal.signal(number, leave)
        apply(keeping)

    endings = (signal.SIGTERM, signal.SIGHUP, signal.SIGQUIT, signal.SIGTSTP)
    handled = [it for it in endings if signal.getsignal(it) == signal.SIG_DFL]
    try:
        for number in handled:
            signal.signal(number, leave)
        apply(keeping)
        yield
    finally:
        apply(before, discard=True)
        for number in handled:
            signal.signal(number, signal.SIG_DFL)


def has_typing(keyboard: Input) -> bool:
    """Whether keys are waiting, even half a line. The next prompt still gets them."""
    with keyboard.raw_mode():
        keys = get_typeahead(keyboard) + keyboard.read_keys()
    store_typeahead(keyboard, keys)
    return bool(keys)


async def take_early_typing(keyboard: Input, *, interruptible: bool = False) -> str:
    """What is typed until the keys have been still for a moment. Call it once there is something new to decide on.

    Those keys were meant for what came before, and a stray y would grant something unread.
    """
    typed, still_since = "".join(key.data for key in get_typeahead(keyboard)), time.monotonic()
    with keyboard.raw_mode():
        while (keys := keyboard.read_keys()) or time.monotonic() < still_since + _QUIET_SECONDS:
            if keys:
                typed, still_since = typed + "".join(key.data for key in keys), time.monotonic()
            if interruptible and "\x03" in typed:
                raise KeyboardInterrupt
            await asyncio.sleep(0.02)
    text = re.sub(r"\x1b(\[[0-9;]*|O)?.?", "", typed).replace("\r", "\n")
    return "".join(it for it in text if it.isprintable() or it.isspace()).lstrip()
