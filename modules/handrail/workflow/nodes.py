"""Files that are written as `nodes`, as Astrion writes them. They are read as stages, and keep their own lines."""

from collections import Counter
from typing import Any

from handrail.workflow.hints import code, did_you_mean, listing
from handrail.workflow.parts import as_list
from handrail.workflow.problems import Findings, Place

_KINDS = ("start", "stage", "review", "branch", "end")
_REVIEW_KEYS = {"prompt": "review_prompt", "max_rejects": "max_rejections"}
_ROUTE_KEYS = {"target": "to", "condition": "when"}
_CHOOSING = "Choose the route that fits what is known so far, and report it with your reason. Do no other work here."


def as_stages(data: dict[str, Any], findings: Findings) -> dict[str, Any]:
    """The frontmatter, with `stages` and `entry` in place of `nodes`. None stands for a target that was reported."""
    reader = _Nodes(data["nodes"], findings)
    rest = {key: value for key, value in data.items() if key != "nodes"}
    return {**rest, "entry": reader.entry(rest.get("entry")), "stages": reader.stages()}


class _Nodes:
    def __init__(self, nodes: list[Any], findings: Findings) -> None:
        self._findings = findings
        self._nodes = nodes
        self._ids = Counter(it["id"] for it in nodes if isinstance(it, dict) and isinstance(it.get("id"), str))
        self._passed = {index: node for index, node in enumerate(nodes) if _is_passed_through(node)}
        self._leads_to: dict[str, str | None] = {}
        findings.written["stages",] = ("nodes",)
        for index, node in self._passed.items():
            self._pass(index, node)
        for index, node in self._passed.items():
            if isinstance(id := node.get("id"), str) and self._leads_to.get(id) and self._follow(id) == id:
                self._error(index, "next", "it leads in a circle, past no stage. Lead it to a stage.")
                self._leads_to[id] = None

    def entry(self, written: object) -> object:
        starts = [index for index, node in self._passed.items() if node["kind"] == "start"]
        for index in starts[0 if written else 1 :]:
            self._error(index, "kind", "the workflow has a start already. Keep one `start` node, or `entry`.")
        if written:
            return self._follow(written)
        if not starts:
            self._findings.error(("nodes",), "No node has `kind: start`. Add one, with `next` naming the first stage.")
            return None
        self._findings.written["entry",] = ("nodes", starts[0], "next")
        routes = _routes(self._nodes[starts[0]])
        first = _target(routes[0]) if len(routes) == 1 else None
        return self._follow(first) if first in self._ids else None

    def stages(self) -> list[Any]:
        kept = [(index, node) for index, node in enumerate(self._nodes) if index not in self._passed]
        return [self._stage(index, node, ("stages", number)) for number, (index, node) in enumerate(kept)]

    def _stage(self, index: int, node: Any, place: Place) -> Any:
        origin = self._findings.written[place] = ("nodes", index)
        if not isinstance(node, dict):
            return node
        if isinstance(node.get("id"), str):
            self._findings.stage_ids[int(place[1])] = str(node["id"])
        kind = str(node.get("kind") or "stage")
        stage = self._renamed(node, _REVIEW_KEYS if kind == "review" else {}, place, origin)
        if kind not in _KINDS:
            remedy = did_you_mean(kind, _KINDS) or f" Use {listing(_KINDS, 'or')}, or write the file as `stages`."
            self._error(index, "kind", f"{code(kind)} is not a kind of node.{remedy}")
            stage = {"goal": kind} | {key: stage[key] for key in ("id", "next") if key in stage}
        elif kind == "branch":
            stage = {"goal": _CHOOSING, "tools": [], **stage}
        if "next" in stage:
            stage["next"] = self._next(_routes(node), (*place, "next"), (*origin, "next"))
        if "reject_to" in stage:
            stage["reject_to"] = self._follow(stage["reject_to"])
        return {**stage, "kind": kind if kind in ("review", "end") else "chat"}

    def _next(self, routes: list[Any], place: Place, origin: Place) -> list[Any]:
        """Routes that come to the same stage become one, which is taken in either case."""
        kept: list[Any] = []
        by_target: dict[str, dict[str, Any]] = {}
        for index, written in enumerate(routes):
            here, there = (*place, len(kept)), (*origin, index)
            route = self._renamed(written, _ROUTE_KEYS, here, there) if isinstance(written, dict) else {"to": written}
            to = route["to"] = self._follow(route.get("to", ""))
            if isinstance(to, str) and (same := by_target.setdefault(to, route)) is not route:
                whens = [str(it["when"]) for it in (same, route) if it.get("when")]
                same |= {**route, "when": "; or ".join(whens)}
            else:
                self._findings.written[here] = there
                kept.append(route)
        return kept

    def _renamed(self, data: dict[str, Any], names: dict[str, str], place: Place, origin: Place) -> dict[str, Any]:
        for written, key in names.items():
            if written in data and key in data:
                self._findings.error((*origin, written), f"`{written}` and `{key}` are the same key. Keep one.")
            elif key not in data:
                self._findings.written[*place, key] = (*origin, written)
        return {names.get(key, key): value for key, value in data.items()}

    def _pass(self, index: int, node: dict[str, Any]) -> None:
        routes, id = _routes(node), node.get("id")
        target = _target(routes[0]) if len(routes) == 1 else None
        if target is None:
            count = "one node" if node["kind"] == "start" else "at least one node"
            self._error(index, "next", f"`next` must name {count}. Write `next: ID`.")
        elif target not in self._ids:
            remedy = did_you_mean(target, self._ids) or " Add that node."
            self._error(index, "next", f"`next` leads to {code(target)}, but no node has that id.{remedy}")
        if isinstance(id, str):
            if self._ids[id] > 1:
                self._error(index, "id", "another node has this id too. Rename one of them.")
            self._leads_to[id] = target if target in self._ids else None
        unused = [key for key in node if key not in ("id", "kind", "name", "next", "position")]
        if target and isinstance(routes[0], dict):
            unused += [key for key, value in routes[0].items() if value and key not in ("target", "to")]
        if unused := [key for key in unused if not key.startswith("x-")]:
            message = f"the run passes straight through, so nothing uses {listing(unused, 'or')}. Move it to a stage."
            self._findings.warning(("nodes", index, unused[0]), f"Node {code(id or index + 1)}: {message}")

    def _follow(self, id: Any) -> Any:
        """The first node from `id` on that is not passed through. None where a broken one has been reported."""
        seen = set()
        while isinstance(id, str) and id in self._leads_to and id not in seen:
            seen.add(id)
            id = self._leads_to[id]
        return id

    def _error(self, index: int, key: str, message: str) -> None:
        self._findings.error(("nodes", index, key), f"Node {code(self._nodes[index].get('id', index + 1))}: {message}")


def _routes(node: dict[str, Any]) -> list[Any]:
    routes = as_list(node.get("next"))
    return routes if isinstance(routes, list) and routes not in ([""], ["null"], ["~"]) else []


def _target(route: object) -> str | None:
    target = route.get("target", route.get("to")) if isinstance(route, dict) else route
    return target if isinstance(target, str) and target else None


def _is_passed_through(node: object) -> bool:
    if not isinstance(node, dict):
        return False
    return node.get("kind") == "start" or (node.get("kind") == "branch" and len(_routes(node)) < 2)
