"""What is a workflow already. It is copied as it is, comments and all."""

import json
import re
from itertools import takewhile
from pathlib import Path

import yaml

from handrail.workflow.files import FILE_NAME, Source, read_text
from handrail.workflow.importers.companions import is_skill
from handrail.workflow.importers.draft import Draft
from handrail.workflow.parser import load_workflow


def is_workflow(file: Path) -> bool:
    """A broken one counts, so that its faults are reported and its gates are not taken for text."""
    if load_workflow(file).workflow:
        return True
    lines = read_text(file).lstrip().split("\n")
    if not lines[0].startswith("---"):
        return False
    head = takewhile(lambda line: not line.startswith("---"), lines[1:])
    return any(re.match(r"""["']?stages["']? *:""", line) for line in head) and not is_skill(file)


def read_workflow(file: Path, name: str | None) -> Draft:
    loaded = load_workflow(file)
    own, text = loaded.require().name, read_text(file)
    files = {place: path for place, path in Source.at(file).files().items() if place != FILE_NAME}
    return Draft(file, name or own, _renamed(text, name) if name else text, files, loaded.problems, is_converted=False)


def _renamed(text: str, name: str) -> str:
    _, head, _ = re.split(r"^-{3,}[^\S\n]*$", text.lstrip(), maxsplit=2, flags=re.MULTILINE)
    root = yaml.compose(head, yaml.BaseLoader)
    assert root is not None
    value = next(value for key, value in root.value if key.value == "name")
    start, end = (text.index(head) + mark.index for mark in (value.start_mark, value.end_mark))
    return text[:start] + json.dumps(name, ensure_ascii=False) + "\n" * (value.style in ("|", ">")) + text[end:]
