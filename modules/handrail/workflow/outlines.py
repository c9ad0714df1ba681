"""What the checks of a whole workflow need to know of a stage. Even a stage with errors has an outline."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, Literal

from handrail.workflow.kinds import AnyStage
from handrail.workflow.parts import as_list
from handrail.workflow.problems import Place
from handrail.workflow.terms import as_confirm, as_expression, error_route, is_stage_id

Role = Literal["next", "case", "aside", "inner"]
"""`aside` is taken on a rejection or an error. `inner` starts a branch or a loop's body."""

_LISTS: dict[str, Role] = {"next": "next", "cases": "case", "branches": "inner"}
_SINGLES: dict[str, Role] = {"default": "case", "body": "inner", "reject_to": "aside"}
_NEEDED = {"switch": ("default",), "parallel": ("branches",), "loop": ("body",)}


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
    stage: AnyStage | None = None
    """None if it has errors."""
    data: dict[str, Any] = field(default_factory=dict)
    """Its keys as they were written."""
    exits: tuple[Exit, ...] = ()
    has_unknown_exits: bool = False

    @property
    def kind(self) -> str | None:
        return str(self.data.get("kind", "chat")) if self.data else None

    @property
    def has_gates(self) -> bool:
        return self.stage is None or bool(self.stage.gates)

    @property
    def is_last(self) -> bool:
        """Whether its track ends when it succeeds."""
        return not any(route.role in ("next", "case") for route in self.exits)

    @property
    def variables(self) -> list[str]:
        """Those that it sets."""
        written = self.data.get("vars")
        return list(written) if isinstance(written, dict) else []

    @property
    def callee(self) -> str | None:
        """The workflow that a `workflow` stage names."""
        name = self.data.get("workflow") if self.kind == "workflow" else None
        return str(name) if isinstance(name, str) and name.strip() else None

    @property
    def sources(self) -> list[str]:
        """The stages that an `evidence` stage names."""
        written = as_list(self.data.get("from")) if self.kind == "evidence" else None
        return [str(it) for it in written if isinstance(it, str)] if isinstance(written, list) else []

    def expressions(self) -> Iterator[tuple[Place, str]]:
        """Each with its place within the stage."""
        data = self.data
        found: dict[Place, object] = {(key,): data.get(key) for key in ("if", "until", "for_each", "idempotency_key")}
        found["confirm",] = as_confirm(data.get("confirm"))
        for key in ("with", "vars"):
            if isinstance(data.get(key), dict):
                found |= {(key, name): source for name, source in data[key].items()}
        for index, case in enumerate(cases if isinstance(cases := as_list(data.get("cases")), list) else ()):
            found["cases", index, "if"] = case.get("if") if isinstance(case, dict) else None
        for place, written in found.items():
            if isinstance(source := as_expression(written), str) and source.strip():
                yield place, str(source)


def is_false(value: object) -> bool:
    return str(value).lower() in ("false", "f", "no", "n", "off", "0")


def outline_of(data: dict[str, Any], stage: AnyStage | None, place: Place) -> Outline:
    exits = []
    has_unknown_exits = any(key not in data for key in _NEEDED.get(str(data.get("kind")), ()))
    for where, role, written in _targets(data):
        keys = written if isinstance(written, dict) else {"to": written}
        if isinstance(to := keys.get("to"), str) and is_stage_id(to):
            exits.append(Exit((*place, *where), str(to), role, gate=not is_false(keys.get("gate"))))
        else:
            has_unknown_exits = True
    return Outline(place, str(data["id"]), stage, data, tuple(exits), has_unknown_exits)


def _targets(data: dict[str, Any]) -> Iterator[tuple[Place, Role, object]]:
    for key, role in _LISTS.items():
        written = as_list(data.get(key, []))
        for index, target in enumerate(written if isinstance(written, list) else [None]):
            yield (key, index), role, target
    yield from (((key,), role, data[key]) for key, role in _SINGLES.items() if key in data)
    if (to := error_route(data.get("on_error"))) is not None:
        yield ("on_error",), "aside", to
