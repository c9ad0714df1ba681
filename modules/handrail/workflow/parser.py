"""Loading a workflow: its files, then its YAML, its keys, its stages one by one, and last how they fit together."""

import os
import re
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from handrail.base.text import encodable
from handrail.workflow.advice import Hint, hints_for
from handrail.workflow.agent_rules import AgentLookup
from handrail.workflow.document import read_document
from handrail.workflow.fields import input_variable
from handrail.workflow.files import FILE_NAME, Source, read_text
from handrail.workflow.hints import code, nearest
from handrail.workflow.keys import build, tidy
from handrail.workflow.nodes import as_stages
from handrail.workflow.problems import Findings, InvalidWorkflowError, Problem, Unreadable
from handrail.workflow.schema import MAX_STAGES, Workflow
from handrail.workflow.stages import StageReader
from handrail.workflow.terms import name_fault
from handrail.workflow.validation.calls import Called
from handrail.workflow.validation.reads import Names
from handrail.workflow.validation.validator import check_whole

__all__ = ["InvalidWorkflowError", "Loaded", "Problem", "load_workflow"]

_NAME_LINE = re.compile(r"^name: +[\"']?([^\s\"']+)[\"']?[ \t]*(?:#.*)?$", re.MULTILINE)


@dataclass(frozen=True)
class Loaded:
    path: Path
    """The file that was read, which for a folder is its WORKFLOW.md."""
    name: str
    """For a broken workflow, the best guess: what the file says, else what it or its folder is called."""
    workflow: Workflow | None
    problems: tuple[Problem, ...] = ()
    names: Names | None = field(default=None, compare=False, repr=False)
    """What its expressions can read, if it has any stages."""
    calls: tuple[str, ...] = ()
    """The workflows that its stages name."""
    text: str = field(default="", compare=False, repr=False)
    hints: tuple[Hint, ...] = ()

    @property
    def ok(self) -> bool:
        """Whether it can be started. A sound file still has errors if its calls don't fit the library."""
        return self.workflow is not None and all(problem.level != "error" for problem in self.problems)

    def require(self, shown_as: Path | None = None) -> Workflow:
        if self.workflow is None:
            raise InvalidWorkflowError(shown_as or self.path, self.problems)
        return self.workflow


def load_workflow(
    path: Path, agents: AgentLookup | None = None, *, text: str | None = None, called: Called | None = None
) -> Loaded:
    """Load a folder, a WORKFLOW.md or a lone file. Whatever is wrong with it is in `problems`, in order of line.

    `agents` finds those that the file names and does not define. `text` stands in for what the file holds.
    Calls are checked only against `called`, which `linking.py` gives.
    """
    source, findings = Source.at(path), Findings()
    workflow, names = None, None
    try:
        text = _read(source) if text is None else text
        data, body = read_document(text, findings)
        workflow, names = _assemble(data, body, source, agents, called, findings)
    except Unreadable as error:
        findings.problems.append(error.problem)
    problems = tuple(sorted(findings.problems, key=lambda problem: problem.line))
    name = workflow.name if workflow else _guess_name(source, text or "")
    hints = hints_for(workflow, findings) if workflow else ()
    return Loaded(source.file, name, workflow, problems, names, names.calls if names else (), text or "", hints)


def _read(source: Source) -> str:
    if source.folder and os.path.isdir(source.folder) and os.access(source.folder, os.X_OK):
        if not os.path.lexists(source.file):
            raise Unreadable(f"The folder has no {FILE_NAME}. Add one, with its name in just these capitals.")
        if not Path(os.path.realpath(source.file)).is_relative_to(os.path.realpath(source.folder)):
            raise Unreadable(f"{FILE_NAME} is a link that leaves the folder. Link the whole folder, or copy the file.")
    return read_text(source.file)


def _guess_name(source: Source, text: str) -> str:
    written = _NAME_LINE.search(text)
    if written and not name_fault(written[1]):
        return written[1]
    name = os.path.basename(os.path.abspath(source.folder)) if source.folder else source.file.stem
    return encodable(name)


def _assemble(
    data: dict[str, Any],
    body: str,
    source: Source,
    agents: AgentLookup | None,
    called: Called | None,
    findings: Findings,
) -> tuple[Workflow | None, Names | None]:
    _refuse_other_formats(data, findings)
    if "nodes" in data:
        if not _listed(data, "nodes", findings):
            return None, None
        data = as_stages(data, findings)
    data = tidy(Workflow, data, (), findings)
    reader = StageReader(_list_files(source, findings), findings)
    for index, stage in enumerate(_listed(data, "stages", findings)):
        reader.read(stage, ("stages", index))
    reader.check_instructions()
    workflow = build(Workflow, {**data, "stages": reader.stages, "body": body}, (), findings)
    _check_input_names(list(inputs) if isinstance(inputs := data.get("inputs"), dict) else [], findings)
    names = check_whole(data, reader.outlines, agents, called, findings) if reader.outlines else None
    return None if findings.errors else workflow, names


def _refuse_other_formats(data: dict[str, Any], findings: Findings) -> None:
    """Raises Unreadable for another product's file or a later format, whose keys are not worth checking one by one."""
    if "nodes" in data and "stages" in data:
        raise Unreadable("The file has both `stages` and `nodes`. Keep one of them.", findings.line(("nodes",)))
    if "nodes" not in data and nearest("stages", data.keys() - {"tags"}) is None:
        raise Unreadable(
            "This is not a Handrail workflow, because it has no `stages`; it may be another product's file. "
            "Add `stages`, or start afresh with `handrail new NAME`.",
            findings.line(()),
        )
    version = data.get("format")
    if isinstance(version, str) and re.fullmatch(r"[2-9]|[1-9][0-9]+", version):
        message = f"The file is in format {code(version)}, and this version reads format 1. Upgrade Handrail."
        raise Unreadable(message, findings.line(("format",)))


def _list_files(source: Source, findings: Findings) -> dict[str, Path] | None:
    try:
        return source.files()
    except Unreadable as error:
        findings.error((), str(error), line=1)
        return None


def _listed(data: dict[str, Any], key: str, findings: Findings) -> list[Any]:
    stages = data.get(key)
    if not stages or not isinstance(stages, list):
        findings.error((key,), f"`{key}` must list at least one stage. Start each with `- id: NAME`.")
        return []
    if len(stages) > MAX_STAGES:
        message = f"There are {len(stages):,} {key}, and the limit is {MAX_STAGES:,}. Split the workflow."
        raise Unreadable(message, findings.line((key,)))
    return stages


def _check_input_names(names: list[str], findings: Findings) -> None:
    variables: dict[str, str] = {}
    for name in names:
        place, variable = ("inputs", name), input_variable(name)
        if variable == input_variable("task"):
            findings.error(place, f"An input can't be called {code(name)}: `input.task` is the request. Rename it.")
        elif not re.fullmatch(r"\w[\w-]*", name):
            findings.error(place, f"The input {code(name)} must be named with letters, digits, `_` and `-`. Rename it.")
        elif (other := variables.setdefault(variable, name)) != name:
            findings.error(place, f"The inputs {code(other)} and {code(name)} would both be ${variable}. Rename one.")
