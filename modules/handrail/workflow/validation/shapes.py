"""What an expression will give, as far as the file tells, and whether its parts fit. What is not known always fits."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

from jinja2 import nodes

from handrail.workflow.expressions import LOOKUPS, Reference, kind_of, parse, reference_of
from handrail.workflow.fields import FieldSpec
from handrail.workflow.hints import code, did_you_mean, listing


@dataclass(frozen=True)
class Shape:
    kind: str | None = None
    """In the words of `kind_of`."""
    choices: tuple[object, ...] = ()
    """The only values that it can have, where a definition lists them."""
    literals: tuple[object, ...] = ()
    """The values, if the expression spells them out."""
    items: "Shape | None" = None
    keys: Mapping[str, "Shape"] | None = None
    """All the keys that an object has."""
    remedy: str = field(default="", compare=False)
    """For someone who asks for another key."""


ANYTHING, TEXT, NUMBER, TRUTH = Shape(), Shape("text"), Shape("a number"), Shape("true or false")
LIST, OBJECT = Shape("a list"), Shape("an object")

_KINDS = {"string": TEXT, "file": TEXT, "number": NUMBER, "integer": NUMBER, "boolean": TRUTH, "list": LIST}

LookUp = Callable[[Reference, bool], Shape]
"""Is told whether a `default` stands by."""


def shape_of(spec: FieldSpec) -> Shape:
    kind = _KINDS.get(spec.type, OBJECT).kind
    return Shape(kind, tuple(spec.enum or ()), items=shape_of(spec.items) if spec.items else None)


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


class Inference:
    """Of one expression. Raises ExpressionError if it is malformed."""

    def __init__(self, source: str, look_up: LookUp) -> None:
        self.faults: list[str] = []
        self._look_up = look_up
        self.shape = self._shape(parse(source), False)

    def _shape(self, node: nodes.Node | None, guarded: bool) -> Shape:
        match node:
            case nodes.Const(value=value):
                return Shape(kind_of(value), literals=(value,))
            case nodes.List(items=items) | nodes.Tuple(items=items):
                return Shape(LIST.kind, items=either([self._shape(item, guarded) for item in items]))
            case nodes.And(left=left, right=right) | nodes.Or(left=left, right=right):
                # What is on the left may see to it that a missing value on the right is never read.
                return either([self._shape(left, guarded), self._shape(right, True)])
            case nodes.Not(node=operand):
                self._shape(operand, guarded)
                return TRUTH
            case nodes.Compare(expr=first, ops=operands):
                sides = [self._shape(side, guarded) for side in (first, *(operand.expr for operand in operands))]
                for step, one, other in zip(operands, sides, sides[1:], strict=False):
                    self._compare(step.op, one, other)
                return TRUTH
            case nodes.Filter(name="default", node=operand, args=[fallback]):
                return either([self._shape(operand, True), self._shape(fallback, guarded)])
            case nodes.Filter(node=operand):
                self._expect(self._shape(operand, guarded), "takes the `length` of", TEXT, LIST, OBJECT)
                return NUMBER
            case nodes.Test(node=operand):
                self._expect(self._shape(operand, guarded), "uses `matches` on", TEXT)
                return TRUTH
            case nodes.BinExpr() | nodes.UnaryExpr():
                for child in node.iter_child_nodes():
                    self._expect(self._shape(child, guarded), "does arithmetic on", NUMBER)
                return NUMBER
        assert isinstance(node, LOOKUPS)
        return self._look_up(reference_of(node), guarded)

    def _compare(self, op: str, left: Shape, right: Shape) -> None:
        if op in ("eq", "ne"):
            self._equate(left, right)
        elif op not in ("in", "notin"):
            if all(self._expect(side, "uses `<` or `>` on", NUMBER, TEXT) for side in (left, right)):
                self._match(left, right)
        elif right.kind == LIST.kind:
            self._equate(left, right.items or ANYTHING)
        elif right.kind and self._expect(right, "looks with `in` inside", TEXT, LIST, OBJECT):
            self._expect(left, f"looks in {right.kind} for", TEXT)

    def _equate(self, left: Shape, right: Shape) -> None:
        if not self._match(left, right):
            return
        for known, given in ((left, right), (right, left)):
            for value in given.literals if known.choices else ():
                if value not in known.choices:
                    names = list(dict.fromkeys(map(str, known.choices)))
                    remedy = did_you_mean(str(value), names) or f" Use {listing(names, 'or')}."
                    self.faults.append(f"compares with {code(value)}, which that value never is.{remedy}")

    def _match(self, left: Shape, right: Shape) -> bool:
        if not (left.kind and right.kind) or left.kind == right.kind:
            return True
        remedy = "Text goes in quotes and a number, `true` or `false` without; or change the field's type."
        if "none" in (left.kind, right.kind):
            remedy = "A value that is absent is not `none`; give it one with `| default(...)`."
        self.faults.append(f"compares {left.kind} with {right.kind}, which never match. {remedy}")
        return False

    def _expect(self, shape: Shape, action: str, *wanted: Shape) -> bool:
        kinds = [str(it.kind) for it in wanted]
        if shape.kind is None or shape.kind in kinds:
            return True
        self.faults.append(f"{action} {shape.kind}. Give it {' or '.join(kinds)}, or change the field's type.")
        return False
