"""Having a model propose checks and reviews for an imported procedure. It can add those, and change nothing else."""

import asyncio
import re
import subprocess
import tempfile
from collections.abc import Sequence
from contextlib import aclosing
from dataclasses import replace
from pathlib import Path

from handrail.authoring.importers.draft import ImportedWorkflow, document
from handrail.base.events import Event
from handrail.base.prompts import Prompts
from handrail.base.text import clip_tokens
from handrail.chat.agent import Agent, Chat
from handrail.chat.loop import get_answer
from handrail.chat.thread import Threads
from handrail.llm.model import Model
from handrail.store.journal import Journal
from handrail.store.store import Store
from handrail.tools.tool import Access, Arguments, CallContext, Tool, ToolError, ToolOutput
from handrail.workflow.document import read_document
from handrail.workflow.hints import code, listing
from handrail.workflow.kinds import GatedStage
from handrail.workflow.parts import as_json
from handrail.workflow.problems import Findings

MAX_ROUNDS = 4

_NEVER_FAILS = re.compile(r"(^|\|\|)\s*(true|:|exit 0|(echo|printf)\b[^;&|]*)\s*$")


class Gate(Arguments):
    stage: str
    checks: tuple[str, ...] = ()
    review_prompt: str | None = None


class _Proposal(Arguments):
    gates: tuple[Gate, ...]


async def refine(draft: ImportedWorkflow, model: Model, prompts: Prompts) -> tuple[ImportedWorkflow, Sequence[Gate]]:
    """The draft with the gates added, and those gates. Raises `ModelError` if the model gives no valid proposal."""
    workflow = draft.load().require()
    share, stages = model.context_tokens // 4, [it for it in workflow.stages if isinstance(it, GatedStage)]
    task = prompts.render(
        "refine",
        description=clip_tokens(workflow.description, share // 4),
        body=clip_tokens(workflow.body, share // 2),
        files=list(draft.files)[:100],
        stages={
            stage.id: clip_tokens(f"{stage.goal}\n{stage.instructions or ''}".strip(), share // len(workflow.stages))
            for stage in stages
        },
    )
    tool = _Propose(draft, [stage.id for stage in stages])
    threads = Threads()

    def fold(events: list[Event], _: int | None) -> None:
        for event in events:
            threads.apply(event)

    # The loop needs a log. This is nobody's conversation, so the log is kept out of the data folder.
    with tempfile.TemporaryDirectory(prefix="handrail-refine-") as scratch:
        async with aclosing(Store(Path(scratch))) as store:
            await store.catalogue.create("refine", Path(scratch), None)
            chat = Chat(Journal(store, "refine", 0, fold), threads, prompts, lambda *_: None)
            agent = Agent("refine", model, model, "", [], Access(Path(scratch), write_workspace=False))
            proposal = await get_answer(chat, agent, task, tool, MAX_ROUNDS)
    assert proposal is not None
    gates = [gate for gate in proposal.gates if gate.checks or (gate.review_prompt or "").strip()]
    return _with_gates(draft, gates), gates


def _with_gates(draft: ImportedWorkflow, gates: Sequence[Gate]) -> ImportedWorkflow:
    written, body = read_document(draft.text, Findings())
    head = as_json(written)
    stages = {stage["id"]: stage for stage in head["stages"]}
    for gate in gates:
        added = {"checks": list(gate.checks), "review_prompt": (gate.review_prompt or "").strip()}
        stages[gate.stage] |= {key: value for key, value in added.items() if value}
    return replace(draft, text=document(head, body))


class _Propose(Tool[_Proposal]):
    name = "propose_gates"
    description = "Give the checks and reviews to add, with at most one entry for a stage."
    arguments = _Proposal

    def __init__(self, draft: ImportedWorkflow, stages: list[str]) -> None:
        self._draft = draft
        self._stages = stages
        text = {"type": "string"}
        fields = {"stage": {**text, "enum": stages}, "checks": {"type": "array", "items": text}, "review_prompt": text}
        gates = {"type": "array", "items": {"type": "object", "properties": fields, "required": ["stage"]}}
        self.parameters = {"type": "object", "properties": {"gates": gates}, "required": ["gates"]}

    async def run(self, arguments: _Proposal, context: CallContext) -> ToolOutput:
        named = [gate.stage for gate in arguments.gates]
        if len(set(named) & set(self._stages)) < len(named):
            raise ToolError("bad_arguments", f"Name each stage at most once, out of {listing(self._stages)}.")
        if problems := _with_gates(self._draft, arguments.gates).load().problems:
            raise ToolError("bad_arguments", "\n".join(problem.message for problem in problems))
        for check in (check for gate in arguments.gates for check in gate.checks):
            if _NEVER_FAILS.search(check):
                raise ToolError("bad_arguments", f"The check {code(check)} can't fail. Leave it out.")
            # With -n, the shell reads commands and runs none.
            read = await asyncio.to_thread(subprocess.run, ["bash", "-n"], input=check.encode(), capture_output=True)
            if read.returncode:
                raise ToolError("bad_arguments", f"The check {code(check)} is not valid shell. Mend it.")
        return ToolOutput("Recorded.")
