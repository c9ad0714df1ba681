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
from handrail.chat.events import CallFinished, HostJoined, Replied
from handrail.insight.replay.inputs import recorded_inputs
from handrail.run import events as e
from handrail.run import inputs as i
from handrail.run.decide import decide
from handrail.run.fold import Runs, as_of
from handrail.run.limits import spent_budget
from handrail.workflow import kinds as k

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
        self._spent: dict[str, str | None] = {}
        """For each thread, the budget that was used up when its agent last acted."""
        self._at = 0.0

    def take(self, commit: list[Event]) -> Difference | None:
        self._at = commit[0].at
        if difference := self._check_limits(commit):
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
            case e.RunStarted() | e.RunResumed():
                self._spent.clear()
            case Replied(thread=thread) | CallFinished(thread=thread) if run := self._runs.live:
                self._spent[thread] = spent_budget(as_of(run, event.at))

    def _check_limits(self, commit: list[Event]) -> Difference | None:
        """An agent's reply is a difference if the rules would have stopped the run before asking for it."""
        run = self._runs.live
        if run is None or self._only not in (None, run.id):
            return None
        for event in commit:
            if isinstance(used := event.fact, ModelUsed) and used.purpose == "reply":
                visit = next((it for it in run.active.values() if it.thread == used.thread and not it.error), None)
                if (
                    visit
                    and visit.ready
                    and isinstance(visit.stage, k.GatedStage)
                    and not (self._hosted and visit.is_chat)
                ):
                    # Other branches go on spending while a reply is written, so the budget counts as it was before.
                    stop = [it for it in _moves(decide(run, i.NextReply(visit.id))) if _is_out_of_rounds(it)]
                    if not stop and (spent := self._spent.get(used.thread)):
                        stop = _moves(decide(run, i.Stop("budget", spent)))
                    if stop:
                        where = {"seq": event.seq, "run_id": run.id, "stage": visit.stage.id}
                        return Difference(**where, recorded=_shown(used), today=_shown(stop[0]))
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
        """What the rules make of a tick, which leaves no mark of its own, and then of the recorded input."""
        started = next((it for it in recorded[:2] if isinstance(it, e.RunStarted)), None)
        if started and (parent := self._runs.all.get(started.parent or "")):
            revision = i.GiveFeedback(started, repeat_effects=True) if started.feedback else i.Amend(started)
            yield _moves(decide(as_of(parent, self._at), revision))
        elif isinstance(first := recorded[0], e.RunStarted):
            yield _moves(decide(None, i.Start(first)))
        elif run := self._runs.all.get(first.run_id):
            run = as_of(run, self._at)
            yield _moves(decide(run, i.Tick()))
            refusal = None
            for given in recorded_inputs(run, recorded, self._requests):
                try:
                    yield _moves(decide(run, given))
                except HandrailError as error:
                    refusal = error
            if refusal:
                raise refusal


def _agree(today: Fact, recorded: Fact | None) -> bool:
    """The wording of an error is no part of a move."""
    if today == recorded:
        return True
    if recorded is None or type(today) is not type(recorded):
        return False
    new, old = (getattr(it, "retry_at", None) or 0 for it in (today, recorded))
    rest = [it.model_dump(mode="json", exclude={"detail", "retry_at"}) for it in (today, recorded)]
    return abs(new - old) <= _ROUNDING and rest[0] == rest[1]


def _is_out_of_rounds(fact: Fact) -> bool:
    return isinstance(fact, e.RunEnded) and fact.reason == "max_rounds"


def _moves(facts: Sequence[Fact]) -> list[e.RunFact]:
    return [fact for fact in facts if isinstance(fact, e.RunFact)]


def _shown(fact: Fact) -> dict[str, Any]:
    bulky = {"run_id", "workflows", "agents", *["workflow"] * isinstance(fact, e.RunStarted)}
    return {"type": fact.TYPE, **fact.model_dump(mode="json", exclude_defaults=True, exclude=bulky)}
