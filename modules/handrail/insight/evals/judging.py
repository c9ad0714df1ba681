"""Comparing what a trial left with what its case expects. Each function gives the faults, as sentences."""

import json
import re
from collections.abc import Iterator, Mapping
from typing import Any

from handrail.base.text import clip, one_line
from handrail.insight.evals.case import EvalCase, pattern_of
from handrail.run.snapshot import Snapshot
from handrail.tools.shell import Shell, strict_script
from handrail.tools.tool import Access, ToolError
from handrail.workflow.parts import Unquoted, as_json

CHECK_SECONDS = 300


async def failed_checks(case: EvalCase, shell: Shell, access: Access) -> list[str]:
    """Run the case's checks. They may run the agent's code, so they get its sandbox."""
    faults = []
    for check in case.checks:
        try:
            ran = await shell.run(await strict_script(check, access), access, timeout=CHECK_SECONDS)
        except ToolError as error:
            faults.append(f"The check `{one_line(check)}` could not be run. {error}")
            continue
        if ran.exit_code != 0:
            how = f"was stopped after {CHECK_SECONDS} seconds" if ran.timed_out else f"exited with {ran.exit_code}"
            faults.append(f"The check `{one_line(check)}` {how}.\n{clip(ran.output, 1000)}".strip())
    return faults


def wrong_outputs(case: EvalCase, outputs: Mapping[str, Any]) -> Iterator[str]:
    for stage, fields in case.outputs.items():
        given = outputs.get(stage)
        for name, expected in fields.items():
            if not (isinstance(given, dict) and name in given):
                yield f"There is no output {stage}.{name}."
            elif (pattern := pattern_of(expected)) is not None:
                if not re.search(pattern, value if isinstance(value := given[name], str) else _json(value)):
                    yield f"The output {stage}.{name} does not match `{pattern}`: {one_line(_json(value), 300)}"
            elif not _is_same(expected, given[name]):
                wanted = one_line(_json(as_json(expected)), 300)
                yield f"The output {stage}.{name} is {one_line(_json(given[name]), 300)}, not {wanted}."


def wrong_status_or_path(case: EvalCase, snapshot: Snapshot) -> Iterator[str]:
    """The faults in how the run ended and which stages it took. A plain trial has no run."""
    if snapshot.status != case.status:
        why = f"It asks: {snapshot.requests[0].prompt}" if snapshot.requests else snapshot.detail or ""
        yield f"The run is {snapshot.status}, not {case.status}. {one_line(why, 300)}".strip()
    if case.path is not None and (path := path_of(snapshot)) != case.path:
        yield f"The path was [{', '.join(path)}], not [{', '.join(case.path)}]."


def path_of(snapshot: Snapshot) -> tuple[str, ...]:
    return tuple(visit.stage for visit in snapshot.history if not visit.workflow)


def _is_same(expected: Any, value: Any) -> bool:
    """Unquoted `1.10` fits the number and the text alike. `true` is never 1."""
    if isinstance(expected, dict) and isinstance(value, dict):
        return expected.keys() == value.keys() and all(_is_same(expected[key], value[key]) for key in value)
    if isinstance(expected, list) and isinstance(value, list):
        return len(expected) == len(value) and all(map(_is_same, expected, value))
    if isinstance(expected, Unquoted) and not isinstance(value, str):
        expected = as_json(type(expected)(expected.lower()))
    return isinstance(expected, bool) == isinstance(value, bool) and bool(expected == value)


def _json(value: object) -> str:
    return json.dumps(value, ensure_ascii=False)
