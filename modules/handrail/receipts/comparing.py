"""How the files of a checkout differ from those that a run ended on."""

import os
from collections.abc import Iterator
from typing import Literal, NamedTuple

from handrail.receipts.checkout import Checkout
from handrail.receipts.listing import LINK, Hint, Listing, digest_of, is_under, split, unpack
from handrail.receipts.statement import Files
from handrail.workspace.entries import shown

How = Literal["changed", "added", "deleted", "mode", "submodule"]


class Difference(NamedTuple):
    path: str
    """As people are shown it. `.` if the digest differs, and no file could be named."""
    how: How


def differences(files: Files, checkout: Checkout) -> list[Difference]:
    """The checkout's own list is left as it is, since a rerun goes by it, and the receipt may be a stranger's."""
    borrowed, here = tuple(os.fsencode(it) + b"/" for it in files.borrowed), dict(checkout.files)
    for path in checkout.untracked:
        if (path + b"/").startswith(borrowed):
            here.pop(path, None)
    if not (files.submodules or checkout.submodules) and digest_of(here) == files.digest:
        return []
    hints, submodules = unpack(files.names), {os.fsencode(it.path): it for it in files.submodules}
    parts, wanted = split(here, submodules), {b"": files.digest}
    found, skipped = list[tuple[bytes, How]](), list[bytes]()
    for path, it in submodules.items():
        commit = checkout.submodules.get(path)
        if it.digest and parts[path]:
            wanted[path] = it.digest
            is_same = commit in (None, it.commit) or not it.is_clean
        else:
            is_inner = commit is None and any(is_under(path, outer) and not parts[outer] for outer in skipped)
            is_same = it.is_clean and (commit == it.commit or is_inner)
            skipped.append(path)
        found += [] if is_same else [(path, "submodule")]
    starts = tuple(it + b"/" for it in skipped)
    found += [(it, "added") for it in checkout.submodules.keys() - submodules.keys() if not it.startswith(starts)]
    if skipped:
        hints = {path: it for path, it in hints.items() if not path.startswith(starts)}
        here = {path: it for path, it in here.items() if not path.startswith(starts)}
    found += _by_name(hints, here, checkout)
    if not found:
        parts = split(here, submodules)
        found = [(path or b".", "changed") for path, digest in wanted.items() if digest_of(parts[path]) != digest]
    return [Difference(shown(f"./{os.fsdecode(path)}").removeprefix("./"), how) for path, how in sorted(found)]


def _by_name(hints: dict[bytes, Hint], here: Listing, checkout: Checkout) -> Iterator[tuple[bytes, How]]:
    """A file that seems to differ is read, since the index may hold it filtered. `here` gets the entry that fits."""
    yield from ((path, "added") for path in here.keys() - hints.keys())
    for path, hint in hints.items():
        if here.get(path, b"").startswith(hint.start):
            continue
        if not (read := checkout.read(path, hint.as_written)):
            yield path, "changed" if path in here else "deleted"
        elif fitting := next((it for it in read if it.startswith(hint.start)), None):
            here[path] = fitting
        else:
            is_same_content = any(it[7:].startswith(hint.start[7:]) for it in read)
            yield path, "mode" if is_same_content and LINK not in (hint.start[:6], read[0][:6]) else "changed"
