"""A change to an environment, as a person is shown it: packages by name and version, then each other file.

A file is folded into its package's line only if it looks installed with it. The agent could have forged the package's
own records too, so what runs without being imported is never folded, and nor is an upgrade of only a few files.
"""

import base64
import csv
import difflib
import json
import re
import stat
from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from posixpath import basename, dirname, normpath
from typing import NamedTuple

from handrail.base.secret_files import is_env_file
from handrail.base.text import clip, counted, first_few, one_line
from handrail.suite.environment_copies import Copies
from handrail.workspace.entries import shown
from handrail.workspace.mirror import Stamp

_MAX_NAMED, _MAX_DIFF_BYTES, _ROOM_FOR_ONE, _ROOM_FOR_ALL = 200, 500_000, 4000, 40_000
_FEW = 5
_PYTHON_RECORD = re.compile(r"(.+/(?:site|dist)-packages)/([^/-]+)-([^/]+)\.dist-info/RECORD")
_NODE_PACKAGE = re.compile(r"((?:.+/)?node_modules/((?:@[^/]+/)?[^/.@][^/]*))/")
_INSTALL_MARKS = (".package-lock.json", ".modules.yaml", ".yarn-integrity", ".yarn-state.yml")
"""Node's package managers write one of these in `node_modules` when they have finished."""
_SETTLING_NS, _UNPACKING_NS = 50_000_000, 5_000_000_000
"""How long after its package.json a package's last file may be written: without one of those marks, and with."""
_RUNS_UNASKED = re.compile(r"(\.pth|-packages/((site|user)customize\b.*|conftest\.py)|/bin/python[^/]*|/pyvenv\.cfg)\Z")


class Side(NamedTuple):
    """An environment at one moment."""

    stamps: Mapping[str, Stamp]
    ids: Mapping[str, str]
    """Of the content of the files in question, where it is known."""
    copies: Copies

    def read(self, path: str) -> bytes | None:
        return self.copies.read([name]).get(name) if (name := self.ids.get(path)) else None


class _Package(NamedTuple):
    name: str
    version: str
    files: set[str]
    altered: set[str]
    """Its files that don't look as its installer left them."""
    remark: str = ""


def describe(was: Side, now: Side, paths: Sequence[str]) -> str:
    old, new = (dict([*_python_packages(side, paths), *_node_packages(side, paths)]) for side in (was, now))
    lines, others = list[str](), set(paths)
    altered = {path: it.name for it in new.values() for path in it.altered}
    for place in sorted(old.keys() | new.keys()):
        before, after = old.get(place), new.get(place)
        if not (before and after and before.version == after.version):
            line, folded = _package_change(before, after, was, now, paths=others)
            lines.append(line)
            others -= folded
    parts = ["\n".join(["Packages:", *lines])] if lines else []
    if others:
        parts.append("\n".join(["Other files:" if lines else "Files:", *_files(was, now, others, altered)]))
    return "\n\n".join(parts)


def _package_change(
    before: _Package | None, after: _Package | None, was: Side, now: Side, paths: set[str]
) -> tuple[str, set[str]]:
    """Its line, and the paths that this line stands for."""
    had, has = (it.files if it else set[str]() for it in (before, after))
    gone = {path for path in had if path not in now.stamps}
    written = {path for path in has if (path in had or path not in was.stamps) and not _RUNS_UNASKED.search(path)}
    folded = (gone | written) & paths
    if before and after:
        what = f"changed {after.name} from {before.version} to {after.version}{after.remark}"
        if len(code := {path for path in folded if ".dist-info/" not in path}) <= _FEW:
            folded -= code
    elif after:
        what = f"added {after.name} {after.version}{after.remark}"
    else:
        assert before
        what = f"removed {before.name} {before.version}"
    return f"- {shown(one_line(what, 300))} ({counted(len(folded), 'file')})", folded


def _python_packages(side: Side, paths: Sequence[str]) -> Iterator[tuple[str, _Package]]:
    """Those whose RECORD is among the paths, each with the files that match that record."""
    for found in filter(None, map(_PYTHON_RECORD.fullmatch, paths)):
        if (record := side.read(found[0])) is None:
            continue
        site, name, version = found.groups()
        recorded = {normpath(f"{site}/{path}"): digest for path, digest in _recorded(record) if digest}
        files = {found[0], *(path for path, digest in recorded.items() if side.ids.get(path) == digest)}
        tops = {it.removeprefix(f"{site}/").split("/")[0] for it in files if it.startswith(f"{site}/")}
        names = sorted({it.split(".")[0] for it in tops if not it.endswith((".dist-info", ".pth"))})
        remark = f", which installs {first_few(names, 8)}" if {*map(str.lower, names)} - {name.lower()} else ""
        if b"pytest11" in (side.read(f"{dirname(found[0])}/entry_points.txt") or b""):
            remark += ", a plugin that pytest loads by itself"
        yield (
            f"{site}/{name.lower()}",
            _Package(name, version, files, (recorded.keys() & side.ids.keys()) - files, remark),
        )


def _recorded(record: bytes) -> Iterator[tuple[str, str]]:
    """The paths in a RECORD, each with the id that its content should have."""
    for line in record.decode(errors="replace").splitlines():
        try:
            path, digest, _ = next(csv.reader([line]))
            yield path, base64.urlsafe_b64decode(digest.removeprefix("sha256=") + "==").hex()[:40]
        except (ValueError, csv.Error):
            continue


def _node_packages(side: Side, paths: Sequence[str]) -> Iterator[tuple[str, _Package]]:
    """Those whose package.json is among the paths, each with the files that were there when the install ended."""
    files = defaultdict[tuple[str, str], set[str]](set)
    for path in paths:
        if path in side.stamps and (found := _NODE_PACKAGE.match(path)):
            files[found[1], found[2]].add(path)
    for (folder, name), inside in files.items():
        try:
            version = str(json.loads(side.read(manifest := f"{folder}/package.json") or b"")["version"])
        except (ValueError, LookupError, TypeError, RecursionError):
            continue
        top = folder[: folder.index("node_modules/")] + "node_modules"
        marks = [side.stamps.get(f"{top}/{it}") for it in _INSTALL_MARKS]
        began = side.stamps[manifest].changed
        ended = min(max((it.changed for it in marks if it), default=began + _SETTLING_NS), began + _UNPACKING_NS)
        late = {path for path in inside if side.stamps[path].changed > ended}
        above = folder.rpartition("/node_modules/")[0].rpartition("node_modules/")[2]
        yield folder, _Package(name if above[:1] in ("", ".") else f"{above}'s {name}", version, inside - late, late)


def _files(was: Side, now: Side, paths: Collection[str], altered: Mapping[str, str]) -> Iterator[str]:
    """All the names come before any diff. Those that say most come first, so that a crowd of files can't bury them."""
    crowd = Counter(map(dirname, paths))

    def rank(path: str) -> tuple[bool, bool, int, str]:
        return (
            not _RUNS_UNASKED.search(path),
            not (path in altered or (path in was.stamps and path in now.stamps)),
            crowd[dirname(path)],
            path,
        )

    ranked = sorted(paths, key=rank)
    for path in ranked[:_MAX_NAMED]:
        how = "added" if path not in was.stamps else "changed" if path in now.stamps else "deleted"
        yield shown(f"- {how} {path}" + (f", which is not as {altered[path]} installed it" if path in altered else ""))
    if rest := Counter(map(dirname, ranked[_MAX_NAMED:])):
        folders = first_few([f"{shown(folder)}/ ({count:,})" for folder, count in rest.items()], 50)
        yield f"- and {rest.total():,} more that are not shown, in {folders}"
    room = _ROOM_FOR_ALL
    for path in ranked[:_MAX_NAMED]:
        if path in now.stamps and not path.endswith("/") and basename(path) not in _INSTALL_MARKS:
            if room <= 0:
                yield "\nThere is no room for the other files' diffs."
                return
            yield (diff := f"\n{clip(_diff(was, now, path), _ROOM_FOR_ONE)}")
            room -= len(diff)


def _diff(was: Side, now: Side, path: str) -> str:
    name, sides = shown(path), [side for side in (was, now) if path in side.stamps]
    if is_env_file(path):
        return f"{name}: not shown, since it may hold secrets."
    if any(side.stamps[path].size > _MAX_DIFF_BYTES for side in sides):
        return f"{name}: too large to show, at {now.stamps[path].size:,} bytes."
    old, new = (side.read(path) if path in side.stamps else b"" for side in (was, now))
    if new is None:
        return f"{name}: not shown, since it could not be read."
    if old is None:
        lines = ["It is binary."] if b"\0" in new else [f" {line}" for line in _lines(new)]
        return "\n".join([f"{name}, whole, since there is no copy of it as it was:", *lines])
    if stat.S_ISLNK(now.stamps[path].mode):
        return f"{name}: a link to {shown('.' + new.decode(errors='replace'))[1:]}"
    if b"\0" in old + new:
        return f"{name}: a binary file of {len(new):,} bytes."
    if old == new:
        return f"{name}: {'its mode is now ' + stat.filemode(now.stamps[path].mode) if len(sides) > 1 else 'empty'}."
    return "\n".join(difflib.unified_diff(_lines(old), _lines(new), f"a/{name}", f"b/{name}", lineterm=""))


def _lines(data: bytes) -> list[str]:
    """With control characters spelled out."""
    return [shown(f".{line.decode(errors='replace').expandtabs(4)}")[1:] for line in data.splitlines()]
