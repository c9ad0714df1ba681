"""Plans: asking for one, editing its candidates, confirming one, and keeping one in the library."""

import asyncio
import hashlib
from typing import Any

from pydantic import Field

from handrail.authoring.editor.merging import Merge
from handrail.authoring.editor.rewriting import rewrite
from handrail.authoring.editor.text_files import source_of
from handrail.authoring.planning import building
from handrail.authoring.planning.plan import Plan, PlanState, conversation_of, new_plan_id, no_such_plan
from handrail.base.errors import BusyError, NotFoundError, UsageError
from handrail.base.values import Value
from handrail.run.snapshot import Snapshot
from handrail.runtime import commands
from handrail.workflow.problems import Problem
from handrail_server.http.documents import MAX_EDIT_BYTES, Document, changed_files, listed, parsed, working_document
from handrail_server.http.library import Edits, Merged, Overlap, Saving, merged_with
from handrail_server.http.messages import PATIENCE
from handrail_server.http.routing import Body, Call, Route
from handrail_server.http.workflows import TestCommand
from handrail_server.serving.service import AT_WORK
from handrail_server.serving.views import View

_ONE = "/api/plans/{plan_id}"
_CANDIDATE = _ONE + "/candidates/{candidate}"


class NewPlan(Body):
    task: str
    conversation_id: str | None = Field(None, description="Without it, the plan gets a new conversation")
    redirect: bool = Field(False, description="Stop the conversation's run, and plan with its request and this one")


class Plans(Value):
    plans: list[Plan]


class PlanChoice(Body):
    candidate: str
    inputs: dict[str, Any] | None = Field(None, description="Added to the candidate's own. Text is converted")
    tests: TestCommand = None


class PlanSaving(Body):
    candidate: str
    name: str


@Route("POST", "/api/plans", status=202)
async def start_plan(call: Call, body: NewPlan) -> Plan:
    """Ask for a plan. Nothing runs until it is confirmed. 409 while a run is live, unless this redirects it."""
    if body.conversation_id is not None:
        return await _start(call, await call.view(body.conversation_id), body)
    if body.redirect:
        raise UsageError("A change of direction needs the `conversation_id` of the run.")
    name = "k" + _digest(repr(("plan", call.user.owner, call.key)), 20) if call.key else None
    async with call.service.trying_new(call.workspace, name, call.user.owner) as view:
        return await _start(call, view, body)


@Route("GET", "/api/plans")
async def list_plans(call: Call, conversation_id: str) -> Plans:
    """A conversation's plans, the oldest first."""
    return Plans(plans=[it.plan for it in (await call.view(conversation_id)).summary.plans.all.values()])


@Route("GET", _ONE, cost=0.2)
async def get_plan(call: Call) -> Plan:
    """A plan, with its cards once it is ready."""
    return (await _find(call))[1].plan


@Route("GET", _CANDIDATE)
async def get_candidate(call: Call, candidate: str) -> Document:
    """A candidate's workflow, as the editor is given one of the library."""
    view, planned = await _find(call)
    option = planned.option(candidate)
    files = await asyncio.to_thread(building.files_of, option.blueprint, call.pins)
    loaded = await asyncio.to_thread(building.load, option.blueprint, call.pins, call.library(view))
    faults = [Problem(level="error", line=1, message=option.fault)] if option.fault and loaded.workflow else []
    return Document(
        **dict(parsed(option.blueprint.source, (*faults, *loaded.problems))),
        name=option.card.based_on or option.card.name,
        origin="user",
        hash=option.blueprint.hash,
        draft=False,
        published=False,
        stale=False,
        version=None,
        files=listed(files),
    )


@Route("PUT", _CANDIDATE, max_body=MAX_EDIT_BYTES)
async def edit_candidate(call: Call, candidate: str, body: Saving) -> Document:
    """Change a candidate. One with errors is kept, and can't be confirmed. 409 for a stale hash, or once confirmed."""
    view, planned = await _find(call)
    option = planned.option(candidate)
    planned.check_ready()
    source = body.source or ""
    if body.workflow is not None:
        source = await asyncio.to_thread(rewrite, option.blueprint.source, body.workflow)
    edit = commands.EditPlan(
        plan_id=planned.id, candidate=option.card.id, source=source, hash=body.hash or "", user=call.user.name
    )
    await call.service.submit(view, edit, or_refuse=AT_WORK)
    return await get_candidate(call, candidate)


@Route("POST", _CANDIDATE + "/edits", max_body=MAX_EDIT_BYTES, client_only=True)
async def merge_into_candidate(call: Call, candidate: str, body: Edits) -> Merged:
    """Merge an editor's edits of WORKFLOW.md into a candidate. 409 `overlap` if a person has to choose."""
    digest, merged = await _merged(call, candidate, body)
    saving = Saving(source=source_of(merged.settled(body.winner)), hash=body.hash or digest)
    return Merged(document=await edit_candidate(call, candidate, saving), files={})


@Route("POST", _CANDIDATE + "/overlap", max_body=MAX_EDIT_BYTES, client_only=True)
async def overlap_with_candidate(call: Call, candidate: str, body: Edits) -> Overlap:
    """Where these edits conflict with the candidate."""
    digest, merged = await _merged(call, candidate, body)
    return Overlap(hash=digest, files=changed_files(merged.theirs, merged.mine))


async def _merged(call: Call, candidate: str, body: Edits) -> tuple[str, Merge]:
    blueprint = (await _find(call))[1].option(candidate).blueprint
    files = await asyncio.to_thread(building.files_of, blueprint, call.pins)
    return blueprint.hash, await asyncio.to_thread(merged_with, files, body.edits)


@Route("POST", _ONE + "/confirm")
async def confirm_plan(call: Call, body: PlanChoice) -> Snapshot:
    """Start a candidate. Again, it gives the same run; another candidate is 409. A missing input is 400."""
    view, planned = await _find(call)
    planned.option(body.candidate)
    # A second click may come while the first is being carried out.
    await view.until(lambda: not view.handling, PATIENCE)
    if planned.plan.confirmed != body.candidate:
        planned.check_ready()
        inputs, user = body.inputs or {}, call.user.name
        confirm = commands.Confirm(
            plan_id=planned.id, candidate=body.candidate, inputs=inputs, tests=body.tests, user=user
        )
        try:
            await call.service.submit(view, confirm, or_refuse=AT_WORK)
        except BusyError:
            await view.until(lambda: not view.handling, PATIENCE)
            if planned.plan.confirmed != body.candidate:
                raise
    assert planned.plan.run_id
    return view.snapshot_of(planned.plan.run_id)


@Route("POST", _ONE + "/save", status=201)
async def save_plan(call: Call, body: PlanSaving) -> Document:
    """Keep a candidate in your library. 409 if the name is taken."""
    view, planned = await _find(call)
    blueprint, library = planned.option(body.candidate).blueprint, call.library(view)
    await asyncio.to_thread(building.save, blueprint, call.pins, library, body.name, call.user.name)
    return await asyncio.to_thread(working_document, library, body.name)


async def _start(call: Call, view: View, body: NewPlan) -> Plan:
    key, plans = call.key, view.summary.plans
    plan_id = new_plan_id(view.id, key and _digest(key, 16))
    if plan_id not in plans.all:
        kind = commands.Replan if body.redirect else commands.Plan
        command = kind(task=body.task.strip(), plan_id=plan_id, user=call.user.name)
        if not await call.service.submit(view, command, wait=PATIENCE):
            return Plan(plan_id=plan_id, conversation_id=view.id, task=command.task)
    return plans.get(plan_id).plan


async def _find(call: Call) -> tuple[View, PlanState]:
    """Someone else's plan is one that does not exist."""
    plan_id = call.request.match_info["plan_id"]
    try:
        view = await call.view(conversation_of(plan_id))
    except NotFoundError:
        raise no_such_plan(plan_id) from None
    if plan_id not in view.summary.plans.all:
        await view.catch_up()
    return view, view.summary.plans.get(plan_id)


def _digest(text: str, length: int) -> str:
    return hashlib.sha256(text.encode(errors="replace")).hexdigest()[:length]
