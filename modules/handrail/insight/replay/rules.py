"""A log, put through today's rules.

What came from outside is taken from the record: reports, exit codes, verdicts, answers, failures, stops and the time.
Every move that follows from those is worked out again by `handrail.run`, and must be the one that was logged.
"""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import groupby, zip_longest
from typing import Any

from handrail.base.errors import HandrailError
from handrail.base.events import Event, Fact, ModelUsed
from handrail.base.requests import WORKFLOW_SCOPE, Requests
from handrail.base.values import Value
from handrail.chat.events import CallFinished, Replied
from handrail.chat.host_events import HostJoined
from handrail.chat.loop import TurnLimitError
from handrail.run import events as e
from handrail.run import feedback, revision, rules
from handrail.run.advance import advance, next_deadline
from handrail.run.fold import Runs, as_of
from handrail.run.moves import Moves
from handrail.run.state import Run, Visit
from handrail.workflow import kinds as k

_ROUNDING = 0.001
"""Seconds by which the time of an event may be off once it has been through a dump as SQL."""
_WORDING = {"detail", "name", "kind", "retry_at", "taken_back"}
"""Fields that are no part of a move, or that the earliest logs lack."""
_GIVE_RESULTS = (k.EffectStage, k.HumanStage, k.EvidenceStage, k.ReportStage)
_MAY_FAIL = (*_GIVE_RESULTS, k.AgentStage, k.ReviewStage)

Decision = Callable[[], Sequence[Fact]]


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
        self._spent: dict[str, list[Fact]] = {}
        """For each thread, the stop that the budget called for when its agent last acted."""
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
                self._spent[thread] = rules.over_budget(as_of(run, event.at))

    def _check_limits(self, commit: list[Event]) -> Difference | None:
        """An agent's reply is a difference if the rules would have stopped the run before asking for it."""
        run = self._runs.live
        if run is None or self._only not in (None, run.id):
            return None
        for event in commit:
            if isinstance(used := event.fact, ModelUsed) and used.purpose == "reply":
                visit = next((it for it in run.active.values() if it.thread == used.thread and not it.error), None)
                if visit and isinstance(visit.stage, k.GatedStage) and not (self._hosted and visit.is_chat):
                    # Other branches go on spending while a reply is written, so the budget counts as it was before.
                    stop = [it for it in _moves(rules.limit_reached(run, visit)) if _is_out_of_rounds(it)]
                    if stop := stop or _moves(self._spent.get(used.thread, [])):
                        where = {"seq": event.seq, "run_id": run.id, "stage": visit.stage.id}
                        return Difference(**where, recorded=_shown(used), today=_shown(stop[0]))
        return None

    def _explain(self, moves: list[Event]) -> tuple[int, Difference | None]:
        """How many of the moves one decision accounts for. If none fits, the difference from the one nearest to it."""
        recorded = _moves([event.fact for event in moves])
        first, longest = recorded[0], 0
        nearest: tuple[int, e.RunFact | None, str | None] = (0, None, None)
        for decide in self._decisions(first, recorded):
            try:
                today = _moves(decide())
            except HandrailError as refusal:
                nearest = nearest if any(nearest) else (0, None, str(refusal))
                continue
            pairs = enumerate(zip_longest(today, recorded[: len(today)]))
            if (at := next((n for n, (new, old) in pairs if not self._agree(new, old)), None)) is None:
                # A container's timeout begins like a failure of the stage within it, so the longest fit counts.
                if (longest := max(longest, len(today))) == len(recorded):
                    break
            elif at > nearest[0] or not any(nearest):
                nearest = (at, today[at], None)
        if longest:
            return longest, None
        at, expected, refusal_text = nearest
        logged = recorded[at] if at < len(recorded) else None
        return at, Difference(
            seq=moves[at].seq if logged else moves[-1].seq + 1,
            run_id=(logged or first).run_id,
            stage=next((it.stage for it in (logged, expected, first) if isinstance(it, e.VisitFact)), None),
            recorded=_shown(logged) if logged else None,
            today=_shown(expected) if expected else None,
            refusal=refusal_text,
        )

    def _agree(self, today: Fact, recorded: Fact | None) -> bool:
        if today == recorded:
            return True
        if recorded is None or type(today) is not type(recorded):
            return False
        new, old = (getattr(it, "retry_at", None) or 0 for it in (today, recorded))
        if abs(new - old) > _ROUNDING:
            return False
        wording = _WORDING - {"kind"} if isinstance(today, e.ScopeOpened) else _WORDING
        return today.model_dump(mode="json", exclude=wording) == recorded.model_dump(mode="json", exclude=wording)

    def _decisions(self, first: e.RunFact, recorded: list[e.RunFact]) -> Iterator[Decision]:
        """Whatever may have led to a commit that begins so, the likeliest first."""
        started = next((it for it in recorded[:2] if isinstance(it, e.RunStarted)), None)
        if started and (parent := self._runs.all.get(started.parent or "")):
            revise = partial(feedback.revise, repeat_effects=True) if started.feedback else revision.amend
            yield partial(revise, as_of(parent, self._at), started)
        elif isinstance(first, e.RunStarted):
            yield partial(rules.start, first)
        elif run := self._runs.all.get(first.run_id):
            run = as_of(run, self._at)
            if passed := next((it for it in recorded if isinstance(it, e.StageFinished) and it.by), None):
                yield partial(rules.override, run, passed.report.route, passed.by or "")
            elif isinstance(first, e.RunResumed):
                yield partial(rules.resume, run, fresh=first.fresh)
            elif run.live:
                if isinstance(first, e.VisitFact | e.Addressed) and (visit := run.active.get(first.visit)):
                    yield from self._at_visit(run, visit, first, recorded)
                elif isinstance(first, e.RunEnded):
                    yield from self._stops(run, first)
                elif isinstance(first, e.RunSettled):
                    yield partial(self._settle, run, first)
                yield lambda: advance(run).facts

    def _at_visit(self, run: Run, visit: Visit, fact: Fact, recorded: list[e.RunFact]) -> Iterator[Decision]:
        stage = visit.stage
        match fact:
            case e.StageSurveyed() | e.Routed() | e.EffectReused() | e.Addressed() | e.Worked():
                yield lambda: [fact]
            case e.StageErrored(detail=detail, unknown=unknown) if visit.ready and isinstance(stage, _MAY_FAIL):
                fail = partial(_fail, run, visit, detail, unknown=unknown)
                yield fail
                if isinstance(stage, k.EffectStage) and (stage.confirm or stage.idempotency_key):
                    yield partial(fail, retry=False)
            case _ if isinstance(stage, k.GatedStage):
                yield partial(self._at_gate, run, visit, fact)
            case e.ReviewStarted() if isinstance(stage, k.ReviewStage):
                yield lambda: [fact]
            case e.Reviewed(passed=True) if isinstance(stage, k.ReportQaStage):
                files = next((it.report.output for it in recorded if isinstance(it, e.StageFinished)), {})
                yield lambda: Moves(run).add(fact).done(visit, fact.feedback or "Passed.", files, verdict="pass").facts
            case e.Reviewed() if isinstance(stage, k.ReviewStage):
                yield lambda: rules.settle_review(Moves(run), visit, stage, fact).facts
            case e.EffectStarted() if isinstance(stage, k.EffectStage):
                key = f"{run.id}:{visit.id}:{visit.tries}:confirm"
                yield lambda: self._approved(key, [fact]) if key in self._requests.ids else [fact]
            case e.ReportRefused(feedback=reason) if isinstance(stage, k.HumanStage | k.EffectStage):
                back = stage.reject_to if isinstance(stage, k.HumanStage) else None
                yield lambda: Moves(run).send_back(visit, "person", reason, back).facts
            case e.StageFinished(report=report) if isinstance(stage, _GIVE_RESULTS):
                yield partial(self._finish, run, visit, report)

    def _at_gate(self, run: Run, visit: Visit, fact: Fact) -> Sequence[Fact]:
        match fact:
            case e.ReportMade(key=key, report=report):
                return [rules.receive_report(run, visit, key, report.summary, report.route, None, report.output)]
            case e.Reminded():
                return rules.on_silence(run, visit)
            case e.ReportRefused():
                return rules.refuse(run, visit, fact.by, fact.feedback)
            case e.Reviewed() if visit.attempt and visit.attempt.reviewing:
                return [fact]
        step, attempt = rules.next_step(run, visit), visit.attempt
        assert attempt is not None
        match fact, step:
            case e.CheckRan(), "checks" if due := visit.gated.checks[len(attempt.checks) :]:
                return [fact.model_copy(update={"command": due[0].run})]
            case e.ReviewStarted(), "review":
                return [fact]
            case e.SignedOff(), "approval":
                in_advance = run.approver_in_advance(visit.place)
                return [fact] if in_advance else self._approved(f"{attempt.key}:sign-off", [fact])
        return rules.finish(run, visit)

    def _finish(self, run: Run, visit: Visit, report: e.Report) -> Sequence[Fact]:
        facts = Moves(run).done(visit, report.summary, report.output).facts
        if isinstance(visit.stage, k.HumanStage) and not run.approver_in_advance(visit.place):
            return self._approved(f"{run.id}:{visit.id}:{visit.tries}:human", facts)
        return facts

    def _approved(self, key: str, facts: Sequence[Fact]) -> Sequence[Fact]:
        answer = self._requests.answers.get(self._requests.ids.get(key, ""))
        if not (answer and answer.approve):
            raise rules.Refusal("gate_shut", "Nobody has approved it.")
        return facts

    def _stops(self, run: Run, end: e.RunEnded) -> Iterator[Decision]:
        detail, working = end.detail or "", [it for it in run.active.values() if isinstance(it.stage, k.GatedStage)]
        if end.reason in ("paused", "cancelled", "error") or TurnLimitError.explains(detail):
            yield partial(rules.stop, run, end.reason or "error", detail, end.by)
        elif end.reason == "idle":
            yield from (partial(rules.on_silence, run, visit) for visit in working)
        else:
            yield from (partial(rules.limit_reached, run, visit) for visit in working)
            yield partial(rules.over_budget, run)

    def _settle(self, run: Run, settled: e.RunSettled) -> Sequence[Fact]:
        """Until a person has allowed the workflow its access, nothing moves."""
        if any((request.scope or "").startswith(WORKFLOW_SCOPE) for request in self._requests.own):
            return [settled]
        return advance(run).facts or [e.RunSettled(run_id=run.id, wake_at=next_deadline(run))]


def _fail(run: Run, visit: Visit, detail: str, **how: bool) -> list[Fact]:
    return Moves(run).fail(visit, detail, **how).facts


def _is_out_of_rounds(fact: Fact) -> bool:
    return isinstance(fact, e.RunEnded) and fact.reason == "max_rounds"


def _moves(facts: Sequence[Fact]) -> list[e.RunFact]:
    return [fact for fact in facts if isinstance(fact, e.RunFact)]


def _shown(fact: Fact) -> dict[str, Any]:
    bulky = {"run_id", "workflows", "agents", *["workflow"] * isinstance(fact, e.RunStarted)}
    return {"type": fact.TYPE, **fact.model_dump(mode="json", exclude_defaults=True, exclude=bulky)}
