"""Three-way merging of a workflow's folder, file by file."""

from dataclasses import dataclass

from handrail.authoring.editor.merging_lines import Side, merge_lines
from handrail.authoring.editor.merging_source import merge_source
from handrail.authoring.editor.text_files import check_folder, text_of
from handrail.base.errors import ConflictError, UsageError
from handrail.workflow.files import FILE_NAME
from handrail.workflow.folder import File, Files
from handrail.workflow.hints import listing


class OverlapError(ConflictError):
    """Two edits changed the same part of a file, and a person has to choose."""

    code = "overlap"


@dataclass(frozen=True)
class Merge:
    """The folder if my side wins each conflict, and if theirs does. Both have every change that is in no conflict."""

    mine: Files
    theirs: Files

    @property
    def conflicts(self) -> list[str]:
        return differing(self.mine, self.theirs)

    def settled(self, winner: Side | None) -> Files:
        if self.conflicts and winner is None:
            raise OverlapError(f"Another tab or program changed the same part of {listing(self.conflicts)}.")
        return self.theirs if winner == "theirs" else self.mine


def differing(one: Files, other: Files) -> list[str]:
    return sorted(path for path in one.keys() | other.keys() if one.get(path) != other.get(path))


def merge(base: Files, mine: Files, theirs: Files) -> Merge:
    if mine == base or theirs == base:
        both = theirs if mine == base else mine
        return Merge(both, both)
    merged = Merge({}, {})
    for path in sorted(mine.keys() | theirs.keys()):
        outcomes = _merge_file(path, base.get(path), mine.get(path), theirs.get(path))
        for files, file in zip((merged.mine, merged.theirs), outcomes, strict=True):
            if file:
                files[path] = file
    try:
        check_folder(merged.mine)
        check_folder(merged.theirs)
    except UsageError:
        # As when one side made a file, and the other a folder of that name.
        return Merge(mine, theirs)
    return merged


def _merge_file(
    path: str, base: File | None, mine: File | None, theirs: File | None
) -> tuple[File | None, File | None]:
    if mine in (base, theirs):
        return theirs, theirs
    if theirs == base:
        return mine, mine
    if not (base and mine and theirs):
        return mine, theirs
    is_executable = theirs.is_executable if mine.is_executable == base.is_executable else mine.is_executable
    first, second = _merge_content(path, base, mine, theirs)
    return File(first, is_executable), File(second, is_executable)


def _merge_content(path: str, base: File, mine: File, theirs: File) -> tuple[bytes, bytes]:
    if mine.content in (base.content, theirs.content):
        return theirs.content, theirs.content
    if theirs.content == base.content:
        return mine.content, mine.content
    old, own, other = map(text_of, (base, mine, theirs))
    if old is None or own is None or other is None:
        return mine.content, theirs.content
    if path == FILE_NAME:
        first, second = merge_source(old, own, other)
    else:
        first, second = merge_lines(old, own, other, "mine"), merge_lines(old, own, other, "theirs")
    return first.encode(), second.encode()
