"""A workflow with its cases, read once, so that an edit made meanwhile changes no trial."""

import tempfile
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from handrail.authoring.library import Library
from handrail.base.errors import NotFoundError, UsageError
from handrail.insight.evals.case import EvalCase, read_case
from handrail.run.events import RunStarted, WorkspaceWorkflow
from handrail.runtime.access import with_trust_needs
from handrail.runtime.activation import pin_all
from handrail.workflow.files import Source
from handrail.workflow.folder import Files, read_files
from handrail.workflow.hidden import declared_in
from handrail.workflow.hints import code, did_you_mean, listing
from handrail.workflow.kinds import SomeStage
from handrail.workflow.problems import InvalidWorkflowError
from handrail.workflow.schema import Workflow

EVALS = "evals"
_SUFFIXES = (".yaml", ".yml")


@dataclass(frozen=True)
class SuiteWorkflow:
    workflow: Workflow
    files: Files

    @property
    def without_cases(self) -> Files:
        """All that the agent under test may see."""
        return {name: file for name, file in self.files.items() if not name.casefold().startswith(f"{EVALS}/")}


@dataclass(frozen=True)
class Suite:
    own: SuiteWorkflow
    called: dict[str, SuiteWorkflow]
    """The workflows that it calls, by the name that a stage gives, which may have a version."""
    cases: dict[str, EvalCase]
    case_folders: list[Path]
    """The folders to hide from the agent: every workflow's cases and hidden tests, since this one may be a copy."""
    needs_trust: tuple[WorkspaceWorkflow, ...]

    @property
    def stages(self) -> list[SomeStage]:
        return [stage for member in (self.own, *self.called.values()) for stage in member.workflow.stages]

    def workspace_files(self, case: str) -> Files:
        prefix = f"{EVALS}/{case}/"
        return {name.removeprefix(prefix): file for name, file in self.own.files.items() if name.startswith(prefix)}


def load_suite(library: Library, name: str, only: Sequence[str] = ()) -> Suite:
    loaded = library.find(name)
    workflow, source = loaded.require(), Source.at(loaded.path)
    if source.folder is None:
        raise UsageError(f"{source.file} is a lone file. Move it to {workflow.name}/WORKFLOW.md, beside an evals/.")
    folder, own, called = source.folder / EVALS, SuiteWorkflow(workflow, read_files(source)), _called(library, workflow)
    paths = _case_files(folder)
    for wanted in only:
        if wanted not in paths:
            hint = did_you_mean(wanted, paths) or f" It has {listing(paths)}."
            raise NotFoundError(f"{workflow.name} has no case {code(wanted)}.{hint}")
    stages = {stage.id for member in (own, *called.values()) for stage in member.workflow.stages}
    cases, faults = {}, []
    for case in only or paths:
        try:
            cases[case] = read_case(paths[case], workflow, stages)
        except InvalidWorkflowError as error:
            faults.append(str(error))
    if faults:
        raise UsageError("\n".join(faults))
    entries = [entry for origin in library.folders for entry in library.entries_of(origin)]
    folders = [source.folder, *(entry.path for entry in entries)]
    case_folders = [it / name for it in folders for name in (EVALS, *declared_in(it))]
    return Suite(own, called, cases, case_folders, _needs_trust(library, loaded.path))


def _needs_trust(library: Library, path: Path) -> tuple[WorkspaceWorkflow, ...]:
    with tempfile.TemporaryDirectory(prefix="handrail-eval-") as pins:
        pinned = pin_all(path, library, Path(pins))
    started = RunStarted(**pinned, run_id="", origin=str(path), task="", started_by="person", user="")
    return with_trust_needs(started, library, path).needs_trust


def _case_files(folder: Path) -> dict[str, Path]:
    found: dict[str, Path] = {}
    for path in sorted(folder.iterdir()) if folder.is_dir() else ():
        if path.suffix.casefold() in _SUFFIXES and not path.name.startswith((".", "~$")):
            if path.stem in found:
                raise UsageError(f"{found[path.stem]} and {path.name} are both the case {path.stem}. Rename one.")
            found[path.stem] = path
        elif Path(path.stem).suffix.casefold() in _SUFFIXES and path.suffix.casefold() == ".txt":
            raise UsageError(f"{path} would not be read as a case. Rename it to {path.stem}.")
    if not found:
        raise NotFoundError(f"There are no cases in {folder}. Write one there as NAME.yaml, with `task` and `checks`.")
    return found


def _called(library: Library, workflow: Workflow) -> dict[str, SuiteWorkflow]:
    found, pending = dict[str, SuiteWorkflow](), [workflow]
    while pending:
        for name in pending.pop().calls:
            if name not in (*found, workflow.name):
                entry = library.get(name)
                found[name] = SuiteWorkflow(entry.loaded.require(), read_files(Source.at(entry.path)))
                pending.append(entry.loaded.require())
    return found
