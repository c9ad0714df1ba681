"""Where a stage holds expressions and ids of stages. They are found by the types of its keys, so no kind lists them."""

from collections.abc import Iterator
from functools import cache
from typing import Annotated, Any, get_args, get_origin

from handrail.workflow.parts import Part, as_list, fields_of, value_at
from handrail.workflow.problems import Place
from handrail.workflow.terms import Confirm, Expression, StageId, as_expression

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
