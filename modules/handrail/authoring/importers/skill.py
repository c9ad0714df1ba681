"""A workflow as an Agent Skill, and back.

A skill can only describe gates, so the WORKFLOW.md goes along, and is what an import takes. SKILL.md carries a seal, a
hash of its own text, by which the import knows that nothing was added to it since.
"""

import hashlib
import os
import re
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from handrail.authoring.agents.assignment import agents_by_stage, library_agents
from handrail.authoring.importers.companions import SKILL_FILE, is_skill
from handrail.authoring.importers.draft import ImportedWorkflow, document, slug, write_folder
from handrail.authoring.importers.native import read_workflow
from handrail.authoring.importers.skill_steps import step
from handrail.authoring.sharing import shared_files
from handrail.base.errors import ConflictError, UsageError
from handrail.base.text import one_line
from handrail.workflow.agent_rules import AgentLookup
from handrail.workflow.fields import input_variable
from handrail.workflow.files import FILE_NAME, Source, read_text
from handrail.workflow.hints import code
from handrail.workflow.parser import Loaded
from handrail.workflow.schema import Workflow, side_tracks
from handrail.workflow.wording import as_field

_SEAL = re.compile(r"^  handrail-seal: sha256-(\w*)$", re.MULTILINE)


def write_skill(loaded: Loaded, target: Path, agents: AgentLookup = lambda _: None) -> Path:
    """`target` is the new folder, or its SKILL.md. Returns the latter."""
    workflow, shared = loaded.require(), shared_files(loaded).files
    files = {name: path for name, path in Source.at(loaded.path).files().items() if name in shared}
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
    text = document(head, "\n\n".join(filter(None, _procedure(workflow, agents))))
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


def _procedure(workflow: Workflow, agents: AgentLookup) -> Iterator[str]:
    roles = agents_by_stage(workflow, {name: agent for name in library_agents(workflow) if (agent := agents(name))})
    inner = side_tracks(workflow)
    stages = sorted(workflow.stages, key=lambda stage: stage.id != workflow.entry)
    places = {stage.id: f"step {number} ({stage.id})" for number, stage in enumerate(stages, 1)}
    yield f"# {workflow.name}"
    yield (
        "Start at step 1. Finish each step before you leave it, and go on only as it says. In commands, "
        "`$WORKFLOW_DIR` is the folder of this file, and `$RUN_DIR` is a scratch folder that you make for this job."
    )
    if not all(stage.uses_chat for stage in workflow.stages):
        yield (
            "In conditions and data, `input.NAME` is an input, `steps.ID.output` is what a step gave, and `vars.NAME` "
            "is a value that you noted. If a step fails and does not say what to do then, stop and tell the user."
        )
    yield f"You need these tools: {', '.join(workflow.requires)}." * bool(workflow.requires)
    if workflow.inputs:
        yield "Get these inputs from the user, and set their variables for commands:"
        inputs = workflow.inputs.items()
        yield "\n".join(f"- {as_field(name, spec)}, as `${input_variable(name)}`" for name, spec in inputs)
    yield workflow.body
    for number, stage in enumerate(stages, 1):
        title = one_line(stage.name, 200)
        heading = f"Step {number}: {title}"
        yield f"## {heading}"
        parts = step(stage, places, roles.get(stage.id), is_inner=stage.id in inner)
        yield from (part for part in parts if part not in (heading, title))
    if workflow.end_conditions:
        yield from ("## Before you finish", f"Make sure of this: {workflow.end_conditions.strip()}")
