"""One line's worth about a conversation, for lists. The last writer leaves it, so a list need not fold every log."""

from typing import Literal

from handrail.base.values import Value
from handrail.run.events import Reason
from handrail.run.wording import stage_label
from handrail.runtime.projection import timestamp
from handrail.runtime.summary import Summary
from handrail.store.catalogue import Listing


class Digest(Value):
    conversation_id: str
    title: str = ""
    workspace: str = ""
    updated_at: str = ""
    run_id: str | None = None
    workflow: str | None = None
    stage: str | None = None
    stage_name: str | None = None
    status: Literal["none", "running", "waiting", "done", "stopped", "failed"] = "none"
    reason: Reason | None = None
    detail: str | None = None
    waiting: bool = False
    """Whether it waits for a person, with or without a run."""
    busy: bool = False
    host: str | None = None
    served: bool = False
    """A server worked on it last."""
    unfinished: bool = False
    """It has work that could go on. If it is not busy too, that work was cut short."""
    wake_at: float | None = None

    def as_of(self, listing: Listing, *, busy: bool) -> "Digest":
        now = {"workspace": str(listing.workspace), "updated_at": timestamp(listing.updated_at), "busy": busy}
        return self.model_copy(update=now | {"conversation_id": listing.id, "title": listing.title or self.title})


def digest_of(state: Summary) -> Digest:
    run = state.runs.current
    visit = run.visit if run and run.active else None
    return Digest(
        conversation_id=state.id,
        title=state.title or (run.workflow.name if run else ""),
        host=state.host.host if state.host else None,
        run_id=run.id if run else None,
        workflow=run.workflow.name if run else None,
        stage=visit.stage.id if visit else None,
        stage_name=stage_label(visit.workflow, visit.stage.name) if visit else None,
        status=run.status if run else "none",
        reason=run.end.reason if run and run.end else None,
        detail=run.end.detail if run and run.end else None,
        waiting=bool(state.requests.open),
        served=state.served,
        unfinished=state.has_work,
        wake_at=state.wake_at,
    )
