"""Graphs in AgentFlow 1.0 JSON. What would change the path and has no counterpart stops the import, by name."""

import json
import re
from functools import lru_cache
from pathlib import Path

from handrail.authoring.importers.agentflow_graph import Flow, Node, objects
from handrail.authoring.importers.agentflow_nodes import KEPT, Conversion
from handrail.authoring.importers.draft import ImportedWorkflow, document, note, slug
from handrail.base.text import one_line
from handrail.workflow.document import read_json
from handrail.workflow.fields import FieldSpec
from handrail.workflow.files import read_text
from handrail.workflow.hints import code, listing
from handrail.workflow.parts import fields_of
from handrail.workflow.problems import InvalidWorkflowError, Problem, Unreadable
from handrail.workflow.terms import name_fault

_TYPES = {"array": "list", "bool": "boolean", "int": "integer", "float": "number", "str": "string"}
_RECORDS = ("schema_version", "id", "name", "version", "owner_id", "tenant_id", "created_at", "updated_at", "ui")
_ENDS = {"id", "from", "to", "case"}
_STRING = r'"(?>(?:[^"\\]++|\\.)*)"'
_STRING_OR_PAIR = re.compile(rf"(?P<key>{_STRING})(?P<colon>\s*:\s*(?:(?P<text>{_STRING})|(?P<number>-?\d+))?)?")


def read_agentflow(file: Path, name: str | None) -> ImportedWorkflow:
    data = read_json(text := read_text(file))
    if not (isinstance(data, dict) and isinstance(graph := data.pop("graph", None), dict) and "schema_version" in data):
        raise Unreadable("This is not an AgentFlow file, which has `schema_version` and `graph`.")
    if str(data["schema_version"]) not in ("1.0", "1"):
        message = f"The file is AgentFlow {code(data['schema_version'])}, and Handrail reads 1.0."
        raise Unreadable(message, _line(text, "schema_version"))
    flow = Flow(graph, graph.pop("subgraphs", None) or data.pop("subgraphs", None))
    inputs, notes = _inputs(objects(data.pop("inputs", None), "inputs"), text)
    given = {key for key, it in inputs.items() if it.get("required", True) is True or it.get("default") is not None}
    conversion = Conversion(flow, given)
    entry = conversion.convert()
    if conversion.faults:
        faults = (_about(flow, text, *fault).model_copy(update={"level": "error"}) for fault in conversion.faults)
        raise InvalidWorkflowError(file, sorted(faults, key=lambda it: it.line))
    notes += [_about(flow, text, *it) for it in conversion.notes]
    words = (slug(str(it), 64) for it in (data.get("name"), data.get("id"), file.stem) if it)
    name = name or next((word for word in words if not name_fault(word)), "flow")
    head = {
        "name": name,
        "description": data.pop("description", None) or one_line(str(data.get("name") or ""), 300) or name,
        **({"tags": tags} if (tags := data.pop("tags", None)) else {}),
        **({"inputs": inputs} if inputs else {}),
        "entry": entry,
        "stages": _placed(conversion.stages, flow, data.get("ui")),
    }
    data |= {f"graph.{key}": it for key, it in graph.items() if key not in ("nodes", "edges")}
    edges = [edge for edge in graph.get("edges") or () if any(edge[key] is not None for key in edge.keys() - _ENDS)]
    data |= {"edges": edges} if edges else {}
    for key in (key for key, it in data.items() if key not in _RECORDS and it):
        what = "What some edges have besides their ends" if key == "edges" else code(key)
        notes.append(note(_line(text, key), f"{what} has no counterpart, and no effect. It is kept under `{KEPT}`."))
    notes.sort(key=lambda it: it.line)
    written = document(head | {KEPT: data}, "")
    return ImportedWorkflow(file, name, written, notes=tuple(notes), is_converted=False, roles=_roles(conversion))


def _inputs(written: list[Node], text: str) -> tuple[dict[str, Node], list[Problem]]:
    inputs: dict[str, Node] = {}
    notes = []
    for field in written:
        if not isinstance(name := field.pop("name", None), str) or name in inputs:
            raise Unreadable("Each input needs a `name` of its own.", _line(text, "inputs"))
        spec = inputs[name] = {key: it for key, it in field.items() if key in fields_of(FieldSpec) and it is not None}
        spec["type"] = _TYPES.get(kind := str(spec.get("type", "string")), kind)
        if left := {key: it for key, it in field.items() if key not in spec and it is not None}:
            spec[KEPT] = left
            message = f"Input {code(name)}: {listing(left)} has no counterpart, and no effect."
            notes.append(note(_line(text, "name", name), f"{message} It is kept under `{KEPT}`."))
    return inputs, notes


def _placed(stages: dict[str, Node], flow: Flow, ui: object) -> list[Node]:
    """The stages in the file's order, each at the position where its editor drew it."""
    layout = ui["layout"] if isinstance(ui, dict) and isinstance(ui.get("layout"), dict) else {}
    for id in stages.keys() & layout.keys():
        if isinstance(at := layout[id], dict) and all(type(at.get(axis)) in (int, float) for axis in "xy"):
            stages[id]["position"] = {axis: at[axis] for axis in "xy"}
    return [stages[id] for id in dict.fromkeys([*flow.nodes, *stages]) if id in stages]


def _roles(conversion: Conversion) -> dict[str, str]:
    """What each agent must be, as far as the file shows: an agent whose output is read is a router."""
    roles = {}
    for id, fields in conversion.read.items():
        if agent := conversion.stages.get(id, {}).get("agent"):
            needs = [f"the labels {listing(dict.fromkeys(fields['label']), limit=50)}"] if fields.get("label") else []
            own = [name for name in fields if name not in ("label", "confidence", "reason", "output")]
            needs += [f"{listing(own)} in its `schema`"] * bool(own)
            roles[agent] = f"a router{' with ' * bool(needs)}{', and '.join(needs)}"
    return roles


def _about(flow: Flow, text: str, id: str, message: str) -> Problem:
    written = flow.nodes[id]["id"]
    return note(_line(text, "id", written), f"Node {code(written)}: {message}")


def _line(text: str, key: str, value: object = None) -> int:
    return _lines(text).get((key, None if value is None else str(value)), 1)


@lru_cache(maxsize=1)
def _lines(text: str) -> dict[tuple[str, str | None], int]:
    """Where each key first stands, by itself and with its value. One pass, as there may be a note for every key."""
    lines: dict[tuple[str, str | None], int] = {}
    line, counted = 1, 0
    for found in _STRING_OR_PAIR.finditer(text):
        if found["colon"]:
            line, counted = line + text.count("\n", counted, found.start()), found.start()
            key = json.loads(found["key"])
            lines.setdefault((key, None), line)
            lines.setdefault((key, found["number"] or json.loads(found["text"] or "null")), line)
    return lines
