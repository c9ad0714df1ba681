"""The effects of the kinds of stage. Each file is named as the kind's other half in `handrail.workflow.kinds` is.

A kind's file has `async def do(context, stage)`, which works on one visit and gives the run its result. It may also
have `async def check_needs(context, stage)`, which raises `UsageError` before a run starts if something is missing.
"""

from importlib import import_module
from types import ModuleType


def effects_of(kind: str) -> ModuleType:
    """The file of that kind. It is imported only when a workflow needs it."""
    return import_module(f"{__name__}.{kind}")
