"""Arguments and flags that several commands share."""

from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

if TYPE_CHECKING:
    from handrail.base.requests import Flag


def whole_number(lowest: int, highest: int, unit: str = "") -> Callable[[str], int]:
    """A parser for a flag. The number may end in `unit`, as in 90d."""

    def parse(given: str) -> int:
        digits = str(given).strip().removesuffix(unit)
        if not (digits.isdecimal() and len(digits) < 20 and lowest <= int(digits) <= highest):
            raise typer.BadParameter(f"give a whole number from {lowest:,} to {highest:,}.")
        return int(digits)

    return parse


def flag_of(yes: bool, declared: bool) -> "Flag | None":
    """`--yes` includes all that `--allow-declared` grants."""
    return "--yes" if yes else "--allow-declared" if declared else None


WorkspaceOption = Annotated[
    Path, typer.Option("--workspace", exists=True, file_okay=False, resolve_path=True, help="The folder to work in.")
]
JsonOption = Annotated[bool, typer.Option("--json", help="Print one JSON value on stdout.")]
YesOption = Annotated[
    bool, typer.Option("--yes", help="Grant every permission that commands ask for, leaving the sandbox included.")
]
DeclaredOption = Annotated[
    bool, typer.Option("--allow-declared", help="Grant only the access that the workflow's stages declare.")
]
ModelOption = Annotated[str | None, typer.Option("--model", metavar="MODEL", help="The model, as provider:name.")]
IdArgument = Annotated[str, typer.Argument(metavar="ID", help="A conversation's or a run's id.")]
