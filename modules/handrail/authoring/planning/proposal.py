"""All that the model may say. It has no field for a command, a tool or any access, and unknown fields are refused."""

from collections.abc import Sequence
from typing import Annotated, Any

from pydantic import AfterValidator, Field, JsonValue

from handrail.tools.tool import Arguments

MAX_ANGLES = 5
MAX_CHAIN = 4
MAX_STAGES = 30
MAX_TOKENS = 1_000_000
"""The budget of a workflow that the planner made or changed, unless its own is lower."""


def _as_line(text: str) -> str:
    if not (line := " ".join("".join(it if it.isprintable() else " " for it in text).split())):
        raise ValueError("must not be empty")
    return line


Label = Annotated[str, Field(max_length=100), AfterValidator(_as_line)]
Prose = Annotated[str, Field(max_length=2000), AfterValidator(_as_line)]


class Angle(Arguments):
    name: Label
    goal: Prose
    like: str | None = None


class ChainStep(Arguments):
    agent: str
    goal: Prose


class Choice(Arguments):
    title: Label
    reason: Prose
    workflow: str | None = None
    angles: tuple[Angle, ...] = Field((), max_length=MAX_ANGLES)
    agents: tuple[ChainStep, ...] = Field((), max_length=MAX_CHAIN)
    inputs: dict[str, JsonValue] = {}
    risks: tuple[Prose, ...] = Field((), max_length=8)


class Proposal(Arguments):
    candidates: tuple[Choice, ...] = Field(min_length=2, max_length=3)
    recommended: int = Field(ge=1, le=3)


def parameters(workflows: Sequence[str], agents: Sequence[str]) -> dict[str, Any]:
    """The JSON Schema, without references, and with the names that there are."""
    text = {"type": "string"}
    angle = _object({"name": text, "goal": text, "like": text}, "name", "goal")
    choice: dict[str, Any] = {"title": text, "reason": text}
    if workflows:
        choice |= {"workflow": text | {"enum": list(workflows)}, "angles": _list(angle, MAX_ANGLES)}
    if agents:
        link = _object({"agent": text | {"enum": list(agents)}, "goal": text}, "agent", "goal")
        choice["agents"] = _list(link, MAX_CHAIN)
    choice |= {"inputs": {"type": "object"}, "risks": _list(text, 8)}
    candidates = _list(_object(choice, "title", "reason", *([] if agents else ["workflow"])), 3) | {"minItems": 2}
    recommended = {"type": "integer", "enum": [1, 2, 3], "description": "The best candidate, counting from 1"}
    return _object({"candidates": candidates, "recommended": recommended}, "candidates", "recommended")


def _object(properties: dict[str, Any], *required: str) -> dict[str, Any]:
    return {"type": "object", "properties": properties, "required": list(required)}


def _list(items: dict[str, Any], most: int) -> dict[str, Any]:
    return {"type": "array", "items": items, "maxItems": most}
