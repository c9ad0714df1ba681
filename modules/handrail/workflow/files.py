"""Which files make up a workflow, within the limits on size and links."""

import os
import stat
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from handrail.workflow.hints import code
from handrail.workflow.problems import Unreadable

FILE_NAME = "WORKFLOW.md"
MAX_TEXT_BYTES = 1024 * 1024
MAX_FOLDER_BYTES = 20 * 1024 * 1024
MAX_ENTRIES = 5000
MAX_FOLDER_DEPTH = 32
IGNORED = frozenset({"__pycache__", ".git", ".DS_Store"})

_OWN_FOLDER = "Give the workflow a folder of its own, with only what it needs."
TOO_LARGE = f"The folder holds more than 20 MB. {_OWN_FOLDER}"


@dataclass(frozen=True)
class Source:
    """Where a workflow is. A lone file has no folder."""

    file: Path
    folder: Path | None

    @classmethod
    def at(cls, path: Path) -> "Source":
        if os.path.isdir(path):
            return cls(path / FILE_NAME, path)
        return cls(path, path.parent if path.name == FILE_NAME else None)

    def files(self) -> dict[str, Path]:
        """Its files, by their paths in a copy. Raises Unreadable past a limit, or at a link out of the folder."""
        if self.folder is None:
            return {FILE_NAME: self.file}
        files, size = {}, 0
        try:
            for count, (path, status) in enumerate(_walk(self.folder, (self.folder.resolve(),)), 1):
                if stat.S_ISREG(status.st_mode):
                    files[path.relative_to(self.folder).as_posix()] = path
                    size += status.st_size
                if size > MAX_FOLDER_BYTES:
                    raise Unreadable(TOO_LARGE)
                if count > MAX_ENTRIES:
                    raise Unreadable(f"The folder holds more than {MAX_ENTRIES:,} files and folders. {_OWN_FOLDER}")
        except OSError as error:
            raise cannot_read(error) from None
        return dict(sorted(files.items()))


def _walk(folder: Path, above: tuple[Path, ...]) -> Iterator[tuple[Path, os.stat_result]]:
    """`above` has the real paths of the folders that lead here, the workflow's own first."""
    if len(above) > MAX_FOLDER_DEPTH:
        raise Unreadable(f"The folder is nested more than {MAX_FOLDER_DEPTH} deep. {_OWN_FOLDER}")
    for path in folder.iterdir():
        if path.name in IGNORED:
            continue
        real = Path(os.path.realpath(path))
        if not real.is_relative_to(above[0]):
            raise Unreadable(f"The link {code(path.name)} in {folder} leaves the folder. Put a copy in its place.")
        if real in above or not os.path.exists(real):
            raise Unreadable(f"The link {code(path.name)} in {folder} is broken or goes in a circle. Remove it.")
        status = path.stat()
        yield path, status
        if stat.S_ISDIR(status.st_mode):
            yield from _walk(path, (*above, real))
        elif not stat.S_ISREG(status.st_mode):
            raise Unreadable(f"{code(path.name)} in {folder} is not an ordinary file. Remove it.")


def read_text(path: Path) -> str:
    try:
        status = path.stat()
        if not stat.S_ISREG(status.st_mode):
            raise Unreadable(f"{code(path.name)} is not an ordinary file. Save the text in one.")
        if status.st_size > MAX_TEXT_BYTES:
            raise Unreadable(f"{code(path.name)} is larger than 1 MB. Move long text to other files in the folder.")
        return path.read_text("utf-8-sig")
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise Unreadable(f"{code(path.name)} is not UTF-8 text. Save it again with the encoding UTF-8.", line) from None
    except OSError as error:
        raise cannot_read(error) from None
    except ValueError:
        raise Unreadable("The path has a character that no file name can have. Check its spelling.") from None


def cannot_read(error: OSError) -> Unreadable:
    remedy = "Check its permissions." if isinstance(error, PermissionError) else "Check the path."
    return Unreadable(f"Can't read {error.filename or 'the file'}: {error.strerror or error}. {remedy}")
