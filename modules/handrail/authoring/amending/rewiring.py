"""A workflow's frontmatter while it is being edited. Between two edits it need not be valid."""

from collections.abc import Collection
from typing import Any

from handrail.authoring.importers.draft import document
from handrail.base.errors import UsageError
from handrail.workflow.fields import plain_data
from handrail.workflow.graph import spread
from handrail.workflow.hints import code, did_you_mean, listing
from handrail.workflow.schema import Workflow
from handrail.workflow.terms import error_route

Written = dict[str, Any]

_SINGLE = ("default", "body", "reject_to")


class Sketch:
    """Made from the parsed workflow, so one that was written as `nodes` is edited as the stages that it runs as."""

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
        """In each `evidence` stage that names one of the `old` stages which is gone."""
        gone = set(old) - {stage["id"] for stage in self._stages}
        for stage in self._stages:
            named = [str(it.get("to")) for it in routes(stage, "from")]
            if stage.get("kind") == "evidence" and gone.intersection(named):
                stage["from"] = list(dict.fromkeys(id for it in named for id in (new if it in gone else [it])))

    def leading_to(self, id: str) -> list[Written]:
        return [stage for stage in self._stages if id in targets(stage)]

    def reach(self, first: str) -> set[str]:
        return spread([first], {stage["id"]: set(targets(stage)) for stage in self._stages})

    def text(self) -> str:
        return document({key: it for key, it in self.head.items() if key != "body"}, str(self.head.get("body", "")))


def routes(stage: Written, key: str = "next") -> list[Written]:
    """Each in its long form, however it was written."""
    written = stage.get(key)
    listed = written if isinstance(written, list) else [] if written is None else [written]
    return [it if isinstance(it, dict) else {"to": it} for it in listed]


def exits(stage: Written) -> list[str]:
    found = [route.get("to") for key in ("next", "cases") for route in routes(stage, key)] + [stage.get("default")]
    return list(dict.fromkeys(str(to) for to in found if to is not None))


def targets(stage: Written) -> list[str]:
    """Every stage that it names."""
    found = [*exits(stage), *(it.get("to") for it in routes(stage, "branches")), *map(stage.get, _SINGLE)]
    return list(dict.fromkeys(str(to) for to in (*found, error_route(stage.get("on_error"))) if to is not None))


def retarget(stage: Written, old: str, new: str | None) -> None:
    """With no `new`, a route or a branch goes. Anything else must lead somewhere."""
    named = [key for key in _SINGLE if key in stage and str(stage[key]) == old]
    named += ["on_error"] * (error_route(stage.get("on_error")) == old)
    named += ["cases"] * any(str(case.get("to")) == old for case in routes(stage, "cases"))
    if named and new is None:
        raise UsageError(f"{listing(named)} of {code(stage['id'])} would lead nowhere. First change that.")
    stage |= {key: f"goto:{new}" if key == "on_error" else new for key in named if key != "cases"}
    for key in stage.keys() & {"next", "cases", "branches"}:
        listed = routes(stage, key)
        joins = key == "next" and new != old and any(str(it.get("to")) == new for it in listed)
        if new is None or joins:
            listed = [it for it in listed if str(it.get("to")) != old]
        listed = [{**it, "to": new} if str(it.get("to")) == old else it for it in listed]
        stage[key] = [it.get("to") for it in listed] if key == "branches" else listed
