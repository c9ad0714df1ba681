"""What may stand in a branch or in a loop's body."""

from handrail.workflow.graph import Graph
from handrail.workflow.hints import code, listing
from handrail.workflow.kinds import ContainerStage, EffectStage
from handrail.workflow.outlines import Outline
from handrail.workflow.problems import Findings, Place


def check_tracks(graph: Graph, findings: Findings) -> None:
    tracks = _Tracks(graph, findings)
    for outline in graph.stages.values():
        if graph.inner[outline.id]:
            tracks.check(outline)


def _has_branches(container: Outline) -> bool:
    """Whether its first key lists a stage for each track, in place of one body that all of its tracks run."""
    return len(container.edges[0].place) > 1


class _Tracks:
    def __init__(self, graph: Graph, findings: Findings) -> None:
        self._graph = graph
        self._findings = findings
        self._reported: set[Place] = set()
        stages = graph.stages.items()
        self._chats = {id for id, it in stages if it.model and it.model.uses_chat}
        self._setters = {id for id, it in stages if it.variables}
        self._guards = {id for id, it in stages if it.stage and it.stage.is_guard}
        self._unsafe = {id for id, it in stages if isinstance(it.stage, EffectStage) and not it.stage.idempotent}

    def check(self, outline: Outline) -> None:
        stage, inside = outline.stage, self._graph.inside(outline.id)
        if outline.id in inside:
            self._report_way_back(outline)
            return
        for route in outline.edges:
            if route.role == "next" and route.to in inside and not self._graph.stages[route.to].ends_workflow:
                self._findings.warning(
                    (*outline.place, *route.place),
                    f"{code(route.to)} also runs inside this stage, so it would run more than once. A branch or "
                    "a body ends at a stage with no `next`; remove the route that leads on from it.",
                )
        if not isinstance(stage, ContainerStage):
            return
        if stage.retries and (unsafe := sorted(inside & self._unsafe)):
            remedy = "Remove `retries`, or add `idempotent: true` to each stage that is safe to run twice."
            self._error((*outline.place, "retries"), f"`retries` would run {listing(unsafe)} again. {remedy}")
        if not stage.detaches and stage.goes_on_after_error and (guards := sorted(inside & self._guards)):
            self._error(
                (*outline.place, "on_error"),
                f"the run would go on even if {listing(guards, 'or')} gave no answer, so a timeout would approve. "
                "Use `fail`, or `goto:` a stage that deals with it.",
            )
        if _has_branches(outline):
            self._check_branches(stage)
        else:
            for id in sorted(inside & self._setters) if stage.is_concurrent else ():
                for name in self._graph.stages[id].variables:
                    self._error(
                        (*self._graph.stages[id].place, "vars", name),
                        f"several items of {code(stage.id)} could write {code(f'vars.{name}')} at once. "
                        "Read the loop's `output.results` afterwards, or give it `max_concurrency: 1`.",
                    )
        for id in sorted(inside & self._chats) if stage.is_concurrent else ():
            self._error(
                (*self._graph.stages[id].place, "kind"),
                f"{code(stage.id)} runs it beside other stages, and there is only one chat. Give it `kind: agent`.",
            )

    def _check_branches(self, stage: ContainerStage) -> None:
        graph = self._graph
        tracks = {f"the branch {code(first)}": {first} for first in sorted(graph.inner[stage.id])}
        if stage.detaches:
            tracks = {f"what follows {code(stage.id)}": graph.onward[stage.id], **tracks}
        writers: dict[str, str] = {}
        for track, firsts in tracks.items() if self._setters else ():
            for id in sorted(graph.reach(firsts) & self._setters):
                for name in graph.stages[id].variables:
                    if (other := writers.setdefault(name, track)) != track:
                        self._error(
                            (*graph.stages[id].place, "vars", name),
                            f"{other} and {track} could both write {code(f'vars.{name}')}. Give each its own variable.",
                        )

    def _report_way_back(self, outline: Outline) -> None:
        graph, what = self._graph, "a branch" if _has_branches(outline) else "the body"
        first = min(id for id in graph.inner[outline.id] if outline.id in graph.reach([id]))
        self._error(
            (*outline.place, outline.edges[0].place[0]),
            f"{what} that starts at {code(first)} leads back to {code(outline.id)}, which would nest without end. "
            "End it at a stage with no `next`; this stage then goes on, or repeats, by itself.",
        )

    def _error(self, place: Place, message: str) -> None:
        """Reports one error for each place, however many containers it lies in."""
        if place not in self._reported:
            self._reported.add(place)
            self._findings.error(place, message)
