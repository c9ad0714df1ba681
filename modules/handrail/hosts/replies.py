"""What a host is given for its model."""

from dataclasses import dataclass, replace

from handrail.base.requests import Request

NOT_RUN = "This call was not run, since the workflow was waiting for a person. What follows is not its result."


@dataclass(frozen=True)
class ToolReply:
    text: str
    """What to give the model."""
    is_error: bool = False
    waiting: Request | None = None
    """What a person has to answer before the run goes on."""


def not_run(reply: ToolReply) -> ToolReply:
    """Say that the call was not run. It is given an earlier call's outcome, which could pass for its own."""
    return reply if reply.text.startswith(NOT_RUN) else replace(reply, text=f"{NOT_RUN}\n\n{reply.text}")
