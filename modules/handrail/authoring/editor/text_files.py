"""A workflow's files as text that a person edits, within the limits that loading would hold them to."""

import re
from pathlib import Path, PurePosixPath

from handrail.authoring.editor.form_data import written_form
from handrail.authoring.editor.rewriting import rewrite
from handrail.base.errors import ConflictError, NotFoundError, TooLargeError, UsageError
from handrail.workflow import files as limits
from handrail.workflow.files import FILE_NAME, read_text
from handrail.workflow.folder import File, Files
from handrail.workflow.hints import code
from handrail.workflow.problems import Unreadable


def text_of(file: File | None) -> str | None:
    """A file's exact text, with any byte-order mark. None for a file that can't be edited as text."""
    if file is None or len(file.content) > limits.MAX_TEXT_BYTES or b"\0" in file.content:
        return None
    try:
        return file.content.decode()
    except UnicodeDecodeError:
        return None


def source_of(files: Files) -> str:
    text = text_of(files.get(FILE_NAME, File(b"")))
    if text is None:
        raise UsageError(f"{FILE_NAME} must be UTF-8 text of at most 1 MB. Mend it on disk.")
    return text


def check_text(text: str) -> str:
    if len(text.encode()) > limits.MAX_TEXT_BYTES:
        raise TooLargeError("The text is larger than 1 MB. Split it into several files.")
    if "\0" in text:
        raise UsageError("The text has a null character. Remove it.")
    return text


def with_text(files: Files, path: str, text: str, is_executable: bool | None = None) -> Files:
    if path not in files:
        _check_new_path(files, path)
    if is_executable is None:
        is_executable = files[path].is_executable if path in files else text.startswith("#!")
    changed = files | {path: File(check_text(text).encode(), is_executable)}
    check_folder(changed)
    return changed


def check_folder(files: Files) -> None:
    """Refuses files that could not be written as a folder and opened again."""
    source_of(files)
    folders = {str(parent) for name in files for parent in PurePosixPath(name).parents}
    if clashes := folders & files.keys():
        raise ConflictError(f"{code(min(clashes))} would be both a file and a folder. Rename one of them.")
    if sum(len(file.content) for file in files.values()) > limits.MAX_FOLDER_BYTES:
        raise TooLargeError(limits.TOO_LARGE)
    if len(folders) + len(files) > limits.MAX_ENTRIES:
        raise TooLargeError(f"The folder would hold more than {limits.MAX_ENTRIES:,} files and folders. Remove some.")


def without(files: Files, path: str) -> Files:
    file_at(files, path)
    if path == FILE_NAME:
        raise UsageError(f"A workflow needs its {FILE_NAME}. Delete the whole workflow instead.")
    return {name: file for name, file in files.items() if name != path}


def file_at(files: Files, path: str) -> File:
    if path not in files:
        raise NotFoundError(f"The workflow has no file {code(path)}.")
    return files[path]


def labels_in(path: Path) -> tuple[str, tuple[str, ...]]:
    """The description and tags of a file with errors, as far as they can be read."""
    try:
        data = {} if path.is_symlink() else written_form(read_text(path)) or {}
    except Unreadable:
        data = {}
    return str(data.get("description", "")), tuple(map(str, data.get("tags", ())))


def blank(name: str) -> Files:
    return with_text({}, FILE_NAME, rewrite("", {"name": name, "description": "", "stages": []}))


def renamed(files: Files, name: str) -> Files:
    return with_text(files, FILE_NAME, with_name(source_of(files), name))


def with_name(source: str, name: str) -> str:
    return rewrite(source, {**(written_form(source) or {}), "name": name})


def _check_new_path(files: Files, path: str) -> None:
    parts = path.split("/")
    if len(parts) >= limits.MAX_FOLDER_DEPTH or len(path) > 500 or not all(map(_is_file_name, parts)):
        raise UsageError(f"{code(path)} is not a path inside the folder. Write it like scripts/check.py.")
    wanted = path.casefold()
    for name in files:
        known = name.casefold()
        if known == wanted or known.startswith(f"{wanted}/") or wanted.startswith(f"{known}/"):
            raise ConflictError(f"{code(path)} would clash with {code(name)}. Choose another path.")


def _is_file_name(part: str) -> bool:
    is_plain = part.isprintable() and part == part.strip() and not re.search(r"[\\:]", part)
    return is_plain and part.casefold() not in ("", ".", "..", *limits.IGNORED) and len(part.encode()) <= 200
