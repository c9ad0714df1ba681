"""AgentFlow's nodes and edges, sorted into tracks. There, branches meet at a node; here, each ends by itself."""

from collections import defaultdict, deque
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from handrail.workflow.hints import code, listing
from handrail.workflow.problems import Unreadable
from handrail.workflow.schema import MAX_STAGES

Node = dict[str, Any]

CHOOSERS = ("switch", "decision")
_ROUTE_KEYS = ("default", "true_to", "false_to")
_MARKS = ("start", "end")


class Unconvertible(Exception):
    """A node has no counterpart. The message follows the node's name."""


@dataclass(frozen=True)
class Track:
    name: str = ""
    """The first node of the branch or the loop's body. Empty for the main track."""
    stops: frozenset[str] = frozenset()
    """Nodes that lie beyond its end."""
    beside_others: bool = False


class Flow:
    """Subgraphs are laid out beside the main graph. Their own `start` and `end` nodes get ids of their own."""

    def __init__(self, graph: Node, subgraphs: object) -> None:
        self.nodes: dict[str, Node] = {}
        self.edges: dict[str, list[Node]] = defaultdict(list)
        self._entries: dict[str, str] = {}
        self.start = self._add(graph, "")
        if not isinstance(subgraphs, dict):
            subgraphs = {it.get("id"): it for it in objects(subgraphs, "subgraphs")}
        for name, subgraph in subgraphs.items():
            self._entries[str(name)] = self._add(subgraph, str(name))

    def entry(self, name: object) -> str:
        """The first node that does something, from a node or a subgraph on."""
        id, seen = self._entries.get(str(name), str(name)), set()
        while id in self.nodes and self.nodes[id].get("type") == "start" and id not in seen:
            seen.add(id)
            id = self.onward(id) or id
        if id not in self.nodes or id in seen:
            raise Unconvertible(f"it leads to {code(id)}, which is no node or subgraph that does anything.")
        return id

    def inner(self, id: str) -> list[str]:
        """The first node of each of a node's branches, or of its body."""
        node = self.nodes[id]
        if node.get("type") == "loop":
            return [self.entry(node.get("body_subgraph_id"))]
        if node.get("type") != "parallel":
            return []
        if not isinstance(branches := node.get("branches"), list) or not all(isinstance(it, str) for it in branches):
            raise Unconvertible("`branches` must list the ids of nodes or subgraphs.")
        return [self.entry(branch) for branch in branches]

    def onward(self, id: str) -> str | None:
        """The node that follows this one. For a `parallel` with no edge of its own, that is where its branches meet."""
        inner = self.inner(id)
        found = list(dict.fromkeys(edge["to"] for edge in self.edges[id] if edge["to"] not in inner))
        if len(found) > 1:
            raise Unconvertible(f"it has edges to {listing(found)}. Put a `parallel` or a `switch` there.")
        if not found and len(inner) > 1:
            first, *others = (dict.fromkeys(self._reach(branch, id)) for branch in inner)
            found = [it for it in first if it not in inner and all(it in other for other in others)]
        return next(iter(found), None)

    def _reach(self, first: str, avoiding: str) -> Iterator[str]:
        """The nodes that can be reached from `first` without passing `avoiding`, the nearest first."""
        seen, waiting = {first, avoiding}, deque([first])
        while waiting:
            yield (id := waiting.popleft())
            node = self.nodes[id]
            named = case_targets(node) + (node["branches"] if isinstance(node.get("branches"), list) else [])
            for to in map(str, (*(edge["to"] for edge in self.edges[id]), *named)):
                if to in self.nodes and to not in seen:
                    seen.add(to)
                    waiting.append(to)

    def _add(self, graph: object, owner: str) -> str:
        where = f"The subgraph {code(owner)}" if owner else "`graph`"
        if not isinstance(graph, dict) or not (nodes := objects(graph.get("nodes"), "nodes")):
            raise Unreadable(f"{where} has no `nodes`. Export the flow again.")
        if len(self.nodes) + len(nodes) > MAX_STAGES:
            raise Unreadable(f"There are more than {MAX_STAGES:,} nodes. Split the flow.")
        nodes = [it | {"type": str(it.get("type")).strip().lower()} for it in nodes]
        marks = {str(it.get("id")): f"{owner}-{it.get('id')}" for it in nodes if owner and it.get("type") in _MARKS}

        def own(id: object) -> str:
            return marks.get(str(id), str(id))

        for node in nodes:
            if not isinstance(node.get("id"), str | int):
                raise Unreadable(f"{where} has a node with no `id`. Give it one.")
            if own(node["id"]) in self.nodes:
                raise Unreadable(f"Two nodes have the id {code(node['id'])}. Rename one.")
            routes: Node = {key: own(node[key]) for key in _ROUTE_KEYS if node.get(key)}
            if isinstance(node.get("cases"), dict):
                routes["cases"] = {key: own(to) for key, to in node["cases"].items()}
            self.nodes[own(node["id"])] = node | routes
        for edge in objects(graph.get("edges"), "edges"):
            source, to = own(edge.get("from")), own(edge.get("to"))
            if lost := [id for id in (source, to) if id not in self.nodes]:
                raise Unreadable(f"The edge from {code(source)} to {code(to)}: there is no node {code(lost[0])}.")
            self.edges[source].append(edge | {"to": to})
        starts = [own(node["id"]) for node in nodes if node.get("type") == "start"]
        if len(starts) > 1 or not (starts or owner):
            raise Unreadable(f"{where} must have one `start` node, and has {len(starts)}.")
        return starts[0] if starts else own(nodes[0]["id"])


def case_targets(node: Node) -> list[object]:
    """Where a `switch` or a `decision` can lead, by its own keys."""
    cases = node["cases"].values() if isinstance(node.get("cases"), dict) else ()
    return [*map(node.get, _ROUTE_KEYS), *cases]


def objects(value: object, name: str) -> list[Node]:
    if value is not None and not (isinstance(value, list) and all(isinstance(item, dict) for item in value)):
        raise Unreadable(f"`{name}` must be a list of objects. Export the flow again.")
    return value or []
