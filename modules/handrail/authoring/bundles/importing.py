"""A bundle on its way into a library, and a preview of what it would add and could then do, read from its files.

Nothing in it is run, and it arrives whole or not at all.
"""

import json
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Literal

from pydantic import Field

from handrail.authoring.agent_library import agents_by_stage, library_agents, require_agent
from handrail.authoring.bundles.agents import AgentMatch, adding_agents, alternatives, place_agents
from handrail.authoring.bundles.bundle import Bundle
from handrail.authoring.editor.drafts import library_lock, unpublished
from handrail.authoring.editor.form_data import written_form
from handrail.authoring.editor.rewriting import rewrite
from handrail.authoring.library import Library
from handrail.base.errors import ConflictError, StoreError, UsageError
from handrail.base.values import Value
from handrail.tools.builtin import REVIEWER_TOOLS
from handrail.workflow.agent_rules import AgentLookup
from handrail.workflow.agents.agent import AgentSpec
from handrail.workflow.files import FILE_NAME
from handrail.workflow.folder import File
from handrail.workflow.hints import code
from handrail.workflow.kinds import EffectStage, GatedStage
from handrail.workflow.parser import load_workflow
from handrail.workflow.schema import Workflow
from handrail.workflow.terms import allows, name_fault

_LONGEST_SHOWN = 100_000
_ALL_SHOWN = 1_000_000


class BundledFile(Value):
    path: str
    size: int
    executable: bool
    text: str | None = Field(description="Null if it is not text, or is too long to show")


class BundledAgent(Value):
    name: str = Field(description="What the bundle's stages call it")
    becomes: str = Field(description="What they call it after the import")
    standing: AgentMatch = Field(
        description="new: it is added. same: your library has it already. "
        "yours, missing: the bundle lacks it, and your library has one of that name, or not"
    )
    instructions: str
    model: str | None


class BundledCommand(Value):
    stage: str
    kind: Literal["check", "command", "tool"]
    text: str


class AskedAccess(Value):
    stage: str
    network: bool
    secrets: list[str]
    unsandboxed: bool


class OfferedTools(Value):
    stage: str
    tools: list[str] | None = Field(description="Null for all of them")


class ReviewerTools(Value):
    stage: str | None = Field(description="Null for the final review")
    tools: list[str] = Field(description="Its `run_command` has no network, and what it writes is thrown away")


class CalledWorkflow(Value):
    name: str
    present: bool = Field(description="Your library has one of that name. A bundle never brings it")


class BundlePreview(Value):
    name: str
    description: str
    taken: bool = Field(description="Your library has this name, so the import needs another")
    free_name: str
    auto_activate: bool
    files: list[BundledFile]
    left_out: list[str] = Field(description="Entries that are not imported, since the workflow does not use them")
    agents: list[BundledAgent]
    commands: list[BundledCommand]
    tools: list[OfferedTools] = Field(description="The most that a model may use, in each stage that lets it use any")
    reviewers: list[ReviewerTools] = Field(description="The tools of the reviewer, in each stage that has one")
    access: list[AskedAccess]
    calls: list[CalledWorkflow]
    warnings: list[str]


def _commands_of(workflow: Workflow) -> Iterator[BundledCommand]:
    for stage in workflow.stages:
        kind: Literal["check", "command"] = "check" if isinstance(stage, GatedStage) else "command"
        yield from (BundledCommand(stage=stage.id, kind=kind, text=command) for command in stage.commands.values())
        if isinstance(stage, EffectStage) and stage.called_tool:
            fixed = {name: json.dumps(value, ensure_ascii=False) for name, value in stage.fixed_arguments.items()}
            arguments = ", ".join(f"{name}={value}" for name, value in (fixed | stage.with_).items())
            yield BundledCommand(stage=stage.id, kind="tool", text=f"{stage.called_tool}({arguments})")


def _tools_of(workflow: Workflow, cast: Mapping[str, AgentSpec]) -> Iterator[OfferedTools]:
    """`cast` has the stages' agents. Where both a stage and its agent list tools, a tool must be in both."""
    for stage in workflow.stages:
        agent = cast.get(stage.id, AgentSpec())
        if isinstance(stage, GatedStage) and agent.template == "business":
            tools = agent.tools if stage.tools is None else stage.tools
            if tools != ():
                yield OfferedTools(stage=stage.id, tools=None if tools is None else list(tools))


def _reviewers_of(workflow: Workflow, cast: Mapping[str, AgentSpec]) -> Iterator[ReviewerTools]:
    """A stage's agent narrows the reviewer's tools only where that agent is the reviewer, and not the one reviewed."""
    offered = list(REVIEWER_TOOLS) if workflow.review_mode == "active" else []
    for stage in workflow.stages:
        agent = cast.get(stage.id, AgentSpec())
        roles = [need.role for need in stage.model_needs(agent, workflow.model)]
        if "reviewer" in roles:
            globs = agent.tools if roles[0] == "reviewer" else None
            yield ReviewerTools(stage=stage.id, tools=[name for name in offered if allows(globs, name)])
    if workflow.end_conditions:
        yield ReviewerTools(stage=None, tools=offered)


def preview_bundle(bundle: Bundle, library: Library, name: str | None = None) -> BundlePreview:
    """Stores nothing. Raises whatever would keep it out of the library, except for a name that is taken."""
    with _scratch() as scratch:
        return _Import(bundle, library, name, scratch).preview()


def import_bundle(bundle: Bundle, library: Library, name: str | None = None) -> BundlePreview:
    with _scratch() as scratch, library_lock(library):
        incoming = _Import(bundle, library, name, scratch)
        preview = incoming.preview()
        if preview.taken:
            free = code(preview.free_name)
            raise ConflictError(f"The library already has {code(preview.name)}. Give another name, such as {free}.")
        with adding_agents(incoming.agents, bundle.agents, library.agents):
            library.adopt(incoming.folder)
        return preview


@contextmanager
def _scratch() -> Iterator[Path]:
    try:
        with tempfile.TemporaryDirectory(prefix="handrail-import-") as scratch:
            yield Path(scratch)
    except OSError as error:
        raise StoreError(f"Can't unpack the bundle: {error.strerror or error}. Nothing was imported.") from error


class _Import:
    """The folder as it would be in the library, with its name and its agents' names changed where they must be."""

    def __init__(self, bundle: Bundle, library: Library, name: str | None, scratch: Path) -> None:
        if name is not None and (fault := name_fault(name)):
            raise UsageError(f"The name {code(name)} {fault}.")
        self._bundle, self._library, self._files = bundle, library, dict(bundle.files)
        self.folder = scratch / "workflow"
        for path in bundle.files:
            self._write(path)
        self._load()
        specs = {}
        for reference in (it for it in library_agents(self._workflow) if it in bundle.agents):
            file = scratch / f"{reference}.md"
            file.write_bytes(bundle.agents[reference])
            specs[reference] = require_agent(file, Path("agents", file.name))[0]
        self.agents = place_agents(self._workflow, specs, library.agents)
        self._rename(name or self._workflow.name)
        self._specs = {it.reference: it.agent for it in self.agents.values() if it.agent}
        self._load(self._specs.get)

    def _write(self, name: str) -> None:
        """Write a file of the scratch folder. It is not flushed, since the library makes its own copy."""
        path, (content, is_executable) = self.folder / name, self._files[name]
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content)
        path.chmod(0o755 if is_executable else 0o644)

    def _load(self, agents: AgentLookup | None = None) -> None:
        loaded = load_workflow(self.folder, agents)
        self._workflow, self._warnings = loaded.require(Path("workflow", FILE_NAME)), loaded.problems

    def _rename(self, name: str) -> None:
        own, file = self._workflow.name, self._files[FILE_NAME]
        moved = {was: it.reference for was, it in self.agents.items() if was != it.reference}
        if name == own and not moved:
            return
        text = file.content.decode()
        data = written_form(text)
        assert data, "It has just been loaded."
        for stage in data["stages"]:
            if stage.get("agent") in moved:
                stage["agent"] = moved[stage["agent"]]
            if stage.get("workflow") == own:
                stage["workflow"] = name
        self._files[FILE_NAME] = File(rewrite(text, {**data, "name": name}).encode(), file.is_executable)
        self._write(FILE_NAME)

    def preview(self) -> BundlePreview:
        workflow, library = self._workflow, self._library
        entries = library.entries()
        taken = {it.name.casefold() for it in entries} | {it.name.casefold() for it in unpublished(library)}
        taken |= {it.path.name.casefold() for it in entries if it.source == "user"}
        called = [name for name in dict.fromkeys(workflow.calls) if name != workflow.name]
        present, cast = {it.name for it in entries}, agents_by_stage(workflow, self._specs)
        unused = (f"agents/{name}.md" for name in self._bundle.agents if name not in self.agents)
        return BundlePreview(
            name=workflow.name,
            description=workflow.description,
            taken=workflow.name.casefold() in taken,
            free_name=next(name for name in alternatives(workflow.name) if name.casefold() not in taken),
            auto_activate=workflow.auto_activate,
            files=list(self._shown_files()),
            left_out=[*self._bundle.strays, *unused],
            agents=[
                BundledAgent(
                    name=name,
                    becomes=it.reference,
                    standing=it.match,
                    instructions=it.agent.instructions if it.agent else "",
                    model=it.agent.model if it.agent else None,
                )
                for name, it in self.agents.items()
            ],
            commands=list(_commands_of(workflow)),
            tools=list(_tools_of(workflow, cast)),
            reviewers=list(_reviewers_of(workflow, cast)),
            access=[
                AskedAccess(stage=it.id, network=it.network, secrets=list(it.secrets), unsandboxed=it.leaves_sandbox)
                for it in workflow.stages
                if it.access
            ],
            calls=[CalledWorkflow(name=name, present=name.partition("@")[0] in present) for name in called],
            warnings=[problem.describe(Path(FILE_NAME)) for problem in self._warnings],
        )

    def _shown_files(self) -> Iterator[BundledFile]:
        room = _ALL_SHOWN
        for path, (content, is_executable) in self._files.items():
            text = None
            if len(content) <= min(room, _LONGEST_SHOWN) and b"\0" not in content:
                with suppress(UnicodeDecodeError):
                    text = content.decode("utf-8-sig")
                    room -= len(content)
            yield BundledFile(path=path, size=len(content), executable=is_executable, text=text)
