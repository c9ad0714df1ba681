"""What the code that works on a conversation's runs has to hand."""

import json
import os
from collections.abc import Iterable
from dataclasses import dataclass, replace
from pathlib import Path

from handrail.base.errors import ModelError
from handrail.base.files import replace_file
from handrail.base.settings import Settings, load_reviewer_settings
from handrail.chat.agent import Chat
from handrail.chat.person import Person
from handrail.llm.model import Model
from handrail.llm.models import Models
from handrail.llm.outside import OUTSIDE_MODEL
from handrail.run.fold import Runs
from handrail.run.state import Run
from handrail.store.store import Store
from handrail.tools.mcp.tools import McpTools, RemoteTool
from handrail.tools.shell import Shell
from handrail.tools.tool import Access
from handrail.workflow.fields import input_variable

# Masking a shorter value everywhere would garble ordinary text. In a command's output it is masked all the same.
_SHORTEST_MASKED = 8

NO_REVIEWER = (
    "No model is set for the reviewer, so a stage with a review can't be passed. The user must set "
    "HANDRAIL_REVIEW_MODEL and its key, or choose a model in Handrail's web chat."
)


def run_folder(home: Path, run_id: str) -> Path:
    return home / "runs" / run_id


def secrets_file(home: Path, run_id: str) -> Path:
    return home / "secrets" / f"{run_id}.json"


@dataclass(frozen=True)
class RunContext:
    chat: Chat
    runs: Runs
    person: Person
    workspace: Path
    owner: str | None
    """A user of a multi-user server; None for whoever owns the data folder."""
    hosted: bool
    """Another program's agent does the stages."""
    settings: Settings
    store: Store
    models: Models
    shell: Shell
    mcp: McpTools

    @property
    def run(self) -> Run:
        """The current run as it is now. Read it again after each commit."""
        assert self.runs.current is not None
        return self.runs.current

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

    async def remote_tools(self) -> list[RemoteTool]:
        """A host brings its own."""
        return [] if self.hosted else await self.mcp.tools(confined=self.confined)

    def model(self) -> Model:
        """The one that does the stages."""
        return OUTSIDE_MODEL if self.hosted else self.models.get()

    @property
    def lacks_reviewer(self) -> bool:
        """A host's run never falls back on the trial model: nobody would see its download, or know who judged."""
        return self.hosted and not (
            load_reviewer_settings(self.settings).model or self.models.configured or self.models.saved
        )

    def review_model(self) -> Model:
        if self.lacks_reviewer:
            raise ModelError(NO_REVIEWER)
        own = load_reviewer_settings(self.settings)
        return self.models.get(own.model, base_url=own.base_url, api_key_env=own.api_key_env)

    def summary_model(self) -> Model:
        name = self.settings.summary_model
        return self.models.get(name) if name else self.model()

    def access(self, run: Run) -> Access:
        """What the current stage's calls and checks may touch."""
        stage, hidden = run.visit.stage, self.secret_inputs(run)
        shown = {name: value for name, value in run.start.inputs.items() if name not in hidden}
        return Access(
            workspace=self.workspace,
            write_workspace=not stage.read_only,
            run_dir=run_folder(self.settings.home, run.id),
            workflow_dir=self.pins / run.start.hash,
            network=stage.network and self.may_use_network,
            variables=_variables(shown),
            secrets=_variables(hidden) | self.server_secrets(stage.secrets),
            confined=self.confined,
        )

    def reviewer_access(self, run: Run) -> Access:
        return replace(self.access(run), write_workspace=False, write_run_dir=False, network=False, secrets={})

    def keep_secret_inputs(self, run_id: str, values: dict[str, object]) -> None:
        """They are needed after a restart but must not be logged, so they have a file of their own."""
        if values:
            replace_file(self._secrets_file(run_id), json.dumps(values))

    def secret_inputs(self, run: Run) -> dict[str, object]:
        if not any(field.secret for field in run.workflow.inputs.values()):
            return {}
        path = self._secrets_file(run.id)
        return json.loads(path.read_text("utf-8")) if path.exists() else {}

    def mask_secrets(self, run: Run) -> None:
        """Keep the run's secrets out of everything that is logged from now on."""
        declared = self.server_secrets(name for stage in run.workflow.stages for name in stage.secrets)
        secrets = declared | _variables(self.secret_inputs(run))
        self.chat.journal.secrets |= {name: text for name, text in secrets.items() if len(text) >= _SHORTEST_MASKED}

    def _secrets_file(self, run_id: str) -> Path:
        return secrets_file(self.settings.home, run_id)


def _variables(inputs: dict[str, object]) -> dict[str, str]:
    return {
        input_variable(name): value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
        for name, value in inputs.items()
        if value is not None
    }
