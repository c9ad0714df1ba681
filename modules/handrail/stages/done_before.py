"""Finding effects that have been had already, so that a person is told before they approve what leads to one."""

import hashlib
import json
import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from handrail.base.folders import portable
from handrail.base.requests import PastEffect
from handrail.base.text import one_line
from handrail.run.data import value_of
from handrail.run.events import Report
from handrail.run.moves import Moves
from handrail.run.state import Run
from handrail.stages.context import MovedOn, RunContext
from handrail.store.effects import Effect
from handrail.workflow.expressions import ExpressionError, references
from handrail.workflow.kinds import EffectStage, HumanStage, SomeStage


def key_of(run: Run, scope: str, source: str) -> str:
    key = value_of(run, scope, source)
    text = key if isinstance(key, str) else json.dumps(key, ensure_ascii=False, sort_keys=True)
    if key is None or not text.strip() or len(text) > 1000 or not text.isprintable():
        raise ExpressionError("`idempotency_key` must come to one line of 1 to 1,000 characters.")
    return text


def storage_key(owner: str | None, workflow: str, stage: str, key: str) -> str:
    """With the owner in it, no user finds another's effect."""
    return hashlib.sha256(json.dumps([owner, workflow, stage, key]).encode()).hexdigest()


def difference(context: RunContext, stage: EffectStage, stored: Effect) -> str | None:
    """How a stored effect differs from the one that the stage would have here. What was not stored is no difference."""
    if stored.workspace and os.path.realpath(stored.workspace) != os.path.realpath(context.workspace):
        return f"in another workspace, {stored.workspace}"
    if stored.action not in (None, stage.effect):
        return f"with another command or tool, `{one_line(stored.action or '', 200)}`"
    return None


async def own_or_shared(
    context: RunContext, stage: EffectStage, key: str, shared: Effect | None
) -> tuple[str, Effect | None]:
    """Where to store this stage's effect, and what is stored that bears on it.

    The first workspace and command to use a key keep it. Each other one gets a key of its own beside that.
    """
    where = [key, portable(Path(os.path.realpath(context.workspace)), context.settings.home), stage.effect]
    own_key = hashlib.sha256(json.dumps(where).encode()).hexdigest()
    if own := await context.store.effects.get(own_key):
        return own_key, own
    return own_key if shared and difference(context, stage, shared) else key, shared


def past_effect(stage: EffectStage, stored: Effect) -> PastEffect:
    about = {"run_id": stored.attempt.partition(":")[0], "at": stored.at, "arguments": stored.arguments or {}}
    return PastEffect.model_validate({"stage": stage.id, "name": stage.name, "unsure": stored.result is None, **about})


async def ask_again_if_done(context: RunContext, request_id: str) -> None:
    """Before an approval is taken: if an effect that it leads to was had since it was asked for, ask anew with that."""
    run, request = context.runs.live, context.person.requests.open.get(request_id)
    if not (run and request and request.kind in ("approval", "form") and request_id in run.waits):
        return
    visit = run.active.get(asker) if (asker := run.waits[request_id]) else run.chat
    if visit is None or (context := context.at(visit)).current is None:
        return
    done = await done_ahead(context, for_approvers=request.approvers is not None)
    told = {(it.stage, it.run_id, it.unsure) for it in request.done_before}
    if any((it.stage, it.run_id, it.unsure) not in told for it in done):
        with suppress(MovedOn):
            await context.person.ask_again(request_id, done)


async def done_ahead(context: RunContext, *, for_approvers: bool = False) -> tuple[PastEffect, ...]:
    """The effects that approving the visit leads to, and that have been had already.

    Approvers see nothing of the starter's work but what the stage shows them, so they get no other arguments.
    """
    visit = context.visit
    if isinstance(stage := visit.stage, EffectStage):
        own = await _stored(context, context.run, visit.scope, stage)
        return (own,) if own and not own.unsure else ()
    if isinstance(stage, HumanStage):
        report = Report(summary="", route=next(iter(stage.exits), None), output=stage.output_for(visit.values, {}))
    elif visit.attempt:
        report = visit.attempt.report
    else:
        return ()
    return tuple(_as_shown(it, stage) if for_approvers else it for it in await _done_after(context, report))


def _as_shown(effect: PastEffect, stage: SomeStage) -> PastEffect:
    return effect.model_copy(update={"arguments": {k: it for k, it in effect.arguments.items() if k in stage.with_}})


async def _done_after(context: RunContext, report: Report) -> list[PastEffect]:
    """Were the visit to end with that report: the stages after it whose key is known by then, and has been used."""
    visit = context.visit
    run, found = Moves(context.run).finish(visit, report).run, []
    for stage, between in _ahead(run, visit.scope, report.route):
        if not (isinstance(stage, EffectStage) and stage.idempotency_key):
            continue
        # What a stage on the way will write anew may still hold an earlier visit's value.
        stale = {("steps", it.id) for it in between}
        stale |= {("vars", name) for it in between for name in it.assignments}
        if any(reference[:2] in stale for reference in references(stage.idempotency_key)):
            continue
        if effect := await _stored(context, run, visit.scope, stage):
            found.append(effect)
    return found


async def _stored(context: RunContext, run: Run, scope: str, stage: EffectStage) -> PastEffect | None:
    workflow, source = run.definition(scope).workflow.name, stage.idempotency_key
    with suppress(ExpressionError):
        key = source and storage_key(context.owner, workflow, stage.id, key_of(run, scope, source))
        if key:
            _, stored = await own_or_shared(context, stage, key, await context.store.effects.get(key))
            return stored and past_effect(stage, stored)
    return None


def _ahead(run: Run, scope: str, first: str | None) -> Iterator[tuple[SomeStage, tuple[SomeStage, ...]]]:
    """Each stage that success may lead to, with those on the shortest way to it."""
    workflow, seen = run.definition(scope).workflow, {first}
    ways: list[tuple[SomeStage, ...]] = [(workflow.stage(first),)] if first else []
    for way in ways:
        yield (stage := way[-1]), way[:-1]
        inner = () if stage.item_source else stage.track_starts
        ways += [(*way, workflow.stage(to)) for to in dict.fromkeys((*stage.exits, *inner)) if to not in seen]
        seen.update(stage.exits, inner)
