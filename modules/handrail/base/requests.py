"""Requests to a person, and their answers."""

import json
from datetime import UTC, datetime
from typing import Any, Literal, get_args

from pydantic import Field

from handrail.base.events import Event, Fact
from handrail.base.test_results import Names
from handrail.base.text import one_line, plain
from handrail.base.values import Value

Flag = Literal["--yes", "--allow-declared"]
"""A command-line flag that grants permissions. Its answers are logged under its name."""
FLAGS = get_args(Flag)
WORKFLOW_SCOPE = "workflow:"
"""How the scope begins of a request to let a workflow start."""
_WHOLE_SCOPES = {
    "unsandboxed": "every command outside the sandbox",
    "network": "the network for every command",
    "fetch": "fetching any public address",
}
_TESTS_NAMED = 20
_ADVICE = {
    "waiver": "If you approve, the tests are judged with exactly this change, and the receipt records that you did.\n"
    "If you refuse, the gate stays shut until the tests hold without it.",
    "test_command": "The command runs in the sandbox, and is kept for this workspace if it works.\n"
    "If it writes JUnit XML to $TEST_REPORT, each test is judged. Otherwise only its exit status counts.",
}


def quoted(value: object) -> str:
    return one_line(json.dumps(value, ensure_ascii=False), 80)


# An effect that a `command` or `tool` stage has had, as a person is told of it.
class PastEffect(Value):
    stage: str
    name: str = Field(description="The stage's name")
    run_id: str
    at: float | None = Field(None, description="When it began, in Unix time. Null if 0.1.0 stored it")
    arguments: dict[str, Any] = Field({}, description="What it ran with. Empty if 0.1.0 stored it")
    unsure: bool = Field(False, description="It was started, and has given no result")

    @property
    def origin(self) -> str:
        """When, by which run and with what."""
        when = f"on {datetime.fromtimestamp(self.at, UTC):%Y-%m-%d at %H:%M} UTC " if self.at else ""
        given = (f"{name} {quoted(it)}" for name, it in self.arguments.items())
        return f"{when}by run {self.run_id}" + (f", with {', '.join(given)}" if self.arguments else "")

    @property
    def words(self) -> str:
        if self.unsure:
            return f"Stage {self.name} was started {self.origin}, and may have had its effect."
        return f"Stage {self.name} was already done {self.origin}."


class ShownFiles(Value):
    """What a request shows of the files, in words. A long list ends with a count of the rest."""

    names: tuple[str, ...] = Field((), description="The files in its diff, those in $RUN_DIR first")
    uncovered: tuple[str, ...] = Field((), description="What has changed but is in no diff: ignored, or too large")
    notes: tuple[str, ...] = Field((), description="Why the diff may not be the whole truth")


class Ask(Value):
    """What a person is asked."""

    kind: Literal["question", "permission", "approval", "form"]
    prompt: str
    detail: str | None = None
    """The full command, address or report that the answer is about."""
    options: tuple[str, ...] = ()
    scope: str | None = None
    """What a permission allows. With a scope it may be granted for the whole conversation, or by `--yes`."""
    prefixes: tuple[str, ...] | None = None
    """What a grant for the conversation covers: the commands that begin with one of these, or if there are none, only
    the command in `detail`. None: the whole scope."""
    stage: str | None = None
    strict: bool = False
    """The answer must be one of `options`."""
    values: dict[str, Any] = {}
    """The data that it is about, whole."""
    fields: dict[str, dict[str, Any]] = {}
    """What can be filled in or changed, as a workflow's fields are written."""
    approvers: tuple[str, ...] | None = None
    """The users who may answer; if empty, any. None: it is for the conversation's owner."""
    barred: str | None = None
    """Who may not approve it."""
    quorum: int = 1
    prefill: dict[str, Any] = {}
    """What a form's fields start with: the answer that it had before feedback. Only what is sent back counts."""
    done_before: tuple[PastEffect, ...] = ()
    """Effects that it leads to, and that have been had already under their idempotency keys."""
    changes: str | None = None
    """The id of the stored file changes that it is about, files in `$RUN_DIR` included."""
    shown: ShownFiles | None = None
    checkpoint: str | None = None
    """The files as they were when it was asked. An approval counts only for those."""
    topic: Literal["waiver", "test_command"] | None = None
    """What a `tests` gate asks about. Only a person may answer these."""
    tests: Names | None = None
    """The tests whose results depend on the change that a waiver is about."""

    @property
    def dependents(self) -> str:
        """The tests that a waiver is about, a name to a line. Empty for any other request."""
        if not self.tests:
            return ""
        names = self.tests.first[:_TESTS_NAMED]
        more = [f"and {self.tests.count - len(names):,} more"] * (self.tests.count > len(names))
        return "\n  ".join(["Tests that depend on this change:", *map(plain, names), *more])

    @property
    def advice(self) -> str:
        """What follows from an answer, where the prompt does not say."""
        return _ADVICE[self.topic] if self.topic else ""

    def meant_by(self, typed: str) -> str:
        """The terminal numbers the options, so there a number stands for one, unless it is itself an option."""
        numbered = {str(number): option for number, option in enumerate(self.options, 1)}
        return typed if typed.strip() in self.options else numbered.get(typed.strip(), typed)

    def start_value(self, name: str) -> Any:
        """What a field holds before it is touched: an earlier answer or its default in a form, else the value shown."""
        usual = self.prefill.get(name, self.fields.get(name, {}).get("default"))
        return usual if self.kind == "form" else self.values.get(name)

    def coverage(self, *, whole_scope: bool = False) -> str | None:
        """In words, what a grant for the conversation would allow. None if such a grant adds nothing to a plain yes."""
        if self.scope is None or self.scope.startswith(WORKFLOW_SCOPE):
            return None
        if whole_scope or self.prefixes is None:
            return _WHOLE_SCOPES.get(self.scope, f"every call of {self.scope}")
        commands = " and ".join(f"`{prefix}`" for prefix in self.prefixes) or "this exact command"
        return f"the network for {commands}" if self.scope == "network" else f"{commands} outside the sandbox"


class Request(Ask):
    id: str
    approved_by: tuple[str, ...] = ()
    replaces: tuple[str, ...] = ()
    """The ids that it had before. It is withdrawn and asked again when `done_before` has news."""


class Answer(Value):
    approve: bool | None = None
    text: str | None = None
    remember: bool = False
    """Grant what the request's `prefixes` say, for the rest of the conversation."""
    remember_all: bool = False
    """With `remember`: grant the permission's whole scope."""
    by: str = "user"
    fields: dict[str, Any] = {}

    @property
    def verb(self) -> str:
        return {True: "approved", False: "rejected", None: "answered"}[self.approve]

    def with_text(self, lead: str) -> str:
        """`lead`, followed by what the person wrote."""
        return f"{lead}: {self.text}" if self.text else f"{lead}."


class Requested(Fact):
    TYPE = "requested"
    key: str
    """Names the place that asks, so that it finds its answer when it runs again."""
    request: Request
    visit: str | None = None
    """The engine's visit that asks; None for the conversation's own agent."""


class Answered(Fact):
    TYPE = "answered"
    request_id: str
    answer: Answer


class Endorsed(Fact):
    """An approval that does not yet make the quorum."""

    TYPE = "endorsed"
    request_id: str
    answer: Answer


class Withdrawn(Fact):
    """The work that asked was stopped, so no answer is wanted."""

    TYPE = "withdrawn"
    request_id: str


class Suspended(Exception):
    """Unwinds a turn that waits for a person. The same code runs again once they have answered."""


class Grants:
    """The permissions that hold for the rest of a conversation."""

    def __init__(self) -> None:
        self._scopes: set[str | None] = set()
        self._prefixes: set[tuple[str | None, str]] = set()
        self._commands: set[tuple[str | None, str | None]] = set()

    def add(self, ask: Ask, *, whole_scope: bool) -> None:
        if whole_scope or ask.prefixes is None:
            self._scopes.add(ask.scope)
        elif ask.prefixes:
            self._prefixes.update((ask.scope, prefix) for prefix in ask.prefixes)
        else:
            self._commands.add((ask.scope, ask.detail))

    def cover(self, ask: Ask) -> bool:
        if ask.scope in self._scopes or (ask.scope, ask.detail) in self._commands:
            return True
        granted = tuple(f"{prefix} " for scope, prefix in self._prefixes if scope == ask.scope)
        return bool(ask.prefixes) and all(f"{prefix} ".startswith(granted) for prefix in ask.prefixes or ())


class Requests:
    """The fold of a conversation's requests."""

    def __init__(self) -> None:
        self.open: dict[str, Request] = {}
        self.all: dict[str, Request] = {}
        self.engine: set[str] = set()
        """The ids of the requests that the engine made."""
        self.ids: dict[str, str] = {}
        self.answers: dict[str, Answer] = {}
        self.grants = Grants()
        self.count = 0

    @property
    def own(self) -> list[Request]:
        """The open requests that hold up the conversation's own agent."""
        return [request for request in self.open.values() if request.id not in self.engine]

    def successor(self, request_id: str) -> Request | None:
        """The request that replaced the one with this id."""
        return next((it for it in self.all.values() if request_id in it.replaces), None)

    def answer_to(self, key: str) -> Answer | None:
        return self.answers.get(self.ids.get(key, ""))

    def checkpoint_of(self, key: str) -> str | None:
        """The files that a person was shown under that key."""
        return self.all[self.ids[key]].checkpoint if key in self.ids else None

    def apply(self, event: Event) -> None:
        match event.fact:
            case Endorsed(request_id=request_id, answer=answer):
                approved_by = (*self.open[request_id].approved_by, answer.by)
                endorsed = self.open[request_id].model_copy(update={"approved_by": approved_by})
                self.open[request_id] = self.all[request_id] = endorsed
            case Requested(key=key, request=request, visit=visit):
                self.open[request.id] = self.all[request.id] = request
                if visit:
                    self.engine.add(request.id)
                self.ids[key] = request.id
                self.count += 1
            case Answered(request_id=request_id, answer=answer):
                request = self.open.pop(request_id)
                self.answers[request_id] = answer
                if request.scope and answer.approve and answer.remember:
                    self.grants.add(request, whole_scope=answer.remember_all)
            case Withdrawn(request_id=request_id):
                self.open.pop(request_id, None)
