"""A workflow on its way into the library, and the folder that is made of it."""

import os
import shutil
import tempfile
import unicodedata
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from handrail.authoring.editor.yaml_printing import as_lines
from handrail.authoring.library import Library, LibraryEntry
from handrail.base.errors import ConflictError, UsageError
from handrail.workflow.files import FILE_NAME
from handrail.workflow.hints import code
from handrail.workflow.parser import Loaded, load_workflow
from handrail.workflow.problems import Problem

SKILL_FILE = "SKILL.md"


@dataclass(frozen=True)
class ImportedWorkflow:
    source: Path
    """The file that was read. The lines of `notes` are its lines."""
    name: str
    text: str
    """The WORKFLOW.md."""
    files: Mapping[str, Path] = field(default_factory=dict)
    """What comes along, by its path in the workflow's folder."""
    notes: tuple[Problem, ...] = ()
    is_converted: bool = True
    """False if it was a workflow or a graph already, so that its stages are its author's."""
    roles: Mapping[str, str] = field(default_factory=dict)
    """What the source shows of the agents that it only names."""

    def load(self, library: Library | None = None) -> Loaded:
        with tempfile.TemporaryDirectory(prefix="handrail-import-") as scratch:
            folder = write_folder(Path(scratch, "workflow"), FILE_NAME, self.text, self.files)
            return load_workflow(folder, library.agents.peek if library else None)

    def check(self, library: Library) -> None:
        """Raises whatever would keep it out of the library."""
        if taken := library.entry(self.name):
            raise ConflictError(f"The library already has {code(self.name)}, at {taken.path}. Give another --name.")
        if errors := [problem.message for problem in self.load(library).problems if problem.level == "error"]:
            raise UsageError(f"{self.source} does not make a valid workflow. {' '.join(errors)}")

    def install(self, library: Library) -> LibraryEntry:
        """Add it to the library, whole or not at all. It never replaces anything."""
        self.check(library)
        with tempfile.TemporaryDirectory(prefix="handrail-import-") as scratch:
            return library.adopt(write_folder(Path(scratch, "workflow"), FILE_NAME, self.text, self.files))


def write_folder(folder: Path, name: str, text: str, files: Mapping[str, Path]) -> Path:
    """A new folder with `text` in the file `name`, and copies of `files`. After a failure there is no folder."""
    folder.mkdir(parents=True)
    try:
        for place, path in files.items():
            (folder / place).parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(path, folder / place)
            (folder / place).chmod(0o755 if os.stat(path).st_mode & 0o100 else 0o644)
        with (folder / name).open("x", encoding="utf-8") as file:
            file.write(text)
    except BaseException:
        shutil.rmtree(folder, ignore_errors=True)
        raise
    return folder


def is_skill(file: Path) -> bool:
    return file.name.casefold() == SKILL_FILE.casefold()


def note(line: int, message: str) -> Problem:
    return Problem(level="warning", line=line, message=message)


def slug(text: str, limit: int) -> str:
    """Whole words in lower case with hyphens between, in any script."""
    kept = "".join(char if unicodedata.category(char)[0] in "LMN" else " " for char in text[:500].lower())
    words = "-".join(kept.split())
    return words if len(words) <= limit else words[: limit + 1].rsplit("-", 1)[0][:limit]


def document(head: Mapping[str, Any], body: str) -> str:
    return f"---\n{as_lines(head)}\n---\n{body}".rstrip("\n") + "\n"
