"""Where the value of an expression comes from."""

from collections.abc import Iterable

from handrail.run.state import Run
from handrail.workflow.expressions import references

Read = tuple[object, ...]
"""A reference, after the scope of the workflow that it is made in."""


def reads_of(run: Run, scope: str, sources: Iterable[str | None]) -> set[Read]:
    """Followed back through variables and a called workflow's inputs."""
    found: set[Read] = set()
    waiting = [(scope, source) for source in sources]
    while waiting:
        scope, source = waiting.pop()
        flow, stages = run.flow(scope), run.definition(scope).workflow.stages
        for reference in references(source) if source else ():
            if (flow.id, *reference) in found:
                continue
            found.add((flow.id, *reference))
            match reference:
                case ("vars", str(name), *_):
                    waiting += [(scope, it.assignments.get(name)) for it in stages]
                case ("input", str(name), *_) if caller := run.active.get(flow.opener or ""):
                    waiting.append((caller.scope, caller.stage.with_.get(name)))
    return found
