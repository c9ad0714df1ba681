"""The line that the user types on: history, several lines, and the slash menu."""

from collections.abc import Callable, Iterator
from pathlib import Path

from prompt_toolkit import PromptSession
from prompt_toolkit.completion import CompleteEvent, Completer, Completion
from prompt_toolkit.document import Document
from prompt_toolkit.history import FileHistory
from prompt_toolkit.key_binding import KeyBindings, KeyPressEvent
from prompt_toolkit.styles import Style

from handrail.authoring.library import Library
from handrail.base.text import one_line
from handrail.runtime.commands import SLASH_COMMANDS
from handrail_server.cli.terminal.console import plain

TERMINAL_COMMANDS = {"/unfold [N]": "Show the last N tool calls whole", "/exit": "Leave; so does Ctrl-D"}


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
