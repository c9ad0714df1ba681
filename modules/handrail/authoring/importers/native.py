"""Importing a file that is a workflow already. It is copied as it is, comments and all."""

import re
from itertools import takewhile
from pathlib import Path

from handrail.authoring.editor.text_files import with_name
from handrail.authoring.importers.draft import ImportedWorkflow, is_skill
from handrail.workflow.files import FILE_NAME, Source, read_text
from handrail.workflow.parser import load_workflow


def is_workflow(file: Path) -> bool:
    """Whether the file is a workflow. A broken one counts, so that its gates are not imported as mere text."""
    if load_workflow(file).workflow:
        return True
    lines = read_text(file).lstrip().split("\n")
    if not lines[0].startswith("---"):
        return False
    head = takewhile(lambda line: not line.startswith("---"), lines[1:])
    return any(re.match(r"""["']?stages["']? *:""", line) for line in head) and not is_skill(file)


def read_workflow(file: Path, name: str | None) -> ImportedWorkflow:
    loaded = load_workflow(file)
    own, text = loaded.require().name, read_text(file)
    files = {place: path for place, path in Source.at(file).files().items() if place != FILE_NAME}
    named = with_name(text, name) if name else text
    return ImportedWorkflow(file, name or own, named, files, loaded.problems, is_converted=False)
