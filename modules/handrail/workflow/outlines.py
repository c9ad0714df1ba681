"""What the checks of a whole workflow need to know of a stage. Even a stage with errors has an outline."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass
from typing import Any, Literal

from handrail.workflow.kinds import AnyStage
from handrail.workflow.parts import as_list
from handrail.workflow.problems import Place
from handrail.workflow.terms import is_stage_id

Role = Literal["next", "case", "aside", "inner"]
"""`aside` is taken on a rejection or an error. `inner` starts a branch or a loop's body."""


@dataclass(frozen=True)
class Exit:
    place: Place
    to: str
    role: Role
    gate: bool


@dataclass(frozen=True)
class Outline:
    place: Place
    id: str
    exits: tuple[Exit, ...] = ()
    has_unknown_exits: bool = False
    has_gates: bool = True
    outputs: Collection[str] | None = None
    expressions: tuple[tuple[Place, str], ...] = ()

    @property
    def is_last(self) -> bool:
        """Whether its track ends when it succeeds."""
        return not any(route.role in ("next", "case") for route in self.exits)


def is_false(value: object) -> bool:
    return str(value).lower() in ("false", "f", "no", "n", "off", "0")


def outline_of(data: dict[str, Any], stage: AnyStage | None, place: Place) -> Outline:
    exits, has_unknown_exits = [], False
    for where, role, written in _targets(data):
        keys = written if isinstance(written, dict) else {"to": written}
        if isinstance(to := keys.get("to"), str) and is_stage_id(to):
            exits.append(Exit((*place, *where), str(to), role, gate=not is_false(keys.get("gate"))))
        else:
            has_unknown_exits = True
    output, condition = data.get("output", {}), data.get("if")
    return Outline(
        place,
        str(data["id"]),
        tuple(exits),
        has_unknown_exits,
        has_gates=stage is None or bool(stage.gates),
        outputs=tuple(output) if isinstance(output, dict) and data.get("kind", "chat") == "chat" else None,
        expressions=(((*place, "if"), str(condition)),) if isinstance(condition, str) and condition.strip() else (),
    )


def _targets(data: dict[str, Any]) -> Iterator[tuple[Place, Role, object]]:
    lists: dict[str, Role] = {"next": "next", "cases": "case", "branches": "inner"}
    for key, role in lists.items():
        written = as_list(data.get(key, []))
        for index, target in enumerate(written if isinstance(written, list) else [None]):
            yield (key, index), role, target
    singles: dict[str, Role] = {"default": "case", "body": "inner", "reject_to": "aside"}
    yield from (((key,), role, data[key]) for key, role in singles.items() if key in data)
    if isinstance(on_error := data.get("on_error"), str) and on_error.startswith("goto:"):
        yield ("on_error",), "aside", on_error.removeprefix("goto:").strip()
