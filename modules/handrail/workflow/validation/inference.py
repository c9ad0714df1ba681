"""What an expression will give, as far as the file tells, and whether its parts fit. What is not known always fits."""

from collections.abc import Callable

from jinja2 import nodes

from handrail.workflow.expressions import LOOKUPS, Reference, kind_of, parse, reference_of
from handrail.workflow.hints import code, did_you_mean, listing
from handrail.workflow.shapes import ANYTHING, LIST, NUMBER, OBJECT, TEXT, TRUTH, Shape, either

LookUp = Callable[[Reference, bool], Shape]
"""Gives the shape of a reference. Its second argument says whether a `default` stands by."""


class Inference:
    """The shape and the type errors of one expression. Raises ExpressionError if it is malformed."""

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
