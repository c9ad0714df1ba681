"""`write_file`, which replaces nothing that the model has not seen."""

import asyncio
import contextlib
from pathlib import Path

from handrail.llm.messages import ToolSpec
from handrail.tools.masked_file import Knowledge, MaskedFile, without_numbers
from handrail.tools.paths import FileTool, file_errors, printable
from handrail.tools.textfile import load_document, placeholder_notice, replacing, require_valid_text, saved
from handrail.tools.tool import Access, Arguments, CallContext, ToolError, ToolOutput, Writes
from handrail.workspace.touches import COMPLETE, noting

_UNSEEN: dict[Knowledge, str] = {
    "unread": "exists, and you have not read it. Read it with read_file, and write once you have the result",
    "changed": "has changed since you last saw it. Read it again with read_file, and keep those changes",
    "partial": "has lines that you have not seen. Read the rest with read_file",
}


class WriteArguments(Arguments):
    path: str
    content: str


class WriteFile(FileTool[WriteArguments]):
    name = "write_file"
    description = "Create a file, with its folders, or replace all of one that you have read."
    guided_description = "Write a file. The path must start with $RUN_DIR/."
    arguments = WriteArguments

    async def permit(self, arguments: WriteArguments, context: CallContext) -> None:
        """An agent that may not read files can't look first, so a person decides."""
        if context.caller is None or context.caller.may_call("read_file"):
            return
        with file_errors(arguments.path):
            path = self._paths.writable(arguments.path, context.access)
            old = await asyncio.to_thread(_present, path, arguments.path, context.access)
        if _knowledge(path, old, arguments, context) != "whole":
            prompt = "Replace this file? The agent may not read files, so it has not seen what would be lost."
            await context.require("overwrite", scope=self.name, prompt=prompt, detail=arguments.path)

    async def run(self, arguments: WriteArguments, context: CallContext) -> ToolOutput:
        # `permit` has dealt with an agent that may not read, and a `tool` stage replaces what its workflow names.
        may_read = bool(context.caller and context.caller.may_call("read_file"))
        with file_errors(arguments.path):
            return await asyncio.to_thread(self._write, arguments, context, may_read)

    def writes(self, arguments: WriteArguments, access: Access) -> Writes:
        with file_errors(arguments.path):
            return Writes((self._target(arguments, access),))

    def narrow(self, access: Access) -> ToolSpec | None:
        if access.write_workspace:
            return self.spec()
        return self.short_spec() if access.run_dir and access.write_run_dir else None

    def _target(self, arguments: WriteArguments, access: Access) -> Path:
        require_valid_text(arguments.content)
        path = self._paths.writable(given := arguments.path, access)
        if given.endswith("/"):
            raise ToolError("not_a_file", f"{given} names a folder. Name a file; its folders are made for it.")
        return path

    def _write(self, arguments: WriteArguments, context: CallContext, may_read: bool) -> ToolOutput:
        given, access = arguments.path, context.access
        with (
            noting(access.touch_log, COMPLETE),
            replacing(path := self._target(arguments, access), given, access, create=True) as write,
        ):
            old = _present(path, given, access)
            if not old.is_utf8:
                advice = "Use edit_file, which keeps its other bytes, or convert it with run_command first."
                raise ToolError("encoding", f"Not written: {given} is not UTF-8, and this would damage it. {advice}")
            if may_read and (knowledge := _knowledge(path, old, arguments, context)) != "whole":
                message = f"Not written: {given} {_UNSEEN[knowledge]}. Or change a part with edit_file."
                raise ToolError("not_read", message)
            if context.caller:
                _require_no_loss(old, arguments)
            if ambiguous := old.ambiguous_placeholders:
                cause = f"{given} holds both a secret and the very text {ambiguous[0]}"
                raise ToolError("secret", f"Not written: {cause}, and they can't be told apart. Use edit_file.")
            text = old.with_stand_ins(arguments.content)
            notice = placeholder_notice(old, text, text, given, context)
            data = old.encoded(old.with_own_line_ends(text) if context.caller else text)
            write(data)
        return saved(f"Wrote {len(data):,} bytes to {given}.{notice}", path, data, access)


def _present(path: Path, given: str, access: Access) -> MaskedFile:
    """A file that is not there yet is like an empty one."""
    with contextlib.suppress(FileNotFoundError):
        return load_document(path, given, access)
    return MaskedFile(b"", {})


def _knowledge(path: Path, old: MaskedFile, arguments: WriteArguments, context: CallContext) -> Knowledge:
    assert context.caller is not None
    if not old.text or old.shown == arguments.content:
        return "whole"
    return context.caller.files.knowledge(printable(str(path)), old.fingerprint, context.reply_seq)


def _require_no_loss(old: MaskedFile, arguments: WriteArguments) -> None:
    """Refuse content that would lose a secret that `read_file` hid, or that has the line numbers it added."""
    if missing := old.secrets_missing_from(old.with_stand_ins(arguments.content)):
        advice = "Keep the placeholder, which is written as the real value. To remove a secret, use edit_file."
        raise ToolError("secret", f"Not written: {arguments.path} would lose the secret {missing[0]}. {advice}")
    bare = without_numbers(arguments.content, 1)
    if bare and old.text and without_numbers(old.text) is None and set(bare.split("\n")) & set(old.shown.split("\n")):
        advice = "Send the lines without them. To number the lines on purpose, use run_command."
        raise ToolError("bad_arguments", f"Not written: the content still has read_file's line numbers. {advice}")
