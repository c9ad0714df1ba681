"""Going from stage to stage: arriving, leaving, failing, and opening and closing scopes.

A `Moves` gathers the facts of one commit. Each move sees the run as the ones before it have left it. They all
happen at the run's `clock`, so give it the run as it stands at the time of that commit: see `fold.as_of`.
"""

import zlib
from collections.abc import Mapping
from typing import Any, Literal

from handrail.base.events import MAIN, Fact, agent_thread
from handrail.base.requests import Withdrawn
from handrail.run import events as e
from handrail.run.data import holds, value_of, values_of
from handrail.run.fold import WITHIN_RUN, Folded, preview
from handrail.run.fold_visits import apply, last_stage
from handrail.run.rechecks import kept_checks
from handrail.run.signatures import signatures
from handrail.run.state import ROOT, Run, Visit, is_within
from handrail.workflow.expressions import ExpressionError
from handrail.workflow.kinds import EngineStage, GatedStage, SomeStage

_FIRST_RETRY_SECONDS = 0.5
_LONGEST_RETRY_SECONDS = 60


class Moves:
    def __init__(self, run: Run, seq: int = 0) -> None:
        """No move depends on `seq`, the log's last event. With it, `run` is exactly what the commit will fold to."""
        self.facts: list[Fact] = []
        self.run = run
        """As the facts so far have left it."""
        self._seq = seq
        self._before_others: tuple[int, Run] | None = None

    @property
    def folded(self) -> Folded:
        return Folded(self.facts, *(self._before_others or (len(self.facts), self.run)))

    @property
    def is_done(self) -> bool:
        return bool(self.facts) and isinstance(self.facts[-1], e.RunEnded) and self.facts[-1].status == "done"

    def add(self, *facts: Fact) -> "Moves":
        for fact in facts:
            number = self._seq + len(self.facts)
            if isinstance(fact, WITHIN_RUN):
                self.run = apply(self.run, fact, number + 1)
            else:
                self._before_others = self._before_others or (len(self.facts), self.run)
                self.run = preview(self.run, [fact], number)
            self.facts.append(fact)
        return self

    def arrive(self, scope: str, stage_id: str | None, *, audited: bool = False) -> "Moves":
        """Open a visit, or at None close the scope. Stages whose `if` is false are left along their first route."""
        passed: set[str] = set()
        while stage_id is not None:
            stage = self.run.definition(scope).workflow.stage(stage_id)
            try:
                if stage_id in passed:
                    raise ExpressionError("It is in a loop whose stages are all skipped.")
                if stage.if_ is None or holds(self.run, scope, stage.if_):
                    return self._open(scope, stage, **self._data(scope, stage))
            except ExpressionError as error:
                return self._open(scope, stage, fault=str(error))
            self.add(e.StageSkipped(run_id=self.run.id, stage=stage_id, scope=scope))
            passed.add(stage_id)
            stage_id = next(iter(stage.exits), None)
        return self.close(scope, audited=audited)

    def leave(
        self,
        visit: Visit,
        report: e.Report,
        *,
        verdict: Literal["pass", "override"] | None = None,
        by: str | None = None,
        status: e.Ending = "done",
        variables: Mapping[str, Any] = {},
        audited: bool = False,
        checkpoint: str | None = None,
        signed: str | None = None,
    ) -> "Moves":
        """`audited` says that all that a final review does has been done, should the workflow end here."""
        self.finish(
            visit, report, verdict=verdict, by=by, status=status, vars=variables, checkpoint=checkpoint, signed=signed
        )
        return self.arrive(visit.scope, report.route, audited=audited or visit.audit)

    def finish(self, visit: Visit, report: e.Report, **how: Any) -> "Moves":
        """End the visit and whatever still runs within it, and go nowhere."""
        self.release(visit)
        return self.add(e.StageFinished(**self.run.where(visit), report=report, **how))

    def done(self, visit: Visit, summary: str, output: Mapping[str, Any] = {}, **how: Any) -> "Moves":
        """Leave an engine stage along its one route."""
        route = next(iter(visit.stage.exits), None)
        return self.leave(visit, e.Report(summary=summary, route=route, output=dict(output)), **how)

    def send_back(self, visit: Visit, by: e.Refuser, reason: str, to: str | None, saw: str | None = None) -> "Moves":
        """A `review` or `human` stage says no. With nowhere to go, the run stops at it."""
        self.add(e.ReportRefused(**self.run.where(visit), by=by, feedback=reason, checkpoint=saw))
        if to is None:
            return self.stop("rejected", f"Stage {visit.stage.id} was rejected. {reason}")
        return self.leave(self.run.active[visit.id], e.Report(summary=reason, route=to), status="rejected")

    def cancel(self, visit: Visit, *, taken_back: bool = False) -> "Moves":
        self.release(visit)
        return self.add(e.StageCancelled(**self.run.where(visit), taken_back=taken_back))

    def fail(self, visit: Visit, detail: str, *, unknown: bool = False, retry: bool = True) -> "Moves":
        """Try again, take `on_error`, or stay failed. `unknown`: its effect may have happened all the same."""
        stage, where = visit.stage, self.run.where(visit)
        self.withdraw(visit)
        for inner in self.run.descendants(visit):
            if not inner.error:
                self.withdraw(inner)
                self.add(e.StageErrored(**self.run.where(inner), detail=detail, unknown=True))
        if isinstance(stage, EngineStage) and retry and visit.errors < stage.retries:
            jitter = 1 + zlib.crc32(f"{self.run.id}{visit.id}{visit.errors}".encode()) % 250 / 1000
            delay = min(_FIRST_RETRY_SECONDS * 2**visit.errors, _LONGEST_RETRY_SECONDS) * jitter
            return self.add(e.StageErrored(**where, detail=detail, unknown=unknown, retry_at=self.run.clock + delay))
        self.add(e.StageErrored(**where, detail=detail, unknown=unknown))
        if isinstance(stage, EngineStage) and stage.on_error != "fail" and not self._would_dodge_gate(visit, stage):
            report = e.Report(summary=detail, route=stage.error_route or next(iter(stage.exits), None))
            return self.leave(self.run.active[visit.id], report, status="failed" if stage.error_route else "skipped")
        if visit.scope == ROOT:
            return self.stop("error", f"Stage {stage.id} failed: {detail}")
        return self.conclude()

    def give_up(self, visit: Visit, detail: str, *, unknown: bool = False, retry: bool = True) -> "Moves":
        """Fail a visit. A stage of the chat's has no retries and no `on_error`, so the run fails there."""
        return self.stop("error", detail) if visit.is_chat else self.fail(visit, detail, unknown=unknown, retry=retry)

    def stop(self, reason: e.Reason, detail: str, by: e.Actor | None = None, *, blocked: str | None = None) -> "Moves":
        run = self.run
        if not run.live:
            return self
        status: Literal["failed", "stopped"] = "failed" if reason == "error" else "stopped"
        self.add(*(Withdrawn(request_id=name) for name in run.waits))
        return self.add(e.RunEnded(run_id=run.id, status=status, reason=reason, detail=detail, by=by, blocked=blocked))

    def open_scope(self, visit: Visit, kind: e.ScopeKind, entry: str, **more: Any) -> "Moves":
        scope = f"{visit.scope}/{visit.id}.{self.run.active[visit.id].opened}"
        self.add(e.ScopeOpened(**self.run.where(visit), scope=scope, kind=kind, **more))
        return self.arrive(scope, entry)

    def close(self, scope: str, *, audited: bool = False) -> "Moves":
        run = self.run
        if scope == ROOT:
            if run.active and not run.scopes[ROOT].closed:
                self.add(e.ScopeClosed(run_id=run.id, scope=scope))
            return self.conclude(audited=audited, at_end=True)
        if run.scopes[scope].kind == "flow" and run.definition(scope).workflow.end_conditions and not audited:
            return self._open(scope, last_stage(run, scope), audit=True)
        self.add(e.ScopeClosed(run_id=run.id, scope=scope))
        return self.conclude(audited=audited) if run.scopes[ROOT].closed else self

    def end_workflow(self, visit: Visit, report: e.Report, **how: Any) -> "Moves":
        """An `end` stage ends every track of its workflow, but for those that only the run's own end waits for."""
        flow = self.run.flow(visit.scope).id
        self.finish(visit, report, **how)
        for other in list(self.run.active.values()):
            if other.scope == flow:
                self.cancel(other)
        return self if self.run.scopes[flow].closed and flow != ROOT else self.close(flow)

    def conclude(self, *, audited: bool = False, at_end: bool = False) -> "Moves":
        """Once the run's own track has ended, it ends with the last of the workers that it left running."""
        run = self.run
        if not (run.live and (at_end or run.scopes[ROOT].closed)):
            return self
        left = [visit for visit in run.active.values() if visit.parent not in run.active]
        if left:
            failed = all(visit.error for visit in left)
            return self.stop("error", f"Stage {left[0].stage.id} failed: {left[0].error}") if failed else self
        if run.unchecked or (not audited and (run.workflow.end_conditions or kept_checks(run) or signatures(run))):
            return self._open(ROOT, last_stage(run, ROOT), audit=True)
        return self.add(e.RunEnded(run_id=run.id, status="done"))

    def _open(self, scope: str, stage: SomeStage, **more: Any) -> "Moves":
        run = self.run
        visit = f"v{run.spent.steps + 1}"
        thread = ""
        if stage.uses_chat:
            thread = MAIN
        elif isinstance(stage, GatedStage):
            agent = run.start.agents.get(run.place(scope, stage.id))
            name = stage.named_agent or stage.id
            own = visit
            if agent and agent.memory == "run":
                # The tool of a one-call agent has its stage's fields, and a thread's tools are fixed.
                own = run.flow(scope).name if agent.template == "business" else run.place(scope, stage.id)
            thread = agent_thread(name, f"{run.first_id}.{own}")
        elif stage.writes_report:
            thread = agent_thread(stage.id, f"{run.id}.{visit}")
        more |= {"kind": stage.kind, "name": stage.name}
        return self.add(e.StageOpened(run_id=run.id, visit=visit, stage=stage.id, scope=scope, thread=thread, **more))

    def _data(self, scope: str, stage: SomeStage) -> dict[str, Any]:
        data: dict[str, Any] = {"values": values_of(self.run, scope, stage.with_)}
        if source := stage.item_source:
            data["items"] = value_of(self.run, scope, source)
            if not isinstance(data["items"], list):
                raise ExpressionError("`for_each` must give a list.")
        return data

    def _would_dodge_gate(self, visit: Visit, stage: EngineStage) -> bool:
        """Whether `on_error` would go on as if a gate that gave no verdict, its own or one within it, had passed."""
        failed = (self.run.active[visit.id], *self.run.descendants(visit))
        return stage.goes_on_after_error and any(it.unjudged for it in failed)

    def release(self, visit: Visit) -> None:
        """Withdraw what the visit has asked, and cancel what still runs within it."""
        self.withdraw(visit)
        for inner in self.run.descendants(self.run.active[visit.id]):
            if not self._outlives(inner, visit):
                self.withdraw(inner)
                self.add(e.StageCancelled(**self.run.where(inner)))

    def _outlives(self, inner: Visit, visit: Visit) -> bool:
        """Whether it is in a branch that `visit` itself has detached."""
        scopes = (it for it in self.run.scopes.values() if it.opener == visit.id and it.detached)
        return any(is_within(inner.scope, scope.id) for scope in scopes)

    def withdraw(self, visit: Visit) -> None:
        for name, other in self.run.waits.items():
            if other == visit.asker:
                self.add(Withdrawn(request_id=name))
