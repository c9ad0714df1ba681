"""A skill, a slash command or a plain procedure as a workflow. Its text is moved, and never reworded."""

import os
import posixpath
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from itertools import pairwise
from pathlib import Path
from typing import Any
from urllib.parse import unquote

from markdown_it.tree import SyntaxTreeNode

from handrail.authoring.importers.draft import ImportedWorkflow, document, is_skill, note, slug
from handrail.authoring.importers.steps import ProcedureOutline, ProcedureStep
from handrail.base.text import one_line
from handrail.workflow.document import read_document
from handrail.workflow.files import FILE_NAME, MAX_FOLDER_BYTES, Source, read_text
from handrail.workflow.hints import code, listing
from handrail.workflow.problems import Findings, Problem, Unreadable
from handrail.workflow.terms import Budget, name_fault

MAX_HEADER_LINES = 1000

_FENCE = re.compile(r"-{3,}\s*")
_KEY = re.compile(r"([\w-]+)[ \t]*[:：](.*)")
_HEADING = re.compile(r"(#{1,6})\s+\S")

MAX_LINES = 20_000

# Whoever wrote one of these counts on it to hold, so they are told that it won't.
_IGNORED_KEYS = ("allowed-tools", "disallowed-tools", "tools", "hooks", "model", "context", "agent", "user-invocable")
_ROUNDS_FOR_ALL = 100

_NAMED = re.compile(r"(?<![\w/.-])(?:\./)?((?:scripts|references|assets)/[\w./-]*\w)")


@dataclass
class Header:
    """A skill's or a slash command's frontmatter. It is often not quite YAML, since their hosts don't insist."""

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


def _read_header(lines: list[str]) -> Header:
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
    if len(inside) > MAX_HEADER_LINES:
        message = f"The frontmatter has more than {MAX_HEADER_LINES:,} lines. Close it sooner, with `---`."
        raise Unreadable(message, first + 1)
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


def read_procedure(file: Path, name: str | None) -> ImportedWorkflow:
    text = read_text(file)
    if "\0" in text:
        line = text.count("\n", 0, text.index("\0")) + 1
        raise Unreadable("This line has a NUL byte. Remove it or, if the file is not UTF-8, save it as that.", line)
    if len(lines := text.split("\n")) - text.endswith("\n") > MAX_LINES:
        raise Unreadable(f"The file has more than {MAX_LINES:,} lines. Move long text to other files.", MAX_LINES)
    header = _read_header(lines)
    lines = lines[header.end :]
    if not (text := "\n".join(lines)).strip():
        raise Unreadable("There is no procedure in the file. Write one, below any frontmatter.", max(header.end, 1))
    outline = ProcedureOutline(lines)
    files, notes = _companions(file, outline.tree, text, header.end)
    name = name or _name(file, header, notes)
    steps = outline.steps()
    if not 0 < len(steps) <= Budget().steps:
        steps = []
        notes.append(note(header.end + 1, "There is no one clear series of steps, so it became one stage."))
    whole = {"id": "work", "goal": "Follow the procedure.", "instructions": re.sub(r"\A\s*\n", "", text).rstrip()}
    stages = _stages(steps) or [{**whole, "max_rounds": _ROUNDS_FOR_ALL}]
    described = " ".join(filter(None, (header.get("description"), header.get("when_to_use"))))
    if not described:
        notes.append(note(1, "There is no `description`, so the opening words are used. Say when to use it."))
    head: dict[str, Any] = {"name": name, "description": described or one_line(outline.summary(), 300) or name}
    if header.get("disable-model-invocation").lower() not in ("", "false", "no", "off", "0"):
        head["auto_activate"] = False
    if header.text:
        head["x-frontmatter"] = header.text
    body = "\n\n".join(filter(None, [_rest(lines, steps, stages) if steps else "", *_glossary(text, header, files)]))
    notes += [
        note(header.lines[key], f"{code(key)} has no effect here. It is kept under `x-frontmatter`.")
        for key in _IGNORED_KEYS
        if key in header.values
    ]
    written = document({**head, "entry": stages[0]["id"], "stages": stages}, body)
    return ImportedWorkflow(file, name, written, files, tuple(sorted([*header.notes, *notes], key=lambda it: it.line)))


def _name(file: Path, header: Header, notes: list[Problem]) -> str:
    filed = os.path.basename(os.path.abspath(file.parent)) if is_skill(file) else file.stem
    given, line = header.get("name") or filed, header.lines.get("name", 1)
    name = slug(given, 48) if name_fault(given) else given
    if fault := name_fault(name):
        raise Unreadable(f"The name {code(given)} {fault}. Give it with --name.", line)
    if name != given:
        notes.append(note(line, f"{code(given)} can't be a workflow's name, so it is called {code(name)}."))
    elif is_skill(file) and name != filed:
        notes.append(note(line, f"It goes by its `name`, {code(name)}, and not by its folder's, {code(filed)}."))
    return name


def _stages(steps: list[ProcedureStep]) -> list[dict[str, Any]]:
    stages: dict[str, dict[str, Any]] = {}
    for number, step in enumerate(steps, 1):
        title = one_line(re.split(r"[.:](?: |$)|[。：]", step.title)[0], 60)
        id = slug(title, 30) or f"step-{number}"
        while id in stages:
            id = f"{id}-{number}"
        goal = step.goal if step.goal.strip() else f"Do step {number}."
        stage = {"id": id, "name": title, "goal": goal, "instructions": step.instructions}
        stages[id] = {key: value for key, value in stage.items() if value}
    for earlier, later in zip(stages.values(), list(stages)[1:], strict=False):
        earlier["next"] = later
    return list(stages.values())


def _rest(lines: list[str], steps: list[ProcedureStep], stages: list[dict[str, Any]]) -> str:
    """What is in no step. A line stands in for the steps, so that the words around them still make sense."""
    ids = ", ".join(stage["id"] for stage in stages)
    kept = [*lines[: steps[0].start], f"(The steps are this workflow's stages: {ids}.)", ""]
    for step, until in zip(steps, [*(step.start for step in steps[1:]), len(lines)], strict=True):
        kept += lines[step.end : until]
    return "\n".join(kept).strip("\n")


def _glossary(text: str, header: Header, files: Mapping[str, Path]) -> Iterator[str]:
    """Tells the agent of what the first host would have filled in."""
    hint = re.search(r"^argument-hint:[ \t]*(\S.*)", header.text, re.MULTILINE)
    if hint or "$ARGUMENTS" in text:
        form = f" It has the form {hint[1].strip()}." if hint else ""
        yield f"`$ARGUMENTS` stands for the user's request, and numbered placeholders for its words in order.{form}"
    if re.search(r"(?<!\S)!`[^`\n]+`", text):
        yield "A command in backticks after a `!` has not been run. Run it when you need its output."
    if "CLAUDE_SKILL_DIR" in text:
        yield "Write `$WORKFLOW_DIR` wherever the text has `CLAUDE_SKILL_DIR`."
    if files:
        tops = sorted({name.partition("/")[0] + name.partition("/")[1] for name in files})
        yield f"The files that came with this procedure are in `$WORKFLOW_DIR`: {listing(tops)}."


def _companions(file: Path, tree: SyntaxTreeNode, text: str, offset: int) -> tuple[dict[str, Path], list[Problem]]:
    """The files to import, with notes: all of a skill's folder, or only what any other file points to."""
    notes, links = [], _links(tree)
    if is_skill(file):
        files = Source(file, file.parent).files()
    else:
        wanted = [*links, *_NAMED.findall(text)]
        files = {name: file.parent / name for name in wanted if _is_within(file.parent, name)}
        if sum(path.stat().st_size for path in files.values()) > MAX_FOLDER_BYTES:
            raise Unreadable("The files that it links to hold more than 20 MB. Remove the links to the largest.")
    folders = {parent.as_posix() for name in files for parent in Path(name).parents}
    for name, line in links.items():
        if name not in files and name not in folders:
            notes.append(note(line + offset, f"{code(name)} is linked to, and did not come along."))
    files.pop(file.name, None)
    for name in [name for name in files if name.casefold() == FILE_NAME.casefold()]:
        spare = name
        while spare in files:
            spare = f"original-{spare}"
        files[spare] = files.pop(name)
        notes.append(note(1, f"The {code(name)} beside it came along as {code(spare)}."))
    return files, notes


def _links(tree: SyntaxTreeNode) -> dict[str, int]:
    """The relative targets of the links, each with the line on which its paragraph starts."""
    links: dict[str, int] = {}
    line = 1
    for node in tree.walk(include_self=False):
        line = node.map[0] + 1 if node.map else line
        target = str(node.attrs.get("href") or node.attrs.get("src") or "").partition("#")[0]
        if target and not re.match(r"[a-zA-Z][\w+.-]*:|/", target):
            links.setdefault(posixpath.normpath(unquote(target)), line)
    return links


def _is_within(folder: Path, name: str) -> bool:
    """Whether the name is of a file within the folder. Hidden files don't count, since they may hold secrets."""
    if not os.path.isfile(folder / name):
        return False
    real, root = (folder / name).resolve(), folder.resolve()
    parts = (*Path(name).parts, *real.parts[len(root.parts) :])
    return real.is_relative_to(root) and not any(part.startswith(".") for part in parts)
