"""How a command's function is run, and how it opens the data folder."""

import inspect
from collections.abc import Callable
from functools import wraps
from pathlib import Path
from typing import TYPE_CHECKING, Any

from handrail_server.cli.options import RunOptions

if TYPE_CHECKING:
    from handrail.authoring.library import Library
    from handrail.runtime.handrail import Handrail


def command(function: Callable[..., Any]) -> Callable[..., None]:
    """Let Typer call a function that is async, or whose parameter `options` stands for the flags of `RunOptions`."""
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
    return call


def open_handrail(model: str | None = None) -> "Handrail":
    """The data folder, to enter with `async with`. The imports wait until now, so that `--help` is quick."""
    from handrail.base.settings import load_settings
    from handrail.runtime.handrail import Handrail

    return Handrail(load_settings(model=model))


def open_library(workspace: Path) -> "Library":
    from handrail.authoring.library import Library
    from handrail.base.settings import data_folder

    return Library(data_folder(), workspace)
