"""Where the expressions of a stage are. They are found by the types of its keys, so no kind lists them."""

from collections.abc import Callable, Iterator
from functools import cache
from typing import Annotated, Any, get_args, get_origin

from pydantic import BeforeValidator

from handrail.workflow.parts import Part, as_list, fields_of, value_at
from handrail.workflow.problems import Place
from handrail.workflow.terms import as_confirm, as_expression

_Path = tuple[str | type, ...]
"""Keys, with `dict` for each name in a mapping and `tuple` for each item of a list."""
_Reader = Callable[[object], object]


def expressions_in(model: type[Part], stage: object) -> list[tuple[Place, str]]:
    """The expressions of a stage, or of its keys as they were written, each with its place."""
    return [
        (place, str(source))
        for path, read in _paths_of(model)
        for place, written in _follow(stage, path, ())
        if isinstance(source := as_expression(read(written)), str) and source.strip()
    ]


@cache
def _paths_of(model: type[Part]) -> list[tuple[_Path, _Reader]]:
    return [it for key, field in fields_of(model).items() for it in _paths(field.rebuild_annotation(), (key,))]


def _paths(annotation: Any, path: _Path) -> Iterator[tuple[_Path, _Reader]]:
    origin, args = get_origin(annotation), get_args(annotation)
    if origin is Annotated:
        readers = [it for it in (as_confirm, as_expression) if BeforeValidator(it) in args]
        yield from [(path, readers[0])] if readers else _paths(args[0], path)
    elif origin in (dict, tuple):
        yield from _paths(args[origin is dict], (*path, origin))
    elif origin:
        yield from (it for choice in args for it in _paths(choice, path))
    # A field's `items` are a field too, so a part is looked into only one level down.
    elif isinstance(annotation, type) and issubclass(annotation, Part) and len(path) <= 2:
        for key, field in fields_of(annotation).items():
            yield from _paths(field.rebuild_annotation(), (*path, key))


def _follow(value: object, path: _Path, place: Place) -> Iterator[tuple[Place, object]]:
    if not path:
        yield place, value
    elif isinstance(step := path[0], str):
        yield from _follow(value_at(value, step), path[1:], (*place, step))
    elif step is dict and isinstance(value, dict):
        yield from (it for name, item in value.items() for it in _follow(item, path[1:], (*place, name)))
    elif step is tuple and isinstance(items := as_list(value), list | tuple):
        yield from (it for index, item in enumerate(items) for it in _follow(item, path[1:], (*place, index)))
