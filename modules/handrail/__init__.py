"""Handrail: a chat agent that follows your procedure, and can show that it did.

The public API is what `__all__` names. Each name is imported when it is first used.
"""

TYPE_CHECKING = False
if TYPE_CHECKING:
    from handrail.app.hosting.steps import ToolReply
    from handrail.app.hosting.workflows import Workflows
    from handrail.base.errors import HandrailError

__all__ = ["HandrailError", "ToolReply", "Workflows"]

_HOMES = {
    "HandrailError": "base.errors",
    "ToolReply": "app.hosting.steps",
    "Workflows": "app.hosting.workflows",
}


def __getattr__(name: str) -> object:
    if name not in _HOMES:
        raise AttributeError(f"module 'handrail' has no attribute {name!r}")
    from importlib import import_module

    return getattr(import_module(f"handrail.{_HOMES[name]}"), name)
