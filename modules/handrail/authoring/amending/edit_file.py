"""A list of edits, as a JSON or YAML file."""

import json
from pathlib import Path
from typing import Any

from handrail.authoring.amending.edits import parse_edits
from handrail.base.errors import UsageError
from handrail.workflow.document import read_json, read_yaml
from handrail.workflow.files import read_text
from handrail.workflow.parts import as_json
from handrail.workflow.problems import Findings, InvalidWorkflowError, Unreadable

SUFFIXES = (".json", ".yaml", ".yml")
_IDS = ("id", "stage", "after", "from", "to", "next", "branch", "branches", "body", "reject_to")


def read_edits(path: Path) -> list[dict[str, Any]]:
    """Checked, and as plain data. The list may stand alone or under `edits`."""
    findings = Findings()
    try:
        text = read_text(path)
        data = read_json(text) if path.suffix.casefold() == ".json" else _typed(read_yaml(text, findings))
    except Unreadable as error:
        findings.problems.append(error.problem)
    if findings.problems:
        raise InvalidWorkflowError(path, findings.problems)
    if isinstance(data, dict):
        data = data["edits"] if list(data) == ["edits"] else [data]
    if not isinstance(data, list):
        raise UsageError(f"{path} must list edits, as in `- {{op: remove_stage, stage: lint}}`.")
    return [edit.model_dump(mode="json") for edit in parse_edits(data)]


def _typed(value: Any, key: str = "") -> Any:
    """An id such as `1.10` stays as typed."""
    if isinstance(value, dict):
        return {name: _typed(item, name) for name, item in value.items()}
    if isinstance(value, list):
        return [_typed(item, key) for item in value]
    typed = as_json(value)
    return str(value) if key in _IDS and isinstance(typed, float) and json.dumps(typed) != value else typed
