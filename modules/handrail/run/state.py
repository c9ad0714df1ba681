"""The state of a run, as frozen values. `fold.py` is the only code that makes one from another.

A scope is one track: the run's own, a branch, a pass or an item of a loop, or another workflow. While it is open it has
exactly one active visit. Its id is its parent's with a step added, so the id alone tells what lies within what.
"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from math import inf
from typing import Any, Literal, NamedTuple

from handrail.base.events import MAIN, ModelUsed, Usage
from handrail.base.requests import PastEffect
from handrail.run.events import (
    Definition,
    Ending,
    Feedback,
    FilesDiffered,
    Report,
    ReportRefused,
    RunEnded,
    RunSettled,
    RunStarted,
    ScopeKind,
    TestsAnswered,
    TestsFound,
    Where,
)
from handrail.run.frozen import frozen
from handrail.run.phases import AtGate, Blocked, Failed, Opened, Phase
from handrail.run.trail import Trail
from handrail.workflow.agents.agent import AgentSpec
from handrail.workflow.kinds import AnyStage, ContainerStage, EffectStage, GatedStage, SomeStage
from handrail.workflow.schema import Workflow

ROOT = ""

RunState = Literal["running", "waiting", "done", "stopped", "failed", "amended"]
VisitState = Literal["running", "waiting", "done", "failed", "rejected", "skipped", "cancelled", "stopped"]

Within = tuple[tuple[str, int], ...]
"""Each `for_each` item and each call of a workflow that something lies in, by stage and index, the outermost first."""


@frozen
class Visit:
    id: str
    stage: SomeStage
    scope: str
    parent: str | None
    """The visit that opened its scope."""
    thread: str
    """Of the agent that does it; empty if none does."""
    opened_seq: int
    opened_at: float
    since: float
    """When this try began, or may begin."""
    values: Mapping[str, Any]
    """What `with` came to."""
    step_before: Mapping[str, Any]
    """What expressions read of its stage until it was opened."""
    phase: Phase
    """A visit that has ended keeps the phase that it ended from."""
    workflow: str = ""
    """Whose stage it is; empty for the run's own."""
    within: Within = ()
    items: tuple[Any, ...] = ()
    item: tuple[int, Any] | None = None
    """The index and the value of the `for_each` item that it is for. Its scope has them only while it is open."""
    audit: bool = False
    """It is no stage of the file, but the final review of a workflow that the engine ended."""
    ready: bool = True
    """False if its `if` or its data could not be worked out. It never runs: another try reaches the stage anew."""
    unjudged: bool = False
    """An error has come between its work and a verdict on it."""
    taken_back: bool = False
    """An amendment cancelled it, so it does not count among its stage's visits."""
    errors: int = 0
    """Since it was last resumed. Its `retries` limit these."""
    failures: tuple[str, ...] = ()
    """Every error that it has had."""
    between_tries: bool = False
    """Its last try ended in an error or a rejection, and work has not begun again."""
    last_gate: AtGate | None = None
    """How far its latest report had come when it left the gate. It is kept for the record: no rule reads it."""
    tries: int = 0
    """Counts every fresh start, so that each asks its own questions."""
    effects: int = 0
    effect_key: str | None = None
    """Of its latest effect. A later try keeps it, though what it was worked out from may have changed."""
    effect: PastEffect | None = None
    """Its latest, with the arguments as a person may have edited them; or the one whose result it reused."""
    done_before: bool = False
    """It reused a result."""
    effect_open: bool = False
    """Its command or call was started, and nobody knows how that ended."""
    opened: int = 0
    """Scopes."""
    opened_before: int = 0
    """Of those, in earlier tries."""
    results: Trail[tuple[int, dict[str, Any]]] = field(default_factory=Trail)
    """The number and output of each scope that has closed."""
    inputs: Mapping[str, Any] = field(default_factory=dict)
    """Of the workflow that it runs."""
    messages: tuple[str, ...] = ()
    """What people have said to its agent alone."""
    blocked_seq: int = 0
    """The event at which its agent last said that it was blocked."""
    review_thread: str = ""
    """The thread of its latest reviewer."""
    rounds: int = 0
    rejections: int = 0
    reminders: int = 0
    surveyed: int = 0
    """The event that surveyed it, just before its work began; 0 until then."""
    files: str | None = None
    """The checkpoint from just before its work began, if a reviewer or a person may ask what it changed."""
    left_out: str | None = None
    """Names the digests of what that checkpoint does not hold."""
    last_report: Report | None = None
    reached_gate: int = 0
    """The event at which it last came to its gate."""
    refusals: tuple[ReportRefused, ...] = ()
    voided: tuple[FilesDiffered, ...] = ()
    """The changes of files that have voided a review or a sign-off of it."""

    @property
    def has_begun(self) -> bool:
        return not isinstance(self.phase, Opened | Blocked)

    @property
    def error(self) -> str | None:
        return self.phase.error if isinstance(self.phase, Failed) else None

    @property
    def fault(self) -> str | None:
        return self.phase.fault if isinstance(self.phase, Blocked) else None

    @property
    def attempt(self) -> AtGate | None:
        """The report that is at the gate, with what it has passed."""
        return self.phase if isinstance(self.phase, AtGate) else None

    @property
    def number(self) -> int:
        """Visits are numbered in the order in which they began."""
        return int(self.id.removeprefix("v"))

    @property
    def place(self) -> str:
        return place_of(self.workflow, self.stage.id)

    @property
    def track(self) -> tuple[Within, str]:
        """The same for a visit and those that do its work again."""
        return self.within, self.place

    @property
    def calls_after(self) -> float:
        """From which event on its thread's calls are its own. Visits that share an agent's memory take turns."""
        return self.opened_seq if self.thread == MAIN else self.surveyed or inf

    @property
    def cut_off_as(self) -> Literal["failed", "cancelled"]:
        """Its stage's status once it is cancelled."""
        return "failed" if self.error else "cancelled"

    @property
    def arguments(self) -> dict[str, Any]:
        """What its command or tool gets, unless a person edits them."""
        return {**self.effect_stage.fixed_arguments, **self.values}

    @property
    def gated(self) -> GatedStage:
        assert isinstance(self.stage, GatedStage)
        return self.stage

    @property
    def at_gate(self) -> AtGate:
        assert isinstance(self.phase, AtGate)
        return self.phase

    def for_these_files(self, name: str) -> str:
        """Names a request or a reviewer's thread anew each time that a change of files voids one."""
        return f"{name}.{len(self.voided)}" if self.voided else name

    @property
    def effect_stage(self) -> EffectStage:
        assert isinstance(self.stage, EffectStage)
        return self.stage

    def as_earlier_effect(self, output: Mapping[str, Any] | None = None) -> "EarlierEffect | None":
        """Its latest effect, for a visit or a try that would repeat it. `output` is what the visit ended with."""
        if self.effect is None or self.effect_key is None:
            return None
        if not self.effect.unsure:
            return EarlierEffect(self.effect, self.effect_key, "done", output)
        return EarlierEffect(self.effect, self.effect_key, "unknown" if self.effect_open else "failed")

    @property
    def moved_by_rules(self) -> bool:
        """Whether it needs no task. A join needs one while it is at its gate."""
        return self.stage.moved_by_rules and not isinstance(self.phase, AtGate)

    @property
    def is_chat(self) -> bool:
        return self.thread == MAIN and self.ready

    @property
    def asker(self) -> str | None:
        """What stands for it in `Run.waits`."""
        return None if self.is_chat else self.id


class Pass(NamedTuple):
    """What a check passed on."""

    checkpoint: str | None
    seq: int
    """It ran after this event."""


@frozen
class Finished:
    visit: Visit
    report: Report
    verdict: Literal["pass", "override"] | None
    status: Ending
    seq: int
    wrote: Mapping[str, Any]
    """The variables that it set."""
    overwrote: Mapping[str, Any]
    """What those of them that existed had been."""
    by: str | None = None
    """Who passed it by hand."""
    checkpoint: str | None = None
    """The files with which it left its gate."""
    inputs: Mapping[str, Any] = field(default_factory=dict)
    """The inputs of its workflow."""
    protected: "Baseline | None" = None
    """What its gate held its protected files to."""

    @property
    def went_back(self) -> bool:
        """Whether it was left along a route with `gate: false`."""
        return not is_gated(self.visit.stage, self.report.route)

    @property
    def sent_back(self) -> bool:
        """Whether it ended in a rejection, or went back."""
        return self.status == "rejected" or self.went_back

    @property
    def step(self) -> dict[str, Any]:
        """What expressions read of it, apart from `visits`."""
        visit = self.visit
        step: dict[str, Any] = {"status": self.status, "summary": self.report.summary, "output": self.report.output}
        if self.status == "rejected":
            step["rejections"] = visit.rejections
        if isinstance(visit.stage, EffectStage):
            step |= {"arguments": visit.effect.arguments if visit.effect else {}, "done_before": visit.done_before}
        return step


@frozen
class Scope:
    id: str
    kind: ScopeKind
    flow: str
    """The scope of the workflow that it is a part of, which holds `name`, `inputs` and `vars`."""
    opener: str | None = None
    index: int = 0
    item: Any = None
    opened_seq: int = 0
    """No visit within it finished before this event."""
    detached: bool = False
    """Nothing waits for it but the run's end."""
    kept: bool = False
    """A detached scope within it may still look things up here."""
    closed: bool = False
    within: Within = ()
    name: str = ""
    inputs: Mapping[str, Any] = field(default_factory=dict)
    vars: Mapping[str, Any] = field(default_factory=dict)
    steps: Mapping[str, Mapping[str, Any]] = field(default_factory=dict)
    """As expressions read them. A branch or a pass writes them to the scope around it as well."""
    last: Finished | None = None

    @property
    def output(self) -> dict[str, Any]:
        return self.last.report.output if self.last else {}


def is_gated(stage: AnyStage, route: str | None) -> bool:
    return route is None or all(allowed.gate for allowed in stage.next if allowed.to == route)


def inside(opener: Visit, kind: ScopeKind, index: int) -> Within:
    """Of a scope that the visit opens."""
    return (*opener.within, (opener.stage.id, index)) if kind in ("item", "flow") else opener.within


def starts_afresh(opener: Visit, kind: ScopeKind, index: int) -> bool:
    """Whether the stages within the visit may have run before that scope opens. An item's stages are its own."""
    is_revisit = opener.step_before["visits"] > 0
    return (is_revisit or index > 0) if kind == "pass" else kind == "branch" and is_revisit and index == 0


def is_within(scope: str, outer: str) -> bool:
    return scope == outer or scope.startswith(f"{outer}/")


@dataclass(frozen=True)
class Baseline:
    """A stage's protected files as they were when it was first entered in its workflow, pass or item."""

    globs: tuple[str, ...]
    blob: str
    taken_seq: int
    changed_only: bool = False
    """The blob lists only the files that an unfinished visit of the stage left changed."""
    until: float = inf
    """After a restart, when the old run last worked. A file that somebody else changed is then taken as it is."""


@dataclass(frozen=True)
class EarlierEffect:
    """A command or a call that was started before, and that a visit would repeat."""

    effect: PastEffect
    key: str
    outcome: Literal["done", "failed", "unknown"]
    output: Mapping[str, Any] | None = None
    """None if it gave none, or if the run no longer has it."""


@dataclass(frozen=True)
class Signature:
    """A person's signature of files in `$RUN_DIR`."""

    visit: Visit
    changes: str
    """The id of the stored changes, whose new sides are the signed files."""
    is_of_change: bool = False
    """It was given for a change of signed files, and not as the visit's own approval."""


@dataclass(frozen=True)
class Spent:
    steps: int = 0
    usage: Usage = field(default_factory=Usage)
    seconds: float = 0.0


@frozen
class Run:
    start: RunStarted
    clock: float
    """When its latest event happened, or the later time that `as_of` gave it. The rules know no other time."""
    moved_seq: int
    """Where the chat's own stage last began or ended. Calls that were written before that are stale."""
    scopes: Mapping[str, Scope]
    start_seq: int
    began: float
    """When its first revision did."""
    first_id: str
    """Of its first revision, whose folder and secrets it has."""
    active: Mapping[str, Visit] = field(default_factory=dict)
    """By id, oldest first. Kept when the run stops, since that is where it resumes."""
    history: Trail[Finished] = field(default_factory=Trail)
    skipped: tuple[str, ...] = ()
    """Stages whose `if` was false when they were last reached."""
    bypassed: Mapping[tuple[str, str], tuple[str, int]] = field(default_factory=dict)
    """Every stage that was ever skipped, after its workflow's name: in which scope last, and after how many visits."""
    corrections: tuple[tuple[Feedback, Finished], ...] = ()
    """The feedback behind this revision and earlier ones, each with what it was about."""
    amended_vars: Mapping[str, tuple[int, Any]] = field(default_factory=dict)
    """Each with the number of the event that set it."""
    cancelled: Trail[Visit] = field(default_factory=Trail)
    undone: Trail[Visit] = field(default_factory=Trail)
    """The visits that feedback has undone."""
    files_undone: frozenset[str] = frozenset()
    """The visits whose changes to files a person has undone."""
    audits: Trail[Finished] = field(default_factory=Trail)
    """Final reviews that passed. They are no stages, so the history leaves them out."""
    agents: Mapping[str, str] = field(default_factory=dict)
    """Each named agent's status."""
    last_error: str | None = None
    end: RunEnded | None = None
    amended: bool = False
    """It was stopped only so that a revision could take its place."""
    in_turn: bool = True
    """False once it has ended, and so has the turn in which it did."""
    released: bool = False
    """It has stopped or failed, and the user has since made the chat an ordinary one."""
    owes_turn: bool = False
    """The agent started it and the engine finished it, so the agent has yet to go on."""
    worked_until: float = 0
    """The last time at which it was running, and neither waiting nor stopped."""
    resumes: int = 0
    waits: Mapping[str, str | None] = field(default_factory=dict)
    """The visit behind each open request; None for the chat's own agent."""
    settled: RunSettled | None = None
    spent: Spent = Spent()
    """In all its revisions."""
    own_usage: Usage = field(default_factory=Usage)
    """In this revision alone."""
    budget_baseline: Spent = Spent()
    """What had been spent when a person last gave it a fresh allowance."""
    files: str | None = None
    """The first checkpoint that one of its visits took."""
    checkpoint: str | None = None
    """The files with which a visit last left its gate. Empty if the run has changed some since."""
    equivalent: tuple[str, ...] = ()
    """Once it is done: the checkpoints from which its last differs only by new files in `$RUN_DIR`."""
    has_checked: bool = False
    """Whether any check or `tests` gate has logged a checkpoint."""
    tests: TestsFound | None = None
    waivers: tuple[tuple[int, TestsAnswered], ...] = ()
    """The changes of tests that people have allowed, each after its event's number."""
    uncovered_seq: int = 0
    """The latest event at which a call, other than a check, wrote something that no checkpoint holds."""
    rechecked: Mapping[tuple[str, int], Pass] = field(default_factory=dict)
    """How a finished visit's check has last passed again, by that visit and the check's number."""
    signatures: tuple[Signature, ...] = ()
    """Every one that was given. `signatures.py` says which still hold."""
    baselines: Mapping[tuple[str, str], Baseline] = field(default_factory=dict)
    """By `baseline_key`."""
    unchecked: Mapping[str, Baseline] = field(default_factory=dict)
    """The baselines of stages that were cut off before their gate could compare the files, by `place`."""
    unknown_outcomes: Mapping[str, Visit] = field(default_factory=dict)
    """The visits that the run went on from with their effect's outcome unknown, by stage and data."""
    earlier_effects: Mapping[str, tuple[EarlierEffect, ...]] = field(default_factory=dict)
    """The effects that a rejection or a restart could lead back to. See `earlier_effects.py`."""
    left_running: Mapping[str, str] = field(default_factory=dict)
    """Detached branches that were still going when a track around them was sent back: that track's scope, by theirs."""
    calls: Mapping[str, Spent] = field(default_factory=dict)
    """What each called workflow that is under way has spent of its own budget, by scope."""

    @property
    def id(self) -> str:
        return self.start.run_id

    @property
    def workflow(self) -> Workflow:
        return self.start.workflow

    @property
    def live(self) -> bool:
        return self.end is None

    @property
    def status(self) -> Literal["running", "waiting", "done", "stopped", "failed"]:
        if self.end:
            return self.end.status
        return "running" if self.engine_has_work or (self.chat and None not in self.waits.values()) else "waiting"

    @property
    def state(self) -> RunState:
        """Its status as people are shown it."""
        return "amended" if self.amended else self.status

    @property
    def engine_has_work(self) -> bool:
        return self.live and not self.settled and not (len(self.active) == 1 and self.chat)

    @property
    def steps_left(self) -> int:
        """Under the tightest of the budgets that hold now."""
        left = self.workflow.budget.steps - (self.spent.steps - self.budget_baseline.steps)
        for scope, spent in self.calls.items():
            if (called := self.start.workflows[self.scopes[scope].name]).limits_steps:
                left = min(left, called.workflow.budget.steps - spent.steps)
        return left

    @property
    def wake_at(self) -> float | None:
        return self.settled.wake_at if self.settled and self.live else None

    @property
    def chat(self) -> Visit | None:
        """The visit that the conversation's own agent works on."""
        return next((visit for visit in self.active.values() if visit.is_chat and not visit.error), None)

    @property
    def blocked(self) -> Visit | None:
        """The visit at which it has stopped because the agent could not go on."""
        return self.active.get(self.end.blocked or "") if self.end else None

    @property
    def visit(self) -> Visit:
        """The visit that a person means by "the stage". A run has one until it is done."""
        visits, asking = self.active.values(), self.waits.values()
        return (
            self.blocked
            or self.chat
            or min(
                visits,
                key=lambda it: (not it.error, isinstance(it.stage, ContainerStage), it.id not in asking),
            )
        )

    def state_of(self, visit: Visit) -> VisitState:
        """Of an active visit, as people are shown it."""
        if visit.error:
            return "failed"
        if self.end is None:
            waits = visit.stage.only_waits or not {visit.asker, visit.id}.isdisjoint(self.waits.values())
            return "waiting" if waits else "running"
        if self.end.reason == "rejected" and visit.refusals:
            return "rejected"
        return "failed" if self.end.status == "failed" and visit.is_chat else "stopped"

    def replying(self, used: ModelUsed) -> Visit | None:
        """The visit whose agent made that call, if it was a reply in the course of the run."""
        visits = self.active.values() if self.live and used.purpose == "reply" else ()
        return next((visit for visit in visits if visit.thread == used.thread and not visit.error), None)

    @property
    def has_looked(self) -> bool:
        """Whether any of its gates has seen the files, or will ask how they were at its start."""
        return bool(self.files or self.has_checked or self.signatures or self.checkpoint)

    def finished_but_undone(self) -> list[Finished]:
        """While there are any, the run can't go on, or it would end `done` without their work."""
        return [done for done in self.history if done.visit.id in self.files_undone] if self.files_undone else []

    def is_due(self, now: float) -> bool:
        return bool(self.wake_at and self.wake_at <= now)

    def where(self, visit: Visit) -> Where:
        return Where(run_id=self.id, visit=visit.id, stage=visit.stage.id)

    def request_key(self, visit: Visit, name: str) -> str:
        """Names what this try at the visit asks a person, so that no other try or visit gets the answer."""
        return f"{self.id}:{visit.id}:{visit.tries}:{name}"

    def flow(self, scope: str) -> Scope:
        return self.scopes[self.scopes[scope].flow]

    def definition(self, scope: str) -> Definition | RunStarted:
        """The workflow that a scope is a part of, and its hash."""
        name = self.flow(scope).name
        return self.start.workflows[name] if name else self.start

    def request(self, scope: str) -> tuple[str, dict[str, Any]]:
        """The task and the inputs of the workflow that a scope is a part of."""
        inputs = dict(self.flow(scope).inputs)
        return inputs.pop("task", self.start.task), inputs

    def place(self, scope: str, stage: str) -> str:
        """Tells a stage from one of the same id in another of the run's workflows."""
        return place_of(self.flow(scope).name, stage)

    def baseline_key(self, visit: Visit) -> tuple[str, str]:
        """Each pass, item and call has baselines of its own. A branch shares those of the track around it."""
        return visit.place, next(it.id for it in self.around(visit.scope) if it.kind != "branch")

    def approver_in_advance(self, place: str) -> str | None:
        """Who is named for a stage that was signed off when the run began; None if it was not."""
        return f"{self.start.user}, in advance" if place in self.start.approved else None

    def agent(self, visit: Visit) -> AgentSpec:
        return self.start.agents.get(visit.place) or AgentSpec()

    def around(self, scope: str) -> Iterator[Scope]:
        """The scope, then those around it, up to its workflow's."""
        while True:
            yield (here := self.scopes[scope])
            if here.kind == "flow":
                return
            scope = scope.rpartition("/")[0]

    def children(self, visit: Visit) -> list[Visit]:
        return [other for other in self.active.values() if other.parent == visit.id]

    def descendants(self, visit: Visit) -> list[Visit]:
        """The innermost first."""
        if not visit.opened:
            return []
        return [found for child in self.children(visit) for found in (*self.descendants(child), child)]

    def max_rounds(self, visit: Visit) -> int:
        return visit.gated.max_rounds or self.definition(visit.scope).workflow.max_stage_rounds


def place_of(workflow: str, stage: str) -> str:
    """`workflow` is empty for the run's own."""
    return f"{workflow}\n{stage}" if workflow else stage
