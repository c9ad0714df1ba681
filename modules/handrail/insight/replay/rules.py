"""A log, put through today's rules.

What came from outside is taken from the record: reports, exit codes, verdicts, answers, failures, stops and the time.
Every move that follows from those is worked out again by `decide`, and must be the one that was logged.
"""

from collections.abc import Iterator, Sequence
from itertools import groupby, zip_longest
from typing import Any

from handrail.base.errors import HandrailError
from handrail.base.events import Event, Fact, ModelUsed
from handrail.base.requests import Requests
from handrail.base.values import Value
from handrail.chat.events import CallFinished, HostJoined
from handrail.insight.replay.inputs import recorded_inputs, revision_in
from handrail.run import events as e
from handrail.run.decide import decide
from handrail.run.fold import Runs, as_of
from handrail.run.inputs import NextReply
from handrail.run.record import visit_on
from handrail.run.state import Run
from handrail.workflow.kinds import GatedStage

_ROUNDING = 0.001
"""Seconds by which the time of an event may be off once it has been through a dump as SQL."""


class Difference(Value):
    seq: int
    run_id: str
    stage: str | None
    recorded: dict[str, Any] | None
    """None where the rules make a move that the log lacks."""
    today: dict[str, Any] | None
    """None where the rules make no move, or refuse."""
    refusal: str | None = None


class Replayed(Value):
    same: bool
    checked: int
    """The runs' events that agree, up to any difference."""
    difference: Difference | None = None


def replay(events: Sequence[Event], run_id: str | None = None) -> Replayed:
    """With `run_id`, the conversation's other runs are taken as they are."""
    replayer = _Replayer(run_id)
    for _, commit in groupby(events, lambda event: event.at):
        if difference := replayer.take(list(commit)):
            return Replayed(same=False, checked=replayer.checked, difference=difference)
    return Replayed(same=True, checked=replayer.checked)


class _Replayer:
    def __init__(self, only: str | None) -> None:
        self.checked = 0
        self._only = only
        self._runs, self._requests = Runs(), Requests()
        self._hosted = False
        self._before_reply: dict[str, Run] = {}
        """The run as it was when each visit's agent last acted. Other branches go on spending while it replies."""
        self._at = 0.0

    def take(self, commit: list[Event]) -> Difference | None:
        self._at = commit[0].at
        if difference := self._check_replies(commit):
            return difference
        moves, folded = [event for event in commit if isinstance(event.fact, e.RunFact)], 0
        while moves:
            if self._only is None or any(self._only == getattr(it.fact, "run_id", None) for it in moves):
                count, difference = self._explain(moves)
                self.checked += count
                if difference:
                    return difference
            else:
                count = len(moves)
            last, moves = moves[count - 1].seq, moves[count:]
            while folded < len(commit) and commit[folded].seq <= last:
                self._fold(commit[folded])
                folded += 1
        for event in commit[folded:]:
            self._fold(event)
        return None

    def _fold(self, event: Event) -> None:
        self._runs.apply(event)
        self._requests.apply(event)
        match event.fact:
            case HostJoined():
                self._hosted = True
            case e.RunStarted() | e.RunResumed() if run := self._runs.live:
                self._before_reply = dict.fromkeys(run.active, run)
            case e.StageErrored(visit=name):
                self._before_reply.pop(name, None)
            case ModelUsed(thread=thread, purpose="reply") | CallFinished(thread=thread) if run := self._runs.live:
                if visit := visit_on(run, thread):
                    self._before_reply[visit.id] = as_of(run, event.at)

    def _check_replies(self, commit: list[Event]) -> Difference | None:
        """Each reply of a stage's agent says that a `NextReply` did not stop the run. A host asks for none."""
        run = self._runs.live
        for event in commit if run and self._only in (None, run.id) else ():
            visit = run.replying(event.fact) if run and isinstance(event.fact, ModelUsed) else None
            if not (visit and visit.ready and isinstance(visit.stage, GatedStage)) or (self._hosted and visit.is_chat):
                continue
            if (then := self._before_reply.get(visit.id)) and (stop := _moves(decide(then, NextReply(visit.id)))):
                where = {"seq": event.seq, "run_id": then.id, "stage": visit.stage.id}
                return Difference(**where, recorded=_shown(event.fact), today=_shown(stop[0]))
        return None

    def _explain(self, moves: list[Event]) -> tuple[int, Difference | None]:
        """How many of the moves the next input accounts for, or where today's rules depart from them."""
        recorded = _moves([event.fact for event in moves])
        at, expected, refusal = 0, None, None
        try:
            for today in self._decisions(recorded):
                pairs = enumerate(zip_longest(today, recorded[: len(today)]))
                differs = next((n for n, (new, old) in pairs if not _agree(new, old)), None)
                if today and differs is None:
                    return len(today), None
                if differs is not None and (differs > at or expected is None):
                    at, expected = differs, today[differs]
        except HandrailError as error:
            refusal = None if expected else str(error)
        first, logged = recorded[0], recorded[at] if at < len(recorded) else None
        return at, Difference(
            seq=moves[at].seq if logged else moves[-1].seq + 1,
            run_id=(logged or first).run_id,
            stage=next((it.stage for it in (logged, expected, first) if isinstance(it, e.VisitFact)), None),
            recorded=_shown(logged) if logged else None,
            today=_shown(expected) if expected else None,
            refusal=refusal,
        )

    def _decisions(self, recorded: list[e.RunFact]) -> Iterator[list[e.RunFact]]:
        """What the rules make of each input that the log allows. A refusal is raised once the others were tried."""
        revised = revision_in(recorded)
        run = self._runs.all.get((revised and revised.parent) or recorded[0].run_id)
        run, refusal = run and as_of(run, self._at), None
        for given in recorded_inputs(run, recorded, self._requests):
            try:
                yield _moves(decide(run, given))
            except HandrailError as error:
                refusal = error
        if refusal:
            raise refusal


def _agree(today: Fact, recorded: Fact | None) -> bool:
    """The wording of an error, or of a stage's name, is no part of a move."""
    if today == recorded:
        return True
    if recorded is None or type(today) is not type(recorded):
        return False
    new, old = (getattr(it, "retry_at", None) or 0 for it in (today, recorded))
    rest = [it.model_dump(mode="json", exclude={"detail", "name", "retry_at"}) for it in (today, recorded)]
    return abs(new - old) <= _ROUNDING and rest[0] == rest[1]


def _moves(facts: Sequence[Fact]) -> list[e.RunFact]:
    return [fact for fact in facts if isinstance(fact, e.RunFact)]


def _shown(fact: Fact) -> dict[str, Any]:
    bulky = {"run_id", "workflows", "agents", *["workflow"] * isinstance(fact, e.RunStarted)}
    return {"type": fact.TYPE, **fact.model_dump(mode="json", exclude_defaults=True, exclude=bulky)}
