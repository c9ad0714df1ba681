"""A skill, a slash command or a plain procedure as a workflow. Its text is moved, and never reworded."""

import os
import re
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from handrail.authoring.importers.companions import companions, is_skill
from handrail.authoring.importers.draft import ImportedWorkflow, document, note, slug
from handrail.authoring.importers.header import Header, read_header
from handrail.authoring.importers.steps import ProcedureOutline, ProcedureStep
from handrail.base.text import one_line
from handrail.workflow.files import read_text
from handrail.workflow.hints import code, listing
from handrail.workflow.problems import Problem, Unreadable
from handrail.workflow.terms import Budget, name_fault

MAX_LINES = 20_000

# Whoever wrote one of these counts on it to hold, so they are told that it won't.
_IGNORED_KEYS = ("allowed-tools", "disallowed-tools", "tools", "hooks", "model", "context", "agent", "user-invocable")
_ROUNDS_FOR_ALL = 100


def read_procedure(file: Path, name: str | None) -> ImportedWorkflow:
    text = read_text(file)
    if "\0" in text:
        line = text.count("\n", 0, text.index("\0")) + 1
        raise Unreadable("This line has a NUL byte. Remove it or, if the file is not UTF-8, save it as that.", line)
    if len(lines := text.split("\n")) - text.endswith("\n") > MAX_LINES:
        raise Unreadable(f"The file has more than {MAX_LINES:,} lines. Move long text to other files.", MAX_LINES)
    header = read_header(lines)
    lines = lines[header.end :]
    if not (text := "\n".join(lines)).strip():
        raise Unreadable("There is no procedure in the file. Write one, below any frontmatter.", max(header.end, 1))
    outline = ProcedureOutline(lines)
    files, notes = companions(file, outline.tree, text, header.end)
    name = name or _name(file, header, notes)
    steps = outline.steps()
    if not 0 < len(steps) <= Budget().steps:
        steps = []
        notes.append(note(header.end + 1, "There is no one clear series of steps, so it became one stage."))
    stages = _stages(steps) if steps else [_only_stage(text)]
    described = " ".join(filter(None, (header.get("description"), header.get("when_to_use"))))
    if not described:
        notes.append(note(1, "There is no `description`, so the opening words are used. Say when to use it."))
    head = {"name": name, "description": described or one_line(outline.summary(), 300) or name}
    body = "\n\n".join(filter(None, [_rest(lines, steps, stages) if steps else "", *_glossary(text, header, files)]))
    notes += [
        note(header.lines[key], f"{code(key)} has no effect here. It is kept under `x-frontmatter`.")
        for key in _IGNORED_KEYS
        if key in header.values
    ]
    written = document({**head, **_settings(header), "entry": stages[0]["id"], "stages": stages}, body)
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


def _settings(header: Header) -> dict[str, Any]:
    settings: dict[str, Any] = {}
    if header.get("disable-model-invocation").lower() not in ("", "false", "no", "off", "0"):
        settings["auto_activate"] = False
    if header.text:
        settings["x-frontmatter"] = header.text
    return settings


def _only_stage(text: str) -> dict[str, Any]:
    instructions = re.sub(r"\A\s*\n", "", text).rstrip()
    return {"id": "work", "goal": "Follow the procedure.", "instructions": instructions, "max_rounds": _ROUNDS_FOR_ALL}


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
