"""A bundle on its way into a library. Nothing in it is run, and it arrives whole or not at all."""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from handrail.authoring.agents.assignment import agents_by_stage, library_agents
from handrail.authoring.bundles import preview as shown
from handrail.authoring.bundles.agents import adding_agents, alternatives, place_agents
from handrail.authoring.bundles.bundle import Bundle
from handrail.authoring.editor.drafts import library_lock, unpublished
from handrail.authoring.editor.form_data import written_form
from handrail.authoring.editor.rewriting import rewrite
from handrail.authoring.library import Library
from handrail.base.errors import ConflictError, StoreError, UsageError
from handrail.workflow.agent_rules import AgentLookup, read_agent
from handrail.workflow.agents.agent import AgentSpec
from handrail.workflow.files import FILE_NAME
from handrail.workflow.folder import File
from handrail.workflow.hints import code
from handrail.workflow.parser import load_workflow
from handrail.workflow.problems import InvalidWorkflowError
from handrail.workflow.terms import name_fault

_LONGEST_SHOWN = 100_000
_ALL_SHOWN = 1_000_000


def preview_bundle(bundle: Bundle, library: Library, name: str | None = None) -> shown.BundlePreview:
    """Stores nothing. Raises whatever would keep it out of the library, except for a name that is taken."""
    with _scratch() as scratch:
        return _Import(bundle, library, name, scratch).preview()


def import_bundle(bundle: Bundle, library: Library, name: str | None = None) -> shown.BundlePreview:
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
        specs = {
            it: _agent(it, bundle.agents[it], scratch) for it in library_agents(self._workflow) if it in bundle.agents
        }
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
        if loaded.workflow is None:
            raise InvalidWorkflowError(Path("workflow", FILE_NAME), loaded.problems)
        self._workflow, self._warnings = loaded.workflow, loaded.problems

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

    def preview(self) -> shown.BundlePreview:
        workflow, library = self._workflow, self._library
        entries = library.entries()
        taken = {it.name.casefold() for it in entries} | {it.name.casefold() for it in unpublished(library)}
        taken |= {it.path.name.casefold() for it in entries if it.source == "user"}
        called = dict.fromkeys(workflow.calls)
        called.pop(workflow.name, None)
        unused = (f"agents/{name}.md" for name in self._bundle.agents if name not in self.agents)
        return shown.BundlePreview(
            name=workflow.name,
            description=workflow.description,
            taken=workflow.name.casefold() in taken,
            free_name=next(name for name in alternatives(workflow.name) if name.casefold() not in taken),
            auto_activate=workflow.auto_activate,
            files=list(self._shown_files()),
            left_out=[*self._bundle.strays, *unused],
            agents=[
                shown.BundledAgent(
                    name=name,
                    becomes=it.reference,
                    standing=it.match,
                    instructions=it.agent.instructions if it.agent else "",
                    model=it.agent.model if it.agent else None,
                )
                for name, it in self.agents.items()
            ],
            commands=list(shown.commands_of(workflow)),
            tools=list(shown.tools_of(workflow, agents_by_stage(workflow, self._specs))),
            reviewers=list(shown.reviewers_of(workflow, agents_by_stage(workflow, self._specs))),
            access=list(shown.access_of(workflow)),
            calls=[
                shown.CalledWorkflow(name=name, present=any(it.name == name.partition("@")[0] for it in entries))
                for name in called
            ],
            warnings=[problem.describe(Path(FILE_NAME)) for problem in self._warnings],
        )

    def _shown_files(self) -> Iterator[shown.BundledFile]:
        room = _ALL_SHOWN
        for path, (content, is_executable) in self._files.items():
            text = None
            if len(content) <= min(room, _LONGEST_SHOWN) and b"\0" not in content:
                with suppress(UnicodeDecodeError):
                    text = content.decode("utf-8-sig")
                    room -= len(content)
            yield shown.BundledFile(path=path, size=len(content), executable=is_executable, text=text)


def _agent(reference: str, text: bytes, scratch: Path) -> AgentSpec:
    path = scratch / f"{reference}.md"
    path.write_bytes(text)
    agent, _, problems = read_agent(path)
    if agent is None:
        raise InvalidWorkflowError(Path("agents", path.name), problems)
    return agent
