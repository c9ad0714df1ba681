"""What the expressions of a workflow read: whether it exists, whether it is there by then, and what it is."""

import json
import re
from collections import defaultdict
from collections.abc import Iterator, Mapping
from contextlib import suppress
from functools import cached_property

from handrail.workflow import kinds as k
from handrail.workflow.agents.agent import AgentSpec
from handrail.workflow.expressions import ExpressionError, Reference, hyphen_hint, quoted_twice, references
from handrail.workflow.fields import FieldSpec, input_variable
from handrail.workflow.graph import Graph, reverse, spread
from handrail.workflow.hints import code, did_you_mean, listing
from handrail.workflow.keys import build
from handrail.workflow.outlines import Outline
from handrail.workflow.parts import fields_of
from handrail.workflow.problems import Findings, Place, label
from handrail.workflow.research import has_tools, researchers_output
from handrail.workflow.shapes import (
    ANYTHING,
    LIST,
    NUMBER,
    OBJECT,
    TEXT,
    TRUTH,
    Shape,
    either,
    record,
    shape_of,
    shapes_of,
)
from handrail.workflow.validation.inference import Inference

_SYSTEM = record({"user": TEXT, "elapsed_ms": NUMBER, "last_error": ANYTHING, "loop_count": NUMBER})
_AGENT = record({"status": Shape(TEXT.kind, ("pending", "running", "done", "failed", "cancelled"))})
_STARTS = "Start with `input`, `vars`, `steps`, `agents`, `system` or `item`, or put text in quotes"


class _Absent(Exception):
    """Says why, in words that follow the reference."""


def check_expressions(names: "Names", outlines: list[Outline], findings: Findings) -> None:
    for outline in outlines:
        for where, source in outline.expressions():
            place = (*outline.place, *where)
            for fault in dict.fromkeys(names.faults(outline, where, source)):
                findings.error(place, f"{label(place)} {fault}")
            with suppress(ExpressionError):
                if where == ("idempotency_key",) and not references(source):
                    remedy = "Read what tells one case from another, such as `input.order_no`."
                    findings.warning(place, f"`idempotency_key` never changes, so this runs once for ever. {remedy}")
                for text in quoted_twice(source):
                    fault = f"has quotes inside its quotes, so they are part of the text. Write {code(text)}."
                    findings.warning(place, f"{label(place)} {fault}")


class Names:
    def __init__(
        self,
        graph: Graph,
        outlines: list[Outline],
        inputs: object,
        agents: Mapping[str, AgentSpec],
        results: Mapping[str, Shape],
    ) -> None:
        self._graph = graph
        self.calls = tuple(dict.fromkeys(outline.called_workflow for outline in outlines if outline.called_workflow))
        self._setters: dict[str, list[str]] = defaultdict(list)
        self._items: dict[str, Shape] = {}
        # The errors of these fields have been reported with the workflow's.
        written = inputs if isinstance(inputs, dict) else {}
        fields = {name: build(FieldSpec, data, (), Findings()) for name, data in written.items()}
        self._secrets = {name for name, spec in fields.items() if spec and spec.secret}
        given = {name: shape_of(spec) if spec else ANYTHING for name, spec in fields.items()}
        named = {name for it in graph.stages.values() for name in it.source_stages if name in graph.stages}
        finders = named.union(*map(graph.inside, named))
        self._steps = steps = {
            id: step_shape(it, agents.get(id), results, is_researcher=id in finders) for id, it in graph.stages.items()
        }
        cast = [str(it.data["agent"]).partition("@")[0] for it in outlines if "agent" in it.data]
        roots = {
            "input": record({"task": TEXT, **given}, "Declare it under `inputs`.") if inputs is written else OBJECT,
            "steps": record(steps, f"The stages are {listing(steps)}."),
            "agents": record(dict.fromkeys(cast, _AGENT), "Use an agent that a stage names."),
            "system": _SYSTEM,
            "vars": OBJECT,
            "item": ANYTHING,
        }
        self._root = record(roots)
        roots["vars"] = record(self._variables(outlines), "Give it a value in a `set` stage.")

    def faults(self, outline: Outline, where: Place, source: str) -> list[str]:
        absent: list[str] = []

        def look_up(reference: Reference, guarded: bool) -> Shape:
            try:
                self._check_time(outline, where, reference, guarded)
                return self._shape(outline, reference)
            except _Absent as error:
                name = ".".join(map(str, reference))
                reason = str(error) if reference[0] in (self._root.keys or ()) else self._unknown(name, source)
                absent.append(f"reads {code(name)}{reason}")
                return ANYTHING

        try:
            inferred = Inference(source, look_up)
        except ExpressionError as error:
            return [f"is not a valid expression. {error}"]
        if absent and (hint := hyphen_hint(source)):
            return [f"reads something that does not exist.{hint}"]
        if where == ("for_each",) and inferred.shape.kind not in (None, LIST.kind):
            inferred.faults.append(f"gives {inferred.shape.kind}. Give it a list, such as a field of the type `list`.")
        return [*absent, *inferred.faults]

    def _unknown(self, name: str, source: str) -> str:
        """The advice for a word that starts no lookup. Most often it is text that lacks its quotes."""
        if name == "null":
            return ", which does not exist. Write `none`."
        if "." in name and (slip := did_you_mean(name.partition(".")[0], self._root.keys or ())):
            return f", which does not exist.{slip}"
        word = re.search(rf"(?<![\w.'\"-])(?:\w+-)*{re.escape(name)}(?:-\w+)*(?![\w'\"])", source)
        text = f"'{word[0] if word else name}'"
        advice = f", which does not exist.{did_you_mean(name, self._root.keys or ())} {_STARTS}: {code(text)}."
        # YAML would take a quote at the start of a value for its own.
        if word and not source[: word.start()].strip():
            whole = json.dumps(text + source[word.end() :], ensure_ascii=False)
            return f"{advice} In the file, the whole value then needs double quotes: {code(whole)}."
        return advice

    def available(self, stage: str) -> Iterator[tuple[Reference, Shape]]:
        """What a stage can read. Of other stages, only those that may have run; a loop's `until` sees its body."""
        graph = self._graph
        if (outline := graph.stages.get(stage)) is None:
            return
        repeats = outline.model and "until" in fields_of(outline.model) and "for_each" not in outline.data
        where = ("until",) if repeats else ()
        # The checks let anything pass while a stage is not yet connected. An offer must not.
        earlier = spread([stage], reverse(graph.links)) - {stage} | (graph.inside(stage) if where else set())
        is_sure = graph.is_whole and stage in graph.reachable
        for reference, shape in _leaves((), self._root):
            root, name = reference[0], str(reference[min(1, len(reference) - 1)])
            sources = {"steps": [name], "vars": self._setters.get(name, [])}.get(str(root))
            if sources is not None and not (is_sure or earlier.intersection(sources)):
                continue
            with suppress(_Absent):
                self._check_time(outline, where, (root, name, "summary") if root == "steps" else reference, False)
                if root != "item":
                    yield reference, shape
                elif self._item_loops(stage):
                    yield reference, self._item(outline)

    @cached_property
    def endings(self) -> list[Shape | str]:
        """The output of each stage that the workflow can end at or, for a call, the name of what it calls."""
        graph = self._graph
        own_track = spread([graph.entry or ""], graph.onward)
        last = [it for id, it in graph.stages.items() if it.is_last and (id in own_track or it.ends_workflow)]
        # When the last stage is skipped, an earlier one's output is the result.
        return [
            OBJECT if "if" in it.data else it.called_workflow or (self._steps[it.id].keys or {})["output"]
            for it in last
        ]

    def _variables(self, outlines: list[Outline]) -> dict[str, Shape]:
        """The type of each variable. Its possible values are unknown, because a person may set it during a run."""
        kinds: dict[str, list[Shape]] = {name: [] for outline in outlines for name in outline.variables}
        for outline in outlines:
            for name in outline.variables:
                self._setters[name].append(outline.id)
            for where, source in outline.expressions():
                if where[0] == "vars":
                    kinds[str(where[1])].append(Shape(self.guess(None, source).kind))
        return {name: either(shapes) for name, shapes in kinds.items()}

    def guess(self, outline: Outline | None, source: str) -> Shape:
        """What an expression gives. One with faults may give anything."""
        try:
            return Inference(source, lambda reference, _: self._shape(outline, reference)).shape
        except (ExpressionError, _Absent):
            return ANYTHING

    def _shape(self, outline: Outline | None, reference: Reference) -> Shape:
        shape = self._root
        for depth, key in enumerate(reference):
            if (depth, key) == (0, "item") and outline:
                shape = self._item(outline)
            elif shape.keys is not None and str(key) not in shape.keys:
                raise _Absent(f", which does not exist.{did_you_mean(str(key), shape.keys) or ' ' + shape.remedy}")
            elif shape.keys is not None:
                shape = shape.keys[str(key)]
            elif shape.kind == LIST.kind and isinstance(key, int):
                shape = shape.items or ANYTHING
            elif shape.kind in (None, OBJECT.kind):
                return ANYTHING
            else:
                remedy = "Write `| length`." if key == "length" else f"Remove {code(key)}."
                owner = code(".".join(map(str, reference[:depth])))
                raise _Absent(f", but {owner} is {shape.kind}, which has no keys. {remedy}")
        return shape

    def _item(self, outline: Outline) -> Shape:
        if outline.id not in self._items:
            loops = self._item_loops(outline.id)
            source = dict(loops[0].expressions()).get(("for_each",)) if len(loops) == 1 else None
            listed = self.guess(None, source) if source else ANYTHING
            self._items[outline.id] = Shape(listed.items.kind, listed.items.choices) if listed.items else ANYTHING
        return self._items[outline.id]

    def _item_loops(self, id: str) -> list[Outline]:
        return [holder for holder in self._graph.holders(id) if "for_each" in holder.data]

    def _check_time(self, outline: Outline, where: Place, reference: Reference, guarded: bool) -> None:
        graph, here = self._graph, outline.id
        match tuple(map(str, reference)):
            case ("input", name, *_) if name in self._secrets:
                raise _Absent(f", which is secret, so it can't go in the log. Commands get ${input_variable(name)}.")
            case ("item", *_) if graph.is_whole and here in graph.reachable and not self._item_loops(here):
                raise _Absent(", but this stage is not in the body of a `for_each` loop. Read it in that body.")
            case ("vars", name, *_) if name in self._setters and not guarded:
                if not any(self._has_run(id, outline, where, across_items=True) for id in self._setters[name]):
                    raise _Absent(", but no path sets it before this stage. Set it earlier, or add `| default(...)`.")
            case ("steps", id, "output" | "summary" | "arguments" | "done_before", *_) if id in graph.stages:
                self._check_step(id, outline, where)

    def _check_step(self, id: str, outline: Outline, where: Place) -> None:
        graph, here = self._graph, outline.id
        if graph.is_whole and here in graph.reachable and id not in self._outside_items:
            loops = self._item_loops(id)
            if loops and not any(here in graph.inside(loop.id) for loop in loops):
                remedy = f"Read `output.results` of {code(loops[0].id)}."
                raise _Absent(f", but {code(id)} runs once for each item, and only that item sees it. {remedy}")
        if self._has_run(id, outline, where):
            return
        if graph.is_beside(id, here):
            raise _Absent(f", but {code(id)} runs beside this stage. Read it after the join, or `wait` for it first.")
        raise _Absent(f", but no path runs {code(id)} before this stage. Read an earlier stage, or add a route.")

    def _has_run(self, id: str, outline: Outline, where: Place, *, across_items: bool = False) -> bool:
        graph, here = self._graph, outline.id
        if where == ("until",) and id in graph.inside(here):
            return True
        if graph.may_precede(id, here, across_items=across_items):
            return True
        return here in self._held_back and graph.is_beside(id, here)

    @cached_property
    def _held_back(self) -> set[str]:
        """The stages that can be made to come after another branch: by a wait, or by taking turns."""
        stages = self._graph.stages.values()
        waits = [it.id for it in stages if (it.model and it.model.only_waits) or "until" in it.data]
        turns = [first for it in stages if "max_concurrency" in it.data for first in self._graph.inner[it.id]]
        return self._graph.reach([*waits, *turns])

    @cached_property
    def _outside_items(self) -> set[str]:
        graph = self._graph
        links = {id: graph.onward[id] if "for_each" in it.data else graph.links[id] for id, it in graph.stages.items()}
        return spread([graph.entry] if graph.entry is not None else graph.stages, links)


def _leaves(reference: Reference, shape: Shape) -> Iterator[tuple[Reference, Shape]]:
    if shape.keys is None:
        yield reference, shape
    for key, inner in (shape.keys or {}).items():
        yield from _leaves((*reference, key), inner)


_STATUS = Shape(TEXT.kind, ("pending", "running", "done", "skipped", "failed", "rejected", "cancelled"))


def step_shape(
    outline: Outline, agent: AgentSpec | None, results: Mapping[str, Shape], *, is_researcher: bool
) -> Shape:
    """The shape of `steps.ID` for the stage. `results` has the shape of each called workflow's result."""
    stage = outline.stage
    output = results.get(outline.called_workflow or "") or (stage.output_shape(agent) if stage else OBJECT)
    if is_researcher and output.keys is not None and isinstance(stage, k.GatedStage) and has_tools(stage, agent):
        output = record(shapes_of(researchers_output(stage.output)), output.remedy)
    step = {"output": output, "summary": TEXT, "status": _STATUS, "visits": NUMBER}
    if outline.is_a(k.EffectStage):
        given = OBJECT
        if isinstance(stage, k.EffectStage):
            given = record(dict.fromkeys([*stage.fixed_arguments, *stage.with_], ANYTHING))
        step |= {"arguments": given, "done_before": TRUTH}
    return record(step)


def result_shape(workflow: str, outputs: list[Shape]) -> Shape:
    """What a called workflow gives, from the outputs of the stages that it can end at."""
    known = [output.keys for output in outputs if output.keys is not None]
    if not known or len(known) < len(outputs):
        return OBJECT
    keys = {key: either([each[key] for each in known if key in each]) for output in known for key in output}
    return record(keys, f"The result of {code(workflow)} {f'has {listing(keys)}' if keys else 'is empty'}.")
