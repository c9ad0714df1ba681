"""Crates and Go modules that the agent downloaded, for a view, which has nothing else of the agent's home.

Only an archive that a lock file in the view names is taken, and only if it has the checksum that the lock file gives.
It is unpacked afresh, since the agent could have changed what it unpacked itself.
"""

import contextlib
import hashlib
import os
import re
import stat
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from handrail.workspace.descriptors import children, open_file
from handrail.workspace.entries import Entry
from handrail.workspace.mirror import Given, make
from handrail.workspace.view import View

CRATES, MODULES = ".cargo/registry", "go/pkg/mod"

_MAX_BYTES = 500_000_000
_CRATE = re.compile(
    r'^name = "([\w-]+)"\nversion = "([\w.+-]+)"\nsource = "(?:registry|sparse)\+.*\nchecksum = "(\w{64})"', re.M | re.A
)
_MODULE = re.compile(r"^(\w[\w.~-]*(?:/[\w~-][\w.~-]*)*) (v[\w.+-]+)(/go\.mod)? h1:", re.M | re.A)


class Stores(NamedTuple):
    """The real folders that hold one kind of download."""

    user: str | None
    agent: Sequence[str]


def lock_files(view: View, workspace: str, name: str) -> str:
    """The text of all the files of this name in the view."""
    found = []
    for path in (it for it in (*view.files, *view.lent) if os.path.basename(it) == name):
        item = view.files.get(path)
        if isinstance(item, Entry) and view.checkpoints:
            found.append(view.checkpoints.read(item))
        elif isinstance(item, Given):
            found.append(item.data)
        elif path in view.restored:
            found += [it.file.data for it in [view.restored[path]] if it]
        else:
            found.append(_read(f"{workspace}/{path}") or b"")
    return b"\n".join(found).decode(errors="replace").replace("\r\n", "\n")


def gather_crates(lock: str, stores: Stores, target: str, *, can_unpack: bool) -> bool:
    """Make `target` a registry of the locked crates, unless the user's own will do. Returns whether it did.

    Without `can_unpack`, the user's is read-only.
    """
    crates = sorted(set(_CRATE.findall(lock)))
    users, agents = (list(_registries(it)) for it in (filter(None, [stores.user]), stores.agent))

    def has(registries: list[tuple[str, str]], part: str, file: str) -> bool:
        return any(os.path.lexists(f"{store}/{part}/{registry}/{file}") for store, registry in registries)

    def is_lacking(name: str, version: str) -> bool:
        if has(users, "cache", archive := f"{name}-{version}.crate"):
            return not (can_unpack or has(users, "src", f"{name}-{version}"))
        return has(agents, "cache", archive)

    if not any(is_lacking(name, version) for name, version, _ in crates):
        return False
    # Of two files for one place, the first stays, which is the user's.
    for store, registry in (*users, *agents):
        _copy(store, target, f"index/{registry}/config.json")
    for name in sorted({name for name, _, _ in crates}):
        locked = {version: checksum for other, version, checksum in crates if other == name}
        for store, registry in (*users, *agents):
            entry = f"index/{registry}/.cache/{_index_path(name.lower())}"
            if all(it.encode() in (_read(f"{store}/{entry}") or b"") for it in locked.values()):
                _copy(store, target, entry)
            for version, checksum in locked.items():
                _copy(store, target, f"cache/{registry}/{name}-{version}.crate", checksum)
    return True


def gather_modules(sums: str, stores: Stores, target: str) -> bool:
    """Make `target` a module proxy with those that only the agent has. Go checks what it takes from a proxy."""
    found = False
    for module, version, only_mod in _MODULE.findall(sums):
        stem = re.sub("[A-Z]", lambda it: f"!{it[0].lower()}", f"{module}/@v/{version}")
        name = stem + (".mod" if only_mod else ".zip")
        if not (stores.user and os.path.exists(f"{stores.user}/cache/download/{name}")):
            found |= any(_copy(f"{store}/cache/download", target, name) for store in stores.agent)
    return found


def _registries(stores: Iterable[str]) -> Iterator[tuple[str, str]]:
    for store in stores:
        names = set[str]()
        for part in ("cache", "index"):
            with contextlib.suppress(OSError):
                names |= {it.name for it in children(f"{store}/{part}", exact=True, limit=20) if it.folder}
        yield from ((store, name) for name in sorted(names))


def _index_path(name: str) -> str:
    return {1: "1", 2: "2", 3: f"3/{name[0]}"}.get(len(name), f"{name[:2]}/{name[2:4]}") + f"/{name}"


def _copy(store: str, target: str, name: str, checksum: str | None = None) -> bool:
    """Returns whether the file was copied. One that is there already stays."""
    if Path(target, name).exists() or (data := _read(f"{store}/{name}")) is None:
        return False
    if checksum and hashlib.sha256(data).hexdigest() != checksum:
        return False
    make(f"{target}/{name}", Given(stat.S_IFREG | 0o644, data))
    return True


def _read(path: str) -> bytes | None:
    with contextlib.suppress(OSError), open_file(path, exact=True) as file:
        return file.read(_MAX_BYTES) if os.fstat(file.fileno()).st_size <= _MAX_BYTES else None
    return None
