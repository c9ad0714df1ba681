"""Recognising a command that pauses, as one that polls a build does."""

from itertools import pairwise

from handrail.tools.bash.statements import BashScript, Command
from handrail.tools.bash.words import UnreadableCommandError

_PAUSES = frozenset({"sleep", "wait", "watch"})
_TAKE_TEXT = frozenset(
    {"ag", "cat", "cd", "echo", "egrep", "fd", "fgrep", "find", "git", "grep", "head", "ls", "man", "printf", "pytest"}
    | {"rg", "tail", "type", "wc", "which"}
)
"""Programs to which a bare `wait` is a pattern or a file's name, and never a subcommand."""


def waits(command: str) -> bool:
    """Whether it runs `sleep`, `wait` or `watch` as a program, or as a subcommand such as `gh run watch`."""
    try:
        return any(map(_pauses, BashScript(command).commands))
    except UnreadableCommandError:
        return False


def _pauses(command: Command) -> bool:
    has_subcommand = any(word in _PAUSES and not before.startswith("-") for before, word in pairwise(command.words))
    return command.program in _PAUSES or (has_subcommand and command.program not in _TAKE_TEXT)
