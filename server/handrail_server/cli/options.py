"""Arguments and flags that several commands share."""

from pathlib import Path
from typing import Annotated

import typer

WorkspaceOption = Annotated[
    Path, typer.Option("--workspace", exists=True, file_okay=False, resolve_path=True, help="The folder to work in.")
]
JsonOption = Annotated[bool, typer.Option("--json", help="Print one JSON value on stdout.")]
YesOption = Annotated[
    bool, typer.Option("--yes", help="Grant every permission that commands ask for, leaving the sandbox included.")
]
ModelOption = Annotated[str | None, typer.Option("--model", help="The model, as provider:name.")]
IdArgument = Annotated[str, typer.Argument(metavar="ID", help="The conversation's id.")]
