"""What the code that works on a conversation's runs has to hand."""

import asyncio
import json
import os
from collections.abc import Awaitable, Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from handrail.base.background import Background
from handrail.base.errors import ConflictError, HandrailError, ModelError
from handrail.base.events import Fact
from handrail.base.files import replace_file
from handrail.base.settings import Settings, load_reviewer_settings
from handrail.base.text import found_secrets, with_secrets
from handrail.chat.agent import Chat, Person
from handrail.llm.model import Model
from handrail.llm.models import Models
from handrail.run.decide import decide
from handrail.run.events import Actor, Reason
from handrail.run.fold import Runs, as_of
from handrail.run.inputs import Input, Stop, VisitInput
from handrail.run.state import ROOT, Run, Visit
from handrail.stages.action import Action
from handrail.stages.hidden_places import hidden_test_folders
from handrail.stages.instructions import InstructionLog
from handrail.stages.recording import Recorder
from handrail.store.store import Store
from handrail.tools.mcp.tools import McpTools, RemoteTool
from handrail.tools.shell import Shell, strict_script
from handrail.tools.tool import Access
from handrail.workflow.fields import input_variable
from handrail.workflow.folder import is_intact
from handrail.workflow.kinds import GatedStage
from handrail.workspace.checkpoints import Checkpoint, Checkpoints

# Masking a shorter value everywhere would garble ordinary text. In a command's output it is masked all the same.
_SHORTEST_MASKED = 8

NO_REVIEWER = (
    "No model is set for the reviewer, so a stage with a review can't be passed. The user must set "
    "HANDRAIL_REVIEW_MODEL and its key, or choose a model in Handrail's web chat."
)


class ChatAgent:
    """A conversation's main agent. This is Handrail's own; `HostAgent` overrides what differs for another program's."""

    sees_user = True
    """Whether Handrail is sure to see the user's messages and answers, and the end of each turn."""
    is_recorded = True
    """Whether each of its writes to the workspace is sure to be recorded."""

    def __init__(self, models: Models, mcp: McpTools, *, confined: bool) -> None:
        self._models = models
        self._mcp = mcp
        self._confined = confined

    def model(self) -> Model:
        """The model that does the chat's stages."""
        return self._models.get()

    @property
    def has_default_model(self) -> bool:
        """Whether there is a model for the reviewers and the workflow's agents that name none."""
        return True

    async def remote_tools(self) -> list[RemoteTool]:
        return await self._mcp.tools(confined=self._confined)

    def brief_details(self, access: Access, mark: str, note: str | None) -> Mapping[str, object] | None:
        """What a stage's brief has to spell out for this agent. The template gets it as `host`."""
        return None


class MovedOn(ConflictError):
    """The visit that some work was for has ended, or begun anew. What came of that work is dropped."""

    code = "stale_call"

    def __init__(self) -> None:
        super().__init__("The workflow has moved on, so this no longer counts.")


Focus = tuple[str, int, str, int]


def focus_of(run: Run, visit: Visit) -> Focus:
    """Names one try at one visit."""
    return run.id, run.resumes, visit.id, visit.tries


def secret_placeholder(name: str) -> str:
    return f"[secret:{input_variable(name)}]"


def run_folder(home: Path, run_id: str) -> Path:
    return home / "runs" / run_id


def secrets_file(home: Path, run_id: str) -> Path:
    return home / "secrets" / f"{run_id}.json"


@dataclass(frozen=True)
class RunContext:
    chat: Chat
    runs: Runs
    instructions: InstructionLog
    person: Person
    workspace: Path
    owner: str | None
    """A user of a multi-user server; None for whoever owns the data folder."""
    chat_agent: ChatAgent
    settings: Settings
    store: Store
    models: Models
    shell: Shell
    mcp: McpTools
    checkpoints: Checkpoints
    recorder: Recorder
    background: Background
    focus: Focus | None = None
    """The work that this context is for. With none, that is whichever stage the chat's own agent is at."""
    stand_in: Callable[[Action], Action] = lambda action: action
    """Gives what does a `command` or `tool` stage. A shadow run puts its record there."""
    check_script: Callable[[str, Access], Awaitable[str]] = strict_script
    """Gives what the shell runs for a check. A shadow run finds checks by their own text, so it keeps that."""
    recorded_tests: Callable[[Visit, GatedStage], VisitInput] | None = None
    """In a shadow run, what stands for the judging of a stage's `tests` at a visit. No suite is then run."""
    checks_running: list[str] = field(default_factory=list)
    """The commands of the checks whose writes have yet to be logged. All copies of a context share the list."""
    asking: asyncio.Lock = field(default_factory=asyncio.Lock)
    """Held while a `human` stage prepares its request, so that branches ask in the order in which they began."""

    def at(self, visit: Visit) -> "RunContext":
        focused = replace(self, focus=focus_of(self.run, visit))
        if visit.is_chat:
            return focused
        return replace(focused, person=replace(self.person, on_behalf=lambda: (focused.visit.id, visit.stage.id)))

    @property
    def current(self) -> Visit | None:
        """The visit as it is now, while it is still to be worked on."""
        if (run := self.runs.live) is None:
            return None
        if self.focus is None:
            return run.chat
        visit = run.active.get(self.focus[2])
        return visit if visit and not visit.error and focus_of(run, visit) == self.focus else None

    @property
    def visit(self) -> Visit:
        if (visit := self.current) is None:
            raise MovedOn
        return visit

    async def give(self, given: Input | Callable[[], Input]) -> None:
        """Log what the rules make of an input. A function is called within the commit, so nothing changes in between.

        Raises `MovedOn`, and logs nothing, if the visit is over by then.
        """
        await self.commit_with(lambda: decide(self.run, given() if callable(given) else given))

    async def commit_with(self, facts: Callable[[], Sequence[Fact]]) -> None:
        """Raises `MovedOn`, and logs nothing, if the visit is over by the time of the commit."""

        def if_current() -> Sequence[Fact]:
            if self.current is None:
                raise MovedOn
            return facts()

        await self.chat.journal.decide(if_current)

    async def stop(self, reason: Reason, detail: str, by: Actor | None = None) -> None:
        await self.chat.journal.decide(lambda: decide(self.run, Stop(reason, detail, by)))

    @property
    def run(self) -> Run:
        """The current run as it is now. Read it again after each commit."""
        assert self.runs.current is not None
        return as_of(self.runs.current, self.chat.journal.now)

    async def checkpoint(self) -> Checkpoint:
        """Take a checkpoint of the workspace and the current run's folder."""
        return await self.recorder.checkpoint(self.chat_access().run_dir)

    @property
    def pins(self) -> Path:
        return self.settings.home / "pins"

    @property
    def confined(self) -> bool:
        return self.owner is not None

    @property
    def may_use_network(self) -> bool:
        return not self.confined or self.settings.user_network

    def server_secrets(self, names: Iterable[str]) -> dict[str, str]:
        """Those of the variables that are set, and that this conversation may have."""
        allowed = (name for name in names if not self.confined or name in self.settings.user_secrets)
        return {name: os.environ[name] for name in allowed if name in os.environ}

    def model(self) -> Model:
        """The model that does the chat's stages."""
        return self.chat_agent.model()

    @property
    def lacks_reviewer(self) -> bool:
        return not (self.chat_agent.has_default_model or load_reviewer_settings(self.settings).model)

    def named_model(self, name: str | None) -> Model:
        if not (name or self.chat_agent.has_default_model):
            raise ModelError("No model is set for the workflow's own agents. The user must set HANDRAIL_MODEL.")
        return self.models.get(name)

    def model_at(self, run: Run, visit: Visit) -> Model:
        """A named agent has its own model, else its workflow's, else the user's."""
        if visit.is_chat:
            return self.model()
        return self.named_model(run.agent(visit).model or run.definition(visit.scope).workflow.model)

    def review_model(self) -> Model:
        if self.lacks_reviewer:
            raise ModelError(NO_REVIEWER)
        own = load_reviewer_settings(self.settings)
        return self.models.get(own.model, base_url=own.base_url, api_key_env=own.api_key_env)

    def summary_model(self, otherwise: Model | None = None) -> Model:
        name = self.settings.summary_model
        return self.models.get(name) if name else otherwise or self.model()

    def access(self, run: Run, visit: Visit) -> Access:
        """What the visit's calls, commands and checks may touch."""
        stage, hidden = visit.stage, self._secrets_in(run, visit.scope)
        shown = {name: value for name, value in run.flow(visit.scope).inputs.items() if name not in hidden}
        return Access(
            workspace=self.workspace,
            write_workspace=not getattr(stage, "read_only", False),
            run_dir=run_folder(self.settings.home, run.first_id),
            workflow_dir=self.pins / run.definition(visit.scope).hash,
            network=stage.network and self.may_use_network,
            variables=as_variables(shown),
            secrets=as_variables(hidden) | self.server_secrets(stage.secrets),
            confined=self.confined,
            readable=self._other_run_folders(run),
            hidden=self.hidden_test_folders(),
        )

    def chat_access(self) -> Access:
        """What the chat's agent may touch outside a stage. It can read what the conversation's runs have left."""
        access = Access(self.workspace, confined=self.confined, hidden=self.hidden_test_folders())
        if (run := self.runs.current) is None:
            return access
        run_dir = run_folder(self.settings.home, run.first_id)
        return replace(access, run_dir=run_dir, write_run_dir=False, readable=self._other_run_folders(run))

    def hidden_test_folders(self) -> tuple[Path, ...]:
        """The folders of hidden tests, which no call of this conversation may touch."""
        starts = [it.start for it in self.runs.all.values()]
        return hidden_test_folders(self.settings.home, self.workspace, starts, confined=self.confined)

    def _other_run_folders(self, run: Run) -> tuple[Path, ...]:
        others = dict.fromkeys(it.first_id for it in self.runs.all.values() if it.first_id != run.first_id)
        return tuple(run_folder(self.settings.home, first_id) for first_id in others)

    async def keep_blob(self, data: bytes) -> str:
        """Store what an event refers to, but is too bulky to hold. Returns its name."""
        return await self.store.put_blob(self.chat.journal.conversation_id, data)

    async def blob(self, name: str) -> bytes:
        return await self.store.blob(self.chat.journal.conversation_id, name)

    async def check_pin(self, folder: Path | None = None) -> None:
        """Before anything that could run a workflow's own scripts. By default it is the visit's workflow."""
        pinned = folder.name if folder else self.run.definition(self.visit.scope).hash
        if not await asyncio.to_thread(is_intact, self.pins / pinned, pinned):
            raise HandrailError("The pinned copy of the workflow has been changed. Restart the run.")

    def reviewer_access(self, run: Run, visit: Visit) -> Access:
        return replace(self.access(run, visit), write_workspace=False, write_run_dir=False, network=False, secrets={})

    def keep_secret_inputs(self, run_id: str, values: dict[str, object]) -> None:
        """They are needed after a restart but must not be logged, so they have a file of their own."""
        if values:
            replace_file(secrets_file(self.settings.home, run_id), json.dumps(values))

    def secret_inputs(self, run: Run) -> dict[str, object]:
        names = [name for name, spec in run.workflow.inputs.items() if spec.secret and name in run.start.inputs]
        if not (names and (path := secrets_file(self.settings.home, run.first_id)).exists()):
            return {}
        return {name: value for name, value in json.loads(path.read_text("utf-8")).items() if name in names}

    def mask_secrets(self, run: Run) -> None:
        """Keep the run's secrets out of everything that is logged from now on."""
        declared = self.server_secrets(name for stage in run.start.every_stage() for name in stage.secrets)
        secrets = declared | as_variables(self.secret_inputs(run))
        given, journal = {name: it for name, it in secrets.items() if len(it) >= _SHORTEST_MASKED}, self.chat.journal
        # A .env file may hold another value under one of these names.
        journal.secrets = with_secrets(journal.secrets | given, found_secrets(journal.secrets).items())

    def _secrets_in(self, run: Run, scope: str) -> dict[str, object]:
        """The log holds a placeholder for a secret input. Handed to an inner workflow's, it still counts."""
        hidden = self.secret_inputs(run)
        if not hidden or run.flow(scope).id == ROOT:
            return hidden
        known = {secret_placeholder(name): it for name, it in hidden.items()}
        fields = run.definition(scope).workflow.inputs
        given = {name: str(value) for name, value in run.flow(scope).inputs.items() if name in fields}
        return {name: known[text] for name, text in given.items() if fields[name].secret and text in known}


def as_variables(inputs: dict[str, object]) -> dict[str, str]:
    return {
        input_variable(name): value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
        for name, value in inputs.items()
        if value is not None
    }
