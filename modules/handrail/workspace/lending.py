"""Giving a second copy of a project what git ignores and its tests need, such as `.venv` and `node_modules`.

They are copied, which costs little on a file system that can share blocks. Links would not do: Node follows one back to
the checkout and finds that code, and a write through a hard link changes the original. Whatever in a copy names the
checkout, such as an editable install or a workspace link, is made to name the second copy.

Commands may be changing either side, so no link is ever followed.
"""

import contextlib
import errno
import glob
import os
import re
import shlex
import shutil
import stat
import sys
import time
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from urllib.parse import quote

from handrail.base.files import read_small
from handrail.base.secret_files import is_env_file
from handrail.workspace.descriptors import reach
from handrail.workspace.ignoring import CACHES
from handrail.workspace.mirror import Given
from handrail.workspace.walking import Skip

MAX_BYTES = 20_000_000
MAX_FILES = 2000
"""The limits for an ignored file or folder that is no environment, such as generated code."""

_CACHES = CACHES | {".git", ".handrail", ".cache", ".gradle", ".next", ".turbo", ".tox", ".nox", ".coverage"}
_NEVER_LENT = ("CACHEDIR.TAG", "CMakeCache.txt", "build.ninja", ".git")
"""Marks of a cache, of a build folder that would build the checkout's code, and of another repository."""
NODE_CACHES = (".cache", ".vite", ".vite-temp", ".tmp")
BYTECODE = "__pycache__"
_PACKAGE_FOLDERS = frozenset({"node_modules", "vendor", "bower_components", "__pypackages__", ".yarn", ".pixi"})
_MAY_NAME_CHECKOUT = re.compile(
    r"""/( \.?bin/[^/]+ | [^/]+\.(pth|egg-link) | site-packages/[^/]+\.py | direct_url\.json | pyvenv\.cfg
         | \.modules\.yaml | \.pnpm-workspace-state[^/]* )\Z""",
    re.VERBOSE,
)
_MAPPED_PACKAGE = re.compile(r"""['"](\w+)['"][:,] ['"](/[^'"]*)/\1(?:/__init__)?(?:\.py)?['"]""")
"""In an editable install's finder module: a package's name, and the folder that holds it."""
_MAX_TEXT_BYTES = 1_000_000
_LONGEST_SHEBANG = 127
_FOLDER = os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW
_SEARCH_PATHS = ("PATH", "PYTHONPATH", "NODE_PATH", "VIRTUAL_ENV", "CONDA_PREFIX", "UV_PROJECT_ENVIRONMENT")
_NAMES_A_REPOSITORY = re.compile(r"GIT_(DIR|WORK_TREE|INDEX_FILE|COMMON_DIR|OBJECT_DIRECTORY|NAMESPACE|PREFIX)")


def is_cache(path: str) -> bool:
    """Whether a relative path is, or lies in, something that a tool makes again by itself."""
    return not _CACHES.isdisjoint(path.split("/")) or path.endswith(".pyc")


def withholding(lent: str) -> Skip:
    """What a view goes without in a lent folder: caches with code that runs in place of its source."""
    if os.path.basename(lent) == "node_modules":
        return lambda folder, name: name in NODE_CACHES and folder == f"{lent}/"
    return lambda _, name: name == BYTECODE


def is_environment(path: Path) -> bool:
    """Whether it is a folder of installed packages."""
    return path.name in _PACKAGE_FOLDERS or any(os.path.lexists(path / it) for it in ("pyvenv.cfg", "conda-meta"))


def holds_packages(checkout: Path, name: str) -> bool:
    """Whether this path is an environment or lies in one. It is then lent at any size."""
    return is_environment(checkout / name) or not _PACKAGE_FOLDERS.isdisjoint(name.split("/"))


def lendable(checkout: Path, ignored: Iterable[str], data_folder: Path | None = None) -> tuple[list[str], list[str]]:
    """Of the outermost ignored paths, those to lend, and those that are left out only for their size."""
    lent, too_large = list[str](), list[str]()
    hidden = data_folder if data_folder and data_folder.is_relative_to(checkout) else None
    for name in sorted(it.rstrip("/") for it in ignored if not is_cache(it)):
        path = checkout / name
        if hidden and (hidden.is_relative_to(path) or path.is_relative_to(hidden)):
            continue
        if path.is_symlink() or holds_packages(checkout, name):
            lent.append(name)
        elif not any(os.path.lexists(path / mark) for mark in _NEVER_LENT):
            (lent if _is_small(path) else too_large).append(name)
    return lent, too_large


def entries_at(path: Path) -> Iterator[tuple[str, os.stat_result]]:
    """Each file and link at or under a path, less caches, with its name from there."""
    pending = [""]
    while pending:
        name = pending.pop()
        with contextlib.suppress(OSError):
            if stat.S_ISDIR((status := os.lstat(path / name)).st_mode):
                pending += (os.path.join(name, it) for it in sorted(os.listdir(path / name)) if not is_cache(it))
            else:
                yield name, status


def _is_small(path: Path) -> bool:
    size = 0
    for count, (_, status) in enumerate(entries_at(path), 1):
        size += status.st_size
        if size > MAX_BYTES or count > MAX_FILES:
            return False
    return True


def lend(
    checkout: Path, target: Path, paths: Iterable[str] | Mapping[str, Path], since: int = 0, *, bytecode: bool = True
) -> int:
    """Copy these paths of `checkout` to the same places in `target`. Both are real paths. Raises `OSError`.

    A mapping gives each place's original, which may lie elsewhere. The result is the `since` for a later call, which
    then copies only what has changed on either side, and removes what the target has gained.
    """
    originals = paths if isinstance(paths, Mapping) else {name: checkout / name for name in paths}
    for name, original in originals.items():
        copier = _Copier({original: target / name, checkout: target}, since, () if bytecode else (BYTECODE,))
        with (
            contextlib.suppress(FileNotFoundError, NotADirectoryError),
            reach(original, exact=True) as (source, _),
            reach(target / name, exact=True, make_folders=True) as (destination, _),
        ):
            copier.copy(source, destination, str(original), str(target / name))
    # Files bear the time of a clock that ticks coarsely, so a later change could otherwise seem to be earlier.
    done = time.time_ns()
    time.sleep(0.011)
    return done


def as_lent(checkout: Path, target: Path, name: str, file: Given) -> Given:
    """What `lend` would put at this place in `target`, if `checkout` had that file or link there."""
    copier, path = _Copier({checkout: target}, 0, ()), f"{checkout}/{name}"
    if stat.S_ISLNK(file.mode):
        return Given.link(copier.link(os.fsdecode(file.data), path, f"{target}/{name}"))
    return file._replace(data=copier.repointed(file.data)) if _may_name_checkout(path, len(file.data)) else file


def _may_name_checkout(path: str, size: int) -> bool:
    return size <= _MAX_TEXT_BYTES and bool(_MAY_NAME_CHECKOUT.search(path) or is_env_file(path))


class _Copier:
    def __init__(self, moves: Mapping[Path, Path], since: int, left_out: tuple[str, ...]) -> None:
        """`moves` has the new place of each folder that a copied file may name, the innermost first."""
        self._moves = {str(old): str(new) for old, new in moves.items()}
        self._since, self._left_out = since, (".git", *left_out)

    def copy(self, source: int | None, destination: int | None, path: str, new_path: str) -> None:
        """Copy one entry, with all that it holds. The descriptors are those of the two folders above."""
        name, new_name = os.path.basename(path), os.path.basename(new_path)
        old, status = _status(new_name, destination), _status(name, source)
        if old and not (status and self._can_stay(status, old)):
            _remove(new_name, destination, old)
            old = None
        # What went away meanwhile, or is closed to the user, is of no use to their tests.
        with contextlib.suppress(FileNotFoundError, PermissionError):
            if status and stat.S_ISDIR(status.st_mode):
                if not old:
                    os.mkdir(new_name, stat.S_IMODE(status.st_mode) | stat.S_IRWXU, dir_fd=destination)
                with _opened(name, _FOLDER, source) as inner, _opened(new_name, _FOLDER, destination) as new_inner:
                    self._copy_folder(inner, new_inner, path, new_path)
            elif status and not old and stat.S_ISLNK(status.st_mode):
                os.symlink(self.link(os.readlink(name, dir_fd=source), path, new_path), new_name, dir_fd=destination)
            elif status and not old and stat.S_ISREG(status.st_mode):
                with (
                    _opened(name, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK, source) as original,
                    _opened(new_name, os.O_WRONLY | os.O_CREAT | os.O_EXCL, destination) as copy,
                ):
                    self._copy_file(original, copy, path, status)

    def _can_stay(self, original: os.stat_result, copy: os.stat_result) -> bool:
        if stat.S_ISDIR(original.st_mode):
            return stat.S_ISDIR(copy.st_mode) and copy.st_mode & stat.S_IRWXU == stat.S_IRWXU
        is_alike = (original.st_size, original.st_mtime_ns) == (copy.st_size, copy.st_mtime_ns)
        # A copy is made after its original last changed, and before the call that made it ended.
        return is_alike and original.st_ctime_ns < copy.st_ctime_ns <= self._since

    def _copy_folder(self, source: int, destination: int, path: str, new_path: str) -> None:
        caches = NODE_CACHES if path.endswith("/node_modules") else ()
        names = set(os.listdir(source)).difference(self._left_out, caches)
        for name in set(os.listdir(destination)) - names:
            if status := _status(name, destination):
                _remove(name, destination, status)
        for name in names:
            self.copy(source, destination, f"{path}/{name}", f"{new_path}/{name}")

    def _copy_file(self, original: int, copy: int, path: str, status: os.stat_result) -> None:
        os.fchmod(copy, status.st_mode & 0o777)
        if _may_name_checkout(path, status.st_size):
            data = os.pread(original, _MAX_TEXT_BYTES, 0)
            if (changed := self.repointed(data)) != data:
                with open(copy, "wb", closefd=False) as file:
                    file.write(changed)
                return  # With the original's time, Python could take the original's bytecode for this file's.
        _copy_content(original, copy)
        os.utime(copy, ns=(status.st_atime_ns, status.st_mtime_ns))

    def link(self, leads_to: str, path: str, new_path: str) -> str:
        """Where a link's copy leads: to the copy of what the link leads to, or else to the same place."""
        whole = os.path.normpath(os.path.join(os.path.dirname(path), leads_to))
        if (moved := _moved(whole, self._moves)) is None:
            return whole
        return moved if os.path.isabs(leads_to) else os.path.relpath(moved, os.path.dirname(new_path))

    def repointed(self, data: bytes) -> bytes:
        """A file's content with the new places for the old, unless it is binary."""
        return data if b"\0" in data else os.fsencode(self._repointed_text(os.fsdecode(data)))

    def _repointed_text(self, text: str) -> str:
        forms = self._moves | {f"file://{quote(old)}": f"file://{quote(new)}" for old, new in self._moves.items()}
        pattern = rf"(?<![\w./-])({'|'.join(map(re.escape, forms))})(?=[/\"':;\r\n]|\Z)"

        def moved(part: str) -> str:
            return re.sub(pattern, lambda found: forms[found[1]], part)

        # The new path may be too long for a script's first line, or hold a space where the old one needed no quotes.
        first = re.match(r"#!(/\S+/python[\d.]*)(.*)\n", text)
        if first and not re.fullmatch(rf"\S{{,{_LONGEST_SHEBANG - 2}}}", program := moved(first[1])):
            start = f"#!/bin/sh\n'''exec' {shlex.quote(program)}{first[2]} \"$0\" \"$@\"\n' '''\n"
            return start + moved(text[first.end() :])
        parts = re.split(r"((?:(?<=VIRTUAL_ENV=)|(?<='''exec' ))/[\w@%+=:,./-]+)", text)
        return "".join(shlex.quote(moved(it)) if is_bare % 2 else moved(it) for is_bare, it in enumerate(parts))


def _copy_content(original: int, copy: int) -> None:
    try:
        while sys.platform == "linux" and os.copy_file_range(original, copy, 1 << 30):
            pass
    except OSError as error:
        if error.errno in (errno.ENOSPC, errno.EDQUOT):
            raise
    if rest := os.read(original, 65_536):
        with open(original, "rb", closefd=False) as source, open(copy, "wb", closefd=False) as destination:
            destination.write(rest)
            shutil.copyfileobj(source, destination)


@contextlib.contextmanager
def _opened(name: str, flags: int, folder: int | None) -> Iterator[int]:
    descriptor = os.open(name, flags, 0o600, dir_fd=folder)
    try:
        yield descriptor
    finally:
        os.close(descriptor)


def _status(name: str, folder: int | None) -> os.stat_result | None:
    try:
        return os.lstat(name, dir_fd=folder)
    except (FileNotFoundError, PermissionError):
        return None


def _remove(name: str, folder: int | None, status: os.stat_result) -> None:
    if not stat.S_ISDIR(status.st_mode):
        return os.unlink(name, dir_fd=folder)
    if status.st_mode & stat.S_IRWXU != stat.S_IRWXU:
        os.chmod(name, stat.S_IRWXU, dir_fd=folder)
    with _opened(name, _FOLDER, folder) as inner:
        for child in os.listdir(inner):
            _remove(child, inner, os.lstat(child, dir_fd=inner))
    return os.rmdir(name, dir_fd=folder)


def _moved(path: str, moves: Mapping[str, str]) -> str | None:
    return next((new + path[len(old) :] for old, new in moves.items() if f"{path}/".startswith(f"{old}/")), None)


def redirected(variables: Mapping[str, str], checkout: Path, target: Path) -> dict[str, str]:
    """A command's environment variables, changed so that it finds the programs and the code in `target`.

    An environment outside the checkout is not copied. If it has the project as an editable install, `PYTHONPATH` puts
    the target's code before that.
    """
    moves = {str(target): str(target), str(checkout): str(target)}

    def moved(entry: str) -> str:
        found = _moved(os.path.realpath(entry), moves) if os.path.isabs(entry) else None
        return found if found and os.path.exists(found) else entry

    changed = {name: value for name, value in variables.items() if not _NAMES_A_REPOSITORY.fullmatch(name)}
    for name in changed.keys() & _SEARCH_PATHS:
        changed[name] = os.pathsep.join(map(moved, changed[name].split(os.pathsep)))
    programs = [it for it in changed.get("PATH", "").split(os.pathsep) if os.path.isabs(it)]
    prefixes = {*map(os.path.dirname, programs), changed.get("VIRTUAL_ENV", ""), f"{target}/.venv"} - {""}
    if roots := [moved(it) for prefix in sorted(prefixes) for it in _editable_roots(prefix) if moved(it) != it]:
        changed["PYTHONPATH"] = os.pathsep.join(dict.fromkeys(filter(None, [*roots, changed.get("PYTHONPATH")])))
    return changed


def _editable_roots(prefix: str) -> Iterator[str]:
    """The folders from which an installation of Python imports its editable packages."""
    for site in glob.glob(f"{glob.escape(prefix)}/lib/python3*/*-packages"):
        for name in sorted(glob.glob("*.pth", root_dir=site) + glob.glob("_*editable*.py", root_dir=site)):
            text = os.fsdecode(read_small(Path(site, name), _MAX_TEXT_BYTES) or b"")
            if name.endswith(".pth"):
                yield from (line.rstrip() for line in text.splitlines() if line.startswith("/"))
            else:
                yield from (root for _, root in _MAPPED_PACKAGE.findall(text))
