"""A workflow's frontmatter while it is being edited. Between two edits it need not be valid."""

from collections.abc import Collection
from typing import Any

from handrail.authoring.editor.form_data import Written
from handrail.authoring.importers.draft import document
from handrail.base.errors import UsageError
from handrail.workflow.edges import Edge, edge_keys, edges_in
from handrail.workflow.fields import plain_data
from handrail.workflow.graph import spread
from handrail.workflow.hints import code, did_you_mean, listing
from handrail.workflow.kinds import STAGE_KINDS, AnyStage
from handrail.workflow.schema import Workflow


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
