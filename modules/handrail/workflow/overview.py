"""A workflow as people read it: what each stage does, where it leads, and the order to list the stages in."""

from dataclasses import dataclass

from handrail.workflow import kinds as k
from handrail.workflow.graph import Links, spread
from handrail.workflow.outlines import Role
from handrail.workflow.schema import Workflow


@dataclass(frozen=True)
class Link:
    to: str
    role: Role
    when: str | None = None
    gate: bool = True


def links(stage: k.AnyStage) -> list[Link]:
    """The tracks that it starts, then its ways on, then those for a rejection and an error."""
    found: list[Link] = []
    match stage:
        case k.ParallelStage():
            found += [Link(branch, "inner", "branch") for branch in stage.branches]
        case k.LoopStage():
            found.append(Link(stage.body, "inner", "each item" if stage.for_each else "each pass"))
        case k.SwitchStage():
            found += [*(Link(case.to, "case", case.if_) for case in stage.cases), Link(stage.default, "case", "else")]
    found += [Link(route.to, "next", route.when, route.gate) for route in stage.next]
    if isinstance(stage, k.ReviewStage | k.HumanStage) and stage.reject_to:
        found.append(Link(stage.reject_to, "aside", "if rejected"))
    if isinstance(stage, k.EngineStage) and stage.error_route:
        found.append(Link(stage.error_route, "aside", "on error"))
    return found


def reading_order(workflow: Workflow) -> list[k.SomeStage]:
    """Reverse postorder, in which only a route that closes a loop points up. Unreachable stages come last."""
    seen, finished = {workflow.entry}, []
    trail = [(workflow.entry, links(workflow.stage(workflow.entry)))]
    while trail:
        id, waiting = trail[-1]
        if not waiting:
            finished.append(workflow.stage(id))
            trail.pop()
        elif (target := waiting.pop().to) not in seen:
            seen.add(target)
            trail.append((target, links(workflow.stage(target))))
    return [*reversed(finished), *(stage for stage in workflow.stages if stage.id not in seen)]


def successors(workflow: Workflow) -> Links:
    return {stage.id: {link.to for link in links(stage)} for stage in workflow.stages}


def first_inside(stage: k.AnyStage) -> list[str]:
    """Where its branches or its body begin."""
    return [link.to for link in links(stage) if link.role == "inner"]


def side_tracks(workflow: Workflow) -> set[str]:
    """The stages of branches and of loops' bodies."""
    return spread((first for stage in workflow.stages for first in first_inside(stage)), successors(workflow))


def purpose(stage: k.SomeStage) -> str:
    """Its goal or, where it has none, what it does."""
    match stage:
        case k.Stage() | k.AgentStage():
            return stage.goal
        case k.EvidenceStage():
            return f"Gather and verify the findings of {', '.join(stage.from_)}."
        case k.ReportStage():
            return f"Write a report for {stage.spec.audience}." if stage.spec.audience else "Write a report."
        case k.ReportQaStage():
            return "Check the report's citations, sections, figures and wording."
        case k.ReviewStage():
            return stage.review_prompt or "Review the work so far."
        case k.CommandStage():
            return f"Run: {stage.run}"
        case k.ToolStage():
            return f"Call {stage.tool}."
        case k.SwitchStage():
            return "Take the first case that is true."
        case k.SetStage():
            return f"Set {', '.join(f'{name} = {source}' for name, source in stage.vars.items())}"
        case k.HumanStage():
            return stage.prompt or (f"Ask for {', '.join(stage.form)}." if stage.form else "Ask for approval.")
        case k.WaitStage():
            return f"Wait until {stage.until}" if stage.seconds is None else f"Wait {stage.seconds:g} s."
        case k.ParallelStage():
            return f"Run the branches side by side, and wait for {stage.join} of them."
        case k.LoopStage():
            return f"For each of {stage.for_each}" if stage.for_each else f"Repeat until {stage.until}"
        case k.WorkflowStage():
            return f"Run the workflow {stage.workflow}."
        case k.EndStage():
            return "End the run." if stage.status == "done" else "End the run as failed."
    return stage.name
