"""Finding effects that have been had already, so that a person is told before they approve what leads to one."""

import hashlib
import json
from collections.abc import Iterator
from contextlib import suppress

from handrail.base.effects import PastEffect
from handrail.run.data import value_of
from handrail.run.events import Report
from handrail.run.moves import Moves
from handrail.run.state import Run
from handrail.stages.context import RunContext
from handrail.store.effects import Effect
from handrail.workflow.expressions import ExpressionError, references
from handrail.workflow.kinds import EffectStage, LoopStage, ParallelStage, SetStage, SomeStage


def key_of(run: Run, scope: str, source: str) -> str:
    key = value_of(run, scope, source)
    text = key if isinstance(key, str) else json.dumps(key, ensure_ascii=False, sort_keys=True)
    if key is None or not text.strip() or len(text) > 1000 or not text.isprintable():
        raise ExpressionError("`idempotency_key` must come to one line of 1 to 1,000 characters.")
    return text


def storage_key(owner: str | None, workflow: str, stage: str, key: str) -> str:
    """With the owner in it, no user finds another's effect."""
    return hashlib.sha256(json.dumps([owner, workflow, stage, key]).encode()).hexdigest()


def past_effect(stage: EffectStage, stored: Effect) -> PastEffect:
    about = {"run_id": stored.attempt.partition(":")[0], "at": stored.at, "arguments": stored.arguments or {}}
    return PastEffect.model_validate({"stage": stage.id, "name": stage.name, "unsure": stored.result is None, **about})


async def done_ahead(context: RunContext, report: Report) -> tuple[PastEffect, ...]:
    """Were the visit to end with that report: the stages after it whose key is known by then, and has been used."""
    visit = context.visit
    run = Moves(context.run).finish(visit, report).run
    workflow, found = run.definition(visit.scope).workflow, []
    for stage, between in _ahead(run, visit.scope, report.route):
        if not (isinstance(stage, EffectStage) and stage.idempotency_key):
            continue
        # What a stage on the way will write anew may still hold an earlier visit's value.
        stale = {("steps", it.id) for it in between}
        stale |= {("vars", name) for it in between if isinstance(it, SetStage) for name in it.vars}
        if any(reference[:2] in stale for reference in references(stage.idempotency_key)):
            continue
        with suppress(ExpressionError):
            key = storage_key(context.owner, workflow.name, stage.id, key_of(run, visit.scope, stage.idempotency_key))
            if stored := await context.store.effects.get(key):
                found.append(past_effect(stage, stored))
    return tuple(found)


def _ahead(run: Run, scope: str, first: str | None) -> Iterator[tuple[SomeStage, tuple[SomeStage, ...]]]:
    """Each stage that success may lead to, with those on the shortest way to it."""
    workflow, seen = run.definition(scope).workflow, {first}
    ways: list[tuple[SomeStage, ...]] = [(workflow.stage(first),)] if first else []
    for way in ways:
        yield (stage := way[-1]), way[:-1]
        inner = stage.branches if isinstance(stage, ParallelStage) else ()
        inner += (stage.body,) if isinstance(stage, LoopStage) and not stage.for_each else ()
        ways += [(*way, workflow.stage(to)) for to in dict.fromkeys((*stage.exits, *inner)) if to not in seen]
        seen.update(stage.exits, inner)
