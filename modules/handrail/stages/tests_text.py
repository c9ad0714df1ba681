"""What agents and reviewers are told about `tests` gates. The refusal's own text is `TestSummary.feedback`."""

from collections.abc import Iterable
from typing import Any

from handrail.base.prompts import Prompts
from handrail.base.test_results import TestSummary
from handrail.base.text import clip_tokens
from handrail.run.state import Run, Visit

_GATES_SHOWN = 3
_WAIVERS_SHOWN = 5
_PARTS = 8
"""A result's lists share its room alike, so that long names in one push no other out."""


def gate_terms(run: Run, visit: Visit) -> dict[str, Any] | None:
    """What the visit's `tests` gate asks. The command is None until it has been found."""
    if (tests := visit.gated.tests) is None:
        return None
    command = tests.run or run.start.tests or (run.tests.command if run.tests and run.tests.source != "stage" else None)
    return {"command": command, "expect": tests.expect, "may_change": tests.may_change, "hidden": bool(tests.hidden)}


def last_result(prompts: Prompts, visits: Iterable[Visit], tokens: int) -> str:
    """For a brief: the result of the last of these visits to have passed a `tests` gate."""
    passed = _passed(visits)
    return _result(prompts, passed[-1][1], tokens, reviewer=False) if passed else ""


def for_reviewer(prompts: Prompts, run: Run, visits: Iterable[Visit], tokens: int) -> dict[str, Any]:
    """The latest results of these visits, and the run's waivers."""
    passed = _passed(visits)[-_GATES_SHOWN:]
    waivers = [
        f"Files: {it.files.listed()}\nTests: {it.tests.listed()}" + (f"\nTheir note: {it.text}" if it.text else "")
        for _, it in run.waivers[-_WAIVERS_SHOWN:]
    ]
    return {
        "tests": [
            {"stage": stage, "expect": it.expect, "result": _result(prompts, it, tokens, reviewer=True)}
            for stage, it in passed
        ],
        "waivers": [clip_tokens(it, tokens // len(waivers)) for it in waivers],
    }


def _passed(visits: Iterable[Visit]) -> list[tuple[str, TestSummary]]:
    """Each stage's last result, in the order of the visits."""
    found: dict[str, tuple[str, TestSummary]] = {}
    for visit in visits:
        if (at := visit.attempt) and at.tests and not at.tests.summary.problem:
            found.pop(visit.place, None)
            found[visit.place] = visit.stage.id, at.tests.summary
    return list(found.values())


def _result(prompts: Prompts, result: TestSummary, tokens: int, *, reviewer: bool) -> str:
    most, room = 20 if reviewer else 8, max(tokens // _PARTS, 40)
    return prompts.render(
        "tests-result",
        result=result,
        reviewer=reviewer,
        listed=lambda names: clip_tokens(names.listed(most), room),
        failures=clip_tokens("\n".join(it.words for it in result.failures), room * 2),
        notes=clip_tokens("\n".join(result.notes), room * 2),
    )
