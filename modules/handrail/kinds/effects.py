"""What `command` and `tool` stages share: a person's confirmation, and never having the effect twice.

An effect is logged as started before it runs. With an `idempotency_key` it is also noted in a table that all runs
share, under a lock, and its result is stored there before the run moves. Whoever would repeat an effect that may
have happened asks a person first, unless the stage is safe to repeat.
"""

from collections.abc import Mapping
from contextlib import nullcontext
from dataclasses import replace
from functools import partial
from typing import Any

from handrail.base.requests import Answer, Ask, Requests
from handrail.base.text import PLACEHOLDER, first_few, found_secrets, given_secrets, mask, one_line, scrub
from handrail.gate.signed_files import hold_to_signatures
from handrail.run import inputs as i
from handrail.run.discarded import taken_back_of
from handrail.run.edits import editable_arguments
from handrail.run.effects import needs_confirming, would_repeat
from handrail.run.state import EarlierEffect, Run, Visit
from handrail.stages.action import Action, Failed
from handrail.stages.approvers import needs_others
from handrail.stages.context import RunContext
from handrail.stages.done_before import difference, key_of, own_or_shared, past_effect, storage_key
from handrail.stages.survey import is_watched, survey
from handrail.store.effects import Effect
from handrail.tools.tool import CallContext
from handrail.workflow.fields import FieldError, check_values, plain_data, written
from handrail.workflow.kinds import EffectStage

_CHOICES = ("done", "retry", "fail")
_LOOK = "Look, then answer: done if it did, retry to run it again, or fail."


class Once:
    """One try at one visit."""

    def __init__(self, context: RunContext, stage: EffectStage, action: Action) -> None:
        self._context = context
        self._stage = stage
        self._action = context.stand_in(action)
        run, visit, source = context.run, context.visit, stage.idempotency_key
        self._name = f"{run.id}:{visit.id}:{visit.tries}"
        self._key = visit.effect_key or (key_of(run, visit.scope, source) if source else f"{run.first_id}.{visit.id}")
        workflow = run.definition(visit.scope).workflow.name
        self._stored = storage_key(context.owner, workflow, stage.id, self._key) if source else None
        self._ran = f"Ran {one_line(action.what, 200)}"

    async def do(self) -> None:
        await hold_to_signatures(self._context)
        context, run, visit = self._context, self._context.run, self._context.visit
        if (run.unchecked or is_watched(run, visit)) and not visit.surveyed:
            await context.give(await survey(context, run, visit))
        async with context.store.effects.held(self._stored) if self._stored else nullcontext() as stored:
            if self._stored:
                self._stored, stored = await own_or_shared(context, self._stage, self._stored, stored)
            try:
                await self._do(stored)
            except Failed as error:
                await context.give(i.Failure(visit.id, str(error), error.unknown))

    async def _do(self, stored: Effect | None) -> None:
        run, visit, stage = self._context.run, self._context.visit, self._stage
        elsewhere = difference(self._context, stage, stored) if stored else None
        earlier = self._as_earlier(stored) if stored else would_repeat(run, visit, self._key)
        if earlier and earlier.output is not None and stored and not elsewhere:
            await self._take_over(earlier, earlier.output, stored)
        elif earlier and (told := await self._ask_if_done(earlier, stored, elsewhere)):
            by, output = told
            effect = earlier.effect
            kept = stored or Effect(f"{effect.run_id}:", None, effect.at, effect.arguments)
            await self._store(kept._replace(result=dict(output)))
            await self._take_over(earlier, output, stored, f"{by} says that it happened.")
        elif (arguments := await self._confirmed(earlier)) is not None:
            await self._run(arguments)

    async def _ask_if_done(
        self, earlier: EarlierEffect, stored: Effect | None, elsewhere: str | None
    ) -> tuple[str, Mapping[str, Any]] | None:
        """Who says that it happened, and its output. None to run it again. Raises `Failed` if they want neither."""
        if not ((earlier.outcome == "done" and elsewhere) or self._must_ask(earlier)):
            return None
        stage, attempt = self._stage, stored.attempt if stored else self._context.visit.effects
        before, now = earlier.effect.arguments, self._action.arguments
        values = before or now
        if values != now and not needs_confirming(self._context.run, self._context.visit):  # A `confirm` shows `now`.
            values = {"it ran with": before, "it would now run with": now}
        ask = partial(Ask, detail=self._action.what, values=values)
        prompt = _question(stage, earlier, elsewhere)
        # Whoever looks for traces of the effect must not conclude from these that it never happened.
        if gone := [name for it in taken_back_of(self._context.runs, earlier) for name in it.fact.files]:
            prompt += f" Its changes to {first_few(gone, 5)} have been taken back, and done brings them back."
        question = ask(kind="question", prompt=prompt, options=_CHOICES, strict=True)
        answer = await self._ask(f"unknown:{attempt}", question)
        if answer.text == "retry":
            return None
        if answer.text == "done":
            if earlier.output is not None or not stage.output:
                return answer.by, earlier.output or {}
            form = ask(kind="form", prompt=f"What did {stage.name} give?", fields=written(stage.output))
            if (answer := await self._ask(f"output:{attempt}", form)).approve:
                return answer.by, answer.fields
        state = "Its outcome is unknown" if earlier.outcome == "unknown" else "It has been run before"
        raise Failed(f"{state}, and {answer.by} chose not to run it again.", unknown=earlier.outcome == "unknown")

    def _must_ask(self, earlier: EarlierEffect) -> bool:
        """After a failure, a `confirm` is the person's decision, so they are not asked twice."""
        if self._stage.idempotent or self._action.repeatable:
            return False
        return not (earlier.outcome == "failed" and needs_confirming(self._context.run, self._context.visit))

    def _as_earlier(self, stored: Effect) -> EarlierEffect:
        past = past_effect(self._stage, stored)
        return EarlierEffect(past, self._key, "unknown" if past.unsure else "done", stored.result)

    async def _take_over(
        self, earlier: EarlierEffect, output: Mapping[str, Any], stored: Effect | None, said: str = ""
    ) -> None:
        """Finish with the result of an earlier try, which after a crash may be this visit's own."""
        run, visit = self._context.run, self._context.visit
        if gone := taken_back_of(self._context.runs, earlier):
            await self._context.recorder.repeat(gone, self._context.access(run, visit), visit)
        if stored.attempt.startswith(f"{run.id}:{visit.id}:") if stored else visit.effect:
            await self._context.give(i.Result(visit.id, said or self._ran, output))
            return
        past = earlier.effect.model_copy(update={"unsure": False})
        summary = f"Done before {past.origin}, so not run again. {said}".rstrip()
        await self._context.give(i.Reuse(visit.id, self._key, past, summary, output))

    async def _run(self, arguments: dict[str, Any]) -> None:
        context, run, visit = self._context, self._context.run, self._context.visit
        secrets = await context.chat.find_secrets(f"{self._action.what} {arguments}")
        _require_real_values(arguments, secrets)
        call = CallContext(self._name, 0, replace(context.access(run, visit), masked=given_secrets(secrets)), self._ask)
        await self._action.permit(arguments, call)
        allowed = is_allowed(run, visit, context.person.requests)
        await context.give(i.EffectStart(visit.id, arguments, self._key, allowed, self._action.repeatable))
        logged = context.visit.effect
        assert logged is not None
        started = Effect(f"{self._name}:{context.visit.effects}", None, logged.at, logged.arguments)
        await self._store(started)
        try:
            given = await self._action.run(arguments, call, self._key)
            output = stage_output(self._stage, given, context.chat.journal.secrets)
        except Failed as error:
            if self._stored and not error.unknown:
                await context.store.effects.forget(self._stored)
            raise
        await self._store(started._replace(result=output))
        await context.give(i.Result(visit.id, self._ran, output))

    async def _confirmed(self, earlier: EarlierEffect | None) -> dict[str, Any] | None:
        """The arguments as the person left them. None if they refused, which stops the run."""
        context, arguments = self._context, self._action.arguments
        run, visit, requests = context.run, context.visit, context.person.requests
        # Once asked, the answer decides, whatever the expression would come to now.
        if not (f"{self._name}:confirm" in requests.ids or needs_confirming(run, visit)):
            return arguments
        fields, fixed = editable_arguments(run, visit, self._key, lambda it: context.confined and needs_others(it))
        if visit.effect:
            # Another try must not quietly go back to what a person has changed.
            arguments = arguments | {name: it for name, it in visit.effect.arguments.items() if name in fields}
        notes = "".join(f"\n{name} can't be edited: {why}." for name, why in fixed.items())
        if earlier and earlier.outcome == "failed":
            notes += "\nIt has failed before, and may have had its effect all the same."
        prompt = f"Run {self._stage.name} with these arguments?{notes}"
        ask = Ask(kind="approval", prompt=prompt, detail=self._action.what, values=arguments, fields=written(fields))
        answer = await self._ask("confirm", ask)
        if answer.approve:
            return arguments | answer.fields
        await context.give(i.Answer(visit.id, False, answer.by, answer.text))
        return None

    async def _ask(self, name: str, ask: Ask) -> Answer:
        return await self._context.person.ask(f"{self._name}:{name}", ask)

    async def _store(self, effect: Effect) -> None:
        if self._stored:
            here = effect._replace(workspace=str(self._context.workspace), action=self._stage.effect)
            await self._context.store.effects.put(self._stored, here)


def is_allowed(run: Run, visit: Visit, requests: Requests) -> bool:
    """Whether a person has said, in this try at the visit, that its effect is to run."""
    confirmed = requests.answer_to(run.request_key(visit, "confirm"))
    if confirmed:
        return bool(confirmed.approve)
    asked = (key for key in reversed(requests.ids) if key.startswith(run.request_key(visit, "unknown:")))
    repeated = requests.answer_to(next(asked, ""))
    return repeated is not None and repeated.text == "retry"


def _require_real_values(arguments: dict[str, Any], secrets: Mapping[str, str]) -> None:
    found = found_secrets(secrets)
    for key, value in arguments.items():
        if name := next((it[0] for it in PLACEHOLDER.finditer(str(value)) if it[1] in found), None):
            raise Failed(
                f"Not run: `{key}` holds the text {name} in place of a value from a .env file, as a stage's summary "
                "may. Pass the value as an input or an `output` field, or have a command read it from that file."
            )


def stage_output(stage: EffectStage, given: object, secrets: Mapping[str, str]) -> dict[str, Any]:
    """The output for what an action gave. It did run, so a result that can't be used leaves its outcome in doubt."""
    fields = stage.output
    if not isinstance(given, dict) and fields:
        shown = f"It gave: {one_line(mask(str(given), secrets), 300) or 'nothing'}"
        raise Failed(f"It ran, but gave no JSON object, and the stage declares `output`. {shown}", unknown=True)
    try:
        plain = plain_data(given if isinstance(given, dict) else {"text": given})
        data: dict[str, Any] = scrub(plain, given_secrets(secrets))
        return data | check_values(fields, {name: data.get(name) for name in fields})
    except FieldError as error:
        raise Failed(f"It ran, but its output does not fit. {error}", unknown=True) from error
    except ValueError as error:
        raise Failed(f"It ran, but its output {error}.", unknown=True) from error


def _question(stage: EffectStage, earlier: EarlierEffect, elsewhere: str | None) -> str:
    """`elsewhere` says how the stored effect differs from this one, if it is another workspace's or command's."""
    before = earlier.effect.origin + (f", {elsewhere}" if elsewhere else "")
    if earlier.outcome == "done":
        choices = "Answer done to keep that result, retry to run it again, or fail."
        key = f" (key {earlier.key})" if stage.idempotency_key else ""
        return f"{stage.name} was already done{key} {before}. {choices}"
    if earlier.outcome == "failed":
        return f"{stage.name} was run {before}, and failed. It may have had its effect all the same. {_LOOK}"
    started = f"{stage.name} was started before (key {earlier.key}{f', {elsewhere}' if elsewhere else ''})"
    return f"{started} and gave no result, so it may or may not have had its effect. {_LOOK}"
