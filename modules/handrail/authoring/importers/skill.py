"""A workflow as an Agent Skill, and back.

A skill can only describe gates, so the WORKFLOW.md goes along, and is what an import takes. SKILL.md carries a seal, a
hash of its own text, by which the import knows that nothing was added to it since.
"""

import hashlib
import json
import os
import re
from dataclasses import replace
from pathlib import Path

import jinja2

from handrail.authoring.agent_library import agents_by_stage, library_agents
from handrail.authoring.exporting import shared_files
from handrail.authoring.importers.draft import SKILL_FILE, ImportedWorkflow, document, is_skill, slug, write_folder
from handrail.authoring.importers.native import read_workflow
from handrail.base.errors import ConflictError, UsageError
from handrail.base.text import one_line
from handrail.workflow import wording
from handrail.workflow.agent_rules import AgentLookup
from handrail.workflow.fields import input_variable
from handrail.workflow.files import FILE_NAME, Source, read_text
from handrail.workflow.hidden import hidden_folders, is_inside
from handrail.workflow.hints import code
from handrail.workflow.parser import Loaded
from handrail.workflow.schema import Workflow, side_tracks

_SEAL = re.compile(r"^  handrail-seal: sha256-(\w*)$", re.MULTILINE)


def write_skill(loaded: Loaded, target: Path, agents: AgentLookup = lambda _: None) -> Path:
    """`target` is the new folder, or its SKILL.md. Returns the latter."""
    workflow, shared = loaded.require(), shared_files(loaded).files
    hidden, every = hidden_folders(workflow.stages), Source.at(loaded.path).files()
    # An agent reads a skill's folder freely.
    files = {name: path for name, path in every.items() if name in shared and not is_inside(name, hidden)}
    folder = target.parent if is_skill(target) else target
    if os.path.lexists(folder):
        raise ConflictError(
            f"{folder} already exists. Give the path of a new folder, such as {folder / workflow.name}."
        )
    # The Agent Skills specification has a skill named as its folder.
    if not re.fullmatch(r"[a-z0-9]+(-[a-z0-9]+)*", folder.name) or len(folder.name) > 64:
        example = slug(workflow.name.encode("ascii", "replace").decode(), 64) or "my-skill"
        raise UsageError(
            f"A skill's folder is named with up to 64 lower-case letters, digits and single hyphens, and "
            f"{code(folder.name)} is not. Try {folder.with_name(example)}."
        )
    if any(name.casefold() == SKILL_FILE.casefold() for name in files):
        raise ConflictError(f"{loaded.path.parent} has a {SKILL_FILE} of its own. Rename that first.")
    head = {
        "name": folder.name,
        "description": one_line(workflow.description, 1024),
        **({} if workflow.auto_activate else {"disable-model-invocation": True}),
        "metadata": {"handrail-seal": "sha256-"},
    }
    text = document(head, _procedure(workflow, agents))
    write_folder(folder, SKILL_FILE, _SEAL.sub(rf"\g<0>{_seal(text)}", text, count=1), files)
    return folder / SKILL_FILE


def is_export(file: Path) -> bool:
    """Whether it is the SKILL.md of an export, with its workflow beside it and its words unchanged."""
    if not (is_skill(file) and os.path.lexists(file.with_name(FILE_NAME))):
        return False
    found = _SEAL.search(text := read_text(file))
    return found is not None and found[1] == _seal(text)


def read_export(file: Path, name: str | None) -> ImportedWorkflow:
    draft = read_workflow(file.with_name(FILE_NAME), name)
    return replace(draft, files={place: path for place, path in draft.files.items() if place != file.name})


def _seal(text: str) -> str:
    return hashlib.sha256(" ".join(_SEAL.sub("", text, count=1).split()).encode()).hexdigest()[:16]


def _procedure(workflow: Workflow, agents: AgentLookup) -> str:
    """The workflow in words that an agent can follow without Handrail."""
    stages = sorted(workflow.stages, key=lambda stage: stage.id != workflow.entry)
    templates = jinja2.Environment(undefined=jinja2.StrictUndefined, trim_blocks=True, lstrip_blocks=True)
    templates.filters |= {"one_line": one_line, "variable": input_variable, "json": json.dumps}
    return templates.from_string(Path(__file__).with_name("skill.md.j2").read_text("utf-8")).render(
        workflow=workflow,
        stages=stages,
        places={stage.id: f"step {number} ({stage.id})" for number, stage in enumerate(stages, 1)},
        agents=agents_by_stage(workflow, {name: agent for name in library_agents(workflow) if (agent := agents(name))}),
        inner=side_tracks(workflow),
        wording=wording,
    )
