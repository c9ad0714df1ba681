"""Hints about a valid workflow. They are no problems: only `validate` and `create_workflow` give them."""

import re
from typing import NamedTuple

from handrail.workflow.hints import code
from handrail.workflow.kinds import GatedStage
from handrail.workflow.problems import Findings
from handrail.workflow.schema import Workflow

_RUNS_TESTS = re.compile(
    r"""(?:^|[;&|(])[ \t]*+(?:![ ]+)?(?:\w++=[^\s;&|(]*+[ ]+){0,8}
    (?:(?:uv|poetry|pipenv)[ ]+run[ ]+|(?:npx|yarn|pnpm(?:[ ]+exec)?)[ ]+)?
    (?:[\w.$/-]*/)?
    (?P<runner>pytest|jest|vitest|mocha|tape
      |python[\d.]*+(?:[ ]+-[A-Za-z]){0,8}[ ]+-m[ ]+(?:pytest|unittest)
      |(?:npm|pnpm|yarn)(?:[ ]+run)?[ ]+test|(?:cargo|go|make)[ ]+test|node[ ]+--test)
    (?![\w./:=-])(?![ ]+--(?:version|help|collect-only|no-run)\b)""",
    re.VERBOSE | re.MULTILINE,
)


class Hint(NamedTuple):
    line: int
    message: str


def hints_for(workflow: Workflow, findings: Findings) -> tuple[Hint, ...]:
    """One for each stage that has no `tests` gate, and a check that plainly runs a test suite."""
    hints = []
    for index, stage in enumerate(workflow.stages):
        checks = stage.checks if isinstance(stage, GatedStage) and stage.tests is None else ()
        for number, check in enumerate(checks):
            if found := _RUNS_TESTS.search(check.run):
                message = (
                    f"Stage {code(stage.id)}: a check runs {code(found['runner'])}, which an agent can pass by "
                    "changing the tests or their settings. `tests: true` guards against that."
                )
                hints.append(Hint(findings.line(("stages", index, "checks", number)), message))
                break
    return tuple(hints)
