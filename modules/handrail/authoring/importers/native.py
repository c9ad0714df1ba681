"""What is a workflow already. It is copied as it is, comments and all."""

import re
from itertools import takewhile
from pathlib import Path

from handrail.authoring.editor.form_data import written_form
from handrail.authoring.editor.rewriting import rewrite
from handrail.authoring.importers.companions import is_skill
from handrail.authoring.importers.draft import Draft
from handrail.workflow.files import FILE_NAME, Source, read_text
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
    data = written_form(text)
    assert data, "It has just been loaded."
    return rewrite(text, {**data, "name": name})
