"""The edges and the expressions of a stage. They are found by the types of its keys, so no kind lists them."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from typing import Annotated, Any, Literal, get_args, get_origin

from handrail.workflow.parts import Part, as_list, fields_of, is_false, value_at
from handrail.workflow.problems import Place
from handrail.workflow.terms import Confirm, Expression, StageId, as_expression, is_stage_id

Role = Literal["inner", "case", "next", "aside"]
"""`inner` starts a branch or a loop's body. `aside` is taken on a rejection or an error."""


@dataclass(frozen=True)
class Leads:
    """Marks a key whose value is a stage's id, a part that has one under `to`, or a list of either."""

    role: Role
    when: str | None = None
    """How its edges are labelled, unless a part has a `when` or an `if` of its own."""
    prefix: str = ""
    """What stands before the id. A value without it leads nowhere."""

    @property
    def condition_key(self) -> str:
        """The key of a part that says when it is taken."""
        return "if" if self.role == "case" else "when"


@dataclass(frozen=True)
class Edge:
    to: str
    role: Role
    when: str | None
    gate: bool
    place: Place
    """Where it is written, within the stage."""


@cache
def edge_keys(model: type[Part]) -> dict[str, Leads]:
    """The model's keys that lead to stages, in the order of `Role`, with the key for errors last."""
    marked = [(key, it) for key, field in fields_of(model).items() for it in field.metadata if isinstance(it, Leads)]
    return dict(sorted(marked, key=lambda it: (get_args(Role).index(it[1].role), it[1].prefix)))


def edges_in(model: type[Part], stage: object) -> Iterator[Edge | None]:
    """The edges of a stage, or of its keys as they were written. None stands for one that is missing or malformed."""
    for key, leads in edge_keys(model).items():
        field, written = fields_of(model)[key], value_at(stage, key)
        if written is None:
            yield from [None] * field.is_required()
        elif leads.prefix:
            if isinstance(written, str) and written.startswith(leads.prefix):
                yield _edge((key,), leads, written.removeprefix(leads.prefix).strip())
        elif get_origin(field.annotation) is not tuple:
            yield _edge((key,), leads, written)
        else:
            targets = listed if isinstance(listed := as_list(written), list | tuple) else [written]
            yield from (_edge((key, index), leads, target) for index, target in enumerate(targets))


def _edge(place: Place, leads: Leads, target: object) -> Edge | None:
    to = value_at(target, "to") if isinstance(target, dict | Part) else target
    if type(to) in (int, float):  # An amendment is JSON, in which an id may be a number.
        to = str(to)
    if not (isinstance(to, str) and is_stage_id(to)):
        return None
    when = value_at(target, leads.condition_key)
    gate = not is_false(value_at(target, "gate"))
    return Edge(str(to), leads.role, when if isinstance(when, str) else leads.when, gate, place)


KeyPath = tuple[str | type, ...]
"""Keys, with `dict` for each name in a mapping and `tuple` for each item of a list."""

# Each type is known by the validator that it ends with.
EXPRESSION, CONFIRM, STAGE_ID = (get_args(it)[-1] for it in (Expression, Confirm, StageId))


def expressions_in(model: type[Part], stage: object) -> list[tuple[Place, str]]:
    """The expressions of a stage, or of its keys as they were written, each with its place."""
    return [
        (place, str(source))
        for path, marker in paths_to(model, CONFIRM, EXPRESSION)
        for place, written in _follow(stage, path, ())
        if isinstance(source := as_expression(marker.func(written)), str) and source.strip()
    ]


@cache
def paths_to(model: type[Part], *markers: Any) -> list[tuple[KeyPath, Any]]:
    """Each path to a value whose type has one of the markers, with the first of them that it has."""

    def within(part: type[Part], path: KeyPath) -> Iterator[tuple[KeyPath, Any]]:
        for key, field in fields_of(part).items():
            yield from walk(field.rebuild_annotation(), (*path, key))

    def walk(annotation: Any, path: KeyPath) -> Iterator[tuple[KeyPath, Any]]:
        origin, args = get_origin(annotation), get_args(annotation)
        if origin is Annotated:
            found = [it for it in markers if it in args]
            yield from [(path, found[0])] if found else walk(args[0], path)
        elif origin in (dict, tuple):
            yield from walk(args[origin is dict], (*path, origin))
        elif origin:
            yield from (it for choice in args for it in walk(choice, path))
        # A field's `items` are a field too, so a part is looked into only one level down.
        elif isinstance(annotation, type) and issubclass(annotation, Part) and len(path) <= 2:
            yield from within(annotation, path)

    return list(within(model, ()))


def _follow(value: object, path: KeyPath, place: Place) -> Iterator[tuple[Place, object]]:
    if not path:
        yield place, value
    elif isinstance(step := path[0], str):
        yield from _follow(value_at(value, step), path[1:], (*place, step))
    elif step is dict and isinstance(value, dict):
        yield from (it for name, item in value.items() for it in _follow(item, path[1:], (*place, name)))
    elif step is tuple and isinstance(items := as_list(value), list | tuple):
        yield from (it for index, item in enumerate(items) for it in _follow(item, path[1:], (*place, index)))
