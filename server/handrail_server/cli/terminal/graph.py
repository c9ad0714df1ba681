"""A workflow's graph, drawn for the terminal or written for Mermaid.

In the terminal the stages are boxes in a column. A route to the box below is an arrow; any other runs in a lane on
the right. Every route is also named inside its box, so nothing is lost when there is no room for the lanes.
"""

import re
from typing import NamedTuple

from rich.cells import cell_len
from rich.text import Text

from handrail.base.text import one_line
from handrail.workflow import kinds as k
from handrail.workflow.edges import Edge
from handrail.workflow.schema import Workflow, reading_order, side_tracks
from handrail_server.cli.terminal.console import out, plain

_WIDEST, _NARROWEST = 72, 24
_GATE_WORDS = {"protect": "protected files", "approve": "sign-off"}
_ARROWS = {"inner": "==>", "aside": "-.->"}
_JOINTS = {(False, True): "╮", (True, False): "╯", (True, True): "┤"}


class _Line(NamedTuple):
    text: str
    style: str = ""
    lane_to: str | None = None


def draw(workflow: Workflow, width: int) -> Text:
    """At most `width` cells wide, if that leaves room for a narrow box."""
    stages, inner_stages = reading_order(workflow), side_tracks(workflow)
    rank = {stage.id: index for index, stage in enumerate(stages)}
    contents = [_contents(workflow, stage, rank, stage.id not in inner_stages) for stage in stages]
    lanes = _lanes(contents, rank)
    margin = 2 * max(lanes.values(), default=-1) + 4 if lanes else 0
    if width - margin - 4 < _NARROWEST:
        lanes, margin = {}, 0
    longest = max(cell_len(line.text) for lines in contents for line in lines)
    inner = max(min(longest, _WIDEST, width - margin - 4), _NARROWEST)
    canvas = _Canvas(inner, lanes)
    for stage, lines in zip(stages, contents, strict=True):
        canvas.box(stage.id, lines, goes_on=any(rank[edge.to] == rank[stage.id] + 1 for edge in stage.edges()))
    return canvas.finish()


def mermaid(workflow: Workflow) -> str:
    """Nodes are numbered, because a stage's id may be any text, Mermaid's keywords included."""
    node = {stage.id: f"s{index}" for index, stage in enumerate(workflow.stages)}
    lines = ["flowchart TD", f"    start((start)) --> {node[workflow.entry]}"]
    inner_stages = side_tracks(workflow)
    gates = {stage.id: _gate(workflow, stage, stage.id not in inner_stages) for stage in workflow.stages}
    for stage in workflow.stages:
        notes = [_title(stage), _kind(stage), stage.if_ and f"only if {stage.if_}", gates[stage.id]]
        label = "<br>".join(_escaped(note) for note in notes if note)
        left, right = _brackets(stage)
        lines.append(f'    {node[stage.id]}{left}"{label}"{right}')
    for stage in workflow.stages:
        for edge in stage.edges():
            label = _escaped(" ".join(filter(None, [edge.when, None if edge.gate else "(no gate)"])))
            arrow = _ARROWS.get(edge.role, "-->" if edge.gate else "-.->") + (f'|"{label}"|' if label else "")
            lines.append(f"    {node[stage.id]} {arrow} {node[edge.to]}")
    if gated := [node[id] for id, gate in gates.items() if gate]:
        lines += ["    classDef gated stroke-width:3px", f"    class {','.join(gated)} gated"]
    return "\n".join(lines)


def _brackets(stage: k.SomeStage) -> tuple[str, str]:
    if isinstance(stage, k.ContainerStage):
        return "[[", "]]"
    if not stage.exits:
        return "([", "])"
    return ("[", "]") if stage.takes_next else ("{", "}")


def _escaped(text: str) -> str:
    return re.sub(r"[^\w ,.()?!/'=-]", lambda found: f"#{ord(found[0])};", _flat(text, 100))


def _flat(text: str, limit: int = 200) -> str:
    return plain(one_line(text, limit))


def _title(stage: k.SomeStage) -> str:
    return stage.id if stage.name == stage.id else f"{stage.name} ({stage.id})"


def _kind(stage: k.SomeStage) -> str:
    if stage.agent_choice and stage.agent_choice.name:
        return f"{stage.kind}: {stage.agent_choice.name}"
    return "" if stage.uses_chat else stage.kind


def _ends_run(stage: k.SomeStage, is_main: bool) -> bool:
    return not stage.exits and (is_main or stage.ends_workflow)


def _gate(workflow: Workflow, stage: k.SomeStage, is_main: bool) -> str:
    words = [_GATE_WORDS.get(gate, gate) for gate in stage.gates]
    if isinstance(stage, k.EffectStage) and stage.confirm:
        words.append("confirmation" if stage.confirm == "true" else f"confirmation if {_flat(stage.confirm)}")
    if workflow.end_conditions and _ends_run(stage, is_main) and not stage.fails_workflow:
        words.append("final review")
    return f"gate: {', '.join(words)}" if words else ""


def _contents(workflow: Workflow, stage: k.SomeStage, rank: dict[str, int], is_main: bool) -> list[_Line]:
    marks = {
        "start": stage.id == workflow.entry,
        _flat(_kind(stage)): not stage.uses_chat,
        "read-only": isinstance(stage, k.GatedStage) and stage.read_only,
        "network": stage.network,
        "secrets": stage.secrets,
        "unsandboxed": stage.leaves_sandbox,
    }
    marked = ", ".join(mark for mark, applies in marks.items() if applies)
    lines = [_Line(_flat(_title(stage)) + (f"  [{marked}]" if marked else ""), "bold")]
    if goal := _flat(stage.purpose):
        lines.append(_Line(goal, "dim"))
    if stage.if_:
        lines.append(_Line(f"? only if {_flat(stage.if_)}", "magenta"))
    if gate := _gate(workflow, stage, is_main):
        lines.append(_Line(f"◆ {gate}", "yellow"))
    ways = stage.edges()
    for edge in ways:
        step = rank[edge.to] - rank[stage.id]
        if step != 1 or len(ways) > 1 or edge.when or not edge.gate:
            lines.append(_edge_line(edge, step))
    if not stage.exits:
        lines.append(_Line("■ end" if _ends_run(stage, is_main) else "□ end of its track", "green"))
    return lines


def _edge_line(edge: Edge, step: int) -> _Line:
    way = "⇉" if edge.role == "inner" else "↓" if step > 0 else "↑ back to" if step else "↑ repeat"
    text = f"{way} {_flat(edge.to)}{'' if edge.gate else ' (no gate)'}{f': {_flat(edge.when)}' if edge.when else ''}"
    return _Line(text, "cyan" if step <= 0 else "", None if step == 1 else edge.to)


def _lanes(contents: list[list[_Line]], rank: dict[str, int]) -> dict[str, int]:
    """Routes to one stage share a lane. Short spans get the inner lanes, so that nested loops don't cross."""
    spans: dict[str, list[int]] = {}
    for index, lines in enumerate(contents):
        for line in lines:
            if line.lane_to is not None:
                spans.setdefault(line.lane_to, [rank[line.lane_to]]).append(index)
    lanes: dict[str, int] = {}
    taken: list[set[int]] = []
    for target, ends in sorted(spans.items(), key=lambda span: max(span[1]) - min(span[1])):
        boxes = set(range(min(ends), max(ends) + 1))
        lanes[target] = next((lane for lane, used in enumerate(taken) if used.isdisjoint(boxes)), len(taken))
        if lanes[target] == len(taken):
            taken.append(set())
        taken[lanes[target]] |= boxes
    return lanes


class _Canvas:
    def __init__(self, inner: int, lanes: dict[str, int]) -> None:
        self._inner = inner
        self._lanes = lanes
        self._rows: list[Text] = []
        self._joints: dict[str, dict[int, str]] = {target: {} for target in lanes}

    def box(self, id: str, lines: list[_Line], goes_on: bool) -> None:
        self._rows.append(Text(f"┌{'─' * (self._inner + 2)}┐"))
        if id in self._lanes:
            self._joints[id][len(self._rows)] = "◀"
        for line in lines:
            leaves = line.lane_to in self._lanes
            if line.lane_to and leaves:
                self._joints[line.lane_to][len(self._rows)] = "─"
            for number, piece in enumerate(self._wrap(line.text)):
                padding = " " * (self._inner - cell_len(piece))
                edge = "├" if leaves and not number else "│"
                self._rows.append(Text.assemble("│ ", (piece, line.style), f"{padding} {edge}"))
        self._rows.append(Text(f"└───{'┬' if goes_on else '─'}{'─' * (self._inner - 2)}┘"))
        self._rows.append(Text(("    ▼" if goes_on else "").ljust(self._inner + 4)))

    def finish(self) -> Text:
        cells = [[" "] * (2 * max(self._lanes.values(), default=0) + 4) for _ in self._rows]
        for target, joints in self._joints.items():
            column, top, bottom = 2 * self._lanes[target] + 3, min(joints), max(joints)
            for row in range(top, bottom + 1):
                cells[row][column] = _JOINTS[row > top, row < bottom] if row in joints else "│"
        for target, joints in self._joints.items():
            for row, head in joints.items():
                # A line that crosses a lane passes behind it.
                run = [cell if cell == "│" else "─" for cell in cells[row][1 : 2 * self._lanes[target] + 3]]
                cells[row][: len(run) + 1] = [head, *run]
        for text, margin in zip(self._rows, cells, strict=True):
            text.append("".join(margin), "cyan")
            text.rstrip()
        return Text("\n").join(self._rows[:-1])

    def _wrap(self, text: str) -> list[str]:
        if cell_len(text) <= self._inner:
            return [text]
        first, *rest = (piece.plain.rstrip() for piece in Text(text).wrap(out, self._inner - 2))
        return [first, *(f"  {piece}" for piece in rest)]
