"""A workflow on its way into the library, and the folder that is made of it."""

import os
import re
import shutil
import tempfile
import unicodedata
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from decimal import Decimal
from pathlib import Path
from typing import Any

import yaml

from handrail.base.errors import ConflictError, UsageError
from handrail.workflow.files import FILE_NAME
from handrail.workflow.hints import code
from handrail.workflow.library import Entry, Library
from handrail.workflow.parser import Loaded, load_workflow
from handrail.workflow.problems import Problem


@dataclass(frozen=True)
class Draft:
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
        with self._written() as folder:
            return load_workflow(folder, library.agents.peek if library else None)

    def check(self, library: Library) -> None:
        """Raises whatever would keep it out of the library."""
        if taken := next((entry for entry in library.entries() if entry.name == self.name), None):
            raise ConflictError(f"The library already has {code(self.name)}, at {taken.path}. Give another --name.")
        if errors := [problem.message for problem in self.load(library).problems if problem.level == "error"]:
            raise UsageError(f"{self.source} does not make a valid workflow. {' '.join(errors)}")

    def install(self, library: Library) -> Entry:
        """All or nothing, and never in the place of anything."""
        self.check(library)
        with self._written() as folder:
            return library.adopt(folder)

    @contextmanager
    def _written(self) -> Iterator[Path]:
        with tempfile.TemporaryDirectory(prefix="handrail-import-") as scratch:
            folder = Path(scratch) / "workflow"
            write_folder(folder, FILE_NAME, self.text, self.files)
            yield folder


def write_folder(folder: Path, name: str, text: str, files: Mapping[str, Path]) -> None:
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


def note(line: int, message: str) -> Problem:
    return Problem(level="warning", line=line, message=message)


def slug(text: str, limit: int) -> str:
    """Whole words in lower case with hyphens between, in any script."""
    kept = "".join(char if unicodedata.category(char)[0] in "LMN" else " " for char in text[:500].lower())
    words = "-".join(kept.split())
    return words if len(words) <= limit else words[: limit + 1].rsplit("-", 1)[0][:limit]


def document(head: Mapping[str, Any], body: str) -> str:
    frontmatter = yaml.dump(dict(head), Dumper=_Dumper, allow_unicode=True, sort_keys=False, width=10**9)
    return f"---\n{frontmatter}---\n{body}".rstrip("\n") + "\n"


class _Dumper(yaml.SafeDumper):
    """Writes YAML as a person would: indented lists, text of several lines as a block, and no aliases."""

    def increase_indent(self, flow: bool = False, indentless: bool = False) -> None:
        super().increase_indent(flow, False)

    def ignore_aliases(self, data: Any) -> bool:
        return True

    def analyze_scalar(self, scalar: str) -> yaml.emitter.ScalarAnalysis:
        """A block can hold tabs, and spaces at a line's end, though PyYAML would quote all of the text."""
        analysis = super().analyze_scalar(scalar)
        if not analysis.allow_block and scalar[:1].strip():
            analysis.allow_block = super().analyze_scalar(re.sub("[ \t]", "x", scalar)).allow_block
        return analysis


def _text(dumper: _Dumper, text: str) -> yaml.ScalarNode:
    # YAML takes these three for line ends, so only an escape keeps them.
    style = '"' if re.search("[\x85\u2028\u2029]", text) else "|" if "\n" in text else None
    return dumper.represent_scalar("tag:yaml.org,2002:str", str(text), style)


def _number(dumper: _Dumper, number: float) -> yaml.ScalarNode:
    # Where no field gives it a type, a number with an exponent would be read back as text.
    digits = format(Decimal(repr(number)), "f")
    return dumper.represent_scalar("tag:yaml.org,2002:float", digits if "." in digits else f"{digits}.0")


_Dumper.add_representer(float, _number)
_Dumper.add_multi_representer(str, _text)
_Dumper.add_representer(str, _text)
