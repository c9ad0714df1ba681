"""Edits that amend a run's workflow. They work on its frontmatter, which need be valid only after the last one."""

import json
from collections.abc import Collection, Sequence
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, ConfigDict, Field, TypeAdapter, ValidationError

from handrail.authoring.editor.form_data import Written
from handrail.authoring.importers.draft import document
from handrail.base.errors import UsageError
from handrail.base.values import Value, explain
from handrail.workflow.document import read_json, read_yaml
from handrail.workflow.edges import Edge, edge_keys, edges_in
from handrail.workflow.fields import plain_data
from handrail.workflow.files import read_text
from handrail.workflow.graph import spread
from handrail.workflow.hints import code, did_you_mean, listing
from handrail.workflow.kinds import STAGE_KINDS, AnyStage, GatedStage
from handrail.workflow.parts import as_json, fields_of
from handrail.workflow.problems import Findings, InvalidWorkflowError, Unreadable
from handrail.workflow.schema import Workflow

MAX_EDITS = 100
SUFFIXES = (".json", ".yaml", ".yml")
_IDS = ("id", "stage", "after", "from", "to", "next", "branch", "branches", "body", "reject_to")


class EditedWorkflow:
    """The frontmatter of a parsed workflow. One that was written as `nodes` is edited as the stages it runs as."""

    def __init__(self, workflow: Workflow) -> None:
        self.head: Written = workflow.model_dump(mode="json", exclude_unset=True)
        self._stages: list[Written] = self.head["stages"]
        for stage in self._stages:
            if stage.get("instructions_file"):
                stage.pop("instructions", None)

    def stage(self, id: str) -> Written:
        stages = {stage["id"]: stage for stage in self._stages}
        if id not in stages:
            remedy = did_you_mean(id, stages) or f" The stages are {listing(stages)}."
            raise UsageError(f"There is no stage {code(id)}.{remedy}")
        return stages[id]

    def add(self, stage: Written, after: Written | None = None) -> Written:
        if any(other["id"] == stage["id"] for other in self._stages):
            raise UsageError(f"There is a stage {code(stage['id'])} already. Give the new one another `id`.")
        copy: Written = plain_data(stage)
        self._stages.insert(self._stages.index(after) + 1 if after else len(self._stages), copy)
        return copy

    def remove(self, ids: Collection[str]) -> None:
        self._stages[:] = [stage for stage in self._stages if stage["id"] not in ids]

    def replace_sources(self, old: Collection[str], new: list[str]) -> None:
        """Make each `evidence` stage that gathers from a removed `old` stage gather from the `new` ones."""
        gone = set(old) - {stage["id"] for stage in self._stages}
        for stage in self._stages:
            named = [str(it.get("to")) for it in routes(stage, "from")]
            if gone.intersection(named):
                stage["from"] = list(dict.fromkeys(id for it in named for id in (new if it in gone else [it])))

    def leading_to(self, id: str) -> list[Written]:
        return [stage for stage in self._stages if id in targets(stage)]

    def reach(self, first: str) -> set[str]:
        return spread([first], {stage["id"]: set(targets(stage)) for stage in self._stages})

    def text(self) -> str:
        return document({key: it for key, it in self.head.items() if key != "body"}, str(self.head.get("body", "")))


def routes(stage: Written, key: str = "next") -> list[Written]:
    """A stage's routes under `key`, each in its long form, however it was written."""
    return [it if isinstance(it, dict) else {"to": it} for it in _listed(stage.get(key))]


def model_of(stage: Written) -> type[AnyStage]:
    """A stage of an unknown kind is edited by the keys that all kinds have. Validation reports it afterwards."""
    return STAGE_KINDS.get(str(stage.get("kind", "chat")), AnyStage)


def exits(stage: Written) -> list[str]:
    """The stages that a stage can go on to when it succeeds."""
    return list(dict.fromkeys(edge.to for edge in _edges(stage) if edge.role in ("next", "case")))


def targets(stage: Written) -> list[str]:
    """Every stage that a stage leads to, on failure too."""
    return list(dict.fromkeys([*exits(stage), *(edge.to for edge in _edges(stage))]))


def retarget(stage: Written, old: str, new: str | None) -> None:
    """Point a stage's edges to `old` at `new`. With no `new`, a route or a branch goes, and any other edge raises."""
    edges = [edge for edge in _edges(stage) if edge.to == old]
    needed = dict.fromkeys(str(it.place[0]) for it in edges if len(it.place) == 1 or it.role == "case")
    if needed and new is None:
        raise UsageError(f"{listing(needed)} of {code(stage['id'])} would lead nowhere. First change that.")
    joins = new != old and any(edge.to == new for edge in _edges(stage) if edge.role == "next")
    for edge in reversed(edges):
        key = str(edge.place[0])
        if len(edge.place) == 1:
            stage[key] = f"{edge_keys(model_of(stage))[key].prefix}{new}"
            continue
        index, listed = int(edge.place[1]), _listed(stage[key])
        if new is None or (joins and edge.role == "next"):
            del listed[index]
        else:
            listed[index] = {**listed[index], "to": new} if isinstance(listed[index], dict) else new
        stage[key] = listed


def _edges(stage: Written) -> list[Edge]:
    return [edge for edge in edges_in(model_of(stage), stage) if edge]


def _listed(written: object) -> list[Any]:
    return list(written) if isinstance(written, list) else [] if written is None else [written]


def _has_id(stage: dict[str, Any]) -> dict[str, Any]:
    if not isinstance(stage.get("id"), str | int | float):
        raise ValueError("needs an `id`")
    return {**plain_data(stage), "id": str(stage["id"])}


_Data = Annotated[Any, AfterValidator(lambda value: plain_data(value))]
_NewStage = Annotated[dict[str, Any], AfterValidator(_has_id)]


class _Edit(Value):
    model_config = ConfigDict(extra="forbid", coerce_numbers_to_str=True, serialize_by_alias=True)


class AddStage(_Edit):
    op: Literal["add_stage"]
    stage: _NewStage = Field(description="As under `stages`")
    after: str | None = Field(None, description="Put it on this stage's one way on")

    def apply(self, edited: EditedWorkflow) -> None:
        before = None if self.after is None else edited.stage(self.after)
        stage = edited.add(self.stage, before)
        if before is None:
            return
        if not model_of(before).takes_next or len(routes(before)) > 1:
            raise UsageError(f"{code(self.after)} has no single way on. Leave out `after`, and `rewire` a route.")
        if routes(before) and not routes(stage) and model_of(stage).takes_next:
            stage["next"] = exits(before)
        before["next"] = [{**next(iter(routes(before)), {}), "to": stage["id"]}]


class RemoveStage(_Edit):
    """Routes to the removed stage are led on to the stage that followed it."""

    op: Literal["remove_stage"]
    stage: str

    def apply(self, edited: EditedWorkflow) -> None:
        onward = [to for to in exits(edited.stage(self.stage)) if to != self.stage]
        edited.remove({self.stage})
        edited.replace_sources({self.stage}, [])
        if len(onward) > 1 and (edited.head.get("entry") == self.stage or edited.leading_to(self.stage)):
            raise UsageError(f"{code(self.stage)} has several ways on. First `rewire` what leads to it.")
        for stage in edited.leading_to(self.stage):
            retarget(stage, self.stage, next(iter(onward), None))
        if edited.head.get("entry") == self.stage and onward:
            edited.head["entry"] = onward[0]


class Rewire(_Edit):
    op: Literal["rewire"]
    stage: str
    from_: str | None = Field(None, alias="from", description="Where it leads now, if it has several routes")
    to: str | None = Field(description="Where it should lead; null removes the route")

    def apply(self, edited: EditedWorkflow) -> None:
        stage = edited.stage(self.stage)
        if self.from_ is not None:
            retarget(stage, _one_of(stage, self.from_), self.to)
        elif len(now := exits(stage)) > 1:
            raise UsageError(f"{code(self.stage)} has several routes. Give `from`: {listing(now, 'or')}.")
        elif now:
            retarget(stage, now[0], self.to)
        elif self.to is not None:
            stage["next"] = [self.to]


class ReplaceBranch(_Edit):
    """Stages that only the old branch led to are removed."""

    op: Literal["replace_branch"]
    stage: str = Field(description="The `parallel`, `switch`, `loop` or other stage that the branch leaves")
    branch: str = Field(description="The old branch's first stage")
    stages: list[_NewStage] = Field(min_length=1, description="The new branch, which begins with the first")

    def apply(self, edited: EditedWorkflow) -> None:
        stage, spare = edited.stage(self.stage), "the new branch's first stage, which is not added yet"
        old = edited.reach(_one_of(stage, self.branch))
        # The new stages may take the ids of the old ones, and lead on to others of them.
        retarget(stage, self.branch, spare)
        gone = old - edited.reach(str(edited.head.get("entry"))) - {self.stage}
        edited.remove(gone & {it["id"] for it in self.stages})
        added = [edited.add(it) for it in self.stages]
        retarget(stage, spare, added[0]["id"])
        edited.remove(gone - edited.reach(added[0]["id"]) - {it["id"] for it in added})
        finders = [it["id"] for it in added if issubclass(model_of(it), GatedStage)]
        edited.replace_sources(gone, finders or [added[0]["id"]])


class SetField(_Edit):
    op: Literal["set_field"]
    stage: str | None = Field(None, description="Left out for a field of the workflow itself")
    field: str = Field(max_length=300, description="A key, or keys with dots between, such as `budget.steps`")
    value: _Data = Field(description="null removes the field")

    def apply(self, edited: EditedWorkflow) -> None:
        owner = edited.head if self.stage is None else edited.stage(self.stage)
        model = Workflow if self.stage is None else model_of(owner)
        *parents, key = steps = self.field.split(".")
        if steps[0] == ("stages" if self.stage is None else "id"):
            raise UsageError(f"{code(steps[0])} can't be set. Use `add_stage` and `remove_stage`.")
        known = [*fields_of(model), *owner, *(["body"] if self.stage is None else [])]
        if steps[0] not in known and not steps[0].startswith("x-"):
            whose = "The workflow" if self.stage is None else code(self.stage)
            raise UsageError(f"{whose} has no field {code(steps[0])}.{did_you_mean(steps[0], known)}")
        for step in parents:
            if not isinstance(owner := owner.setdefault(step, {}), dict):
                raise UsageError(f"{code(step)} has no keys. Set it whole.")
        if self.value is None:
            owner.pop(key, None)
        else:
            owner[key] = plain_data(self.value)


class SetVariable(_Edit):
    op: Literal["set_variable"]
    name: str
    value: _Data = Field(description="A value, not an expression")


Edit = Annotated[AddStage | RemoveStage | Rewire | ReplaceBranch | SetField | SetVariable, Field(discriminator="op")]
_EDIT: TypeAdapter[Edit] = TypeAdapter(Edit, config={"defer_build": True})
_OPS = ("add_stage", "remove_stage", "rewire", "replace_branch", "set_field", "set_variable")


def parse_edits(written: Sequence[object]) -> list[Edit]:
    if not 0 < len(written) <= MAX_EDITS:
        raise UsageError(f"List 1 to {MAX_EDITS} edits, or give the edited workflow.")
    edits = []
    for number, data in enumerate(written, 1):
        if not isinstance(data, dict) or data.get("op") not in _OPS:
            raise UsageError(f"Edit {number} must have an `op`: {listing(_OPS, 'or')}.")
        try:
            edits.append(_EDIT.validate_python(data))
        except ValidationError as error:
            raise UsageError(f"Edit {number} does not fit: {explain(error)}.") from error
    return edits


def edited_text(workflow: Workflow, edits: Sequence[Edit]) -> str | None:
    """The WORKFLOW.md with the edits made in order. None if they leave it as it is."""
    edited = EditedWorkflow(workflow)
    before = edited.text()
    for number, edit in enumerate(edits, 1):
        try:
            if not isinstance(edit, SetVariable):
                edit.apply(edited)
        except UsageError as error:
            raise UsageError(f"Edit {number} ({edit.op}): {error}") from error
    return None if (text := edited.text()) == before else text


def _one_of(stage: dict[str, Any], target: str) -> str:
    if target not in (now := targets(stage)):
        raise UsageError(f"{code(stage['id'])} leads to {listing(now) or 'no stage'}, not to {code(target)}.")
    return target


def read_edits(path: Path) -> list[dict[str, Any]]:
    """The edits in a JSON or YAML file, checked and as plain data. The list may stand alone or under `edits`."""
    findings = Findings()
    try:
        text = read_text(path)
        data = read_json(text) if path.suffix.casefold() == ".json" else _typed(read_yaml(text, findings))
    except Unreadable as error:
        findings.problems.append(error.problem)
    if findings.problems:
        raise InvalidWorkflowError(path, findings.problems)
    if isinstance(data, dict):
        data = data["edits"] if list(data) == ["edits"] else [data]
    if not isinstance(data, list):
        raise UsageError(f"{path} must list edits, as in `- {{op: remove_stage, stage: lint}}`.")
    return [edit.model_dump(mode="json") for edit in parse_edits(data)]


def _typed(value: Any, key: str = "") -> Any:
    """YAML's text as numbers and booleans. An id such as `1.10` stays as it was typed."""
    if isinstance(value, dict):
        return {name: _typed(item, name) for name, item in value.items()}
    if isinstance(value, list):
        return [_typed(item, key) for item in value]
    typed = as_json(value)
    return str(value) if key in _IDS and isinstance(typed, float) and json.dumps(typed) != value else typed
