"""The files that come along with a procedure."""

import os
import posixpath
import re
from pathlib import Path
from urllib.parse import unquote

from markdown_it.tree import SyntaxTreeNode

from handrail.authoring.importers.draft import note
from handrail.workflow.files import FILE_NAME, MAX_FOLDER_BYTES, Source
from handrail.workflow.hints import code
from handrail.workflow.problems import Problem, Unreadable

SKILL_FILE = "SKILL.md"

_NAMED = re.compile(r"(?<![\w/.-])(?:\./)?((?:scripts|references|assets)/[\w./-]*\w)")


def is_skill(file: Path) -> bool:
    return file.name.casefold() == SKILL_FILE.casefold()


def companions(file: Path, tree: SyntaxTreeNode, text: str, offset: int) -> tuple[dict[str, Path], list[Problem]]:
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
