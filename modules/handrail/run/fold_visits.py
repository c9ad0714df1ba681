"""The part of the fold that is about visits and scopes. A fact about a visit that is not active changes nothing."""

from collections.abc import Mapping
from typing import Any

from handrail.base.requests import PastEffect
from handrail.run import baselines, earlier_effects, spending
from handrail.run import events as e
from handrail.run.data import afresh, step_of
from handrail.run.frozen import replace
from handrail.run.phases import AtGate, Blocked, Move, Opened, after
from handrail.run.state import ROOT, Finished, Pass, Run, Scope, Signature, Spent, Visit, inside, starts_afresh
from handrail.workflow.kinds import ReviewStage

FINAL_REVIEW = ReviewStage.model_validate({"id": "final review", "kind": "review"})
_FINAL_CHECKS = FINAL_REVIEW.model_copy(update={"name": "final checks"})
_OPENED = Opened()


def apply(run: Run, fact: e.VisitFact | e.StageSkipped | e.ScopeClosed, seq: int) -> Run:
    """The run must be as of the time of the event, whose number is `seq`."""
    if isinstance(fact, e.StageOpened):
        return _open(run, fact, seq)
    if isinstance(fact, e.ScopeClosed):
        return _close_scope(run, fact)
    if isinstance(fact, e.StageSkipped):
        step = {"status": "skipped", "visits": step_of(run, fact.scope, fact.stage)["visits"]}
        skipped = (*(other for other in run.skipped if other != fact.stage), fact.stage)
        bypassed = {**run.bypassed, (run.flow(fact.scope).name, fact.stage): (fact.scope, run.spent.steps)}
        return replace(run, skipped=skipped, bypassed=bypassed, scopes=_with_steps(run, fact.scope, {fact.stage: step}))
    if (visit := run.active.get(fact.visit)) is None:
        return run
    match fact:
        case e.StageFinished():
            return _finish(run, visit, fact, seq)
        case e.ScopeOpened():
            return _open_scope(run, visit, fact, seq)
        case e.StageCancelled(taken_back=True):
            scopes = _with_steps(run, visit.scope, {visit.stage.id: visit.step_before})
            cancelled = run.cancelled.plus(replace(visit, taken_back=True))
            noted = earlier_effects.after_taking_back(run, visit)
            return _remove(run, visit, scopes, "cancelled", seq, cancelled=cancelled, earlier_effects=noted)
        case e.StageCancelled():
            scopes = _with_status(run, visit, visit.cut_off_as)
            return _remove(run, visit, scopes, visit.cut_off_as, seq, cancelled=run.cancelled.plus(visit))
        case e.StageErrored():
            return _error(run, visit, fact, seq)
        case e.EffectStarted(key=key, arguments=given):
            name = visit.stage.name
            effect = PastEffect(stage=fact.stage, name=name, run_id=run.id, at=run.clock, arguments=given, unsure=True)
            visit = replace(
                moved(visit, "act"), effects=visit.effects + 1, effect_key=key, effect=effect, effect_open=True
            )
        case e.StageSurveyed():
            run = replace(baselines.after_survey(run, visit, fact, seq), files=run.files or fact.checkpoint)
            visit = replace(visit, surveyed=seq, files=fact.checkpoint, left_out=fact.left_out)
        case e.FilesDiffered() if visit.attempt:
            visit = _after_difference(run, visit, visit.attempt, fact)
        case e.ReportMade() | e.GateReached():
            visit = replace(visit, reached_gate=seq)
        case e.CheckRan(checkpoint=str()) | e.TestsRan(checkpoint=str()):
            run = replace(run, has_checked=True)
        case e.TestsFound():
            run = replace(run, tests=fact)
        case e.TestsAnswered(approved=True):
            run = replace(run, waivers=(*run.waivers, (seq, fact)))
        case e.ChangeAnswered(approved=True):
            run = replace(run, signatures=(*run.signatures, Signature(visit, fact.changes, is_of_change=True)))
    settled = run.settled if visit.is_chat else None
    return replace(run, active={**run.active, visit.id: _change(visit, fact)}, settled=settled)


def moved(visit: Visit, move: Move, **data: Any) -> Visit:
    """The only way in which a visit's phase changes."""
    phase = after(visit.phase, move, **data)
    if visit.between_tries and move in ("work", "act", "submit"):
        visit = replace(visit, between_tries=False)
    return visit if phase is visit.phase else replace(visit, phase=phase, last_gate=visit.attempt or visit.last_gate)


def with_failure(visit: Visit, detail: str) -> Visit:
    return replace(visit, failures=(*visit.failures, detail), between_tries=True)


def tried_anew(visit: Visit, at: float) -> Visit:
    return replace(moved(visit, "retry"), since=at, tries=visit.tries + 1, opened_before=visit.opened)


def last_stage(run: Run, scope: str) -> ReviewStage:
    """Of the visit that closes a workflow. With no end conditions, it has no reviewer and is named for that."""
    return FINAL_REVIEW if run.definition(scope).workflow.end_conditions else _FINAL_CHECKS


def _open(run: Run, opened: e.StageOpened, seq: int) -> Run:
    stage = last_stage(run, opened.scope) if opened.audit else run.definition(opened.scope).workflow.stage(opened.stage)
    before = step_of(run, opened.scope, opened.stage)
    visit = Visit(
        id=opened.visit,
        stage=stage,
        scope=opened.scope,
        parent=run.scopes[opened.scope].opener,
        thread=opened.thread,
        opened_seq=seq,
        opened_at=run.clock,
        since=run.clock,
        values=opened.values,
        step_before=before,
        phase=_OPENED if opened.fault is None else Blocked(opened.fault),
        workflow=run.flow(opened.scope).name,
        within=run.scopes[opened.scope].within,
        items=opened.items,
        item=None if opened.scope == ROOT else _item_of(run, opened.scope),
        audit=opened.audit,
        ready=opened.fault is None,
        rejections=before.get("rejections", 0),
    )
    if run.unknown_outcomes and visit.ready:
        unknown = dict(run.unknown_outcomes)
        found = [unknown.pop(name) for name in earlier_effects.outcome_names(run, visit) if name in unknown]
        if left := next(iter(found), None):
            visit = replace(visit, effect_open=True, effect_key=left.effect_key, effect=left.effect)
            run = replace(run, unknown_outcomes=unknown)
    step = {"status": "running", "visits": before["visits"] + 1}
    return replace(
        run,
        active={**run.active, visit.id: visit},
        scopes=run.scopes if opened.audit else _with_steps(run, opened.scope, {opened.stage: step}),
        skipped=run.skipped and tuple(other for other in run.skipped if other != opened.stage),
        agents=_with_agent(run, visit, "running"),
        moved_seq=seq if visit.is_chat else run.moved_seq,
        spent=replace(run.spent, steps=run.spent.steps + 1),
        calls=run.calls and spending.charged(run.calls, visit.scope, Spent(steps=1)),
        settled=None,
    )


def _item_of(run: Run, scope: str) -> tuple[int, Any] | None:
    return next(((here.index, here.item) for here in run.around(scope) if here.kind == "item"), None)


def _finish(run: Run, visit: Visit, fact: e.StageFinished, seq: int) -> Run:
    report, own_flow = fact.report, run.flow(visit.scope)
    before = own_flow.vars
    overwrote = {name: before[name] for name in fact.vars if name in before}
    if visit.effect and fact.status == "done" and not fact.by:
        visit = replace(visit, effect=visit.effect.model_copy(update={"unsure": False}))
    if visit.between_tries and fact.status == "done" and fact.verdict != "override":
        visit = replace(visit, between_tries=False)
    done = Finished(
        visit=visit,
        report=report,
        verdict=fact.verdict,
        status=fact.status,
        seq=seq,
        wrote=fact.vars,
        overwrote=overwrote,
        by=fact.by,
    )
    if fact.checkpoint:
        protected = run.baselines.get(run.baseline_key(visit))
        done = replace(done, checkpoint=fact.checkpoint, inputs=own_flow.inputs, protected=protected)
        run = _after_gate(run, visit, fact, fact.checkpoint)
    if visit.audit:
        unchecked = {} if visit.scope == ROOT else run.unchecked
        return _remove(run, visit, dict(run.scopes), "done", seq, audits=run.audits.plus(done), unchecked=unchecked)
    if done.sent_back:
        run = earlier_effects.after_sending_back(run, visit)
    elif run.earlier_effects and visit.effect:
        run = replace(run, earlier_effects=earlier_effects.after_finishing(run, visit))
    scopes = _with_status(run, visit, **done.step)
    flow = scopes[visit.scope].flow
    scopes[visit.scope] = replace(scopes[visit.scope], last=done)
    if visit.stage.ends_workflow:
        scopes[flow] = replace(scopes[flow], last=done)
    if fact.vars:
        scopes[flow] = replace(scopes[flow], vars={**scopes[flow].vars, **fact.vars})
    status = "done" if fact.status == "done" else "failed"
    return _remove(run, visit, scopes, status, seq, history=run.history.plus(done))


def _after_gate(run: Run, visit: Visit, fact: e.StageFinished, checkpoint: str) -> Run:
    at, rechecked = visit.attempt, run.rechecked
    for ran in at.rechecks if at else ():
        if at and isinstance(ran, e.CheckRan | e.TestsRan) and ran.origin:
            passed_on = ran.checkpoint if at.outdated and ran.checkpoint else checkpoint
            rechecked = {**rechecked, (ran.origin.visit, ran.origin.number): Pass(passed_on, visit.reached_gate)}
    signatures = (*run.signatures, Signature(visit, fact.signed)) if fact.signed else run.signatures
    return replace(run, checkpoint=checkpoint, rechecked=rechecked, signatures=signatures)


def _remove(run: Run, visit: Visit, scopes: dict[str, Scope], status: str, seq: int, **more: Any) -> Run:
    if status != "done":
        more["unchecked"] = baselines.unchecked_after(run, [visit])
        if visit.effect_open:
            names = earlier_effects.outcome_names(run, visit)
            more["unknown_outcomes"] = {**run.unknown_outcomes, **dict.fromkeys(names, visit)}
    if visit.opened:
        scopes = {name: it for name, it in scopes.items() if it.opener != visit.id or it.detached or it.kept}
    active = dict(run.active)
    del active[visit.id]
    if visit.opened and run.calls:
        more["calls"] = spending.still_running(run.calls, scopes, active)
    agents, moved_seq = _with_agent(run, visit, status), seq if visit.is_chat else run.moved_seq
    return replace(run, active=active, scopes=scopes, agents=agents, moved_seq=moved_seq, settled=None, **more)


def _error(run: Run, visit: Visit, fact: e.StageErrored, seq: int) -> Run:
    visit = replace(visit, unjudged=visit.unjudged or visit.attempt is not None or isinstance(visit.stage, ReviewStage))
    visit = replace(with_failure(visit, fact.detail), errors=visit.errors + 1)
    visit = replace(visit, effect_open=visit.effect_open and fact.unknown)
    run = replace(run, last_error=fact.detail, settled=None, moved_seq=seq if visit.is_chat else run.moved_seq)
    if fact.retry_at is not None:
        failed = [replace(other, errors=0) for other in run.descendants(visit) if other.error]
        anew = {other.id: tried_anew(other, fact.retry_at) for other in (*failed, visit)}
        return replace(run, active={**run.active, **anew})
    active = {**run.active, visit.id: moved(visit, "fail", error=fact.detail)}
    scopes = run.scopes if visit.audit else _with_status(run, visit, "failed")
    return replace(run, active=active, scopes=scopes, agents=_with_agent(run, visit, "failed"))


def _open_scope(run: Run, visit: Visit, fact: e.ScopeOpened, seq: int) -> Run:
    scopes, name = dict(run.scopes), fact.scope
    scopes[name] = Scope(
        id=name,
        kind=fact.kind,
        flow=name if fact.kind == "flow" else scopes[visit.scope].flow,
        opener=visit.id,
        index=visit.opened,
        item=visit.items[visit.opened] if fact.kind == "item" else None,
        detached=fact.detached,
        opened_seq=seq,
        within=inside(visit, fact.kind, visit.opened),
        name=fact.workflow,
        inputs=fact.inputs,
    )
    while fact.detached and name != ROOT:
        name = name.rpartition("/")[0]
        scopes[name] = replace(scopes[name], kept=True)
    active = {**run.active, visit.id: replace(moved(visit, "work"), opened=visit.opened + 1, inputs=fact.inputs)}
    calls = {**run.calls, fact.scope: Spent()} if fact.kind == "flow" else run.calls
    run = replace(run, scopes=scopes, active=active, calls=calls, settled=None)
    if not starts_afresh(visit, fact.kind, visit.opened):
        return run
    return _start_afresh(run, visit, fact.scope if fact.kind == "pass" else visit.scope)


def _start_afresh(run: Run, holder: Visit, scope: str) -> Run:
    """The stages within `holder` are pending again, so that nothing goes on by what an earlier pass left."""
    workflow = run.definition(scope).workflow
    inner = workflow.inner_stages(holder.stage.id)
    steps = {stage: afresh(step_of(run, scope, stage)) for stage in inner}
    agents = run.agents
    if agents:
        theirs = {workflow.stage(stage).named_agent for stage in inner}
        agents = {name: it for name, it in agents.items() if it == "running" or name not in theirs}
    return replace(run, scopes=_with_steps(run, scope, steps), agents=agents)


def _close_scope(run: Run, fact: e.ScopeClosed) -> Run:
    scopes, active, calls = dict(run.scopes), run.active, run.calls
    scope = scopes.pop(fact.scope)
    if scope.kept or scope.id == ROOT:
        scopes[scope.id] = replace(scope, closed=True)
    if calls:
        calls = spending.still_running(calls, scopes, active)
    if opener := active.get(scope.opener or ""):
        active = {**active, opener.id: replace(opener, results=opener.results.plus((scope.index, scope.output)))}
    return replace(run, scopes=scopes, active=active, calls=calls, settled=None)


def _with_status(run: Run, visit: Visit, status: str, **more: Any) -> dict[str, Scope]:
    visits = step_of(run, visit.scope, visit.stage.id)["visits"]
    return _with_steps(run, visit.scope, {visit.stage.id: {"status": status, "visits": visits, **more}})


def _with_steps(run: Run, scope: str, steps: Mapping[str, Mapping[str, Any]]) -> dict[str, Scope]:
    scopes = dict(run.scopes)
    for here in run.around(scope):
        scopes[here.id] = replace(here, steps={**here.steps, **steps})
        if here.kind == "item":
            break
    return scopes


def _with_agent(run: Run, visit: Visit, status: str) -> Mapping[str, str]:
    """An agent with several visits at once is running until the last has ended."""
    if not (name := visit.stage.named_agent):
        return run.agents
    others = (other for other in run.active.values() if other.id != visit.id and not other.error)
    busy = any(other.stage.named_agent == name for other in others)
    return {**run.agents, name: "running" if busy else status}


def _change(visit: Visit, fact: e.VisitFact) -> Visit:
    attempt = visit.attempt
    match fact:
        case e.EffectReused(key=key, earlier=earlier):
            return replace(visit, effect_key=key, effect=earlier, done_before=True)
        case e.Reminded():
            return replace(visit, reminders=visit.reminders + 1)
        case e.Worked():
            return replace(visit, reminders=0)
        case e.ReportMade(key=key, report=report):
            return replace(moved(visit, "submit", key=key, report=report), last_report=report)
        case e.GateReached():
            visit = visit if attempt else moved(visit, "submit", key=visit.id, report=e.Report(summary=""))
            return _passed(visit, fact, approved=fact.checkpoint is not None)
        case e.CheckRan(origin=None) if attempt:
            return _passed(visit, fact, checks=(*attempt.checks, fact))
        case e.TestsRan(origin=None) if attempt:
            return _passed(visit, fact, tests=fact)
        case e.CheckRan() | e.TestsRan() | e.CheckSkipped() if attempt:
            return _passed(visit, fact, rechecks=(*attempt.rechecks, fact))
        case e.ReviewStarted():
            visit = visit if attempt else moved(visit, "submit", key=fact.thread, report=e.Report(summary=""))
            visit = _passed(visit, fact, reviewing=True, review_began=fact.checkpoint)
            return replace(visit, review_thread=fact.thread)
        case e.Reviewed() if not attempt:  # Code gave the verdict, so no review was started.
            return replace(visit, last_gate=AtGate("", e.Report(summary=""), review=fact))
        case e.Reviewed() if attempt and attempt.reviewing:  # What it saw was noted when it began.
            return moved(visit, "pass a step", reviewing=False, review=fact)
        case e.Reviewed():
            return _passed(visit, fact, review=fact)
        case e.SignedOff(by=by):
            return _passed(visit, fact, signed_by=by, signed=fact.signed)
        case e.ReportRefused(by=by):
            visit = replace(moved(moved(visit, "work"), "send back"), between_tries=True)
            return replace(visit, refusals=(*visit.refusals, fact), rejections=visit.rejections + (by == "reviewer"))
    return visit


def _passed(visit: Visit, fact: e.GateFact, **data: Any) -> Visit:
    """The visit after a step of its gate, which saw the fact's checkpoint."""
    if visit.attempt and fact.checkpoint:
        data["seen"] = (*visit.attempt.seen, fact.checkpoint)
    return moved(visit, "pass a step", **data)


def _after_difference(run: Run, visit: Visit, at: AtGate, fact: e.FilesDiffered) -> Visit:
    repeats = (*at.repeats, fact.cause) if fact.cause else at.repeats
    # A round in which a person has answered is no endless one.
    if "sign-off" in fact.voids and not run.approver_in_advance(visit.place):
        repeats = tuple(it for it in repeats if it != "other")
    if "review" in fact.voids or "sign-off" in fact.voids:
        visit = replace(visit, voided=(*visit.voided, fact))
        return moved(visit, "submit", key=at.key, report=at.report, repeats=repeats)
    if fact.voids:
        judged = at.review or at.reviewing or at.signed_by
        seen = (fact.checkpoint,) if judged else ()
        return moved(
            visit, "pass a step", checks=(), tests=None, rechecks=(), outdated=False, seen=seen, repeats=repeats
        )
    outdated = at.outdated or not {"sibling", "overlap", "check"}.isdisjoint(fact.by)
    return moved(visit, "pass a step", seen=(fact.checkpoint,), outdated=outdated)
