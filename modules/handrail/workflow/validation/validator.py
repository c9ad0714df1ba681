"""How the stages fit together: routes, ends and gates here; tracks, agents and expressions in files of their own.

It works on outlines, which even a stage with errors has, so that one mistake hides no other. Where an outline does
not know something, the checks assume the best, so that one mistake is not reported twice either.
"""

from collections import defaultdict
from functools import partial
from typing import Any

from handrail.workflow.agent_rules import AgentLookup, check_agents
from handrail.workflow.graph import Graph, reverse, spread
from handrail.workflow.hints import code, listing
from handrail.workflow.kinds import GatedStage
from handrail.workflow.kinds.base import Surroundings
from handrail.workflow.outlines import Outline
from handrail.workflow.problems import Findings
from handrail.workflow.terms import is_stage_id
from handrail.workflow.validation.calls import Called, check_calls
from handrail.workflow.validation.labels import check_labels
from handrail.workflow.validation.reads import Names, check_expressions
from handrail.workflow.validation.tracks import check_tracks


def check_whole(
    data: dict[str, Any],
    outlines: list[Outline],
    library: AgentLookup | None,
    called: Called | None,
    findings: Findings,
) -> Names:
    """Runs every check that spans stages. `data` is the frontmatter. Without `called`, calls are not checked."""
    entry = data.get("entry")
    graph = Graph(outlines, str(entry) if isinstance(entry, str) and is_stage_id(entry) else None, findings)
    if graph.entry is not None:
        _check_paths(graph, findings)
    _check_open_routes(graph, findings)
    check_tracks(graph, findings)
    _check_surroundings(graph, findings)
    agents = check_agents(data.get("agents", {}), outlines, library, findings)
    names = Names(graph, outlines, data.get("inputs", {}), agents, called.results if called else {})
    check_expressions(names, outlines, findings)
    check_labels(outlines, agents, findings)
    if called:
        check_calls(graph, names, called, findings)
    return names


def _check_surroundings(graph: Graph, findings: Findings) -> None:
    def reach(id: str) -> set[str]:
        return graph.reach([id]) if graph.is_whole and id in kinds else set()

    kinds = {id: outline.model for id, outline in graph.stages.items()}
    for id, it in graph.stages.items():
        around = Surroundings(
            id, it.stage, it.data, it.source_stages, kinds, partial(graph.may_precede, later=id), reach
        )
        for level, where, message in it.model.check_surroundings(around) if it.model else ():
            (findings.error if level == "error" else findings.warning)((*it.place, *where), message)


def _check_paths(graph: Graph, findings: Findings) -> None:
    led_to = graph.reach([graph.entry or ""])
    # An unfinished stage may lead anywhere, but only once something leads to it.
    is_certain = not any(graph.stages[id].has_unknown_exits for id in led_to)
    for id, outline in graph.stages.items():
        if is_certain and id not in led_to:
            remedy = "Add it to another stage's `next`, or remove it."
            findings.warning(outline.place, f"no path from the entry leads here, so it never runs. {remedy}")
    reached = led_to - spread(graph.ends, reverse(graph.onward))
    if trapped := [id for id in graph.stages if id in reached]:
        # Point into the loop itself: mending it there also frees the stages that lead to it.
        worst = min(reversed(trapped), key=lambda id: len(graph.reach([id])))
        findings.error(
            (*graph.stages[worst].place, "next"),
            f"no end can be reached from {listing(trapped)}. Add a route that leads to a stage with `next: []`.",
        )


def _check_open_routes(graph: Graph, findings: Findings) -> None:
    """Warns of a route that skips its stage's gate and need never come to another."""
    unguarded: dict[str, set[str]] = defaultdict(set)
    for id, outline in graph.stages.items():
        for route in outline.edges:
            if route.role in ("next", "case") and not (route.gate and outline.has_gates):
                unguarded[route.to].add(id)
    free = spread([id for id, end in graph.stages.items() if end.is_last and not end.has_gates], unguarded)
    for outline in graph.stages.values():
        for route in outline.edges:
            if outline.is_a(GatedStage) and outline.has_gates and not route.gate and route.to in free:
                findings.warning(
                    (*outline.place, *route.place),
                    f"the route to {code(route.to)} has `gate: false` and reaches an end past no other gate, so "
                    "the agent can finish unchecked. Keep `gate: false` for routes that go back.",
                )
