"""What is known of a value before a run: its type, its keys and the values that it can have."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from handrail.workflow.fields import FieldSpec
from handrail.workflow.hints import listing


@dataclass(frozen=True)
class Shape:
    kind: str | None = None
    """Its type, in the words of `expressions.kind_of`. None if that is not known."""
    choices: tuple[object, ...] = ()
    """The only values that it can have, where a definition lists them."""
    literals: tuple[object, ...] = ()
    """The values, if the expression spells them out."""
    items: "Shape | None" = None
    keys: Mapping[str, "Shape"] | None = None
    """All the keys that an object has."""
    remedy: str = field(default="", compare=False)
    """The advice for someone who reads a key that it lacks."""


ANYTHING, TEXT, NUMBER, TRUTH = Shape(), Shape("text"), Shape("a number"), Shape("true or false")
LIST, OBJECT = Shape("a list"), Shape("an object")

_KINDS = {"string": TEXT, "file": TEXT, "number": NUMBER, "integer": NUMBER, "boolean": TRUTH, "list": LIST}


def shape_of(spec: FieldSpec) -> Shape:
    kind = _KINDS.get(spec.type, OBJECT).kind
    return Shape(kind, tuple(spec.enum or ()), items=shape_of(spec.items) if spec.items else None)


def shapes_of(fields: Mapping[str, FieldSpec]) -> dict[str, Shape]:
    return {name: shape_of(spec) for name, spec in fields.items()}


def record(keys: Mapping[str, Shape], remedy: str = "") -> Shape:
    return Shape(OBJECT.kind, keys=keys, remedy=remedy or (f"Use {listing(keys, 'or')}." if keys else "It is empty."))


def either(shapes: list[Shape]) -> Shape:
    if not shapes or any(shape.kind != shapes[0].kind for shape in shapes):
        return ANYTHING
    if all(shape == shapes[0] for shape in shapes):
        return shapes[0]
    values = [shape.choices or shape.literals for shape in shapes]
    joined = tuple(value for some in values for value in some) if all(values) else ()
    if any(shape.choices for shape in shapes):
        return Shape(shapes[0].kind, choices=joined)
    return Shape(shapes[0].kind, literals=joined)
