"""Handrail: a chat agent that follows your procedure, and can show that it did.

The public API is what `__all__` names, and the classes for frameworks. Each name is imported when it is first used.
"""

TYPE_CHECKING = False
if TYPE_CHECKING:
    from handrail.base.errors import HandrailError
    from handrail.base.requests import Request
    from handrail.hosts.openai_agents import WorkflowRunner as WorkflowRunner
    from handrail.hosts.pydantic_ai import WorkflowCapability as WorkflowCapability
    from handrail.hosts.tools import ToolReply
    from handrail.hosts.workflows import Workflows
    from handrail.run.snapshot import Snapshot
    from handrail.runtime.projection import PublicEvent
del TYPE_CHECKING

__all__ = ["HandrailError", "PublicEvent", "Request", "Snapshot", "ToolReply", "Workflows"]

_HOMES = {
    "HandrailError": "base.errors",
    "PublicEvent": "runtime.projection",
    "Request": "base.requests",
    "Snapshot": "run.snapshot",
    "ToolReply": "hosts.tools",
    "WorkflowCapability": "hosts.pydantic_ai",
    "WorkflowRunner": "hosts.openai_agents",
    "Workflows": "hosts.workflows",
}
# Not in `__all__`, so that `import *` works without these packages.
_FRAMEWORKS = {"WorkflowCapability": "pydantic-ai-slim", "WorkflowRunner": "openai-agents"}


def __getattr__(name: str) -> object:
    if name not in _HOMES:
        raise AttributeError(f"module 'handrail' has no attribute {name!r}")
    from importlib import import_module

    try:
        return getattr(import_module(f"handrail.{_HOMES[name]}"), name)
    except ImportError as error:
        if name not in _FRAMEWORKS:
            raise
        raise ImportError(f"handrail.{name} needs its framework: pip install {_FRAMEWORKS[name]} --upgrade") from error
