"""Amendments of a generated definition. Each edits a copy of one workflow's frontmatter, at or near one stage."""

from copy import deepcopy

from tests.net.workflows import JOB, routes


def amended(definition, stage_id, choice, new_id):
    """The new definition, and the name of the edit. `choice` picks among the edits that fit the stage."""
    definition = deepcopy(definition)
    found = ((head, it) for head in definition.values() for it in head["stages"] if it["id"] == stage_id)
    head, stage = next(found, (definition[JOB], definition[JOB]["stages"][0]))
    fitting = [edit for edit, fits in _EDITS if fits(head, stage)]
    edit = fitting[choice % len(fitting)]
    edit(head, stage, new_id)
    return definition, f"{edit.__name__.strip('_').replace('_', ' ')} {stage['id']}"


def _add_a_stage_after(head, stage, new_id):
    head["stages"].append({"id": new_id, "kind": "agent", "goal": "Work.", "next": stage["next"]})
    stage["next"] = routes(new_id)


def _add_a_branch_to(head, stage, new_id):
    head["stages"].append({"id": new_id, "kind": "agent", "goal": "Work.", "next": []})
    stage["branches"].append(new_id)


def _add_a_check_to(head, stage, new_id):
    stage["checks"] = [*stage.get("checks", ()), f"check {new_id}"]


def _rename(head, stage, new_id):
    stage["name"] = new_id


def _remove(head, stage, new_id):
    head["stages"].remove(stage)
    _only_way_to(head, stage)["next"] = stage["next"]


def _add_end_conditions_around(head, stage, new_id):
    head["end_conditions"] = f"All is well with {new_id}."


def _raise_the_budget_around(head, stage, new_id):
    head["budget"]["steps"] += 5


def _only_way_to(head, stage):
    """The stage before it, if nothing else names it and its removal leaves a valid workflow."""
    before = [it for it in head["stages"] if it["next"] == routes(stage["id"]) and "on_error" not in it]
    is_plain = stage["kind"] in ("chat", "agent", "command", "tool", "wait") and len(stage["next"]) <= 1
    others = repr([head["entry"], *(it for it in head["stages"] if it is not stage)])
    mentions = sum(others.count(f"{stage['id']}{end}") for end in "'.")
    return before[0] if before and is_plain and mentions == 1 and "override" not in before[0] else None


def _has_one_way_on(head, stage):
    return stage["kind"] not in ("switch", "end") and len(stage["next"]) <= 1


_EDITS = [
    (_add_a_stage_after, _has_one_way_on),
    (_add_a_branch_to, lambda head, stage: stage["kind"] == "parallel"),
    (_add_a_check_to, lambda head, stage: stage["kind"] in ("chat", "agent") and "override" not in stage),
    (_rename, lambda head, stage: True),
    (_remove, _only_way_to),
    (_add_a_stage_after, _has_one_way_on),
    (_add_end_conditions_around, lambda head, stage: True),
    (_raise_the_budget_around, lambda head, stage: True),
]
