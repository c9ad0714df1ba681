"""YAML for a value that a file does not have yet, as people write it: short lists on one line, prose as a block."""

import math
import re
from collections.abc import Mapping, Sequence
from decimal import Decimal
from typing import Any

import yaml

from handrail.workflow.parts import Unquoted

_MAP, _LIST, _TEXT = (f"tag:yaml.org,2002:{name}" for name in ("map", "seq", "str"))
_ONE_LINE = 72
_NEEDS_ESCAPES = re.compile("[\x85\u2028\u2029]|\n\n\\Z|\\A\\s*\\Z")


class _Dumper(yaml.SafeDumper):
    def increase_indent(self, flow: bool = False, indentless: bool = False) -> None:
        super().increase_indent(flow, False)

    def analyze_scalar(self, scalar: str) -> yaml.emitter.ScalarAnalysis:
        """A block can hold tabs, and spaces at a line's end, though PyYAML would quote all of the text."""
        analysis = super().analyze_scalar(scalar)
        if not analysis.allow_block and scalar[:1].strip() and scalar.rstrip("\n")[-1:].strip():
            analysis.allow_block = super().analyze_scalar(re.sub("[ \t]", "x", scalar)).allow_block
        return analysis


def as_lines(keys: Mapping[str, Any]) -> str:
    return "\n".join(f"{inline(key)}:{after_key(value, 0)}" for key, value in keys.items()) or "{}"


def after_key(value: Any, column: int, quote: str | None = None, *, blocks: bool = True) -> str:
    """What follows the colon of a key that is at `column`. `quote` is the style that its text had."""
    return _indented(yaml.MappingNode(_MAP, [(_node("k"), _node(value, quote, blocks))], flow_style=False), column)[2:]


def after_dash(value: Any, column: int, quote: str | None = None, *, blocks: bool = True) -> str:
    return _indented(yaml.SequenceNode(_LIST, [_node(value, quote, blocks)], flow_style=False), column)[1:]


def inline(value: Any, quote: str | None = None) -> str:
    """A value's YAML on one line, to stand between brackets or as a key."""
    return _indented(yaml.SequenceNode(_LIST, [_node(value, quote, False)], flow_style=True), 0)[1:-1]


def _indented(node: yaml.Node, column: int) -> str:
    text: str = yaml.serialize(node, Dumper=_Dumper, allow_unicode=True, width=math.inf)
    return re.sub(r"\n(?=.)", "\n" + " " * column, text.removesuffix("\n"))


def _node(value: Any, quote: str | None = None, blocks: bool = True) -> yaml.Node:
    if isinstance(value, dict):
        pairs = [(_node(key, blocks=False), _node(item, blocks=blocks)) for key, item in value.items()]
        is_inline = len(value) != 1 and "id" not in value and _is_small(list(value.values()))
        return yaml.MappingNode(_MAP, pairs, flow_style=is_inline)
    if isinstance(value, list | tuple):
        return yaml.SequenceNode(_LIST, [_node(item, blocks=blocks) for item in value], flow_style=_is_small(value))
    if isinstance(value, float):
        value = Unquoted(format(Decimal(repr(value)), "f"))
    if isinstance(value, Unquoted) and not quote:
        tag = yaml.resolver.Resolver().resolve(yaml.ScalarNode, value, (True, False))
        return yaml.ScalarNode(tag, str(value))
    if not isinstance(value, str):
        return yaml.representer.SafeRepresenter().represent_data(value)
    if _NEEDS_ESCAPES.search(value) or (not blocks and ("\n" in value or quote in ("|", ">"))):
        quote = '"'
    elif "\n" in value and quote not in ('"', ">"):
        quote = "|"
    elif "'" in value and not quote and re.search(r"^\W|: | #", value):
        quote = '"'
    return yaml.ScalarNode(_TEXT, str(value), style=quote or None)


def _is_small(values: Sequence[Any]) -> bool:
    words = [str(value) for value in values if not isinstance(value, dict | list | tuple)]
    return len(words) == len(values) and sum(map(len, words)) < _ONE_LINE and not re.search(r"\s", "".join(words))
