"""Says whether a run keeps the promises that Handrail makes, without asking the rules.

The judge keeps its own books, from three sources: the workflow as plain data, each input that the rules took, and the
events that they gave for it. Of Handrail it imports only the types of those inputs and events. A broken promise is a
failed `assert`, whose message begins with the promise's name.
"""

from collections import Counter
from dataclasses import dataclass, field

from handrail.run import events as e
from handrail.run import inputs as i
from tests.net.workflows import FALSE, JOB

AGENTS, REVIEWS, EFFECTS = ("chat", "agent"), ("review", "report_qa"), ("command", "tool")
FINAL_REVIEW = {"id": "final review", "kind": "review", "next": []}
ANYWHERE = object()
"""Where a track may go next, while an amendment or feedback moves it."""

_RECHECKS = (i.CheckResult, i.TestsResult, i.TestsAnswer, i.SkipCheck)
_AT_A_JOIN = (*_RECHECKS, i.Leave)
_AT_THE_GATE = (*_AT_A_JOIN, i.ProtectedChanged, i.FilesDiffer, i.ChangeAnswer, i.ReviewStart, i.Verdict, i.Answer)
_TAKES = {
    **dict.fromkeys(AGENTS, (i.Silence, i.ToolUse, i.Report, i.BlockedReport, i.Routing, *_AT_THE_GATE)),
    **dict.fromkeys(REVIEWS, (i.ReviewStart, i.Verdict, i.ReachGate)),
    **dict.fromkeys(EFFECTS, (i.EffectStart, i.Result, i.Reuse, i.Answer)),
    **dict.fromkeys(("evidence", "report"), (i.Result,)),
    "human": (i.Answer, i.ReachGate),
}
"""Besides `_ANY_WORK`. A kind that is not listed takes no input at all, but at a join that waits for checks."""
_ANY_WORK = (i.Survey, i.TestsStart, i.NextReply, i.Failure, i.FilesDiffer, i.ChangeAnswer)
SIBLING_ROUNDS, CHECK_ROUNDS = 2, 1
"""How often checks run again for the writes of a sibling, and for those of a check."""


@dataclass(eq=False)
class Track:
    """The run's own line of stages, or a branch, a pass, an item or a call."""

    kind: str
    due: object
    """The id of the stage that it must come to next; None if it must close."""
    opener: "Visit | None" = None
    index: int = 0
    workflow: str = JOB
    detached: bool = False
    closed: bool = False
    visits: list = field(default_factory=list)
    spent: Counter = field(default_factory=Counter)
    """Of a workflow, by the keys of `budget`, since a person last gave it a fresh allowance."""
    reviewed_at: "Visit | None" = None
    """Of a workflow: the visit at which a final review passed, if no work has been done since."""

    def __post_init__(self):
        outer = self.opener.track if self.opener else None
        self.chain = (self, *outer.chain) if outer else (self,)
        self.flows = [it for it in self.chain if it.kind == "flow"]
        self.path = (*outer.path, (self.opener.stage, self.kind, self.index)) if outer else ()
        """The same for the track that does this one's work again."""


@dataclass(eq=False)
class Visit:
    id: str
    number: int
    stage: str
    track: Track
    opened_at: float
    values: dict
    tracks: list = field(default_factory=list)
    ended: str | None = None
    ended_as: int = 0
    """How many visits had ended before it."""
    goes_round: bool = False
    """It led back to an earlier stage by a `switch` or `on_error`."""
    failed: bool = False
    errors: int | None = 0
    """Since its retries were last renewed. None if the docs leave that open."""
    report: e.Report | None = None
    passed: list = field(default_factory=list)
    """The steps of the gate that this very report has passed."""
    saw: dict = field(default_factory=dict)
    """How many writes there had been when each step began: by check, `review` or `sign-off`."""
    rounds: int = 0
    """How often its checks have been voided for this report."""
    is_held: bool = False
    """It is a join that waits for checks."""
    proofs: dict = field(default_factory=dict)
    """Once it is done: for each of its checks, up to which write it is known to pass."""
    by_hand: bool = False
    found: str | None = None
    """The content of the protected file when its work began."""

    @property
    def work(self):
        """The same for visits to one stage for one item and call."""
        return tuple(step for step in self.track.path if step[1] in ("item", "flow")), self.stage


@dataclass
class Effect:
    """The latest start of one stage's effect, in one pass, item and call."""

    visit: Visit
    unknown: bool = True
    may_repeat: bool = False
    """The workflow itself has led back to it."""
    allowed: bool = False
    """A person who gave feedback agreed to have it repeated."""
    why_not: str = "nothing in the workflow leads back to it"


class Judge:
    def __init__(self):
        self._visits, self._tamperer = {}, None
        self._unfinished_before = set()
        """The stages that a run left unfinished before it was restarted."""
        self._definitions = {}
        self._stages = {FINAL_REVIEW["id"]: FINAL_REVIEW}
        self._effects, self._ever_started = {}, set()
        self._file = "0"
        self._live = False
        self._writes, self._plan, self._signatures = [], None, []
        self._ended = 0

    # What the world tells it.

    def define(self, content_hash, definition):
        self._definitions[content_hash] = definition

    def file_written(self, visit_id, content):
        """`visit_id` is None when the protected file is put back."""
        self._file, visit = content, self._open.get(visit_id)
        self._tamperer = visit if visit and self._stage(visit).get("protect") else None

    def files_written(self, visit_id, by_check, plan):
        """`visit_id` is None for the user."""
        self._writes.append((self._visits.get(visit_id), by_check))
        self._plan = plan

    def replied(self, visit_id, **spent):
        for flow in self._open[visit_id].track.flows:
            flow.spent.update(spent)

    def refused(self, given, refusal, phase):
        """`phase` is the name of the visit's phase, if the input was for one."""
        if isinstance(given, i.VisitInput) and (refusal.code == "wrong_phase" or self._is_misfit(given)):
            assert given.what in str(refusal), f"vague refusal: {refusal} does not name the input"
            assert phase in str(refusal), f"vague refusal: {refusal} does not say that the visit is {phase}"

    def took(self, given, facts, now):
        self._given, self._now, self._by_hand = given, now, isinstance(given, i.Override)
        if isinstance(given, i.VisitInput):
            assert not self._is_misfit(given), f"misfit taken: {given}"
            self._note_input(self._open[given.visit], given, facts)
        before = set(self._stages)
        for fact in facts:
            self._note_fact(fact)
        if isinstance(given, i.Amend):
            lost = set(self._stages) - before - self._still_ahead()
            assert not lost, f"change dropped: the amendment was accepted, but the run can't come to {lost}"
        if self._live:
            ends = [
                it for it in self._tracks_going_on() if not it.visits or it.visits[-1].ended not in (None, "cancelled")
            ]
            assert not ends, f"stage dropped: a track is at no stage, though {ends[0].due} is due"

    # Inputs.

    def _is_misfit(self, given):
        visit = self._open.get(given.visit)
        if visit is None or visit.failed or not self._live:
            return True
        if (kind := self._stage(visit)["kind"]) not in _TAKES:
            return not (visit.is_held and isinstance(given, (*_ANY_WORK, *_AT_A_JOIN)))
        is_final = self._stage(visit) is FINAL_REVIEW
        also = (i.ProtectedChanged, i.Result, *_RECHECKS) if is_final else ()
        if not isinstance(given, (*_ANY_WORK, *_TAKES[kind], *also)):
            return True
        return kind in AGENTS and isinstance(given, _AT_THE_GATE) and visit.report is None

    def _note_input(self, visit, given, facts):
        stage = self._stage(visit)
        match given:
            case i.Survey() if visit.found is None:
                visit.found = self._file
                if (left := self._tamperer) and left.stage == visit.stage and left not in self._open.values():
                    self._tamperer = visit
                self._first_visits.setdefault(visit.work, visit)
            case i.NextReply() if not facts:
                self._check_budgets(visit, "a model was asked")
            case i.ProtectedChanged():
                others = (it for it in self._visits.values() if it.stage == visit.stage and it.id not in self._open)
                is_first = self._first_visits.get(visit.work) is visit and all(it.ended == "done" for it in others)
                innocent = is_first and visit.found == self._file and visit.stage not in self._unfinished_before
                assert not innocent, f"false alarm: {visit.stage} is told to put back a file that is as it found it"
            case i.CheckResult(exit_code=0):
                visit.passed.append(facts[0].command)
                visit.saw[facts[0].command] = int(given.checkpoint)
            case i.TestsStart():
                assert self._baseline in (None, given.checkpoint), f"baseline moved: to {given.checkpoint}"
                self._baseline = given.checkpoint
            case i.TestsResult() if not given.summary.problem:
                gate = tests_of(self._stage(self._visits[facts[0].origin.visit] if facts[0].origin else visit))
                visit.passed.append(gate)
                visit.saw[gate] = int(given.checkpoint)
            case i.TestsAnswer(approve=True):
                assert len(facts) == 1, f"done unearned: a waiver alone led to {facts[1:]}"
            case i.SkipCheck():
                done = self._visits[facts[0].origin.visit]
                check = checks_of(self._stage(done))[facts[0].origin.number]
                assert done.proofs[check] == len(self._writes), f"stale gate: {check} was skipped"
                visit.passed.append(check)
                visit.saw[check] = len(self._writes)
            case i.ReviewStart():
                visit.saw["review"] = int(given.checkpoint)
            case i.ChangeAnswer(approve=True):
                self._signatures.append((visit, given.changes))
            case i.Verdict(passed=True):
                visit.passed.append("review")
                visit.saw.setdefault("review", int(given.checkpoint))
                if any(isinstance(it, e.Reviewed) and it.final for it in facts):
                    visit.track.flows[0 if stage is FINAL_REVIEW else -1].reviewed_at = visit
            case i.Answer(approve=True):
                visit.passed.append("sign-off")
                visit.saw |= {"sign-off": int(given.shown), "plan": given.signed}
            case i.CheckResult() | i.TestsResult() | i.TestsAnswer() | i.Verdict() | i.Answer():
                self._drop_report(visit)
            case i.Result() | i.Reuse() | i.Failure(unknown=False) if effect := self._effects.get(
                (visit.track.path, visit.stage)
            ):
                effect.unknown &= effect.visit is not visit and isinstance(given, i.Failure)
        if stage["kind"] in EFFECTS and (isinstance(given, i.Result | i.Reuse) or getattr(given, "allowed", False)):
            self._settle_other_pass(visit)
        if isinstance(given, i.Failure) and given.retryable and visit.errors is not None:
            retried = any(isinstance(it, e.StageErrored) and it.visit == visit.id and it.retry_at for it in facts)
            owed = visit.errors < stage.get("retries", 0)
            assert retried or not owed, f"retry withheld: {visit.stage} has used {visit.errors} since they were renewed"
            assert owed or not retried, f"retry unearned: {visit.stage} has used all of its retries"

    # Events.

    def _note_fact(self, fact):
        visit = self._open.get(fact.visit) if isinstance(fact, e.VisitFact) else None
        assert visit or isinstance(fact, e.StageOpened) or not isinstance(fact, e.VisitFact), f"stray event: {fact}"
        match fact:
            case e.StageOpened():
                self._opened(fact)
            case e.StageFinished():
                self._finished(visit, fact)
            case e.StageSkipped():
                stage = self._stages[fact.stage]
                assert stage.get("if") == FALSE, f"stage dropped: {fact.stage} was skipped, though its `if` holds"
                self._arrive(fact.scope, fact.stage).due = next(iter(exits(stage)), None)
            case e.ScopeOpened():
                self._track_opened(visit, fact)
            case e.ScopeClosed():
                self._close(self._arrive(fact.scope, None))
            case e.ReportMade():
                self._drop_report(visit)
                visit.report = fact.report
            case e.ReportRefused():
                self._drop_report(visit)
            case e.GateReached():
                visit.is_held = True
            case e.FilesDiffered():
                visit.rounds += not {"checks", "tests"}.isdisjoint(fact.voids)
                for step in {"review", "sign-off"} & set(fact.voids):
                    visit.saw.pop(step, None)
            case e.EffectStarted():
                self._effect_started(visit)
            case e.StageErrored():
                self._errored(visit, fact)
            case e.StageCancelled():
                self._end(visit, "cancelled")
                if fact.taken_back:
                    visit.track.due = ANYWHERE
            case e.RunStarted():
                self._started(fact)
            case e.RunResumed():
                self._resumed(fresh=fact.fresh)
            case e.RunEnded():
                self._run_ended(fact)

    def _started(self, fact):
        self._definition = self._definitions[fact.hash]
        self._stages |= {it["id"]: it for head in self._definition.values() for it in head["stages"]}
        if fact.parent is None:
            self._unfinished_before |= {it.stage for it in self._visits.values() if it.ended != "done"}
            self._root = Track("flow", self._definition[JOB]["entry"])
            self._tracks, self._visits, self._open = {"": self._root}, {}, {}
            self._first_visits, self._signatures, self._baseline = {}, [], None
            self._lead_back(self._root, may_repeat=False, why="the run was restarted")
        elif fact.feedback:
            self._take_back(fact.feedback.starts)
        self._resumed(fresh=fact.feedback is not None)

    def _take_back(self, starts):
        """Feedback undoes those visits and all that followed from them. The stages that hold them are open again."""
        root = self._root
        root.visits = [it for it in root.visits if it.stage != FINAL_REVIEW["id"]]
        root.closed, root.reviewed_at = root.closed or not any(it.ended is None for it in root.visits), None
        for start in map(self._visits.get, starts):
            track = start.track
            track.visits, track.due = [it for it in track.visits if it.number < start.number], start.stage
            track.closed = False
            while (opener := track.opener) and not track.detached:
                if track.kind == "pass":
                    del opener.tracks[track.index + 1 :]
                opener.ended, track = None, opener.track
                track.visits, track.closed = [it for it in track.visits if it.number <= opener.number], False
        self._open = {it.id: it for it in visits_in(root) if it.ended is None}
        for effect in self._effects.values():
            if self._given.repeat_effects:
                effect.allowed = True
            elif not effect.may_repeat:
                effect.why_not = "feedback led back to it"

    def _resumed(self, *, fresh):
        self._live = True
        for visit in self._open.values():
            visit.errors = 0 if fresh or visit.failed or visit.errors == 0 else None
            visit.failed = False
        for track in self._tracks.values() if fresh else ():
            track.spent.clear()

    def _run_ended(self, fact):
        self._live = False
        for visit in self._open.values():
            self._drop_report(visit)
        if fact.reason == "blocked":
            assert fact.blocked in self._open, f"stray event: {fact.blocked} is blocked, and was not at work"
        if fact.status == "done":
            assert not self._open, f"done unearned: {[it.stage for it in self._open.values()]} had not ended"
            assert self._root.closed or self._root.due in (None, ANYWHERE), f"stage dropped: {self._root.due}"
            assert not self._tamperer, f"done over tampering: {self._tamperer.stage} left a protected file changed"
            self._check_final_review(self._root)
            self._check_files_at_the_end()

    def _arrive(self, scope, stage):
        track = self._tracks[scope]
        assert track.due in (stage, ANYWHERE), f"stage dropped: the track came to {stage}, and {track.due} was due"
        return track

    def _opened(self, fact):
        track = self._arrive(fact.scope, None if fact.audit else fact.stage)
        visit = Visit(fact.visit, len(self._visits), fact.stage, track, self._now, fact.values)
        assert visit.id not in self._visits, f"stray event: {visit.id} was opened twice"
        assert fact.fault or self._stage(visit).get("if") != FALSE, f"stage unearned: the `if` of {fact.stage} is false"
        track.visits.append(visit)
        self._visits[visit.id] = self._open[visit.id] = visit
        for flow in track.flows:
            flow.spent["steps"] += not fact.audit
            flow.reviewed_at = None

    def _track_opened(self, visit, fact):
        stage, index = self._stage(visit), len(visit.tracks)
        workflow = stage.get("workflow", visit.track.workflow)
        entry = stage["branches"][index] if "branches" in stage else stage.get("body")
        track = Track(fact.kind, entry or self._definition[workflow]["entry"], visit, index, workflow, fact.detached)
        visit.tracks.append(track)
        self._tracks[fact.scope] = track

    def _close(self, track):
        track.closed = True
        if track.kind == "flow" and track.opener:
            self._check_final_review(track)

    def _errored(self, visit, fact):
        self._drop_report(visit)
        visit.failed = fact.retry_at is None
        visit.errors = None if visit.errors is None else visit.errors + 1
        for inner in () if visit.failed else self._within(visit):
            inner.errors, inner.failed = 0, False

    def _finished(self, visit, fact):
        stage, route = self._stage(visit), fact.report.route
        if fact.verdict == "override":
            assert self._by_hand, f"done unearned: nobody passed {visit.stage} by hand"
            self._by_hand, visit.by_hand = False, True
            if effect := self._effects.get((visit.track.path, visit.stage)):
                effect.unknown = False
            self._settle_other_pass(visit)
            if self._tamperer and visit.stage in (self._tamperer.stage, FINAL_REVIEW["id"]):
                self._tamperer = None
            if stage is FINAL_REVIEW:
                visit.track.reviewed_at = visit
        elif fact.status == "done":
            assert self._is_earned(visit, stage, route), f"done unearned: {visit.stage}, after {visit.passed}"
            self._check_files_seen(visit, stage)
            if isinstance(self._given, i.Tick) and stage.get("join") != "none":  # That one opens visits as it ends.
                self._check_budgets(visit, "the engine went on")
        if fact.status == "done":
            allowed = exits(stage) or [None]
        elif fact.status == "rejected":
            allowed = [stage["reject_to"]] if "reject_to" in stage else []
        else:
            on_error = stage.get("on_error", "fail") if visit.failed else "fail"
            allowed = {"fail": [], "skip": exits(stage) or [None]}.get(on_error, [on_error.removeprefix("goto:")])
        assert route in allowed, f"stage dropped: {visit.stage} ended as {fact.status} and went to {route}"
        self._end(visit, fact.status)
        visit.track.due = route
        if stage["kind"] == "end":
            visit.track.flows[0].due = None
        if (root := self._root).reviewed_at is not visit:
            root.reviewed_at = None
        if fact.status == "rejected" or not is_gated(stage, route):
            self._lead_back(visit.track, may_repeat=False, why=f"{visit.stage} sent the work back")
        elif route and (stage["kind"] == "switch" or fact.status == "failed") and self._leads(route, visit.stage):
            visit.goes_round = True
            self._lead_back(visit.track, may_repeat=True)

    def _end(self, visit, how):
        self._ended += 1
        visit.ended, visit.ended_as = how, self._ended
        del self._open[visit.id]

    def _drop_report(self, visit):
        visit.report, visit.passed, visit.saw, visit.rounds, visit.is_held = None, [], {}, 0, False
        if self._root.reviewed_at is visit:
            self._root.reviewed_at = None

    # No `done` unearned.

    def _is_earned(self, visit, stage, route):
        given, kind = self._given, stage["kind"]
        if kind in _TAKES and getattr(given, "visit", None) != visit.id:
            return False
        if kind in AGENTS:
            tampered = self._tamperer is visit
            assert not tampered, f"done over tampering: {visit.stage} passed with its own change to a protected file"
            owed = [*checks_of(stage), *["review"] * ("review" in stage), *["sign-off"] * ("approve" in stage)]
            is_through = not is_gated(stage, route) or set(owed) <= set(visit.passed)
            return isinstance(given, i.Leave) and visit.report.route == route and is_through
        if stage is FINAL_REVIEW and not self._definition[visit.track.workflow].get("end_conditions"):
            return isinstance(given, i.Result | i.Verdict)
        if kind in (*REVIEWS, "human"):
            return ("sign-off" if kind == "human" else "review") in visit.passed
        if kind in EFFECTS and isinstance(given, i.Result):
            return visit.stage in self._ever_started
        if kind in _TAKES:
            return isinstance(given, i.Result | i.Reuse)
        if kind == "wait":
            return self._has_waited(visit, stage)
        return sum(it.closed for it in visit.tracks) >= tracks_needed(stage)

    def _has_waited(self, visit, stage):
        if "seconds" in stage:
            return self._now >= visit.opened_at + stage["seconds"]
        if stage["until"].startswith("steps."):
            awaited = stage["until"].split(".")[1]
            beside = (it for track in visit.track.opener.tracks for it in track.visits)
            approved = any(it.stage == awaited and it.ended == "done" for it in beside)
            assert approved, f"another's approval: {visit.stage} went on, but {awaited} has not approved this time"
        return stage["until"] != FALSE

    def _check_final_review(self, flow):
        if self._definition[flow.workflow].get("end_conditions"):
            assert flow.reviewed_at, f"end conditions unreviewed: {flow.workflow} is done with no final review"

    def _check_budgets(self, visit, what):
        for flow in visit.track.flows:
            for unit, cap in self._definition[flow.workflow]["budget"].items():
                is_over = flow.spent[unit] > cap if unit == "steps" else flow.spent[unit] >= cap
                whose = "called workflow's" if flow.opener else "run's"
                assert not is_over, f"{whose} budget: {what} at {visit.stage}, after {flow.spent[unit]} of {cap} {unit}"

    # A gate's result belongs to the files that it saw.

    def _check_files_seen(self, visit, stage):
        if plan := visit.saw.pop("plan", None):
            self._signatures.append((visit, plan))
        for step, since in visit.saw.items():
            for writer, by_check in self._writes[since:]:
                assert by_check or writer not in (None, visit), f"stale gate: {visit.stage} left on an old {step}"
                owed = CHECK_ROUNDS if writer is visit else SIBLING_ROUNDS
                is_excused = step in ("review", "sign-off") or visit.rounds >= owed
                assert is_excused, f"stale gate: {visit.stage} did not run {step} again"
        for done in (visit, *visits_in(self._root)):
            for check in visit.saw.keys() & checks_of(self._stage(done)) if done is visit or done.proofs else ():
                others = any(writer is not visit for writer, _ in self._writes[visit.saw[check] :])
                done.proofs[check] = visit.saw[check] if others else len(self._writes)
        if stage.get("join", "none") != "none" or ("for_each" in stage and stage["max_concurrency"] > 1):
            for done in last_checked(it for track in visit.tracks if track.closed for it in standing_in(track)):
                old = (it for it in held_later(done.proofs) if done.proofs[it] < len(self._writes))
                stale = [it for it in old if it not in visit.passed]
                assert not stale, f"stale join: {visit.stage} did not run {stale} again"

    def _check_files_at_the_end(self):
        standing = list(standing_in(self._root))
        if isinstance(self._given, i.Override) and standing and standing[-1].stage == FINAL_REVIEW["id"]:
            return
        last = self._visits.get(getattr(self._given, "visit", None))
        for done in last_checked(standing):
            for check in (it["run"] for it in self._stage(done).get("checks", ()) if isinstance(it, dict)):
                is_current = done.proofs.get(check, len(self._writes)) == len(self._writes)
                assert is_current or (last and check in last.passed), f"kept check stale: {check}"
        gated = [(it, tests_of(self._stage(it))) for it in last_checked(standing) if "tests" in self._stage(it)]
        for gate in held_later(gate for done, gate in gated if gate in done.proofs):
            is_current = any(done.proofs.get(gate) == len(self._writes) for done, _ in gated)
            assert is_current or (last and gate in last.passed), f"tests stale: {gate} did not hold on the last files"
        signed = [plan for visit, plan in self._signatures if visit in standing]
        assert signed[-1:] in ([], [self._plan]), f"signed plan changed: {signed[-1]} was signed, not {self._plan}"

    # No effect repeated.

    def _effect_started(self, visit):
        stage, allowed = self._stage(visit), self._given.allowed
        assert allowed or not stage.get("confirm"), f"effect unconfirmed: {visit.stage}"
        earlier = self._effects.get(place := (visit.track.path, visit.stage))
        if earlier and not (allowed or earlier.allowed or stage.get("idempotent")):
            assert earlier.visit is not visit, f"effect repeated: {visit.stage} ran twice in one visit"
            if is_detached_again(earlier.visit, visit):
                earlier.may_repeat, earlier.unknown = True, False
            unknown = earlier.unknown and earlier.visit.values == visit.values
            assert not unknown, f"effect repeated: {visit.stage} ran again, though its outcome was unknown"
            assert earlier.may_repeat, f"effect repeated: {visit.stage} ran again unasked, and {earlier.why_not}"
        self._effects[place] = Effect(visit)
        self._ever_started.add(visit.stage)

    def _settle_other_pass(self, visit):
        """Nothing tells a loop's passes apart, so a person who decides in one may be deciding about another."""
        path, own = visit.track.path, self._effects.get((visit.track.path, visit.stage))
        if own and own.visit is visit:
            return
        alike = [it for it in self._effects if it[1] == visit.stage and _any_pass(it[0]) == _any_pass(path)]
        unknown = [it for it in alike if self._effects[it].unknown and it[0] != path]
        for place in (unknown or [it for it in alike if (not own or own.may_repeat) and it[0] > path])[-1:]:
            del self._effects[place]

    def _lead_back(self, track, *, may_repeat, why=""):
        for (path, _), effect in self._effects.items():
            if path[: len(track.path)] == track.path:
                effect.may_repeat, effect.why_not = may_repeat, why

    def _leads(self, start, goal):
        """Whether the plain way on from one stage passes the other."""
        while start and start != goal:
            start = next(iter(exits(self._stages[start])), None)
        return start == goal

    # No accepted change dropped.

    def _still_ahead(self):
        """Every stage that the run is at, or could yet come to without feedback."""
        found, ways = set(), []
        for visit in self._open.values():
            stage = self._stage(visit)
            begun = 0 if stage["kind"] == "loop" else len(visit.tracks)
            ways += [*self._entries(stage)[begun:], *ways_out(stage)]
        for name in ways:
            if name not in found:
                found.add(name)
                ways += [*self._entries(self._stages[name]), *ways_out(self._stages[name])]
        return found | {it.stage for it in self._open.values()}

    def _entries(self, stage):
        if "workflow" in stage:
            return [self._definition[stage["workflow"]]["entry"]]
        return [stage["body"]] if "body" in stage else stage.get("branches", [])

    def _tracks_going_on(self):
        inner = (it for visit in self._open.values() for it in visit.tracks)
        return [it for it in (self._root, *inner) if not it.closed]

    def _within(self, visit):
        for track in visit.tracks:
            for inner in track.visits:
                if inner.ended is None:
                    yield from (inner, *self._within(inner))

    def _stage(self, visit):
        return self._stages[visit.stage]


def visits_in(track):
    for visit in track.visits:
        yield visit
        for inner in visit.tracks:
            yield from visits_in(inner)


def standing_in(track):
    """The visits within it, without those of tracks that were cut off."""
    for visit in track.visits:
        yield visit
        for inner in visit.tracks:
            yield from standing_in(inner) if inner.closed or inner.detached else ()


def last_checked(visits):
    """Of each stage, the visit that last passed its checks or was passed by hand."""
    passed = sorted((it for it in visits if it.proofs or it.by_hand), key=lambda it: it.ended_as)
    return {it.stage: it for it in passed}.values()


def checks_of(stage):
    """Its `tests` gate counts as the last of them."""
    checks = [it["run"] if isinstance(it, dict) else it for it in stage.get("checks", ())]
    return [*checks, tests_of(stage)] if "tests" in stage else checks


def tests_of(stage):
    """Gates of one workflow that ask the same have one name, since a pass of one is a pass of the other."""
    return f"{stage['tests']['run']}, {stage['tests']['expect']}"


def held_later(checks):
    """A `red` gate asks for a failure, which later work is meant to mend."""
    return [it for it in checks if not it.endswith(", red")]


def _any_pass(path):
    return [step[:2] if step[1] == "pass" else step for step in path]


def is_detached_again(one, other):
    """Whether the workflow went round, and so started a detached branch twice. Either may be the first."""
    ones, others = ([it, *(track.opener for track in it.track.chain[:-1])][::-1] for it in (one, other))
    mine, theirs = next((mine, theirs) for mine, theirs in zip(ones, others, strict=True) if mine is not theirs)
    first, last = sorted((mine.number, theirs.number))
    went_round = any(it.goes_round for it in mine.track.visits if first <= it.number < last)
    return mine.track is theirs.track and went_round and any(it.detached for it in one.track.chain)


def exits(stage):
    """The first is the one that a skipped stage takes."""
    if stage["kind"] == "switch":
        return [stage["default"], *(case["to"] for case in stage["cases"])]
    return [route["to"] for route in stage["next"]]


def ways_out(stage):
    aside = [stage.get("reject_to"), stage.get("on_error", "").partition("goto:")[2]]
    return [*exits(stage), *filter(None, aside)]


def is_gated(stage, route):
    return all(it["gate"] for it in stage["next"] if it["to"] == route)


def tracks_needed(stage):
    """Generated loops have two items, or end after their second pass."""
    if stage["kind"] == "parallel":
        return {"all": len(stage["branches"]), "any": 1, "none": 0}.get(stage["join"], stage["join"])
    return {"loop": 2, "workflow": 1}.get(stage["kind"], 0)
