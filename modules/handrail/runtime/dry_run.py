"""Starting a dry run from a workflow's files. Unlike a real start, it needs no model, secret, tool or sandbox."""

import tempfile
from collections.abc import Mapping
from pathlib import Path

from handrail.authoring.library import Library
from handrail.run.dry import DryRun
from handrail.run.events import RunStarted
from handrail.runtime.activation import pin_all
from handrail.stages.context import secret_placeholder
from handrail.workflow.fields import FieldSpec, check_values


def start_dry(library: Library, path: Path, task: str, inputs: Mapping[str, object], user: str) -> DryRun:
    with tempfile.TemporaryDirectory(prefix="handrail-dry-") as pins:
        pinned = pin_all(path, library, Path(pins))
    values = _inputs(pinned["workflow"].inputs, inputs)
    return DryRun(
        RunStarted(**pinned, run_id="dry", origin=str(path), task=task, inputs=values, started_by="person", user=user)
    )


def _inputs(fields: Mapping[str, FieldSpec], given: Mapping[str, object]) -> dict[str, object]:
    """Expressions see only a placeholder for a secret in a real run too. A file need not exist."""
    secrets = {name for name, field in fields.items() if field.secret}
    values = check_values(
        {name: field for name, field in fields.items() if name not in secrets},
        {name: value for name, value in given.items() if name not in secrets},
        typed=True,
    )
    return values | {name: secret_placeholder(name) for name in secrets if fields[name].required or name in given}
