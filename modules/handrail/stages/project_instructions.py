"""Giving a project's instructions to agents and reviewers, cut to fit each one's window."""

import asyncio
from collections.abc import Iterable, Sequence

from handrail.base.events import MAIN, Fact, Notice
from handrail.base.text import fair_share, mask
from handrail.chat.agent import Plugin
from handrail.chat.events import MessageAdded
from handrail.llm.messages import UserMessage
from handrail.llm.model import Model
from handrail.run.state import Run
from handrail.stages.context import RunContext
from handrail.stages.instructions import MAX_BYTES, InstructionFile, InstructionsRead, read_instructions

_SHARE_OF_WINDOW = 8
_BYTES_PER_TOKEN = 3


class ProjectInstructions(Plugin):
    """A section of the system prompt. It has the copy that `run` started with or, with no run, the latest."""

    def __init__(self, context: RunContext, model: Model, run: Run | None = None, *, reviewer: bool = False) -> None:
        self._context = context
        self._model = model
        self._run = run
        self._reviewer = reviewer

    async def instructions(self) -> str:
        context, log = self._context, self._context.instructions
        if not (files := log.at_start[self._run.first_id] if self._run else log.latest):
            return ""
        text, notices = _render(context, files, self._model, reviewer=self._reviewer)
        await context.chat.journal.decide(lambda: _not_yet_told(context, notices))
        return text


async def reread_instructions(context: RunContext) -> None:
    """Log the files if they have changed. The chat's system prompt is fixed, so a change reaches it as a message."""
    home, journal, log = context.settings.home, context.chat.journal, context.instructions
    found, notices = await asyncio.to_thread(
        read_instructions, context.workspace, home, confined=context.confined, hidden=context.hidden_test_folders()
    )
    # The logged copy has its secrets masked, and must compare equal.
    files = tuple(InstructionFile(path=it.path, text=mask(it.text, journal.secrets)) for it in found)
    facts: list[Fact] = []
    if files != log.latest:
        facts.append(InstructionsRead(files=files))
        has_prompt = context.chat.threads[MAIN].prompt is not None
        if has_prompt or log.at_start:
            changed = ", ".join(sorted({it.path for it in set(files) ^ set(log.latest)}))
            facts.append(Notice(text=f"The project's instructions have changed, and were read again: {changed}."))
        if has_prompt:
            text, cuts = _render(context, files, context.model(), changed=True)
            facts.append(MessageAdded(message=UserMessage(text=text, origin="handrail")))
            notices += cuts
    if facts or notices:
        await journal.decide(lambda: [*facts, *_not_yet_told(context, notices)])


def _render(
    context: RunContext,
    files: Sequence[InstructionFile],
    model: Model,
    *,
    reviewer: bool = False,
    changed: bool = False,
) -> tuple[str, list[str]]:
    """The section of the prompt, and a notice for each file that was cut."""
    room = min(model.context_tokens // _SHARE_OF_WINDOW * _BYTES_PER_TOKEN, MAX_BYTES)
    why = f"the limit of {MAX_BYTES:,} bytes" if room == MAX_BYTES else f"the window of {model.name}"
    # So that a huge file at the root can't push out the nearest.
    most = fair_share([len(it.text.encode()) for it in files], room)
    shown, notices = [], []
    for file in files:
        head = _head(file.text, most)
        shown.append({"path": file.path, "text": head, "cut": head != file.text})
        if head != file.text:
            notices.append(f"{file.path} is too long for {why}, so only its first {len(head):,} characters are used.")
    return context.chat.prompts.render("project-instructions", files=shown, reviewer=reviewer, changed=changed), notices


def _head(text: str, size: int) -> str:
    """At most `size` bytes. It ends with a whole line, unless that would lose more than half."""
    head = text.encode()[:size].decode(errors="ignore")
    end = head.rfind("\n")
    return head[:end] if head != text and end > len(head) // 2 else head


def _not_yet_told(context: RunContext, notices: Iterable[str]) -> list[Fact]:
    return [Notice(text=text) for text in dict.fromkeys(notices) if text not in context.instructions.notices]
