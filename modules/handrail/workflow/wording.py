"""The parts of a stage as Markdown, for the sentences that describe it."""

import json
from collections.abc import Mapping

from handrail.base.text import fence_for
from handrail.workflow.fields import FieldSpec
from handrail.workflow.parts import Part


def as_assignments(expressions: Mapping[str, str]) -> str:
    return "; ".join(f"`{name}` is `{source}`" for name, source in expressions.items())


def as_code_block(command: str) -> str:
    fence = fence_for(command)
    return f"{fence}sh\n{command.rstrip()}\n{fence}"


def as_settings(part: Part) -> str:
    """A sentence to append, with the keys that differ from their defaults; or nothing."""
    given = part.model_dump(mode="json", exclude_defaults=True)
    return f" Go by `{json.dumps(given, ensure_ascii=False)}`." if given else ""


def as_field(name: str, spec: FieldSpec) -> str:
    facts = spec.model_dump(mode="json", exclude_defaults=True, exclude={"type"})
    return f"`{name}` ({spec.type}{f', {json.dumps(facts, ensure_ascii=False)}' if facts else ''})"


def as_fields(fields: Mapping[str, FieldSpec]) -> str:
    return "; ".join(as_field(name, spec) for name, spec in fields.items())
