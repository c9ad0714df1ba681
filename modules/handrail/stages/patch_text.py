"""A file's patch as text with its secrets masked, for a person or a model to read."""

import asyncio
import re
from collections.abc import Mapping, Sequence

from handrail.base.secret_files import is_env_file
from handrail.base.text import mask, plain, secret_lines, with_secrets
from handrail.stages.context import RunContext
from handrail.tools.env_files import values_in
from handrail.workspace.checkpoints import Checkpoints
from handrail.workspace.entries import Change
from handrail.workspace.patches import FilePatch

_KEY_BODY = re.compile(rb"-----BEGIN [A-Z0-9 ]{0,20}PRIVATE KEY(?: BLOCK)?-----([\w\s+/=:,\\-]{1,20000}?)-----END")


def secrets_in(checkpoints: Checkpoints, changes: Sequence[Change], known: Mapping[str, str]) -> dict[str, str]:
    """The `known` secrets and those in either version of these files, split into lines as a patch shows them."""
    found = list[tuple[str, str]]()
    for path, *versions in changes:
        for data in (checkpoints.read(it) for it in versions if it and it.is_stored and not it.is_folder):
            found += (("PRIVATE_KEY", line.decode()) for it in _KEY_BODY.findall(data) for line in _lines_of(it))
            if is_env_file(path):
                found += ((it.name, it.to_mask()) for it in values_in(data.decode(errors="replace")).secrets)
    return secret_lines(with_secrets(known, found))


async def secrets_for(context: RunContext, changes: Sequence[Change]) -> dict[str, str]:
    """What to mask in the patches of these changes, within a running conversation."""
    return await asyncio.to_thread(secrets_in, context.checkpoints, changes, await context.chat.find_secrets())


def _lines_of(key: bytes) -> list[bytes]:
    return re.findall(rb"[A-Za-z0-9+/=]{16,}", key.replace(b"\\n", b" "))


def masked_parts(patch: FilePatch, secrets: Mapping[str, str]) -> tuple[str, str]:
    """The patch's header and its hunks, masked with what `secrets_in` gives. A binary file has no hunks."""
    header, start, rest = patch.data.partition(b"\nGIT binary patch\n" if patch.binary else b"\n@@ ")
    hunks = b"" if patch.binary else start + rest
    return mask(header.decode(errors="replace"), secrets), mask(hunks.decode(errors="replace"), secrets)


def readable(patch: FilePatch, secrets: Mapping[str, str]) -> str:
    """The masked patch for a prompt, with no character that could begin a line or hide one."""
    text = re.sub(r"(?m)^index .*\n", "", "".join(masked_parts(patch, secrets)) + "\nBinary file\n" * patch.binary)
    return plain(text.replace("\r", "\\r").replace("\u2028", "\\u2028").replace("\u2029", "\\u2029"))
