"""Whether a host may run one of its own tools. Hooks ask before every call, so this imports next to nothing."""

from __future__ import annotations

from fnmatch import fnmatchcase

TYPE_CHECKING = False
if TYPE_CHECKING:
    from handrail.runtime.hosted import Limits


LOOKING = frozenset({"read_file", "list_files", "search_files", "fetch_url", "ask_user"})
"""Those of Handrail's tools that can't change a workspace."""


def refusal(limits: Limits, name: str, alias: str | None = None, *, harmless: bool = False) -> str | None:
    """`alias` is Handrail's name for such a tool. One that is not known to be `harmless` is taken to write."""
    stage, allowed = limits["stage"], limits["tools"]
    if limits["blocked"] or stage is None or alias == "ask_user":
        return limits["blocked"]
    if allowed is not None and not any(fnmatchcase(it, glob) for it in (name, alias or name) for glob in allowed):
        return f"Stage {stage} does not allow {name}, only the workflow tools and: {', '.join(allowed) or 'nothing'}."
    if limits["read_only"] and not (harmless or (alias or name) in LOOKING):
        return f"Stage {stage} is read-only, and {name} could change the workspace. Use a tool that only reads."
    return None
