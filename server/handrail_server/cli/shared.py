"""What the commands share: arguments, flags, how a function becomes a command, and opening the data folder."""

import inspect
from collections.abc import Callable
from functools import wraps
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, NamedTuple

import typer

from handrail.base.errors import UsageError

if TYPE_CHECKING:
    from handrail.authoring.library import Library
    from handrail.base.requests import Flag
    from handrail.runtime.handrail import Handrail


def argument(name: str, help: str) -> Any:
    return typer.Argument(metavar=name, help=help)


def flag(usage: str, help: str, **more: Any) -> Any:
    """`usage` is as the help shows it, such as `--input K=V` or `--follow, -f`."""
    words = usage.replace(",", "").split()
    value = None if words[-1].startswith("-") else words.pop()
    return typer.Option(*words, metavar=value, help=help, **more)


def whole_number(lowest: int, highest: int, unit: str = "") -> Callable[[str], int]:
    """A parser for a flag. The number may end in `unit`, as in 90d."""

    def parse(given: str) -> int:
        digits = str(given).strip().removesuffix(unit)
        if not (digits.isdecimal() and len(digits) < 20 and lowest <= int(digits) <= highest):
            raise typer.BadParameter(f"give a whole number from {lowest:,} to {highest:,}.")
        return int(digits)

    return parse


def pairs(given: list[str] | None, flag: str) -> dict[str, str]:
    """The values of a flag that is repeated as NAME=VALUE, by name."""
    values: dict[str, str] = {}
    for pair in given or ():
        name, equals, value = pair.partition("=")
        if not equals or not name.strip():
            raise UsageError(f"{flag} takes NAME=VALUE, not {pair!r}.")
        if name.strip() in values:
            raise UsageError(f"{flag} {name} is given twice.")
        values[name.strip()] = value
    return values


InWorktree = Annotated[bool, flag("--worktree", "Work on a new branch, in a git worktree of its own.")]
Workspace = Annotated[
    Path, flag("--workspace", "The folder to work in.", exists=True, file_okay=False, resolve_path=True)
]
Json = Annotated[bool, flag("--json", "Print one JSON value on stdout.")]
Yes = Annotated[bool, flag("--yes", "Grant every permission that commands ask for, leaving the sandbox included.")]
Declared = Annotated[bool, flag("--allow-declared", "Grant only the access that the workflow's stages declare.")]
Model = Annotated[str | None, flag("--model MODEL", "The model, as provider:name.")]
Id = Annotated[str, argument("ID", "A conversation's or a run's id.")]
Workflow = Annotated[str, argument("WORKFLOW", "A name, a folder or a file.")]
Inputs = Annotated[list[str] | None, flag("--input K=V", "An input; repeat it.")]
Tests = Annotated[str | None, flag("--tests COMMAND", "The test command, in place of the one that is found.")]


class RunOptions(NamedTuple):
    """The flags of every command that works on a run."""

    model: Model = None
    yes: Yes = False
    declared: Declared = False
    as_json: Json = False

    @property
    def flag(self) -> "Flag | None":
        """`--yes` includes all that `--allow-declared` grants."""
        return "--yes" if self.yes else "--allow-declared" if self.declared else None


class Commands(typer.Typer):
    """A group of commands, which `--help` lists in the order in which they are added."""

    def add(self, function: Callable[..., Any]) -> Callable[..., None]:
        """Make a command of a function, under the first word of its name.

        The function may be async, and a parameter `options` stands for the flags of `RunOptions`.
        """
        own = dict(inspect.signature(function).parameters)
        shared = dict(inspect.signature(RunOptions).parameters) if own.pop("options", None) else {}

        @wraps(function)
        def call(*arguments: Any, **given: Any) -> None:
            if shared:
                given["options"] = RunOptions(*map(given.pop, shared))
            if inspect.iscoroutine(result := function(*arguments, **given)):
                import asyncio

                asyncio.run(result)

        call.__signature__ = inspect.Signature([*own.values(), *shared.values()])  # type: ignore[attr-defined]
        # Given outright, a summary is wrapped in the list of commands, and not cut short.
        summary = (function.__doc__ or "").partition("\n")[0]
        return self.command(function.__name__.partition("_")[0], short_help=summary)(call)


def open_handrail(model: str | None = None) -> "Handrail":
    """The data folder, to enter with `async with`. The imports wait until now, so that `--help` is quick."""
    from handrail.base.settings import load_settings
    from handrail.runtime.handrail import Handrail

    return Handrail(load_settings(model=model))


def open_library(workspace: Path) -> "Library":
    from handrail.authoring.library import Library
    from handrail.base.folders import data_folder

    return Library(data_folder(), workspace)
