"""Expressions: a small part of Jinja2's syntax over plain data.

Jinja2 only parses. The tree is checked against a list of allowed nodes and then walked here, so nothing is compiled,
no attribute is read and nothing is called. With no loops and no powers, the work is bounded by the source's length.
"""

import math
import operator
import re
import warnings
from collections.abc import Callable, Iterator, Mapping
from functools import lru_cache
from typing import Any

from jinja2 import Environment, TemplateSyntaxError, nodes
from jinja2.parser import Parser

from handrail.base.errors import HandrailError
from handrail.workflow.hints import code
from handrail.workflow.patterns import BACKSLASHES_IN_FILE, compile_pattern, matches

MAX_LENGTH = 1000
MAX_NODES = 200

Reference = tuple[str | int, ...]
"""What an expression reads, such as `("steps", "fix", "status")`."""

_ARITHMETIC: dict[type[nodes.Node], Callable[..., Any]] = {
    nodes.Add: operator.add,
    nodes.Sub: operator.sub,
    nodes.Mul: operator.mul,
    nodes.Div: operator.truediv,
    nodes.FloorDiv: operator.floordiv,
    nodes.Mod: operator.mod,
    nodes.Neg: operator.neg,
    nodes.Pos: operator.pos,
}
_ORDER = {"lt": operator.lt, "lteq": operator.le, "gt": operator.gt, "gteq": operator.ge}
_ABSENT = object()
LOOKUPS = (nodes.Name, nodes.Getattr, nodes.Getitem)
_CALLS = {(nodes.Filter, "length"): 0, (nodes.Filter, "default"): 1, (nodes.Test, "matches"): 1}
_PLAIN = (nodes.Const, nodes.List, nodes.Tuple, nodes.And, nodes.Or, nodes.Not, nodes.Compare, nodes.Operand)
_ALLOWED = "Use comparisons, `and`, `or`, `not`, `in`, + - * / // %, `| length`, `| default(x)` or `is matches('x')`"
_SLIPS = {
    r"\{\{|\{%": "Write it without the braces",
    r"&&|\|\||!(?!=)": "Write `and`, `or` and `not`",
    r"(?<![=!<>])=(?!=)|===": "Compare with `==`",
    r"[“”‘’]": "Use straight quotes",
}
_HYPHENATED = re.compile(r"((?:\w+\.)*\w+)\.(\w+(?:-\w+)+)")


class ExpressionError(HandrailError):
    code = "expression"


class MissingValueError(ExpressionError):
    def __init__(self, message: str, reference: Reference) -> None:
        super().__init__(message)
        self.reference = reference


class _Missing(ValueError):
    """The one fault that `default` catches."""

    def __init__(self, reference: Reference) -> None:
        super().__init__(f"{code('.'.join(map(str, reference)))} has no value")
        self.reference = reference


def evaluate(source: str, scope: Mapping[str, object]) -> object:
    """Messages name types and keys but never values, which may be secret."""
    tree = parse(source)
    try:
        return _value(tree, scope)
    except _Missing as error:
        remedy = hyphen_hint(source) or " If it may be absent, add `| default(...)`."
        raise MissingValueError(f"In {code(source)}: {error}.{remedy}", error.reference) from None
    except ValueError as error:
        raise ExpressionError(f"In {code(source)}: {error}.") from None


def references(source: str) -> list[Reference]:
    """Everything that the expression reads. Raises ExpressionError when it is malformed."""
    return [reference_of(node) for node in _walk(parse(source)) if isinstance(node, LOOKUPS)]


def quoted_twice(source: str) -> list[str]:
    """The texts that are written as `"'text'"`, which is how YAML needs one that is a whole value."""
    tree = parse(source)
    texts = (getattr(node, "value", None) for node in (tree, *tree.find_all(nodes.Const)))
    return [text for text in texts if isinstance(text, str) and re.fullmatch(r"'[^']+'", text)]


def spelled(reference: Reference) -> str:
    """The reference as it is written in an expression."""
    root, *keys = reference
    return str(root) + "".join(
        f".{key}" if re.fullmatch(r"[A-Za-z_]\w*", str(key), re.A) else f"[{key!r}]" for key in keys
    )


def hyphen_hint(source: str) -> str:
    match = _HYPHENATED.search(source)
    return f" A `-` subtracts; for a name that has one, write `{match[1]}['{match[2]}']`." if match else ""


@lru_cache(maxsize=1024)
def parse(source: str) -> nodes.Node:
    if len(source) > MAX_LENGTH:
        raise ExpressionError(f"The expression is longer than {MAX_LENGTH:,} characters. Shorten it.")
    try:
        tree = _syntax(source)
        if sum(1 for _ in tree.find_all(nodes.Node)) > MAX_NODES:
            raise RecursionError
        for constant in (tree, *tree.find_all(nodes.Const)):
            _check_constant(getattr(constant, "value", None))
        for node in _walk(tree):
            _check(node)
    except RecursionError:
        reason = f"it has more than {MAX_NODES} parts, or is nested too deep"
        raise ExpressionError(f"In {code(source)}: {reason}. Simplify it.") from None
    except ValueError as error:
        raise ExpressionError(f"In {code(source)}: {error}.{hyphen_hint(source)}") from None
    return tree


def _syntax(source: str) -> nodes.Node:
    try:
        # Jinja2 decodes strings with Python's codec, which warns of the `\d` in a pattern.
        with warnings.catch_warnings(action="ignore"):
            parser = Parser(Environment(), source, state="variable")
            tree = parser.parse_expression()
            if not parser.stream.eos:
                parser.fail(f"unexpected {code(parser.stream.current.value)}")
            return tree
    except (TemplateSyntaxError, SyntaxError) as error:
        bare = re.sub(r"'[^']*'|\"[^\"]*\"", "", source)
        remedy = next((remedy for slip, remedy in _SLIPS.items() if re.search(slip, bare)), _ALLOWED)
        reason = str(error).splitlines()[0].replace("template", "expression").rstrip(".")
        raise ValueError(f"{reason}. {remedy}") from None


def _walk(node: nodes.Node) -> Iterator[nodes.Node]:
    """A chain of lookups counts as one node."""
    yield node
    if not isinstance(node, LOOKUPS):
        for child in node.iter_child_nodes():
            yield from _walk(child)


def _check_constant(value: object) -> None:
    """Refuses an infinite number and a broken character, which could not be logged or given to a command."""
    if isinstance(value, float) and not math.isfinite(value):
        raise ValueError("a number is too large")
    if isinstance(value, str) and re.search("[\0\ud800-\udfff]", value):
        raise ValueError(rf"an escape in quotes is no character. Write `\\` for a backslash. {BACKSLASHES_IN_FILE}")


def _check(node: nodes.Node) -> None:
    if isinstance(node, LOOKUPS):
        reference_of(node)
    elif isinstance(node, nodes.Filter | nodes.Test):
        count = _CALLS.get((type(node), node.name))
        if count is None:
            raise ValueError(f"{code(node.name)} is not available in this form. {_ALLOWED}")
        if len(node.args) != count or node.kwargs or node.dyn_args or node.dyn_kwargs:
            raise ValueError(f"{code(node.name)} takes {'one value' if count else 'no value'} in brackets")
        if node.name == "matches":
            if not isinstance(pattern := node.args[0], nodes.Const) or not isinstance(pattern.value, str):
                raise ValueError("`matches` takes a pattern in quotes")
            compile_pattern(pattern.value)
    elif not isinstance(node, _PLAIN) and type(node) not in _ARITHMETIC:
        raise ValueError(f"{'a call' if isinstance(node, nodes.Call) else 'this form'} is not allowed. {_ALLOWED}")


@lru_cache(maxsize=4096)
def reference_of(node: nodes.Node) -> Reference:
    match node:
        case nodes.Name(name=name):
            return (name,)
        case nodes.Getattr(node=owner, attr=key):
            return (*reference_of(owner), key)
        case nodes.Getitem(node=owner, arg=nodes.Const(value=str() | int() as key)) if not isinstance(key, bool):
            return (*reference_of(owner), key)
        case nodes.Getitem(node=owner, arg=nodes.Neg(node=nodes.Const(value=int() as index))) if type(index) is int:
            return (*reference_of(owner), -index)
    raise ValueError("a lookup is a name followed by `.key`, `['key']` or `[0]`")


def _value(node: nodes.Node | None, scope: Mapping[str, object]) -> Any:
    if isinstance(node, LOOKUPS):
        return _look_up(reference_of(node), scope)
    match node:
        case nodes.Const(value=value):
            return value
        case nodes.BinExpr(left=left, right=right) if type(node) in _ARITHMETIC:
            return _calculate(node, [_value(left, scope), _value(right, scope)])
        case nodes.List(items=items) | nodes.Tuple(items=items):
            return [_value(item, scope) for item in items]
        case nodes.And(left=left, right=right):
            return _value(left, scope) and _value(right, scope)
        case nodes.Or(left=left, right=right):
            return _value(left, scope) or _value(right, scope)
        case nodes.Not(node=operand):
            return not _value(operand, scope)
        case nodes.Compare():
            return _chain(node, scope)
        case nodes.Filter(name="default", node=operand, args=[fallback]):
            try:
                return _value(operand, scope)
            except _Missing:
                return _value(fallback, scope)
        case nodes.Filter(name="length", node=operand):
            return len(_expect(_value(operand, scope), "`length`", "text", "a list", "an object"))
        case nodes.Test(node=operand, args=[pattern]):
            return matches(_expect(_value(operand, scope), "`matches`", "text"), _value(pattern, scope))
    assert isinstance(node, nodes.UnaryExpr)
    return _calculate(node, [_value(node.node, scope)])


def _look_up(reference: Reference, value: Any) -> Any:
    for depth, key in enumerate(reference, 1):
        if isinstance(value, Mapping) and (found := value.get(str(key), _ABSENT)) is not _ABSENT:
            value = found
        elif isinstance(value, list | tuple) and isinstance(key, int) and -len(value) <= key < len(value):
            value = value[key]
        else:
            raise _Missing(reference[:depth])
    return value


def _chain(node: nodes.Compare, scope: Mapping[str, object]) -> bool:
    left = _value(node.expr, scope)
    for operand in node.ops:
        right = _value(operand.expr, scope)
        if not _compare(operand.op, left, right):
            return False
        left = right
    return True


def _compare(op: str, left: Any, right: Any) -> bool:
    if op in _ORDER:
        _expect(right, f"comparing with {kind_of(left)}", kind_of(_expect(left, "`<` or `>`", "a number", "text")))
        return bool(_ORDER[op](left, right))
    if op in ("eq", "ne"):
        return _same(left, right) == (op == "eq")
    if kind_of(_expect(right, "`in`", "text", "a list", "an object")) == "a list":
        wanted = dict(left) if isinstance(left, Mapping) else left  # A view is worked out once, not for each item.
        return any(_same(wanted, item) for item in right) == (op == "in")
    return (_expect(left, f"looking in {kind_of(right)}", "text") in right) == (op == "in")


def _same(left: Any, right: Any) -> bool:
    if kind_of(left) != kind_of(right):
        return False
    if kind_of(left) == "a list":
        return len(left) == len(right) and all(map(_same, left, right))
    # Python would take true for 1, so what is inside is compared here too.
    return left == right and (kind_of(left) != "an object" or all(_same(left[key], right[key]) for key in left))


def _calculate(node: nodes.Node, operands: list[Any]) -> Any:
    try:
        result = _ARITHMETIC[type(node)](*(_expect(operand, "arithmetic", "a number") for operand in operands))
        if math.isfinite(result):
            return result
    except ZeroDivisionError:
        raise ValueError("it divides by zero") from None
    except OverflowError:
        pass
    raise ValueError("a number is too large")


def _expect(value: Any, action: str, *kinds: str) -> Any:
    if kind_of(value) not in kinds:
        raise ValueError(f"{action} needs {' or '.join(kinds)}, not {kind_of(value)}")
    return value


def kind_of(value: object) -> str:
    match value:
        case bool():
            return "true or false"
        case int() | float():
            return "a number"
        case str():
            return "text"
        case list() | tuple():
            return "a list"
        case Mapping():
            return "an object"
    return "none"
