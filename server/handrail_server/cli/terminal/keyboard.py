"""What the user types: the line with its history and slash menu, and keys pressed while no prompt reads them."""

import asyncio
import os
import re
import signal
import sys
import termios
import time
import tty
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from prompt_toolkit import PromptSession
from prompt_toolkit.completion import CompleteEvent, Completer, Completion
from prompt_toolkit.document import Document
from prompt_toolkit.history import FileHistory
from prompt_toolkit.input import Input
from prompt_toolkit.input.typeahead import get_typeahead, store_typeahead
from prompt_toolkit.key_binding import KeyBindings, KeyPressEvent
from prompt_toolkit.styles import Style

from handrail.authoring.library import Library
from handrail.base.text import one_line
from handrail.runtime.commands import SLASH_COMMANDS
from handrail_server.cli.terminal.console import plain

TERMINAL_COMMANDS = {"/unfold [N]": "Show the last N tool calls whole", "/exit": "Leave; so does Ctrl-D"}

_QUIET_SECONDS = 0.7
"""Longer than the gap in a double press, and than the wait before a held key repeats."""


class SlashMenu(Completer):
    def __init__(self, library: Library) -> None:
        self._library = library
        self._workflows: dict[str, str] | None = None

    def refresh(self) -> None:
        self._workflows = None

    def get_completions(self, document: Document, complete_event: CompleteEvent) -> Iterator[Completion]:
        first, space, typed = document.text_before_cursor.partition(" ")
        if first.startswith("/") and not space:
            commands = {
                usage.split()[0]: about for usage, about in reversed((SLASH_COMMANDS | TERMINAL_COMMANDS).items())
            }
            for word in sorted(commands, key=lambda word: word != "/workflow"):
                if word.startswith(first):
                    yield Completion(word, -len(first), display_meta=commands[word])
        elif first == "/workflow" and " " not in typed:
            verbs = {words[1]: about for usage, about in SLASH_COMMANDS.items() if len(words := usage.split()) > 1}
            del verbs["NAME"]
            choices, wanted = self._listing() | verbs, typed.casefold()
            for word in sorted(choices, key=lambda word: not word.casefold().startswith(wanted)):
                if wanted in word.casefold() or (word not in verbs and wanted in choices[word].casefold()):
                    yield Completion(word, -len(typed), display=plain(word), display_meta=plain(choices[word]))

    def _listing(self) -> dict[str, str]:
        if self._workflows is None:
            self._workflows = {}
            for entry in self._library.entries():
                errors = [problem for problem in entry.loaded.problems if problem.level == "error"]
                about = f"broken, line {errors[0].line}: {errors[0].message}" if errors else entry.description
                self._workflows[entry.name] = one_line(about, 200)
        return self._workflows


def open_editor(home: Path, menu: SlashMenu, toolbar: Callable[[], str]) -> PromptSession[str]:
    keys = KeyBindings()

    @keys.add("enter")
    def send(event: KeyPressEvent) -> None:
        buffer = event.current_buffer
        if buffer.complete_state and buffer.complete_state.current_completion:
            buffer.complete_state = None
            buffer.insert_text(" ")
        elif buffer.document.text_before_cursor.endswith("\\"):
            buffer.delete_before_cursor()
            buffer.insert_text("\n")
        elif buffer.text.strip() == "/workflow":
            buffer.document = Document("/workflow ")
            buffer.start_completion()
        else:
            buffer.validate_and_handle()

    # A terminal turns Enter into Ctrl-J in what is typed while the agent works, so that has to send too.
    keys.add("c-j")(send)

    @keys.add("escape", "enter")
    def new_line(event: KeyPressEvent) -> None:
        event.current_buffer.insert_text("\n")

    @keys.add("c-c")
    def clear(event: KeyPressEvent) -> None:
        """What was typed goes into the history, so Up brings it back."""
        event.current_buffer.append_to_history()
        event.app.exit(exception=KeyboardInterrupt)

    home.mkdir(mode=0o700, parents=True, exist_ok=True)
    (home / "history").touch(mode=0o600)
    return PromptSession(
        multiline=True,
        prompt_continuation="  ",
        history=FileHistory(home / "history"),
        completer=menu,
        key_bindings=keys,
        bottom_toolbar=toolbar,
        style=Style.from_dict({"bottom-toolbar": "noreverse fg:ansibrightblack"}),
    )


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
