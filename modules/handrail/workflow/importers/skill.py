"""A workflow as an Agent Skill, and back.

A skill can only describe gates, so the WORKFLOW.md goes along, and is what an import takes. SKILL.md carries a seal, a
hash of its own text, by which the import knows that nothing was added to it since.
"""

import hashlib
import json
import os
import re
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from handrail.base.errors import ConflictError, UsageError
from handrail.base.text import one_line
from handrail.workflow.fields import FieldSpec, input_variable
from handrail.workflow.files import FILE_NAME, Source, read_text
from handrail.workflow.hints import code
from handrail.workflow.importers.companions import SKILL_FILE, is_skill
from handrail.workflow.importers.draft import Draft, document, slug, write_folder
from handrail.workflow.importers.native import read_workflow
from handrail.workflow.kinds import Stage
from handrail.workflow.parser import Loaded
from handrail.workflow.schema import Workflow

_SEAL = re.compile(r"^  handrail-seal: sha256-(\w*)$", re.MULTILINE)


def write_skill(loaded: Loaded, target: Path) -> Path:
    """`target` is the new folder, or its SKILL.md. Returns the latter."""
    workflow, files = loaded.require(), Source.at(loaded.path).files()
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
    text = document(head, "\n\n".join(filter(None, _procedure(workflow))))
    write_folder(folder, SKILL_FILE, _SEAL.sub(rf"\g<0>{_seal(text)}", text, count=1), files)
    return folder / SKILL_FILE


def is_export(file: Path) -> bool:
    """Whether it is the SKILL.md of an export, with its workflow beside it and its words unchanged."""
    if not (is_skill(file) and os.path.lexists(file.with_name(FILE_NAME))):
        return False
    found = _SEAL.search(text := read_text(file))
    return found is not None and found[1] == _seal(text)


def read_export(file: Path, name: str | None) -> Draft:
    draft = read_workflow(file.with_name(FILE_NAME), name)
    return replace(draft, files={place: path for place, path in draft.files.items() if place != file.name})


def _seal(text: str) -> str:
    return hashlib.sha256(" ".join(_SEAL.sub("", text, count=1).split()).encode()).hexdigest()[:16]


def _procedure(workflow: Workflow) -> Iterator[str]:
    stages = sorted(workflow.stages, key=lambda stage: stage.id != workflow.entry)
    places = {stage.id: f"step {number} ({stage.id})" for number, stage in enumerate(stages, 1)}
    yield f"# {workflow.name}"
    yield (
        "Start at step 1. Finish each step before you leave it, and go on only as it says. In commands, "
        "`$WORKFLOW_DIR` is the folder of this file, and `$RUN_DIR` is a scratch folder that you make for this job."
    )
    yield f"You need these tools: {', '.join(workflow.requires)}." * bool(workflow.requires)
    if workflow.inputs:
        yield "Get these inputs from the user, and set their variables for commands:"
        inputs = workflow.inputs.items()
        yield "\n".join(f"- {_field(name, spec)}, as `${input_variable(name)}`" for name, spec in inputs)
    yield workflow.body
    for number, stage in enumerate(stages, 1):
        title = one_line(stage.name, 200)
        heading = f"Step {number}: {title}"
        yield f"## {heading}"
        yield from (part for part in _step(stage, places) if part not in (heading, title))
    if workflow.end_conditions:
        yield from ("## Before you finish", f"Make sure of this: {workflow.end_conditions.strip()}")


def _step(stage: Stage, places: dict[str, str]) -> Iterator[str]:
    if stage.if_:
        yield f"Unless `{stage.if_}` holds, skip this step{' and take its first way on' * bool(stage.next)}."
    yield from (stage.goal.strip(), (stage.instructions or "").rstrip())
    rules = {
        "Change nothing in the workspace.": stage.read_only,
        f"Tools that you may use: {', '.join(stage.tools or ()) or 'none'}.": stage.tools is not None,
        f"Leave these files as they are: {', '.join(f'`{glob}`' for glob in stage.protect)}.": stage.protect,
        f"Commands need these variables: {', '.join(stage.secrets)}.": stage.secrets,
        f"State: {'; '.join(_field(name, spec) for name, spec in stage.output.items())}.": stage.output,
        f"Have the work reviewed, by another agent if you can. {stage.review_prompt or ''}".strip(): stage.review,
        "Get the user's sign-off before you go on.": stage.approve,
    }
    yield "\n".join("- " + rule.replace("\n", "\n  ") for rule, applies in rules.items() if applies)
    for check in stage.checks:
        fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", check.run))])
        yield f"This must exit 0:\n\n{fence}sh\n{check.run.rstrip()}\n{fence}"
    ways = [
        f"- Go to {places[route.to]}{f' when {route.when.strip()}' if route.when else ''}."
        + " That needs no checks, review or sign-off." * (not route.gate)
        for route in stage.next
    ]
    yield "Then:\n\n" + "\n".join(ways) if ways else "The procedure ends here."


def _field(name: str, spec: FieldSpec) -> str:
    facts = spec.model_dump(mode="json", exclude_defaults=True, exclude={"type"})
    return f"`{name}` ({spec.type}{f', {json.dumps(facts, ensure_ascii=False)}' if facts else ''})"
