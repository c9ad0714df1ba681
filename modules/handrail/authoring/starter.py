"""The workflow that `handrail new` writes."""

import os
from pathlib import Path

from handrail.authoring.library import Library, Origin
from handrail.base.errors import ConflictError, StoreError, UsageError
from handrail.workflow.files import FILE_NAME
from handrail.workflow.hints import code
from handrail.workflow.terms import name_fault

_STARTER = """\
---
name: {name}
# The agent reads this to decide when to start the workflow.
description: Plan a change, make it and have it reviewed. Use only when asked for by name.
entry: plan
stages:
  - id: plan
    goal: Work out what has to change, and how you will know that it works.
    read_only: true  # Nothing in the workspace can be changed here.
    next: [build]

  - id: build
    goal: Make the change that the plan describes.
    # checks: [make test]  # Commands that must exit 0.
    # protect: [tests/**]  # Files that must stay as they are.
    review: true  # A second agent audits the work.
    review_prompt: Was all of the plan carried out, and nothing else?
    # approve: true  # A person signs it off.
    next:
      - to: sum-up
        when: the change is made
      - to: plan
        when: the plan turned out to be wrong
        gate: false  # Going back needs no checks or review.

  - id: sum-up
    goal: Tell the user what changed and how it was verified.
    next: []  # No routes: the run ends here.
---
Keep the change small. Say so when something could not be verified.
"""


def write_starter(library: Library, origin: Origin, name: str) -> Path:
    """Returns the new WORKFLOW.md. It never replaces or displaces a workflow of the same source."""
    if fault := name_fault(name):
        raise UsageError(f"The name {code(name)} {fault}.")
    folder = library.folders[origin] / name
    taken = [entry.path for entry in library.entries_of(origin) if entry.name == name]
    if taken or os.path.lexists(folder):
        raise ConflictError(f"{(*taken, folder)[0]} already exists. Edit it, or choose another name.")
    try:
        folder.mkdir(parents=True)
        (folder / FILE_NAME).write_text(_STARTER.format(name=name), "utf-8")
    except FileExistsError as error:
        raise ConflictError(f"{error.filename} already exists. Move it, or choose another name.") from error
    except OSError as error:
        raise StoreError(f"Can't write {folder}: {error.strerror}. Check the space and permissions there.") from error
    return folder / FILE_NAME
