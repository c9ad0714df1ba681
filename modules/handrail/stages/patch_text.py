"""A file's patch as text for a model."""

import asyncio
import re
from collections.abc import Mapping, Sequence

from handrail.base.secret_files import is_env_file
from handrail.base.text import mask, plain, secret_lines, with_secrets
from handrail.stages.context import RunContext
from handrail.tools.env_files import values_in
from handrail.workspace.entries import Change
from handrail.workspace.patches import FilePatch

_KEY_BODY = re.compile(rb"-----BEGIN [A-Z0-9 ]{0,20}PRIVATE KEY(?: BLOCK)?-----([\w\s+/=:,\\-]{1,20000}?)-----END")


async def secrets_for(context: RunContext, changes: Sequence[Change]) -> dict[str, str]:
    """The conversation's secrets, and those in either version of these files: an old one is nowhere on disk."""

    def in_files() -> list[tuple[str, str]]:
        stored = ((it.path, entry) for it in changes for entry in (it.old, it.new) if entry and entry.is_stored)
        found = list[tuple[str, str]]()
        with context.checkpoints.reading() as objects:
            for path, entry in stored:
                data = objects.get(entry.id)
                found += (("PRIVATE_KEY", line.decode()) for it in _KEY_BODY.findall(data) for line in _lines_of(it))
                if is_env_file(path):
                    found += ((it.name, it.to_mask()) for it in values_in(data.decode(errors="replace")).secrets)
        return found

    return with_secrets(await context.chat.find_secrets(), await asyncio.to_thread(in_files) if changes else ())


def _lines_of(key: bytes) -> list[bytes]:
    return re.findall(rb"[A-Za-z0-9+/=]{16,}", key.replace(b"\\n", b" "))


def readable(patch: FilePatch, secrets: Mapping[str, str]) -> str:
    """Masked, and with no character that could begin a line or hide one. Binary content is left out."""
    data = patch.data.partition(b"\nGIT binary patch")[0] + b"\nBinary file\n" if patch.binary else patch.data
    text = mask(re.sub(r"(?m)^index .*\n", "", data.decode(errors="replace")), secret_lines(secrets))
    return plain(text.replace("\r", "\\r").replace("\u2028", "\\u2028").replace("\u2029", "\\u2029"))
