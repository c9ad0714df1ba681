"""From the model's choice to a workflow. Its words go only into names and goals, which are never read as code."""

import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from handrail.authoring.editor.form_data import Written, written_form
from handrail.authoring.editor.rewriting import rewrite
from handrail.authoring.editor.text_files import source_of
from handrail.authoring.library import Library
from handrail.authoring.planning.events import Blueprint
from handrail.authoring.planning.proposal import MAX_STAGES, MAX_TOKENS, Angle, Choice
from handrail.base.errors import UsageError
from handrail.workflow.files import Source
from handrail.workflow.folder import pin, read_files
from handrail.workflow.hints import code, listing
from handrail.workflow.kinds import AgentStage, EffectStage, EvidenceStage, ParallelStage
from handrail.workflow.schema import Workflow

CHAIN_NAME = "planned"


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
        stages.append(stage | {"goal": link.goal})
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
