"""Everything that can happen to a run, as plain values for `decide`.

A live run gets them from agents, commands, people and the clock. A dry run gets them from a person's answers, and a
replay from the log.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, ClassVar

from handrail.base.requests import PastEffect
from handrail.base.test_results import Names, TestSummary
from handrail.run.events import Actor, Author, Reason, RunStarted, TestsSource


@dataclass(frozen=True)
class Start:
    started: RunStarted


@dataclass(frozen=True)
class Tick:
    """Time has passed, or the run has moved: make the moves that need nobody."""


@dataclass(frozen=True)
class Wait:
    """Nothing will be done for the run until a person answers, or until that time."""

    until: float | None = None


@dataclass(frozen=True)
class Stop:
    reason: Reason
    detail: str
    by: Actor | None = None


@dataclass(frozen=True)
class Resume:
    fresh: bool = True
    """With a fresh allowance of rounds, rejections and budget. Only a person gives one."""
    answer: "Message | None" = None
    """For the agent that is blocked."""


@dataclass(frozen=True)
class Release:
    """A person sets a stopped run aside, so that the chat is an ordinary one again. It can still be resumed."""


@dataclass(frozen=True)
class Override:
    """A person passes the current stage by hand."""

    route: str | None
    by: str


@dataclass(frozen=True)
class Amend:
    revised: RunStarted


@dataclass(frozen=True)
class GiveFeedback:
    revised: RunStarted
    repeat_effects: bool = False


@dataclass(frozen=True)
class Message:
    """From a person to one agent. `to` is a visit, a stage or an agent."""

    to: str
    text: str
    by: str
    key: str | None = None


@dataclass(frozen=True)
class VisitInput:
    what: ClassVar[str]
    """What a refusal calls it."""
    visit: str


@dataclass(frozen=True)
class GateInput(VisitInput):
    checkpoint: str | None = field(default=None, kw_only=True)
    """The files that the step saw. For an input that ends its visit, the files as they are now."""


@dataclass(frozen=True)
class Survey(VisitInput):
    """The workspace just before the visit's work begins. The fields are those of `StageSurveyed`."""

    what = "a survey"
    files: str | None = None
    protected: str | None = None
    tampered: Mapping[str, str] = field(default_factory=dict)
    checkpoint: str | None = None
    left_out: str | None = None


@dataclass(frozen=True)
class NextReply(VisitInput):
    """The visit's agent or reviewer is about to be asked for a reply. The run stops if it has reached a limit."""

    what = "a model's reply"
    reviewer: bool = False


@dataclass(frozen=True)
class Silence(VisitInput):
    """The agent ended its reply with no tool call."""

    what = "an agent's silence"


@dataclass(frozen=True)
class ToolUse(VisitInput):
    """A host's agent used a tool of its own."""

    what = "a tool's use"


@dataclass(frozen=True)
class Report(VisitInput):
    what = "a report"
    key: str
    """Names this report, so that its way through the gate can be taken up again."""
    summary: str
    route: str | None = None
    output: Mapping[str, Any] = field(default_factory=dict)
    stage: str | None = None
    """The stage that the agent believes it is at."""


@dataclass(frozen=True)
class BlockedReport(VisitInput):
    """The agent says that it can't meet the stage's goal without a person."""

    what = "a report that it is blocked"
    reason: str


@dataclass(frozen=True)
class Routing(VisitInput):
    """A router's answer, which holds its `confidence`, its `reason` and any `label`."""

    what = "a router's answer"
    key: str
    output: Mapping[str, Any]
    route: str | None = None


@dataclass(frozen=True)
class ReachGate(GateInput):
    """A visit that makes no report has a step to log. `checkpoint` is what a person saw, if one has approved it."""

    what = "an arrival at the gate"


@dataclass(frozen=True)
class FilesDiffer(GateInput):
    """The files are no longer those that the gate's steps saw."""

    what = "a change of files"
    by: tuple[Author, ...]
    files: tuple[str, ...] = ()
    count: int = 0
    rewritten: tuple[str, ...] = ()


@dataclass(frozen=True)
class ChangeAnswer(GateInput):
    """A person's yes or no to a change of signed files."""

    what = "an answer on signed files"
    approve: bool
    by: str
    text: str | None
    changes: str
    files: tuple[str, ...]


@dataclass(frozen=True)
class SkipCheck(GateInput):
    """The next check of a finished visit need not run again."""

    what = "a check to skip"


@dataclass(frozen=True)
class ProtectedChanged(GateInput):
    """Files that the stage protects differ from their baseline."""

    what = "a change to protected files"
    feedback: str


@dataclass(frozen=True)
class CheckResult(GateInput):
    """Of the next check that is due."""

    what = "a check's result"
    exit_code: int | None
    """None if it ran out of time."""
    output: str = ""


@dataclass(frozen=True)
class TestsStart(GateInput):
    """The run's baseline and its test command. The fields are those of `TestsFound`."""

    what = "a test command"
    environment: str
    command: str | None = None
    source: TestsSource = "found"
    has_report: bool = True


@dataclass(frozen=True)
class TestsResult(GateInput):
    """Of the `tests` gate that is due."""

    what = "a result of the tests"
    summary: TestSummary
    frozen: str | None = None


@dataclass(frozen=True)
class TestsAnswer(GateInput):
    """A person's yes or no to a change on which the tests' result depends. The fields are those of `TestsAnswered`."""

    what = "an answer on changed tests"
    approve: bool
    by: str
    text: str | None
    changes: str
    files: Names
    tests: Names
    waiver: str


@dataclass(frozen=True)
class ReviewStart(GateInput):
    what = "the start of a review"
    thread: str


@dataclass(frozen=True)
class Verdict(GateInput):
    what = "a verdict"
    passed: bool
    feedback: str = ""
    suggested_stage: str | None = None
    output: Mapping[str, Any] = field(default_factory=dict)
    """The output of a stage that is a review, if it passes."""


@dataclass(frozen=True)
class Answer(GateInput):
    """A person's yes or no to a sign-off or a `human` stage, or their no to an effect's `confirm`."""

    what = "a person's answer"
    approve: bool
    by: str
    text: str | None = None
    fields: Mapping[str, Any] = field(default_factory=dict)
    others: tuple[str, ...] = ()
    """Who had approved before them, where several must."""
    shown: str | None = None
    """The checkpoint that they were shown."""
    signed: str | None = None
    """The id of the stored list of files in `$RUN_DIR` that a yes signs."""

    def with_text(self, lead: str) -> str:
        """`lead`, followed by what the person wrote."""
        return f"{lead}: {self.text}" if self.text else f"{lead}."


@dataclass(frozen=True)
class Leave(GateInput):
    """The report has been through the gate, and its protected files are intact."""

    what = "a request to leave"


@dataclass(frozen=True)
class EffectStart(VisitInput):
    """A command or a call is about to run."""

    what = "the start of an effect"
    arguments: Mapping[str, Any]
    key: str
    allowed: bool = False
    """A person has said, in this try, that it is to run."""
    repeatable: bool = False
    """It changes nothing, whatever its stage declares."""


@dataclass(frozen=True)
class Result(GateInput):
    """What a command, a tool or another worker gave."""

    what = "a result"
    summary: str
    output: Mapping[str, Any] = field(default_factory=dict)


@dataclass(frozen=True)
class Reuse(VisitInput):
    """The visit takes the result of an earlier effect, and runs nothing."""

    what = "an earlier result"
    key: str
    earlier: PastEffect | None
    summary: str
    output: Mapping[str, Any] = field(default_factory=dict)


@dataclass(frozen=True)
class Failure(VisitInput):
    """The visit's work failed, or a step of its gate could give no result."""

    what = "a failure"
    detail: str
    unknown: bool = False
    """Its effect may have happened all the same."""
    retryable: bool = True


Input = Start | Tick | Wait | Stop | Resume | Release | Override | Amend | GiveFeedback | Message | VisitInput
