"""What the world and its people gave a run, to be given again to a shadow of it. Each result is served once."""

import json
from collections import Counter, defaultdict, deque
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any, Literal

from handrail.base.events import Event
from handrail.base.requests import Answer, Answered, Request, Requested
from handrail.base.values import Value
from handrail.chat.events import CallFinished, PromptFixed
from handrail.chat.thread import Threads
from handrail.gate.signed_files import is_change_key
from handrail.llm.messages import ToolResult, ToolSpec
from handrail.run import events as e
from handrail.run import inputs as i
from handrail.run.fold import Runs
from handrail.run.gate import TESTS, next_recheck, next_step
from handrail.run.state import Run, Visit
from handrail.stages.done_before import storage_key
from handrail.store.effects import Effect
from handrail.tools.tool import unquoted
from handrail.workflow.kinds import GatedStage

Kind = Literal["stage", "check", "call", "answer"]
Result = e.StageFinished | e.StageErrored | e.CheckRan | e.TestsRan | e.TestsAnswered | ToolResult

_NEVER_RAN = ("bad_arguments", "stale_call", "tool_not_allowed", "unknown_tool", "run_done")


class Missing(Value):
    """Something that the shadow asked for and the record lacks. It was not performed."""

    kind: Kind
    what: str
    """The command, the tool, or what a person was asked."""
    arguments: dict[str, Any] = {}


class Recording:
    def __init__(self, events: Sequence[Event], first_id: str, after: int = 0) -> None:
        """Collect what a run and its revisions were given, from the event after number `after`."""
        self.missing: list[Missing] = []
        self.tools: dict[str, ToolSpec] = {}
        """Every tool that the conversation's agents were offered."""
        self.done_before: dict[str, Effect] = {}
        """The effects that other runs had had, by their keys in a scratch store."""
        self._results: defaultdict[str, deque[Result]] = defaultdict(deque)
        self._answers: defaultdict[tuple[object, ...], list[tuple[Request, Answer]]] = defaultdict(list)
        self._resumes = Counter[tuple[object, ...]]()
        self._begun: dict[str, str] = {}
        self._asked: dict[str, tuple[tuple[object, ...], Request]] = {}
        runs, threads = Runs(), Threads()
        for event in events:
            fact = event.fact
            run = runs.all.get(fact.run_id) if isinstance(fact, e.RunResumed) else runs.live
            if isinstance(fact, PromptFixed):
                self.tools |= {spec.name: spec for spec in fact.tools}
            elif run and run.first_id == first_id and event.seq > after:
                self._note(run, threads, event)
            runs.apply(event)
            threads.apply(event)

    def take(self, kind: Kind, what: str, arguments: Mapping[str, Any] = {}) -> Result | None:
        results = self._results[_key(kind, what, arguments)]
        return results.popleft() if results else None

    def lacks(self, kind: Kind, what: str, arguments: Mapping[str, Any] = {}) -> str:
        """Note what is missing, and return the words for whoever asked for it."""
        if (missing := Missing(kind=kind, what=what, arguments=dict(arguments))) not in self.missing:
            self.missing.append(missing)
        return "Not performed: this is a replay, and the record has no result for it."

    def tested(self, visit: Visit, stage: GatedStage) -> i.VisitInput:
        """The next outcome of that stage's `tests`. A waiver that was given is part of the result after it."""
        match self.take("check", *_gate(stage)):
            case e.TestsRan(summary=summary):
                return i.TestsResult(visit.id, summary)
            case e.TestsAnswered() as it:
                return i.TestsAnswer(visit.id, False, it.by, it.text, it.changes, it.files, it.tests, it.waiver)
        return i.Failure(visit.id, self.lacks("check", *_gate(stage)))

    def answer(self, run: Run, request: Request) -> Answer | None:
        """The next answer that was given at that stage; among several, one that was about the same data."""
        given = self._answers[_place(run, request)]
        same = next((n for n, (asked, _) in enumerate(given) if asked.values == request.values), 0)
        return given.pop(same)[1] if given else None

    def resumes(self, run: Run) -> bool:
        """Whether a person resumed the run when it stopped there for that reason."""
        self._resumes[_stop(run)] -= 1
        return self._resumes[_stop(run)] >= 0

    def _note(self, run: Run, threads: Threads, event: Event) -> None:
        match fact := event.fact:
            case e.EffectStarted() | e.EffectReused() if visit := run.active.get(fact.visit):
                self._begun[visit.id] = _effect(visit, getattr(fact, "arguments", visit.arguments))
            case e.StageFinished() | e.StageErrored() if key := self._begun.pop(fact.visit, None):
                self._results[key].append(fact)
                if isinstance(fact, e.StageFinished) and (visit := run.active.get(fact.visit)):
                    self._note_reuse(run, visit, fact.report.output)
            case e.CheckRan():
                self._results[_key("check", fact.command, {})].append(fact)
            case e.TestsRan() | e.TestsAnswered(approved=False) if visit := run.active.get(fact.visit):
                owner = visit if _is_own(run, visit) or not (due := next_recheck(run, visit)) else due.done.visit
                self._results[_key("check", *_gate(owner.gated))].append(fact)
            case e.FilesDiffered() if visit := run.active.get(fact.visit):
                self._forget_voided(visit, fact)
            case CallFinished(result=result) if result.error not in _NEVER_RAN:
                call = threads[fact.thread].open_calls[0].wire
                schema = self.tools[call.name].parameters if call.name in self.tools else {}
                with suppress(ValueError):
                    if isinstance(given := unquoted(json.loads(call.arguments.strip() or "{}"), schema), dict):
                        self._results[_key("call", call.name, given)].append(result)
            case Requested(request=request) if not (is_change_key(fact.key) or request.topic):
                self._asked[request.id] = _place(run, request), request
            case Answered() if asked := self._asked.get(fact.request_id):
                self._answers[asked[0]].append((asked[1], fact.answer))
            case e.RunResumed():
                self._resumes[_stop(run)] += 1

    def _forget_voided(self, visit: Visit, fact: e.FilesDiffered) -> None:
        """Nobody changes a shadow's files under its gates, so it takes each step only once."""
        at = visit.at_gate
        for ran in (*at.checks, at.tests, *at.rechecks) if {"checks", "tests"} & {*fact.voids} else ():
            if isinstance(ran, e.CheckRan | e.TestsRan) and (
                results := next((it for it in self._results.values() if ran in it), None)
            ):
                results.remove(ran)
        if "sign-off" in fact.voids:
            del self._answers[visit.stage.id, "approval", False][-1:]

    def _note_reuse(self, run: Run, visit: Visit, output: dict[str, Any]) -> None:
        if visit.done_before and visit.effect_key and (past := visit.effect) and past.run_id != run.id:
            key = storage_key(None, run.definition(visit.scope).workflow.name, past.stage, visit.effect_key)
            self.done_before[key] = Effect(past.run_id, output, past.at, past.arguments)


def _is_own(run: Run, visit: Visit) -> bool:
    """Whether the `tests` that are due are the visit's own, and not those of a finished one."""
    return isinstance(visit.stage, GatedStage) and next_step(run, visit) is TESTS


def _gate(stage: GatedStage) -> tuple[str, dict[str, Any]]:
    """A result counts only for a gate that asks the same."""
    assert stage.tests
    return f"the tests of {stage.id}", stage.tests.model_dump(mode="json", exclude_defaults=True, exclude={"timeout"})


def _effect(visit: Visit, arguments: Mapping[str, Any]) -> str:
    return _key("stage", visit.effect_stage.effect, arguments)


def _key(kind: Kind, what: str, arguments: Mapping[str, Any]) -> str:
    return json.dumps([kind, what, dict(arguments)], sort_keys=True, default=str)


def _place(run: Run, request: Request) -> tuple[object, ...]:
    return request.stage or (run.chat.stage.id if run.chat else None), request.kind, request.strict


def _stop(run: Run) -> tuple[object, ...]:
    return run.visit.stage.id if run.active else None, run.end.reason if run.end else None
