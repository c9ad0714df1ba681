"""A run that has stopped or failed can still go on. What does a message from the user do meanwhile?

A message never gives a fresh allowance, and never lets the chat's agent do a stage's work outside the stage.
"""

from typing import Literal

from handrail.base.events import Fact
from handrail.run.decide import decide
from handrail.run.inputs import Message, Resume
from handrail.run.state import Run

NextMessage = Literal["resumes", "no_tools"]


def next_message(run: Run | None) -> NextMessage | None:
    """None while the run is live, and once the chat is an ordinary one."""
    if run is None or run.end is None or run.released or run.end.reason in (None, "cancelled"):
        return None
    if run.end.reason == "paused":
        return "resumes"
    if run.chat is None and run.end.reason == "error":
        # No limit was reached and no stage is the agent's, so it may help to mend the cause.
        return None
    # Only a person's explicit word has a failed command or tool tried again.
    failed = any(visit.error for visit in run.active.values())
    goes_on = run.blocked or (run.chat and run.end.reason in ("idle", "error"))
    return "resumes" if goes_on and not failed else "no_tools"


def on_message(run: Run | None) -> list[Fact]:
    return decide(run, Resume(fresh=False)) if run and next_message(run) == "resumes" else []


def as_answer(run: Run | None, text: str, by: str, key: str | None = None) -> list[Fact]:
    """Resumes the run with the message, if that answers a blocked agent which does not see the chat."""
    if not (run and run.blocked and not run.blocked.is_chat and next_message(run) == "resumes"):
        return []
    return decide(run, Resume(fresh=False, answer=Message(run.blocked.id, text, by, key)))


def holds_chat(run: Run | None) -> bool:
    """Whether the chat's agent must go without tools, until the run is resumed or released."""
    return next_message(run) is not None


def no_tools_text(run: Run) -> str:
    assert run.end is not None
    return (
        f"The workflow {run.workflow.name} {run.status}, and is not done. {run.end.detail} You can use no tools until "
        "the user goes on with /workflow resume, or ends it with /workflow stop. Tell them so."
    )


def why_no_calls(run: Run | None) -> str | None:
    """Why an agent whose turn Handrail can't end may call nothing: for the rest of the turn in which its run stopped,
    and while that run holds the chat."""
    if run and run.end and run.in_turn and run.status != "done" and run.end.by != "agent":
        return f"The workflow {run.workflow.name} {run.status}. {run.end.detail} Tell the user, and end your turn."
    return no_tools_text(run) if run and holds_chat(run) else None
