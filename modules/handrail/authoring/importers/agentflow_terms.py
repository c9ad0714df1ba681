"""AgentFlow's variables, values and predicates, as expressions. No text from the file is ever spliced in as code."""

import re
from collections.abc import Callable
from typing import NamedTuple

from handrail.workflow.hints import code, listing

_WORD = re.compile(r"[A-Za-z_][A-Za-z0-9_]*")
_SYSTEM = ("last_error", "elapsed_ms", "loop_count")


class Unconvertible(Exception):
    """A node has no counterpart. The message follows the node's name."""


class FlowVariable(NamedTuple):
    path: tuple[str, ...]
    may_be_absent: bool = True
    """AgentFlow reads what is absent as null, where Handrail would fail."""

    @property
    def bare(self) -> str:
        root, *keys = self.path
        return root + "".join(f".{key}" if _WORD.fullmatch(key) else f"[{literal(key)}]" for key in keys)

    def otherwise(self) -> str:
        return f"({self.bare} | default(none))"

    @property
    def value(self) -> str:
        return self.otherwise() if self.may_be_absent else self.bare

    def if_present(self, test: str) -> str:
        return f"{self.otherwise()} != none and {test}" if self.may_be_absent else test


def path_of(written: object) -> tuple[str, ...]:
    path = tuple(re.sub(r"^flow(_state)?\.", "", str(written)).split("."))
    match path:
        case ("input" | "vars", _, *_) | ("steps", _, "output", *_) if all(path):
            return path
        case ("system", name) if name in _SYSTEM:
            return path
    known = f"an input, a variable, a step's output, or {listing((f'system.{it}' for it in _SYSTEM), 'or')}"
    raise Unconvertible(f"it reads {code(written)}, which is not {known}.")


def literal(value: object) -> str:
    match value:
        case None:
            return "none"
        case bool():
            return str(value).lower()
        case int() | float():
            return repr(value)
        case str():
            return "'" + "".join(map(_escaped, value)) + "'"
        case list():
            return f"[{', '.join(map(literal, value))}]"
    raise Unconvertible("it has an object as a value, and an expression can't spell one out. Use a value for each key.")


def _escaped(char: str) -> str:
    return "\\" + char if char in "\\'" else char if char.isprintable() else f"\\U{ord(char):08x}"


_PREDICATES: dict[str, Callable[[FlowVariable, str], str]] = {
    "equals": lambda it, value: f"{it.otherwise() if value == 'none' else it.value} == {value}",
    "not_equals": lambda it, value: f"not ({_PREDICATES['equals'](it, value)})",
    "in": lambda it, value: f"{it.value} in {value}" if value[0] == "[" else it.if_present(f"{it.bare} in {value}"),
    "not_in": lambda it, value: f"not ({_PREDICATES['in'](it, value)})",
    "contains": lambda it, value: it.if_present(f"{value} in {it.bare}"),
    "regex": lambda it, value: it.if_present(f"{it.bare} is matches({value})"),
    "gte": lambda it, value: it.if_present(f"{it.bare} >= {value}"),
    "lte": lambda it, value: it.if_present(f"{it.bare} <= {value}"),
    "is_empty": lambda it, _: f"not {it.otherwise()} and {it.otherwise()} not in [0, false]",
    "is_truthy": lambda it, _: it.value,
}


def condition(variable: FlowVariable, test: dict[str, object]) -> str:
    """`test` holds the `predicate`, and the `literal` if that needs one."""
    name = str(test.pop("predicate", None))
    if name not in _PREDICATES:
        raise Unconvertible(f"its predicate is {code(name)}. Use {listing(_PREDICATES, 'or')}.")
    if "literal" not in test and not name.startswith("is_"):
        raise Unconvertible(f"the predicate {code(name)} needs a `literal`.")
    return _PREDICATES[name](variable, literal(test.pop("literal", None)))


def case(variable: FlowVariable, key: str) -> str:
    """The test for one case of a switch. JSON's keys are text, even if the variable is a number or a boolean."""
    if re.fullmatch(r"true|false|-?(0|[1-9][0-9]{0,17})(\.[0-9]{1,17})?", key):
        return f"{variable.otherwise()} in [{literal(key)}, {key}]"
    return f"{variable.value} == {literal(key)}"
