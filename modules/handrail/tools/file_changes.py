"""What `write_file` and `edit_file` share."""

from pathlib import Path

from handrail.base.text import PLACEHOLDER, encodable
from handrail.tools.masked_file import MAX_DOCUMENT_BYTES, MaskedFile
from handrail.tools.paths import printable
from handrail.tools.seen_files import FileSeen
from handrail.tools.textfile import open_text
from handrail.tools.tool import Access, CallContext, ToolError, ToolOutput


def load_document(path: Path, given: str, access: Access) -> MaskedFile:
    with open_text(path, given, exact=access.confined) as file:
        data = file.read(MAX_DOCUMENT_BYTES + 1)
    if len(data) > MAX_DOCUMENT_BYTES:
        raise ToolError("too_large", f"{given} is over {MAX_DOCUMENT_BYTES:,} bytes. Change it with run_command.")
    return MaskedFile(data, access.masked_by_line)


def require_valid_text(text: str) -> None:
    if encodable(text) != text:
        raise ToolError("bad_arguments", "The text holds half of a surrogate pair. Send it again.")


def placeholder_notice(old: MaskedFile, added: str, result: str, given: str, context: CallContext) -> str:
    """A sentence about a placeholder in `added` that stays mere text, since no secret is copied from file to file.

    `result` is the file's whole new text. Raises `ToolError` where the placeholder would take the place of real data.
    """
    stray = [found for found in PLACEHOLDER.finditer(added) if found[0] not in old.text]
    if stray and (missing := old.secrets_missing_from(result)):
        cause = f"{stray[0][0]} is no secret of {given}, and would take the place of {missing[0]}"
        raise ToolError("secret", f"Not written: {cause}. Read the file again, and keep its own placeholders.")
    known = context.access.masked_by_line
    name = next((found[0] for found in stray if found[1] in known), None)
    if name and context.caller is None:
        advice = "Copy the secret in a `command` stage."
        raise ToolError("secret", f"Not written: {given} would get the text {name}, and not the secret. {advice}")
    return f" {name} was written as text: only run_command can copy a secret to another file." if name else ""


def saved(text: str, path: Path, data: bytes, access: Access, *, edited: MaskedFile | None = None) -> ToolOutput:
    """The outcome of a call that left `data` in the file."""
    fingerprint = MaskedFile(data, access.masked_by_line).fingerprint
    before = edited.fingerprint if edited else None
    return ToolOutput(text, seen=FileSeen(path=printable(str(path)), fingerprint=fingerprint, edited_from=before))
