"""Following a conversation: the poll, with its outline of the run's stages, and older events."""

from typing import Annotated

from aiohttp import web
from pydantic import Field

from handrail.base.events import MAIN
from handrail.base.text import one_line
from handrail.base.values import Value
from handrail.chat.thread import Unanswered
from handrail.run.record import retried_visits
from handrail.run.snapshot import Snapshot
from handrail.runtime.commands import Activate, Say
from handrail.runtime.projection import PublicEvent, project
from handrail.store.catalogue import no_such_conversation
from handrail.workflow.kinds import GatedStage
from handrail.workflow.schema import Workflow, reading_order
from handrail_server.http.routing import Call, Query, Route, as_json, unchanged
from handrail_server.serving.views import View

MAX_EVENTS = 10_000
MAX_WAIT = 60
POLL_COST = 0.004
Limit = Annotated[int, Field(ge=1, le=MAX_EVENTS)]


class StageOutline(Value):
    id: str
    name: str
    kind: str
    goal: str
    read_only: bool
    gates: tuple[str, ...]
    next: tuple[str, ...]
    takes_feedback: bool
    """False where nobody would read feedback, and doing the stage again would give the same."""


def outline(workflow: Workflow) -> list[StageOutline]:
    """From the entry on, with the stages of a branch or a loop's body straight after the stage that runs them."""
    return [
        StageOutline(
            id=stage.id,
            name=stage.name,
            kind=stage.kind,
            goal=one_line(stage.purpose, 200),
            read_only=isinstance(stage, GatedStage) and stage.read_only,
            gates=stage.gates,
            next=stage.exits,
            takes_feedback=not stage.feedback_belongs_to,
        )
        for stage in reading_order(workflow)
    ]


class Since(Query):
    after: int = Field(0, ge=0, description="The `seq` of your last answer")
    wait: float = Field(0, ge=0, description=f"Seconds to wait for news; more than {MAX_WAIT} counts as {MAX_WAIT}")
    limit: Limit = MAX_EVENTS
    tail: int | None = Field(None, ge=0, le=MAX_EVENTS, description="Skip all but this many of the latest events")


class SessionData(Value):
    workflow: Snapshot
    stages: list[StageOutline] = Field(description="Of the run's pinned workflow")
    amended: list[str] = Field(description="The conversation's runs that stopped only for a revision to replace them")
    retries: dict[str, dict[str, int]] = Field(description="By run and by visit, for the visits that have had any")


class Queued(Value):
    key: str | None
    text: str


class Poll(Value):
    conversation_id: str
    title: str
    seq: int = Field(description="Ask for what comes after this next")
    more: bool = Field(description="`limit` cut the events short")
    busy: bool
    unfinished: bool = Field(description="A turn could go on. If it is not busy too, that turn was cut short")
    trouble: str | None = Field(description="Why the server stopped working on it, if the log could not be told")
    events: list[PublicEvent]
    drafts: dict[str, str] = Field(description="The replies that are being written, by thread")
    queued: list[Queued] = Field(description="Messages that the agent will read in its next round")
    unread: list[int] = Field(description="The numbers of logged messages that the agent has yet to read")
    unanswered: Unanswered | None = Field(description="The last turn gave no whole answer, and can be retried")
    session_data: SessionData


class Events(Value):
    events: list[PublicEvent]


@Route("GET", "/api/conversations/{conversation_id}", returns=Poll, cost=POLL_COST)
async def poll_conversation(call: Call, view: View, query: Since) -> web.Response:
    """What has happened since `after`. With the last ETag in If-None-Match, no news is a 304."""
    if query.after > view.summary.seq:
        await view.catch_up()
    seen = view.version
    if query.wait and ("If-None-Match" not in call.request.headers or call.has_tag(f'"{seen}"')):
        await view.until_after(
            query.after, min(query.wait, MAX_WAIT), lambda: view.version != seen or call.service.closing
        )
    if view.gone:
        raise no_such_conversation(view.id)
    tag = f'"{view.version}"'
    if query.after == view.summary.seq and call.has_tag(tag):
        return unchanged(tag)
    summary, runs = view.summary, view.summary.runs
    after = query.after if query.tail is None else max(query.after, summary.seq - query.tail)
    last = min(summary.seq, after + query.limit)
    # The events come last: reading them may take a while, and all else must be as it was at `last`.
    poll = Poll(
        conversation_id=view.id,
        title=view.renamed or summary.title,
        seq=last,
        more=last < summary.seq,
        busy=view.busy,
        unfinished=summary.has_work,
        trouble=view.trouble,
        drafts={thread: text for thread, text in view.drafts.items() if text},
        queued=[Queued(key=it.key, text=it.text) for it in view.inbox.values() if isinstance(it, Say | Activate)],
        unread=_unread(view),
        unanswered=None if summary.host else summary.exchange.unanswered,
        session_data=SessionData(
            workflow=view.snapshot(),
            stages=outline(runs.current.workflow) if runs.current else [],
            amended=[run.id for run in runs.all.values() if run.amended],
            retries={run.id: retried for run in runs.all.values() if (retried := retried_visits(run))},
        ),
        events=[project(view.id, event) for event in await view.events(after, last)],
    )
    return as_json(poll, headers={"ETag": tag})


@Route("GET", "/api/conversations/{conversation_id}/events")
async def older_events(call: Call, view: View, before: Annotated[int, Field(ge=1)], limit: Limit = 500) -> Events:
    """The events just before a number, oldest first."""
    last = min(before - 1, view.summary.seq)
    return Events(events=[project(view.id, event) for event in await view.events(max(last - limit, 0), last)])


def _unread(view: View) -> list[int]:
    """A message that began the turn at work is with the model. One that was left over is, once the reply begins."""
    exchange = view.summary.exchange
    if view.summary.host or view.drafts.get(MAIN):
        return []
    return [seq for seq in exchange.unread if seq < exchange.ended_seq or not view.busy]
