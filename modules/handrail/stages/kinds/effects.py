"""What `command` and `tool` stages share: a person's confirmation, and never having the effect twice.

An effect is logged as started before it runs. With an `idempotency_key` it is also noted in a table that all runs
share, under a lock, and its result is stored there before the run moves. Whoever finds a start with no result can't
know what happened, and asks a person, unless the stage is safe to repeat.
"""

import hashlib
import json
from collections.abc import Mapping
from contextlib import nullcontext
from dataclasses import replace
from typing import Any, Protocol

from handrail.base.errors import HandrailError
from handrail.base.events import Fact
from handrail.base.requests import Answer, Ask
from handrail.base.text import PLACEHOLDER, found_secrets, given_secrets, mask, one_line, scrub
from handrail.run.data import holds, value_of
from handrail.run.events import EffectReused, EffectStarted
from handrail.run.moves import Moves
from handrail.stages.context import RunContext
from handrail.stages.survey import is_watched, survey
from handrail.store.effects import Effect
from handrail.tools.tool import CallContext
from handrail.workflow.expressions import ExpressionError
from handrail.workflow.fields import FieldError, check_values, plain_data, written
from handrail.workflow.kinds import EffectStage

_TYPES = {bool: "boolean", int: "number", float: "number", list: "list", dict: "object"}


class Failed(HandrailError):
    def __init__(self, message: str, *, unknown: bool = False) -> None:
        """`unknown`: it may have had its effect all the same."""
        super().__init__(message)
        self.unknown = unknown


class Action(Protocol):
    """What one kind does. Both raise `Failed`."""

    what: str
    """The command or the tool, as a person is shown it."""
    arguments: dict[str, Any]
    repeatable: bool

    async def permit(self, arguments: dict[str, Any], call: CallContext) -> None: ...

    async def run(self, arguments: dict[str, Any], call: CallContext, key: str) -> object:
        """A dict, or text."""


class Once:
    """One try at one visit."""

    def __init__(self, context: RunContext, stage: EffectStage, action: Action) -> None:
        self._context = context
        self._stage = stage
        self._action = context.stand_in(action)
        self._name = f"{context.run.id}:{context.visit.id}:{context.visit.tries}"
        self._key = context.visit.effect_key or self._work_out_key()
        self._stored = self._storage_key() if stage.idempotency_key else None

    async def do(self) -> None:
        context = self._context
        if is_watched(context.run, context.visit) and not context.visit.surveyed:
            await context.commit(await survey(context, context.run, context.visit))
        async with context.store.effects.held(self._stored) if self._stored else nullcontext() as earlier:
            try:
                await self._do(earlier)
            except Failed as error:
                detail, unknown = str(error), error.unknown
                await context.decide(lambda run, it: Moves(run).fail(it, detail, unknown=unknown).facts)

    async def _do(self, earlier: Effect | None) -> None:
        context, visit = self._context, self._context.visit
        if earlier and earlier.result is not None:
            reused = EffectReused(**context.run.where(visit), key=self._key)
            await self._finish("Done before under this key, so not run again.", earlier.result, reused)
            return
        # A retry of a stage around this one is Handrail's own initiative too.
        doubt = earlier is not None or visit.effect_open or bool(visit.effects and visit.errors)
        if doubt and not (self._stage.idempotent or self._action.repeatable):
            told = await self._ask_what_happened(earlier.attempt if earlier else str(visit.effects))
            if told is not None:
                await self._store(told.fields)
                await self._finish(f"{told.by} says that it happened.", told.fields)
                return
        if (arguments := await self._confirmed()) is not None:
            await self._run(arguments)

    async def _run(self, arguments: dict[str, Any]) -> None:
        context, run, visit = self._context, self._context.run, self._context.visit
        secrets = await context.chat.find_secrets(f"{self._action.what} {arguments}")
        _require_real_values(arguments, secrets)
        call = CallContext(self._name, 0, replace(context.access(run, visit), masked=given_secrets(secrets)), self._ask)
        await self._action.permit(arguments, call)
        await context.commit(EffectStarted(**run.where(visit), arguments=arguments, key=self._key))
        await self._store(None)
        try:
            given = await self._action.run(arguments, call, self._key)
            output = stage_output(self._stage, given, context.chat.journal.secrets)
        except Failed as error:
            if self._stored and not error.unknown:
                await context.store.effects.forget(self._stored)
            raise
        await self._store(output)
        await self._finish(f"Ran {one_line(self._action.what, 200)}", output)

    async def _confirmed(self) -> dict[str, Any] | None:
        """The arguments as the person left them. None if they refused, which stops the run."""
        context, arguments, confirm = self._context, self._action.arguments, self._stage.confirm
        requests = context.person.requests
        # Once asked, the answer decides, whatever the expression would come to now.
        if not (
            f"{self._name}:confirm" in requests.ids or (confirm and holds(context.run, context.visit.scope, confirm))
        ):
            return arguments
        fields = {name: {"type": _TYPES.get(type(it), "string"), "required": False} for name, it in arguments.items()}
        prompt = f"Run {self._stage.name} with these arguments?"
        ask = Ask(kind="approval", prompt=prompt, detail=self._action.what, values=arguments, fields=fields)
        answer = await self._ask("confirm", ask)
        if answer.approve:
            return arguments | answer.fields
        reason = answer.with_text(f"Refused by {answer.by}")
        await context.decide(lambda run, visit: Moves(run).send_back(visit, "person", reason, None).facts)
        return None

    async def _ask_what_happened(self, attempt: str) -> Answer | None:
        """The answer that holds its output, if it did happen. None to run it again."""
        stage, ran_with = self._stage, self._context.visit.effect_arguments
        about = {"detail": self._action.what, "values": dict(ran_with or self._action.arguments)}
        prompt = (
            f"{stage.name} was started before (key {self._key}) and gave no result, so it may or may not have had its "
            "effect. Look, then answer: done if it did, retry to run it again, or fail."
        )
        question = Ask(kind="question", prompt=prompt, options=("done", "retry", "fail"), strict=True, **about)
        answer = await self._ask(f"unknown:{attempt}", question)
        if answer.text == "done" and stage.output:
            form = Ask(kind="form", prompt=f"What did {stage.name} give?", fields=written(stage.output), **about)
            answer = await self._ask(f"output:{attempt}", form)
        if answer.text == "retry" and answer.approve is None:
            return None
        if not (answer.approve or answer.text == "done"):
            raise Failed(f"Its outcome is unknown, and {answer.by} chose not to run it again.", unknown=True)
        return answer

    async def _ask(self, name: str, ask: Ask) -> Answer:
        return await self._context.person.ask(f"{self._name}:{name}", ask)

    async def _store(self, result: dict[str, Any] | None) -> None:
        if self._stored:
            attempt = f"{self._name}:{self._context.visit.effects}" if result is None else self._name
            await self._context.store.effects.put(self._stored, Effect(attempt, result))

    async def _finish(self, summary: str, output: dict[str, Any], *notes: Fact) -> None:
        await self._context.decide(lambda run, visit: Moves(run).add(*notes).done(visit, summary, output).facts)

    def _work_out_key(self) -> str:
        run, visit, source = self._context.run, self._context.visit, self._stage.idempotency_key
        if source is None:
            return f"{run.first_id}.{visit.id}"
        key = value_of(run, visit.scope, source)
        text = key if isinstance(key, str) else json.dumps(key, ensure_ascii=False, sort_keys=True)
        if key is None or not text.strip() or len(text) > 1000 or not text.isprintable():
            raise ExpressionError("`idempotency_key` must come to one line of 1 to 1,000 characters.")
        return text

    def _storage_key(self) -> str:
        context = self._context
        workflow = context.run.definition(context.visit.scope).workflow.name
        return hashlib.sha256(json.dumps([context.owner, workflow, self._stage.id, self._key]).encode()).hexdigest()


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
