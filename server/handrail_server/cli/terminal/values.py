"""A run's data as text."""

import json
from collections.abc import Mapping
from itertools import islice
from typing import Any

from rich.console import Console

from handrail.base.text import one_line
from handrail_server.cli.terminal.console import plain


def as_text(value: object) -> str:
    """As a person would type it."""
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def in_short(values: Mapping[str, Any]) -> str:
    pairs = (f"{name}: {one_line(as_text(value), 60)}" for name, value in islice(values.items(), 40))
    return one_line(", ".join(pairs), 200)


def print_values(console: Console, values: Mapping[str, Any], indent: int = 4) -> None:
    """Whole. A value's further lines are marked, so that none can pass for another value."""
    for name, value in values.items():
        first, *rest = plain(f"{name}: {as_text(value)}").splitlines()
        console.print("\n".join(" " * indent + line for line in [first, *(f"  │ {it}" for it in rest)]), soft_wrap=True)


def about_field(field: Mapping[str, Any]) -> str:
    """`field` is as a request has it."""
    allowed = " or ".join(map(str, field.get("enum") or ())) or {"boolean": "yes or no"}.get(field["type"])
    limits = [f"{name} {field[name]:g}" for name in ("min", "max") if field.get(name) is not None]
    default = None if field.get("default") is None else f"default {as_text(field['default'])}"
    optional = default or (None if field["required"] else "optional")
    return ", ".join(filter(None, [field.get("description"), allowed or field["type"], *limits, optional]))
