"""A candidate's workflow: built from the model's choice, and written as files to check, to run and to keep.

`Proposal` is all that the model may say. It has no field for a command, a tool or any access, and refuses unknown ones.
The model's words go only into names and goals, which are never read as code.
"""

import re
import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Annotated, Any

from pydantic import AfterValidator, Field, JsonValue

from handrail.authoring.editor.drafts import library_lock, open_workflow
from handrail.authoring.editor.form_data import Written, written_form
from handrail.authoring.editor.rewriting import rewrite
from handrail.authoring.editor.text_files import renamed, source_of, with_text
from handrail.authoring.library import Library
from handrail.authoring.planning.plan import Blueprint
from handrail.base.errors import ConflictError, StoreError, UsageError
from handrail.tools.tool import Arguments
from handrail.workflow.files import FILE_NAME, Source
from handrail.workflow.folder import Files, is_intact, pin, read_files, write_files
from handrail.workflow.hints import code, listing
from handrail.workflow.kinds import AgentStage, EffectStage, EvidenceStage, ParallelStage
from handrail.workflow.parser import Loaded, load_workflow
from handrail.workflow.schema import Workflow

MAX_ANGLES = 5
MAX_CHAIN = 4
MAX_STAGES = 30
MAX_TOKENS = 1_000_000
"""The budget of a workflow that the planner made or changed, unless its own is lower."""

CHAIN_NAME = "planned"


def _as_line(text: str) -> str:
    if not (line := " ".join("".join(it if it.isprintable() else " " for it in text).split())):
        raise ValueError("must not be empty")
    return line


Label = Annotated[str, Field(max_length=100), AfterValidator(_as_line)]
Prose = Annotated[str, Field(max_length=2000), AfterValidator(_as_line)]


class Angle(Arguments):
    name: Label
    goal: Prose
    like: str | None = None


class ChainStep(Arguments):
    agent: str
    goal: Prose
    tests: bool = False


class Choice(Arguments):
    title: Label
    reason: Prose
    workflow: str | None = None
    angles: tuple[Angle, ...] = Field((), max_length=MAX_ANGLES)
    agents: tuple[ChainStep, ...] = Field((), max_length=MAX_CHAIN)
    inputs: dict[str, JsonValue] = {}
    risks: tuple[Prose, ...] = Field((), max_length=8)


class Proposal(Arguments):
    candidates: tuple[Choice, ...] = Field(min_length=2, max_length=3)
    recommended: int = Field(ge=1, le=3)


def parameters(workflows: Sequence[str], agents: Sequence[str]) -> dict[str, Any]:
    """The JSON Schema, without references, and with the names that there are."""
    text = {"type": "string"}
    angle = _object({"name": text, "goal": text, "like": text}, "name", "goal")
    choice: dict[str, Any] = {"title": text, "reason": text}
    if workflows:
        choice |= {"workflow": text | {"enum": list(workflows)}, "angles": _list(angle, MAX_ANGLES)}
    if agents:
        link = _object(
            {"agent": text | {"enum": list(agents)}, "goal": text, "tests": {"type": "boolean"}}, "agent", "goal"
        )
        choice["agents"] = _list(link, MAX_CHAIN)
    choice |= {"inputs": {"type": "object"}, "risks": _list(text, 8)}
    candidates = _list(_object(choice, "title", "reason", *([] if agents else ["workflow"])), 3) | {"minItems": 2}
    recommended = {"type": "integer", "enum": [1, 2, 3], "description": "The best candidate, counting from 1"}
    return _object({"candidates": candidates, "recommended": recommended}, "candidates", "recommended")


def _object(properties: dict[str, Any], *required: str) -> dict[str, Any]:
    return {"type": "object", "properties": properties, "required": list(required)}


def _list(items: dict[str, Any], most: int) -> dict[str, Any]:
    return {"type": "array", "items": items, "maxItems": most}


def build(choice: Choice, request: str, library: Library, pins: Path) -> Blueprint:
    """The workflow for one of the model's choices. Raises `UsageError`, in words for the model."""
    if bool(choice.workflow) == bool(choice.agents):
        raise UsageError("Give either `workflow` or `agents`.")
    if not choice.workflow:
        return Blueprint(source=rewrite("", _chain(choice, library)))
    if "@" in choice.workflow:
        raise UsageError("Only the user may choose a version. Give the workflow's name alone.")
    entry = library.get(choice.workflow)
    entry.loaded.require()
    base = pin(entry.path, pins)
    _check_inputs(choice.inputs, base.workflow, request)
    source = source_of(read_files(Source.at(base.folder)))
    if choice.angles:
        source = rewrite(source, _with_angles(written_form(source) or {}, base.workflow, choice.angles))
    return Blueprint(source=source, folder=base.hash, origin=str(entry.path))


def fork_of(workflow: Workflow) -> ParallelStage | None:
    """The stage whose branches can be replaced: each is one researcher, and evidence is gathered from them."""
    links = workflow.successors
    gathered = {name for stage in workflow.stages if isinstance(stage, EvidenceStage) for name in stage.from_}
    for fork in workflow.stages:
        if isinstance(fork, ParallelStage) and (fork.id in gathered or gathered >= set(fork.branches)):
            elsewhere = {to for name, targets in links.items() if name != fork.id for to in targets}
            if all(
                isinstance(workflow.stage(it), AgentStage) and not links[it] and it not in elsewhere
                for it in fork.branches
            ):
                return fork
    return None


def _with_angles(data: Written, workflow: Workflow, angles: Sequence[Angle]) -> Written:
    if (fork := fork_of(workflow)) is None:
        raise UsageError(f"{code(workflow.name)} has no researchers to replace. Leave out `angles`.")
    if len({angle.name.casefold() for angle in angles}) < len(angles):
        raise UsageError("Give each angle a name of its own.")
    # The old places no longer fit, so the canvas lays it out afresh.
    stages = {str(it["id"]): {key: it[key] for key in it if key != "position"} for it in data["stages"]}
    old = {name: stages.pop(name) for name in fork.branches}
    if len(stages) + len(angles) > MAX_STAGES:
        raise UsageError(f"It would have more than {MAX_STAGES} stages. Give fewer angles, or none.")
    free = (name for number in range(1, 2 * MAX_STAGES) if (name := f"angle-{number}") not in stages)
    new = []
    for angle in angles:
        if (model := old.get(angle.like or fork.branches[0])) is None:
            raise UsageError(f"`like` must be {listing(old, 'or')}.")
        new.append(
            {"id": "", "kind": "", "name": ""} | model | {"id": next(free), "name": angle.name, "goal": angle.goal}
        )
    stages[fork.id]["branches"] = [stage["id"] for stage in new]
    for stage in stages.values():
        if old.keys() & set(stage.get("from", ())):
            stage["from"] = list(dict.fromkeys(fork.id if name in old else name for name in stage["from"]))
    ordered = [it for stage in stages.values() for it in (stage, *(new if stage["id"] == fork.id else ()))]
    budget = {**data.get("budget", {}), "tokens": min(workflow.budget.tokens or MAX_TOKENS, MAX_TOKENS)}
    return {key: data[key] for key in data if key != "stages"} | {"budget": budget, "stages": ordered}


def _chain(choice: Choice, library: Library) -> Written:
    if choice.angles or choice.inputs:
        raise UsageError("A chain of `agents` takes no `angles` and no `inputs`.")
    stages: list[dict[str, Any]] = []
    for number, link in enumerate(choice.agents, 1):
        if library.agents.peek(link.agent) is None:
            raise UsageError(f"The library has no agent {code(link.agent)}.")
        stage: dict[str, Any] = {"id": f"step{number}", "kind": "agent", "name": link.agent, "agent": link.agent}
        if stages:
            stages[-1]["next"] = [stage["id"]]
            stage["with"] = {"previous": f"steps.step{number - 1}.output"}
        stages.append(stage | {"goal": link.goal} | ({"tests": {"expect": "no_worse"}} if link.tests else {}))
    head = {"name": CHAIN_NAME, "description": choice.title, "entry": "step1", "budget": {"tokens": MAX_TOKENS}}
    return head | {"stages": stages}


def _check_inputs(given: Mapping[str, object], workflow: Workflow, request: str) -> None:
    """A command may run an input as it stands, so there the model may only pass on the user's own words."""
    acts = workflow.calls or any(isinstance(stage, EffectStage) or stage.commands for stage in workflow.stages)
    for name, field in workflow.inputs.items():
        if (value := given.get(name)) is None:
            continue
        if field.secret:
            raise UsageError(f"The input {code(name)} is secret. Leave it out; the user will be asked.")
        is_free = not field.enum and field.type not in ("number", "integer", "boolean")
        parts = value if isinstance(value, list) else [value]
        if acts and is_free and not all(isinstance(part, str) and _is_quoted(part, request) for part in parts):
            raise UsageError(
                f"{code(workflow.name)} runs commands or tools, so its input {code(name)} must be the user's own "
                "words, exactly. Leave it out; the user will be asked."
            )


def _is_quoted(words: str, request: str) -> bool:
    """Whether the request has these words, as whole words in scripts that have them: `rm` is not in `form`."""
    return re.search(rf"(?<![A-Za-z0-9]){re.escape(words)}(?![A-Za-z0-9])", request) is not None


def files_of(blueprint: Blueprint, pins: Path) -> Files:
    if blueprint.folder and not is_intact(pins / blueprint.folder, blueprint.folder):
        raise ConflictError("The copy of the workflow that this plan was made from has been changed. Make a new plan.")
    others = read_files(Source.at(pins / blueprint.folder)) if blueprint.folder else {}
    return with_text(others, FILE_NAME, blueprint.source)


def load(blueprint: Blueprint, pins: Path, library: Library) -> Loaded:
    return load_workflow(pins / (blueprint.folder or "planned.md"), library.agents.peek, text=blueprint.source)


def pinned(blueprint: Blueprint, pins: Path, library: Library) -> Path:
    """A pinned folder to start the candidate from. Raises `UsageError` if it is not valid."""
    load(blueprint, pins, library).require(Path(FILE_NAME))
    try:
        with tempfile.TemporaryDirectory(prefix="handrail-plan-") as scratch:
            write_files(Path(scratch), files_of(blueprint, pins))
            return pin(Path(scratch), pins).folder
    except OSError as error:
        raise StoreError(f"Can't write the plan's workflow to a temporary folder: {error.strerror}.") from error


def save(blueprint: Blueprint, pins: Path, library: Library, name: str, user: str) -> None:
    """Publish the candidate under a name that the library does not have yet."""
    load(blueprint, pins, library).require(Path(FILE_NAME))
    with library_lock(library):
        workflow = open_workflow(library, name, new=True)
        if workflow.exists:
            raise ConflictError(f"The library already has a workflow called {name}. Choose another name.")
        workflow.save(workflow.read(), renamed(files_of(blueprint, pins), name))
        try:
            workflow.publish(user)
        except Exception:
            workflow.discard()
            raise
