"""Recognising the ways of writing bash in which a status other than 0 is not a failure, or a command only waits."""

import re
from collections.abc import Collection
from itertools import pairwise

from handrail.tools.bash.statements import BashCommand, BashScript, Block, Pipeline, Statement
from handrail.tools.bash.words import UnreadableCommandError

_SEARCHES = frozenset({"grep", "egrep", "fgrep", "zgrep", "rg", "pgrep", "pidof", "which"})
_DISPLAYS = frozenset({"head", "tail", "tee", "cat"})
_JUMPS = frozenset({"exit", "return", "continue", "break", "false"})
_SETTINGS = frozenset({"source", ".", "export", "unset", "set"})
_DECLARATIONS = frozenset({"export", "local", "declare", "typeset", "readonly"})
_QUIET = re.compile(r"-[A-Za-z]*q[A-Za-z]*|--quiet|--silent")
_FOLLOW = re.compile(r"-[A-Za-z0-9]*[fF]\w*|--follow\b.*")
_ENDLESS_FILE = re.compile(r"<?/dev/(u?random|zero)")
_COUNTING = re.compile(r"\+\+|--|(?<![=!<>])=(?!=)")
_READING_ALL = re.compile(r""" -\w*d (''|"")""")
_PAUSES = frozenset({"sleep", "wait", "watch"})
_TAKE_TEXT = frozenset(
    {"ag", "cat", "cd", "echo", "egrep", "fd", "fgrep", "find", "git", "grep", "head", "ls", "man", "printf", "pytest"}
    | {"rg", "tail", "type", "wc", "which"}
)
"""Programs to which a bare `wait` is a pattern or a file's name, and never a subcommand."""


def is_guard(statement: Statement, quitters: Collection[str]) -> bool:
    """Whether `&&` is a short `if`, as in `grep -q bad f && exit 1` and `[ -f .env ] && . .env`.

    `quitters` are the script's own functions that end it, such as `die`.
    """
    if statement.operators[-1:] != ["&&"] or statement.pipelines[-1].is_negated:
        return False
    action = _last_command(statement.pipelines[-1])
    only_assigns = bool(action.assignments) and not (action.words or action.substitutions)
    if action.program in _JUMPS or action.program in quitters or only_assigns or is_idle(action):
        return True
    return action.program in _SETTINGS and _only_tests(statement)


def is_retry(guard: Statement) -> bool:
    """Whether a guard is like `curl URL && break`. If it ends a loop and is never met, the loop ran out of tries."""
    return _last_command(guard.pipelines[-1]).program == "break" and not _only_tests(guard)


def is_idle(command: BashCommand) -> bool:
    """Whether its status may be 1 when all is well, as with `((n++))` and `read -d ''`."""
    text = " ".join(command.words)
    if command.program == "let" or (command.kind == "test" and text.startswith("((")):
        return bool(_COUNTING.search(text))
    return command.program == "read" and bool(_READING_ALL.search(text))


def quits(body: Block) -> bool:
    """Whether a function's body ends in `exit`."""
    return _last_command(body[0].pipelines[0]).program == "exit"


def is_excused(statement: Statement) -> bool:
    """Whether it ends in `|| true`."""
    return statement.operators[-1:] == ["||"] and statement.pipelines[-1].commands[0].program in ("true", ":")


def is_demanded(statement: Statement, quitters: Collection[str]) -> bool:
    """Whether it ends in `|| exit 1` or the like, which only passes the failure on."""
    action = _last_command(statement.pipelines[-1])
    gives_up = action.program in ("exit", "return", "false", *quitters) and action.words[1:] != ["0"]
    return statement.operators[-1:] == ["||"] and gives_up


def first_command(block: Block) -> BashCommand | None:
    """The block's command that runs first, and so sees the `$?` from before the block."""
    if not block:
        return None
    command = block[0].pipelines[0].commands[0]
    if command.reads_status or command.kind == "function":
        return command
    inner = command.conditions or [it.block for it in command.substitutions]
    inner = command.bodies if command.kind in ("group", "subshell") else inner
    found = first_command(inner[0]) if inner else None
    return found if found and (found.reads_status or command.kind != "simple") else command


def only_prints(statement: Statement) -> bool:
    """Whether the statement decides nothing, as with `echo "status: $?"`."""
    first, *piped = statement.pipelines[0].commands
    is_kept = piped or "-v" in first.words or any(it != ">&2" for it in first.redirections)
    return first.program in ("echo", "printf") and not is_kept


def is_search(command: BashCommand) -> bool:
    """Whether its status 1 only says that nothing was found."""
    runs_search = command.program in ("git", "xargs", "find") and bool(_SEARCHES & {*command.words})
    return command.program in _SEARCHES or runs_search or command.words[:2] == ["command", "-v"]


def is_quiet(search: BashCommand) -> bool:
    """Whether a search's status is its only answer, as with `grep -q`."""
    return any(map(_QUIET.fullmatch, search.words))


def hides_substitutions(command: BashCommand) -> bool:
    """Whether it tests or stores the output of a `$( … )`, and bash drops that status."""
    return _is_test(command) or command.program in _DECLARATIONS


def only_reads_file(block: Block) -> bool:
    """Whether it is the inside of `$(< file)`, which gives nothing once anything is added to it."""
    commands = [it for statement in block for pipeline in statement.pipelines for it in pipeline.commands]
    return len(commands) == 1 and commands[0].kind == "simple" and not (commands[0].words or commands[0].assignments)


def is_display(command: BashCommand) -> bool:
    """Whether it only shows its input, so that its own status says nothing."""
    return command.program in _DISPLAYS


def is_endless(command: BashCommand) -> bool:
    """Whether it is written to print until its reader leaves, as `tail -f` and `while true` are."""
    if command.kind == "loop":
        condition = first_command(command.conditions[0]) if command.conditions else None
        return condition is not None and condition.program in ("true", ":", "sleep")
    if any(_ENDLESS_FILE.fullmatch(it) for it in (*command.words, *command.redirections)):
        return command.program != "head"
    if command.program == "ping":
        return not any(word.startswith("-c") for word in command.words)
    return bool({"tail", "logs", "journalctl"} & {*command.words}) and any(map(_FOLLOW.fullmatch, command.words))


def _only_tests(guard: Statement) -> bool:
    return all(_is_test(pipeline.commands[-1]) for pipeline in guard.pipelines[:-1])


def _is_test(command: BashCommand) -> bool:
    return command.kind == "test" or command.program in ("test", "[")


def _last_command(pipeline: Pipeline) -> BashCommand:
    """A pipeline's last command. It looks into braces, so `{ echo no; exit 1; }` gives the `exit`."""
    command = pipeline.commands[-1]
    if command.kind in ("group", "subshell") and command.bodies[0] and not command.bodies[0][-1].operators:
        return _last_command(command.bodies[0][-1].pipelines[0])
    return command


def waits(command: str) -> bool:
    """Whether it runs `sleep`, `wait` or `watch` as a program, or as a subcommand such as `gh run watch`."""
    try:
        return any(map(_pauses, BashScript(command).commands))
    except UnreadableCommandError:
        return False


def _pauses(command: BashCommand) -> bool:
    has_subcommand = any(word in _PAUSES and not before.startswith("-") for before, word in pairwise(command.words))
    return command.program in _PAUSES or (has_subcommand and command.program not in _TAKE_TEXT)
