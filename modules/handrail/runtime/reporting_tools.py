"""The tools with which an agent hands in its work. A transcript shows the run's events in place of their calls."""

from handrail.gate.gate import ReportTool
from handrail.gate.reviewer import GiveVerdict
from handrail.kinds.agent import Answering, Routing

REPORTING_TOOLS = tuple(tool.name for tool in (ReportTool, GiveVerdict, Answering, Routing))
VERDICTS = ("refused_by_", "gate_", "low_confidence")
"""How the error of such a call begins if it was heard and turned down. The client's `chat/entries.ts` has both too."""


def is_told_by_events(tool: str, error: str | None) -> bool:
    """Not a call that went wrong before it was heard, as with bad arguments: only its own result tells of that."""
    return tool in REPORTING_TOOLS and (not error or error.startswith(VERDICTS))
