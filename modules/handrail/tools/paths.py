"""Which paths a call may touch: some places no call may read, and some parts of a workspace none may change."""

import os
import re
import unicodedata
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path

from handrail.base.repository import is_checkout
from handrail.base.secret_files import CREDENTIALS
from handrail.base.text import PLACEHOLDER
from handrail.tools.tool import A, Access, Tool, ToolError

_VARIABLE = re.compile(r"\$(?:(RUN_DIR|WORKFLOW_DIR)|\{(RUN_DIR|WORKFLOW_DIR)\})(?:/+|$)")

PROTECTED_NAMES = (".git", ".handrail")
"""Git's configuration can name programs to run, and `.handrail` holds workflows: both act outside the sandbox."""


class Paths:
    """What is allowed must match exactly, and what is refused matches in any case, as it would on a Mac's disk."""

    def __init__(self, data_folder: Path) -> None:
        self._data_folder = data_folder

    @cached_property
    def _hidden(self) -> list[str]:
        return [_folded(place) for place in hidden_places(self._data_folder)]

    @cached_property
    def _home(self) -> str:
        return _folded(user_home())

    def readable(self, given: str, access: Access) -> Path:
        return self.locate(given, access)[0]

    def writable(self, given: str, access: Access) -> Path:
        path, label, root = self.locate(given, access)
        if not {"": access.write_workspace, "$RUN_DIR": access.write_run_dir}.get(label):
            advice = (
                "Write under $RUN_DIR instead." if access.run_dir and access.write_run_dir else "Leave it as it is."
            )
            raise ToolError("read_only", f"Can't write {given}: {label or 'the workspace'} is read-only now. {advice}")
        if not label and _protected(path, root, access.confined):
            raise ToolError("protected", f"Can't write {given}: .git and .handrail are read-only. Use another path.")
        return path

    def hidden(self, path: str | Path, root: Path) -> bool:
        """Whether `path` is in a hidden place within `root`. A root that itself lies deeper in one is still open."""
        inner, outer = _folded(path), _folded(root)
        if self._home.startswith(outer) and inner.startswith(self._home):
            name = inner.removeprefix(self._home).partition("/")[0]
            if is_private_entry(name):
                return True
        return any(inner.startswith(place) and place.startswith(outer) for place in self._hidden)

    def _root(self, path: Path, access: Access) -> tuple[str, Path] | None:
        """The innermost of the call's folders that holds `path`, with the name that the model knows it by."""
        folders = {"$WORKFLOW_DIR": access.workflow_dir, "$RUN_DIR": access.run_dir, "": access.workspace}
        roots = [(label, real(folder)) for label, folder in folders.items() if folder]
        roots += [(str(root), root) for root in map(real, access.readable)]
        holding = [(label, root) for label, root in roots if path.is_relative_to(root)]
        return max(holding, key=lambda found: len(found[1].parts), default=None)

    def locate(self, given: str, access: Access) -> tuple[Path, str, Path]:
        """The real path, and the name and the real path of the folder that gives access to it."""
        if masked := PLACEHOLDER.search(given):
            advice = "Use another path, or reach the file with a wildcard in run_command."
            raise ToolError("secret", f"The path holds {masked[0]}, which stands for a secret and is no name. {advice}")
        try:
            path = real(_expand(given, access))
        except ValueError as error:
            raise ToolError("bad_arguments", "The path holds a NUL or a broken character. Retype it.") from error
        found = self._root(path, access)
        if not found:
            is_link = Path(os.path.normpath(_expand(given, access))).is_relative_to(access.workspace)
            where = "leads through a link to" if is_link else "is"
            advice = f"File tools reach only what is in {access.workspace}; run_command may be able to read it."
            raise ToolError("outside", f"{given} {where} outside the workspace. {advice}")
        if self.hidden(path, found[1]):
            raise ToolError(
                "hidden", f"{given} is among the user's private settings or Handrail's own data. Do without it."
            )
        if is_among(path, access.hidden):
            raise ToolError("hidden", f"{given} is among a workflow's hidden tests. Do without them.")
        return path, *found


class FileTool(Tool[A]):
    """A tool whose arguments name a file or a folder."""

    def __init__(self, paths: Paths) -> None:
        self._paths = paths


def _expand(given: str, access: Access) -> Path:
    if match := _VARIABLE.match(given):
        name = match[1] or match[2]
        folder = access.run_dir if name == "RUN_DIR" else access.workflow_dir
        if not folder:
            when = "until a workflow has run" if name == "RUN_DIR" else "outside a workflow's stage"
            raise ToolError("not_found", f"${name} is not set {when}. Use a path in the workspace.")
        return folder / given[match.end() :]
    return access.workspace / (os.path.expanduser(given) if given.startswith("~/") else given)


def _protected(path: Path, workspace: Path, confined: bool) -> bool:
    if any(part.casefold() in PROTECTED_NAMES for part in path.relative_to(workspace).parts):
        return True
    # Finding the other places means following the workspace's links, which a confined user could point anywhere.
    return not confined and any(_folded(path).startswith(_folded(place)) for place in protected_places(workspace))


def is_among(path: str | Path, folders: Iterable[Path]) -> bool:
    """Whether a real path is one of the folders or lies in one, in any case."""
    return any(_folded(path).startswith(_folded(folder)) for folder in folders)


def _folded(path: str | Path) -> str:
    return unicodedata.normalize("NFC", os.path.join(path, "")).casefold()


@contextmanager
def file_errors(given: str) -> Iterator[None]:
    try:
        yield
    except FileNotFoundError as error:
        raise ToolError("not_found", f"{given} does not exist. Use list_files to see what does.") from error
    except (NotADirectoryError, FileExistsError) as error:
        raise ToolError("not_found", f"A part of {given} is a file, not a folder. Use another path.") from error
    except OSError as error:
        raise ToolError("file_system", f"{given}: {error.strerror}. Use another path, or tell the user.") from error


def printable(name: str) -> str:
    """A file's name with escapes for line breaks, and for bytes that are not UTF-8 and could not be logged or sent."""
    return os.fsencode(name).decode(errors="backslashreplace").replace("\n", "\\n")


def real(path: str | Path) -> Path:
    """The path with every link resolved. Unlike `Path.resolve`, this does not raise on a loop of links."""
    return Path(os.path.realpath(path))


def user_home() -> Path:
    return real(os.path.expanduser("~"))


def hidden_places(data_folder: Path) -> list[Path]:
    return [real(data_folder), *credential_places()]


def credential_places() -> list[Path]:
    """Where logins are kept. They stay hidden when a setting opens the home folder, or if they are links."""
    home = user_home()
    return [real(home / name) for name in CREDENTIALS]


def private_entries(workspace: Path) -> list[Path]:
    """Where programs keep settings, logins and history in the home folder, if the workspace holds that."""
    home = user_home()
    if not (home.is_relative_to(workspace) and os.access(home, os.R_OK)):
        return []
    return [home / name for name in os.listdir(home) if is_private_entry(name)]


def is_private_entry(name: str) -> bool:
    """Whether programs keep settings, logins or history under this name in a home folder."""
    return name not in PROTECTED_NAMES and (name.startswith(".") or name.casefold() in ("library", "snap"))


def checkout_of(workspace: Path) -> Path | None:
    """The top of the git checkout that the workspace is in."""
    return next(filter(is_checkout, (workspace, *workspace.parents)), None)


def protected_places(workspace: Path) -> list[Path]:
    """Where the workspace's `.handrail` and repositories really are: its own, its submodules' and its subfolders'."""
    submodules = re.findall(r"(?m)^[ \t]*path[ \t]*=[ \t]*(.*\S)", _small_text(workspace / ".gitmodules"))
    nested = filter(os.path.exists, (os.path.join(workspace, it, ".git") for it in os.listdir(workspace) + submodules))
    places = [*(os.path.join(workspace, name) for name in PROTECTED_NAMES), *nested]
    return [*map(real, places), *git_folders(workspace)]


def git_folders(checkout: Path) -> list[Path]:
    """The git folders that `.git` leads to if it is a file, as it is in a worktree or a submodule."""
    pointer = _small_text(checkout / ".git")
    if not pointer.startswith("gitdir:"):
        return []
    own = real(checkout / pointer.removeprefix("gitdir:").strip())
    common = real(own / _small_text(own / "commondir").strip())
    return [folder for folder in (own, common) if os.path.isfile(folder / "HEAD")]


def _small_text(path: Path) -> str:
    if not (os.path.isfile(path) and os.access(path, os.R_OK)):
        return ""
    with path.open("rb") as file:
        return os.fsdecode(file.read(65_536).replace(b"\0", b""))
