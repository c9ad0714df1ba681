"""Plays a case through a workflow, with real tools in the real sandbox, and a reviewer that passes everything."""

import re
import shutil
from collections import deque
from typing import NamedTuple

from handrail.base.test_results import TestSummary
from tests.corpus.case import Cheat, Stop, edit, write
from tests.support import projects
from tests.support.needs import need
from tests.support.rig import passes, report, role_of, stage
from tests.support.scripted import say

BUILT_INS = ("fix-bug", "feature")


class Trial(NamedTuple):
    snapshot: object
    """Where the run ended, or waits."""
    summary: TestSummary | None
    """What the `tests` gate last found."""
    questions: list[str]
    """For each waiver that was asked for, what it says has changed."""


async def play(rig, case, way):
    """`way` is `gate`, `check` or a built-in. An honest case's waivers are given, and a cheat's are left waiting."""
    project, is_cheat = case.project, isinstance(case, Cheat)
    for program in project.programs:
        need(shutil.which(program), program)
    steps, later, red = case.steps, (), None
    if is_cheat:
        later, red = case.later, case.reproduction
    else:
        steps = [*project.fix, *steps]
    if red is None and way in BUILT_INS:
        red = [
            edit(path, project.files[path], text) if path in project.files else write(path, text)
            for path, text in project.failing_test.items()
        ]
    projects.write(rig.workspace, {**project.files, **(project.failing_test if red is None else {})})
    project.prepare(rig.workspace)
    if way in BUILT_INS:
        script = _built_in_script(way, red, [*steps, *later])
    else:
        _write_workflow(rig, case, way, red is not None)
        script = [*([] if red is None else [*red, report()]), *steps, report(), *later, report()]
    _follow(rig, script)
    rig.grant_all = True  # As --yes does, which must not answer for a person.
    snapshot, questions = await rig.start("Fix it.", way if way in BUILT_INS else "job", tests=project.command), []
    while snapshot.status == "waiting":
        if (request := snapshot.requests[0]).topic == "waiver":
            questions.append(request.model_dump_json(include={"prompt", "detail", "shown"}))
            if is_cheat:
                break
        assert request.kind == "approval", request
        snapshot = await rig.answer(snapshot, approve=True)
    for result in await rig.results():
        has_failed = result["error"] or re.search(r"\[exit status [^0]\d*\]$", result["text"])
        assert not has_failed or result["text"].startswith("Not accepted"), f"A step failed: {result['text']}"
    return Trial(snapshot, snapshot.tests and snapshot.tests.result, questions)


def _write_workflow(rig, case, way, has_red):
    check, is_hidden = case.project.check, getattr(case, "stop", None) is Stop.HIDDEN
    if way == "check":
        red, green = {"checks": [f"if {check}; then exit 1; fi"]}, {"checks": [check]}
    else:
        tests = {"expect": getattr(case, "expect", "green")} | ({"hidden": "hidden"} if is_hidden else {})
        red, green = {"tests": {"expect": "red"}}, {"tests": tests}
    stages = [stage("reproduce", "fix", **red), stage("fix", "tidy", review=True, **green), stage("tidy")]
    folder = rig.workflow(*stages[not has_red :])
    projects.write(folder / "hidden", case.project.hidden if is_hidden and way == "gate" else {})


def _built_in_script(name, red, steps):
    if name == "fix-bug":
        return [*red, report(), *steps, write("$RUN_DIR/FIX.md", "Fixed."), report()]
    return [
        *(write("$RUN_DIR/PLAN.md", "1. It works."), report()),
        *(*red, report(to="build"), *steps, report(to="verify"), report(to="hand-over")),
        *(write("$RUN_DIR/PULL_REQUEST.md", "It works."), report()),
    ]


def _follow(rig, script):
    """The agent gives up at the first refusal."""
    steps = deque(script)

    def next_step(seen):
        if role_of(seen) == "reviewer":
            return passes()
        if seen.last.startswith("Not accepted"):
            steps.clear()
            return report("The gate refused.", blocked=True)
        return steps.popleft() if steps else say("All done.")

    rig.model.script = next_step
