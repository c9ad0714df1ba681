"""What `evidence`, `report` and `report_qa` stages need of the stages before them."""

from collections.abc import Iterator

from handrail.workflow.graph import Graph
from handrail.workflow.hints import code, did_you_mean, listing
from handrail.workflow.kinds import ReportStage
from handrail.workflow.outlines import Outline
from handrail.workflow.problems import Findings

_FINDERS = ("chat", "agent", "command", "tool", "human", "workflow", "parallel", "loop")


def check_reports(graph: Graph, findings: Findings) -> None:
    for outline in graph.stages.values():
        place, stage = outline.place, outline.stage
        cites = isinstance(stage, ReportStage) and stage.spec.citations
        if outline.kind == "evidence":
            for index, name in enumerate(outline.sources):
                if fault := _source_fault(graph, outline, name):
                    findings.error((*place, "from", index), f"`from` names {code(name)}, {fault}")
        elif outline.kind == "report_qa":
            _check_qa(graph, outline, findings)
        elif cites and not any(_earlier(graph, outline, "evidence", "workflow")):
            remedy = "Add one, or write `citations: false` under `spec`."
            findings.warning(place, f"no `evidence` stage runs before it, so it has nothing to cite. {remedy}")


def researchers(graph: Graph) -> set[str]:
    named = {name for outline in graph.stages.values() for name in outline.sources if name in graph.stages}
    return named.union(*map(graph.inside, named))


def _source_fault(graph: Graph, outline: Outline, name: str) -> str | None:
    if (source := graph.stages.get(name)) is None:
        others = [id for id, it in graph.stages.items() if it.kind in _FINDERS]
        remedy = did_you_mean(name, others) or (f" Use {listing(others, 'or')}." if others else " Add that stage.")
        return f"but no stage has that id.{remedy}"
    if source.kind and source.kind not in _FINDERS:
        return f"but a stage of the kind {code(source.kind)} has no findings. Name the researchers."
    if not graph.may_precede(name, outline.id):
        return "but no path finishes that before this stage. Name an earlier stage, or move this one after it."
    return None


def _check_qa(graph: Graph, outline: Outline, findings: Findings) -> None:
    if not any(_earlier(graph, outline, "report")):
        findings.error(
            (*outline.place, "kind"), "no `report` stage runs before it, so it has nothing to check. Add one."
        )
    elif graph.is_whole and (back := str(outline.data.get("reject_to"))) in graph.stages:
        ahead = graph.reach([back])
        if outline.id in ahead and not any(graph.stages[id].kind in ("report", None) for id in ahead):
            message = "no `report` stage follows `reject_to`, so the same report would fail again. Lead it to one."
            findings.warning((*outline.place, "reject_to"), message)


def _earlier(graph: Graph, outline: Outline, *kinds: str) -> Iterator[bool]:
    """A stage whose kind is not known may be of any."""
    return (graph.may_precede(id, outline.id) for id, it in graph.stages.items() if it.kind in (*kinds, None))
