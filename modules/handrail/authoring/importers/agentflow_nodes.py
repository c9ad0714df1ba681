"""A stage for each of AgentFlow's nodes. No text from the file is ever spliced into an expression as code.

A converter takes out the keys that it uses, so what is left can be named.
"""

import re
from collections import defaultdict, deque
from collections.abc import Callable
from typing import Any, NamedTuple

from handrail.authoring.agent_library import AGENT_NAME
from handrail.authoring.importers.agentflow_graph import CHOOSERS, Flow, Node, Track, Unconvertible, case_targets
from handrail.workflow.hints import code, listing

_WORD = re.compile(r"[A-Za-z_][A-Za-z0-9_]*")
_SYSTEM = ("last_error", "elapsed_ms", "loop_count")

KEPT = "x-agentflow"


class FlowVariable(NamedTuple):
    path: tuple[str, ...]
    may_be_absent: bool = True
    """AgentFlow reads what is absent as null, where Handrail would fail."""

    @property
    def bare(self) -> str:
        root, *keys = self.path
        return root + "".join(f".{key}" if _WORD.fullmatch(key) else f"[{literal(key)}]" for key in keys)

    def otherwise(self) -> str:
        return f"({self.bare} | default(none))"

    @property
    def value(self) -> str:
        return self.otherwise() if self.may_be_absent else self.bare

    def if_present(self, test: str) -> str:
        return f"{self.otherwise()} != none and {test}" if self.may_be_absent else test


def path_of(written: object) -> tuple[str, ...]:
    path = tuple(re.sub(r"^flow(_state)?\.", "", str(written)).split("."))
    match path:
        case ("input" | "vars", _, *_) | ("steps", _, "output", *_) if all(path):
            return path
        case ("system", name) if name in _SYSTEM:
            return path
    known = f"an input, a variable, a step's output, or {listing((f'system.{it}' for it in _SYSTEM), 'or')}"
    raise Unconvertible(f"it reads {code(written)}, which is not {known}.")


def literal(value: object) -> str:
    match value:
        case None:
            return "none"
        case bool():
            return str(value).lower()
        case int() | float():
            return repr(value)
        case str():
            return "'" + "".join(map(_escaped, value)) + "'"
        case list():
            return f"[{', '.join(map(literal, value))}]"
    raise Unconvertible("it has an object as a value, and an expression can't spell one out. Use a value for each key.")


def _escaped(char: str) -> str:
    return "\\" + char if char in "\\'" else char if char.isprintable() else f"\\U{ord(char):08x}"


_PREDICATES: dict[str, Callable[[FlowVariable, str], str]] = {
    "equals": lambda it, value: f"{it.otherwise() if value == 'none' else it.value} == {value}",
    "not_equals": lambda it, value: f"not ({_PREDICATES['equals'](it, value)})",
    "in": lambda it, value: f"{it.value} in {value}" if value[0] == "[" else it.if_present(f"{it.bare} in {value}"),
    "not_in": lambda it, value: f"not ({_PREDICATES['in'](it, value)})",
    "contains": lambda it, value: it.if_present(f"{value} in {it.bare}"),
    "regex": lambda it, value: it.if_present(f"{it.bare} is matches({value})"),
    "gte": lambda it, value: it.if_present(f"{it.bare} >= {value}"),
    "lte": lambda it, value: it.if_present(f"{it.bare} <= {value}"),
    "is_empty": lambda it, _: f"not {it.otherwise()} and {it.otherwise()} not in [0, false]",
    "is_truthy": lambda it, _: it.value,
}


def condition(variable: FlowVariable, test: dict[str, object]) -> str:
    """`test` holds the `predicate`, and the `literal` if that needs one."""
    name = str(test.pop("predicate", None))
    if name not in _PREDICATES:
        raise Unconvertible(f"its predicate is {code(name)}. Use {listing(_PREDICATES, 'or')}.")
    if "literal" not in test and not name.startswith("is_"):
        raise Unconvertible(f"the predicate {code(name)} needs a `literal`.")
    return _PREDICATES[name](variable, literal(test.pop("literal", None)))


def case(variable: FlowVariable, key: str) -> str:
    """The test for one case of a switch. JSON's keys are text, even if the variable is a number or a boolean."""
    if re.fullmatch(r"true|false|-?(0|[1-9][0-9]{0,17})(\.[0-9]{1,17})?", key):
        return f"{variable.otherwise()} in [{literal(key)}, {key}]"
    return f"{variable.value} == {literal(key)}"


class Conversion:
    def __init__(self, flow: Flow, given: set[str]) -> None:
        """`given` names the inputs that always have a value."""
        self.stages: dict[str, Node] = {}
        self.faults: list[tuple[str, str]] = []
        self.notes: list[tuple[str, str]] = []
        self.read: dict[str, dict[str, list[str]]] = defaultdict(dict)
        """For each node, the fields of its output that others read, with the values that a switch expects."""
        self._flow, self._given = flow, given
        self._steps = {str(node.get("step_id") or id): id for id, node in flow.nodes.items()}
        self._tracks: dict[str, Track] = {}
        self._waiting: deque[str] = deque()
        self._converters: dict[str, Callable[[str, Node], Node]] = {
            "agent": self._agent,
            "switch": self._switch,
            "decision": self._decision,
            "set_var": self._set,
            "parallel": self._parallel,
            "loop": self._loop,
            "end": lambda *_: {"kind": "end"},
        }

    def convert(self) -> str | None:
        """Convert every node, and return the entry stage's id. Nodes that nothing leads to come last."""
        entry = None
        try:
            entry = self._enter(self._flow.start, Track())
        except Unconvertible as error:
            self.faults.append((self._flow.start, str(error)))
        for id, node in [(None, {}), *self._flow.nodes.items()]:
            if id is not None and id not in self._tracks and node.get("type") not in ("start", "end"):
                self._enter(id, Track())
                self.notes += [(id, "nothing leads to it, so it never runs.")] * (not self.faults)
            while self._waiting:
                self._convert(self._waiting.popleft())
        for id, node in self._flow.nodes.items():
            if any(edge.get("condition") for edge in self._flow.edges[id]):
                self.faults.append((id, "an edge from it has a `condition`. Put a `decision` node there."))
            if id not in self.stages and (unused := [key for key in node if key not in ("id", "type", "name")]):
                self.notes += [(id, f"it needs no stage, so nothing uses {listing(unused)}.")] * (not self.faults)
        for id, stage in self.stages.items():
            if stage["kind"] == "agent":
                stage.setdefault("isolate_messages", id in self.read)
        return entry

    def _convert(self, id: str) -> None:
        node = {key: it for key, it in self._flow.nodes[id].items() if key not in ("id", "step_id")}
        kind, name = str(node.pop("type", None)), node.pop("name", None)
        try:
            if kind not in self._converters:
                raise Unconvertible(f"its type is {code(kind)}. Use {listing(['start', *self._converters], 'or')}.")
            stage = {"id": id, **({"name": name} if name else {}), **self._converters[kind](id, node)}
            stage |= self._failures(id, node)
            if kind in CHOOSERS:
                self._check_edges(id)
            elif (onward := self._flow.onward(id)) and kind == "end":
                raise Unconvertible(f"it is an end, and has an edge to {code(onward)}.")
            elif onward and not self._ends(onward, self._tracks[id]):
                stage["next"] = self._enter(onward, self._tracks[id])
        except Unconvertible as error:
            self.faults.append((id, str(error)))
            return
        if left := {key: it for key, it in node.items() if it is not None}:
            self.notes.append((id, f"{listing(left)} has no counterpart, and no effect. It is kept under `{KEPT}`."))
            stage[KEPT] = left
        self.stages[id] = stage

    def _ends(self, to: str, track: Track) -> bool:
        return to in track.stops or bool(track.name and self._flow.nodes[to].get("type") == "end")

    def _enter(self, name: object, track: Track) -> str:
        """The stage that a route to a node leads to. A route must lead somewhere, also at the end of its track."""
        if self._ends(to := self._flow.entry(name), track):
            return self._extra(f"end-of-{track.name}", {"kind": "wait", "seconds": 0})
        if to not in self._tracks:
            self._tracks[to] = track
            self._waiting.append(to)
        elif self._tracks[to] != track:
            raise Unconvertible(f"it leads to {code(to)}, which is in another branch or body too. Give each its own.")
        return to

    def _extra(self, id: str, fields: Node) -> str:
        while id in self._flow.nodes:
            id += "-"
        self.stages[id] = {"id": id, **fields}
        return id

    def _agent(self, id: str, node: Node) -> Node:
        agent, isolated = node.pop("agent_id", None), node.pop("isolate_messages", None)
        if not (isinstance(agent, str) and AGENT_NAME.fullmatch(agent)):
            raise Unconvertible("it needs an `agent_id` of up to 64 letters, digits, `-`, `_` and `.`.")
        stage: Node = {"kind": "agent", "agent": agent}
        if self._tracks[id].beside_others:
            self.notes += [(id, "it runs beside others, so it does not share the chat.")] * (isolated is False)
            isolated = True
        if override := _override(node):
            stage["override"] = override
        return stage | ({} if isolated is None else {"isolate_messages": isolated})

    def _switch(self, id: str, node: Node) -> Node:
        variable, track, cases = self._variable(id, node.pop("variable", None)), self._tracks[id], node.pop("cases", {})
        if not isinstance(cases, dict):
            raise Unconvertible("`cases` must map each value to a node.")
        marked = [(it["case"], it["to"]) for it in self._flow.edges[id] if it.get("case") is not None]
        cases = {key if isinstance(key, str) else literal(key): to for key, to in marked} | cases
        if variable.path[0] == "steps" and len(variable.path) > 3:
            self.read[variable.path[1]][variable.path[3]] += cases
        tests = [{"if": case(variable, key), "to": self._enter(to, track)} for key, to in cases.items()]
        default, action = node.pop("default", None), node.pop("default_action", None) or "goto"
        if action == "fail" or (default == "fail" and default not in self._flow.nodes):
            to = self._extra(f"{id}-no-case", {"kind": "end", "status": "failed"})
        elif action == "end":
            to = self._extra(f"{id}-end", {"kind": "end"})
        elif action == "goto" and default:
            to = self._enter(default, track)
        else:
            raise Unconvertible("it needs a `default` to go to, or a `default_action` of `fail` or `end`.")
        return {"kind": "switch", "cases": tests, "default": to}

    def _decision(self, id: str, node: Node) -> Node:
        test = condition(self._variable(id, node.pop("variable", None)), node)
        if not (node.get("true_to") and node.get("false_to")):
            raise Unconvertible("it needs both `true_to` and `false_to`.")
        yes, no = (self._enter(node.pop(key), self._tracks[id]) for key in ("true_to", "false_to"))
        return {"kind": "switch", "cases": [{"if": test, "to": yes}], "default": no}

    def _set(self, id: str, node: Node) -> Node:
        target = re.fullmatch(r"(?:(?:flow_state\.)?vars\.)?([^.]+)", str(written := node.pop("target", None) or ""))
        if not target:
            raise Unconvertible(f"its `target` is {code(written)}. Set one whole variable, as in `vars.total`.")
        source, has_literal = node.pop("value_from", None), "value_literal" in node
        value = node.pop("value_literal", None)
        if (source and value is not None) or not (source or has_literal):
            raise Unconvertible("it needs either `value_from` or `value_literal`.")
        return {"kind": "set", "vars": {target[1]: self._variable(id, source).value if source else literal(value)}}

    def _parallel(self, id: str, node: Node) -> Node:
        node.pop("branches", None)
        join = node.pop("join", None) or "all"
        if join == "n_of_m" and (join := node.pop("n", None)) is None:
            raise Unconvertible("its `join` is `n_of_m`. Give the number of branches as `n`.")
        width = node.pop("max_concurrency", None)
        stage = {"kind": "parallel", "branches": self._open(id, beside_others=True), "join": join}
        return stage | ({"max_concurrency": width} if width else {})

    def _loop(self, id: str, node: Node) -> Node:
        node.pop("body_subgraph_id", None)
        most, test = node.pop("max_loops", None), node.pop("exit_when", None)
        if type(most) is not int or most < 1:
            raise Unconvertible("it needs a `max_loops` of 1 or more.")
        if not isinstance(test, dict | None) or node.get("condition_var"):
            raise Unconvertible("give its condition as `exit_when`, with `variable`, `predicate` and `literal`.")
        # Running out of passes ends this loop, where it would fail one of Handrail's.
        until = f"system.loop_count >= {most}"
        if test := dict(test or {}):
            until = f"({condition(self._variable(id, test.pop('variable', None)), test)}) or {until}"
            node["exit_when"] = test or None
        return {"kind": "loop", "body": self._open(id, beside_others=False)[0], "until": until, "max_loops": most}

    def _open(self, id: str, *, beside_others: bool) -> list[str]:
        outer, inner = self._tracks[id], self._flow.inner(id)
        stops = outer.stops | {id, self._flow.onward(id) or id}
        return [self._enter(first, Track(first, stops, beside_others or outer.beside_others)) for first in inner]

    def _failures(self, id: str, node: Node) -> Node:
        written, wait = node.pop("on_error", None), node.pop("timeout_ms", None)
        if not isinstance(wait, int | float | None):
            raise Unconvertible("`timeout_ms` must be a number.")
        fields: Node = {"timeout": wait / 1000} if wait else {}
        policy = str((written.get("policy") if isinstance(written, dict) else written) or "fail")
        if isinstance(written, dict):
            node["on_error"] = {key: it for key, it in written.items() if key != "policy"} or None
        if retry := re.fullmatch(r"retry:([0-9]{1,9})", policy):
            return fields | {"retries": int(retry[1])}
        if policy.startswith("goto:"):
            return fields | {"on_error": f"goto:{self._enter(policy.removeprefix('goto:'), self._tracks[id])}"}
        if policy not in ("fail", "skip"):
            raise Unconvertible(f"its `on_error` is {code(policy)}. Use `fail`, `retry:N`, `skip` or `goto:ID`.")
        return fields | ({"on_error": policy} if policy == "skip" else {})

    def _variable(self, reader: str, written: object) -> FlowVariable:
        root, name, *rest = path_of(written)
        if root != "steps":
            return FlowVariable((root, name, *rest), bool(rest) or not (root == "input" and name in self._given))
        name = self._steps.get(name, name)
        self.read[name].setdefault(rest[1] if len(rest) > 1 else "output", [])
        # Read straight after its node, a label is sure to be there, and validation can hold a switch to the labels.
        sources = [id for id, edges in self._flow.edges.items() if any(edge["to"] == reader for edge in edges)]
        sure = sources == [name] and rest == ["output", "label"] and "on_error" not in self.stages.get(name, {})
        return FlowVariable((root, name, *rest), not sure)

    def _check_edges(self, id: str) -> None:
        named = case_targets(self._flow.nodes[id])
        if stray := [it["to"] for it in self._flow.edges[id] if it["to"] not in named and it.get("case") is None]:
            raise Unconvertible(f"it has an edge to {code(stray[0])}, which none of its cases takes.")


def _override(node: Node) -> dict[str, Any]:
    """Move the settings that a Handrail agent has fields for out of the node, and return them."""
    if not isinstance(config := node.get("agent_config_override"), dict):
        return {}
    rest, fields = dict(config), {}
    if key := next((it for it in ("instruction", "system_prompt") if rest.get(it)), None):
        fields["instructions"] = rest.pop(key)
    if isinstance(policy := rest.get("policy"), dict):
        fields |= {key: it for key, it in policy.items() if key in ("min_confidence", "default_label")}
        rest["policy"] = {key: it for key, it in policy.items() if key not in fields}
    node["agent_config_override"] = {key: it for key, it in rest.items() if it != {}} or None
    return fields
