"""The frontmatter of a skill or a slash command. It is often not quite YAML, because their hosts don't insist."""

import re
from dataclasses import dataclass, field
from itertools import pairwise
from typing import Any

from handrail.authoring.importers.draft import note
from handrail.workflow.document import read_document
from handrail.workflow.hints import code
from handrail.workflow.problems import Findings, Problem, Unreadable

MAX_LINES = 1000

_FENCE = re.compile(r"-{3,}\s*")
_KEY = re.compile(r"([\w-]+)[ \t]*[:：](.*)")
_HEADING = re.compile(r"(#{1,6})\s+\S")


@dataclass
class Header:
    text: str = ""
    """The frontmatter as it was typed, without its fences."""
    values: dict[str, Any] = field(default_factory=dict)
    lines: dict[str, int] = field(default_factory=dict)
    notes: list[Problem] = field(default_factory=list)
    end: int = 0
    """How many of the file's lines come before the body."""

    def get(self, key: str) -> str:
        """The value if it is text, else nothing."""
        value = self.values.get(key)
        return str(value).strip() if isinstance(value, str) else ""


def read_header(lines: list[str]) -> Header:
    """A file's frontmatter, which is empty if it has none. Raises Unreadable if its extent is unclear."""
    first = next((index for index, line in enumerate(lines) if line.strip()), 0)
    if not _FENCE.fullmatch(lines[first].lstrip()):
        return Header()
    last = next((index for index in range(first + 1, len(lines)) if _FENCE.fullmatch(lines[index])), None)
    inside = lines[first + 1 : last]
    opening = next((line.strip() for line in inside if line.strip() and not line.lstrip().startswith("#")), "")
    if last and not any(line.strip() for line in inside):
        return Header(end=last + 1)
    if not re.match(r"""\{|["']?[\w-]+["']?[ \t]*[:：]""", opening):
        return Header(notes=[note(first + 1, "No `key: value` follows this `---`, so all of the file is text.")])
    if last is None:
        raise Unreadable("The frontmatter is never closed. Add a line with only `---` after it.", first + 1)
    if len(inside) > MAX_LINES:
        raise Unreadable(f"The frontmatter has more than {MAX_LINES:,} lines. Close it sooner, with `---`.", first + 1)
    header = Header("\n".join(inside), end=last + 1)
    if strict := _as_yaml(inside):
        header.values, findings = strict
        header.lines = {key: findings.line((key,)) + first for key in header.values}
    else:
        _read_key_by_key(header, inside, first + 2)
    header.notes += _stray_heading(inside, first + 2)
    return header


def _stray_heading(lines: list[str], start: int) -> list[Problem]:
    """Warn of a heading in the frontmatter.

    If the closing fence is forgotten, a rule in the body stands in for it, and YAML takes headings for comments.
    A comment can look the same, so this only warns, and not of one that stands right above a key.
    """
    for number, (line, below) in enumerate(pairwise([*lines, ""]), start):
        if (found := _HEADING.match(line)) and (len(found[1]) > 1 or not below.strip() or below.startswith("- ")):
            message = (
                "This line looks like a heading, but is in the frontmatter, which the agent does not see. If it is "
                "one, close the frontmatter with `---` before it, and import again."
            )
            return [note(number, message)]
    return []


def _as_yaml(lines: list[str]) -> tuple[dict[str, Any], Findings] | None:
    findings = Findings()
    try:
        values, _ = read_document("\n".join(["---", *lines, "---"]), findings)
    except Unreadable:
        return None
    return None if findings.errors else (values, findings)


def _read_key_by_key(header: Header, lines: list[str], start: int) -> None:
    """A value that YAML would refuse or cut short is the text after its colon."""
    entries: dict[str, list[str]] = {}
    entry: list[str] | None = None
    for number, line in enumerate(lines, start):
        if found := _KEY.fullmatch(line):
            if (key := found[1]) in entries:
                raise Unreadable(f"{code(key)} is given twice, here and on line {header.lines[key]}. Keep one.", number)
            entry = entries[key] = [found[2]]
            header.lines[key] = number
        elif not line.strip() or line.startswith("#"):
            continue
        elif entry is not None and (line[0].isspace() or line[0] in "-]}"):
            entry.append(line)
        else:
            raise Unreadable(
                "This line is in the frontmatter, and is not `key: value`. Indent it if it goes on from the line "
                "above, or close the frontmatter with `---` before it.",
                number,
            )
    for key, (value, *more) in entries.items():
        if strict := _as_yaml([f"{key}: {value.strip()}", *more]):
            header.values[key] = strict[0].get(key)
        else:
            parts = more if re.fullmatch(r"\s*[>|][+-]?\s*", value) else [value, *more]
            header.values[key] = " ".join(part.strip() for part in parts).strip()
            header.notes.append(note(header.lines[key], f"{code(key)} is not quite YAML, so it was taken as typed."))
