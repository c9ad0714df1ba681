"""Git's id for a file's content, worked out without git."""

import hashlib
import os
from contextlib import suppress
from pathlib import Path
from typing import BinaryIO

from handrail.workspace.descriptors import open_file
from handrail.workspace.entries import Entry, unstored_id

_CHUNK = 1 << 20


def blob_id(data: bytes) -> str:
    return hashlib.sha1(b"blob %d\0%s" % (len(data), data)).hexdigest()


def blob_id_of(file: BinaryIO, size: int) -> str:
    digest = hashlib.sha1(b"blob %d\0" % size)
    while chunk := file.read(_CHUNK):
        digest.update(chunk)
    return digest.hexdigest()


def unstored_blob_id(path: Path, entry: Entry) -> str | None:
    """For a file that was too large for its checkpoint. None unless it is still the very file that was seen."""
    with suppress(OSError), open_file(path, exact=True) as file:
        if unstored_id(os.fstat(file.fileno())) == entry.id:
            found = blob_id_of(file, entry.size)
            return found if unstored_id(os.fstat(file.fileno())) == entry.id else None
    return None
