"""Cutting a tool's spec down for a guided model."""

from collections.abc import Sequence

from handrail.llm.messages import ToolSpec


def narrowed(spec: ToolSpec, *, description: str | None = None, paths: Sequence[str] = ()) -> ToolSpec:
    """Only the required arguments. With `paths`, `path` must be one of them."""
    properties = {name: spec.parameters["properties"][name] for name in spec.parameters["required"]}
    if paths:
        properties["path"] = {"type": "string", "enum": list(paths)}
    parameters = {**spec.parameters, "properties": properties}
    return ToolSpec(name=spec.name, description=description or spec.description, parameters=parameters)
