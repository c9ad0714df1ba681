"""How `workflow` stages fit the workflows that they run."""

from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property

from handrail.workflow.graph import Graph, Links, spread
from handrail.workflow.hints import code, did_you_mean, listing
from handrail.workflow.kinds import AnyStage, ContainerStage
from handrail.workflow.outlines import Outline
from handrail.workflow.problems import Findings, Place
from handrail.workflow.schema import Workflow
from handrail.workflow.shapes import Shape, shape_of
from handrail.workflow.validation.reads import Names


@dataclass(frozen=True)
class Called:
    """What is known of the workflows that one calls, at any depth. Each goes by the name that it is called by."""

    workflows: Mapping[str, Workflow]
    results: Mapping[str, Shape]
    broken: Collection[str]
    library: Collection[str]
    """Every name that could be called."""
    found: Collection[str]
    """The called workflows that exist, with or without errors."""

    @cached_property
    def _links(self) -> Links:
        return {name: set(workflow.calls) for name, workflow in self.workflows.items()}

    def within(self, names: list[str]) -> dict[str, Workflow]:
        """The named workflows, and all that they call."""
        return {name: self.workflows[name] for name in sorted(spread(names, self._links)) if name in self.workflows}


def check_calls(graph: Graph, names: Names, called: Called, findings: Findings) -> None:
    for outline in graph.stages.values():
        for where, message in (*_call_errors(outline, graph, names, called), *_guard_errors(outline, graph, called)):
            findings.error((*outline.place, *where), message)


def _call_errors(outline: Outline, graph: Graph, names: Names, called: Called) -> Iterator[tuple[Place, str]]:
    if (stage := outline.stage) is None or (name := outline.called_workflow) is None:
        return
    if name in called.broken:
        yield ("workflow",), f"it runs {code(name)}, which has errors. Mend that workflow first."
    elif name not in called.found:
        remedy = (
            "Name another version." if name.partition("@")[0] in called.library else "Publish one, or name another."
        )
        slip = "" if "@" in name else did_you_mean(name, called.library)
        yield ("workflow",), f"there is no workflow called {code(name)}.{slip or ' ' + remedy}"
    if name in called.workflows:
        yield from _input_errors(outline, stage, called.workflows[name], names)
    forks = (holder.stage for holder in graph.holders(outline.id))
    is_beside = any(isinstance(fork, ContainerStage) and fork.is_concurrent for fork in forks)
    if is_beside and any(workflow.uses_chat for workflow in called.within([name]).values()):
        remedy = "There is only one chat: give them `kind: agent`."
        yield ("workflow",), f"it runs beside other stages, and {code(name)} has chat stages. {remedy}"


def _input_errors(outline: Outline, stage: AnyStage, callee: Workflow, names: Names) -> Iterator[tuple[Place, str]]:
    name, inputs = code(stage.called_workflow), callee.inputs
    given = written if isinstance(written := outline.data.get("with"), dict) else {}
    missing = [key for key, spec in inputs.items() if spec.required and key not in given]
    for key in given:
        if key not in (*inputs, "task"):
            remedy = did_you_mean(key, inputs) or f" It takes {listing([*inputs, 'task'])}."
            yield ("with", key), f"it gives {code(key)}, which {name} has no input for.{remedy}"
    if missing:
        yield ("with",), f"it must give {listing(missing)} to {name}, under `with`."
    for key, source in stage.with_.items():
        if key not in inputs:
            continue
        value, wanted = names.guess(outline, source), shape_of(inputs[key])
        if value.kind not in (None, "none", wanted.kind):
            yield ("with", key), f"it gives {value.kind} as {code(key)}, and {name} takes {wanted.kind}. Change one."
        elif (
            value.kind == wanted.kind
            and wanted.choices
            and value.literals
            and set(value.literals).isdisjoint(wanted.choices)
        ):
            choices = listing(map(str, wanted.choices), "or")
            yield ("with", key), f"it gives {code(value.literals[0])} as {code(key)}, and {name} takes {choices}."


def _guard_errors(outline: Outline, graph: Graph, called: Called) -> Iterator[tuple[Place, str]]:
    stage = outline.stage
    if not (isinstance(stage, ContainerStage) and stage.goes_on_after_error) or stage.detaches:
        return
    callees = [name for id in (outline.id, *graph.inside(outline.id)) if (name := graph.stages[id].called_workflow)]
    for name, workflow in called.within(callees).items():
        if guard := next((it for it in workflow.stages if it.is_guard), None):
            fault = f"it would go on even if {code(guard.id)} of {code(name)} gave no answer"
            remedy = "Make its `on_error` `fail`, or `goto:` a stage that deals with it."
            yield ("on_error",), f"{fault}, so a timeout would approve. {remedy}"
            return
