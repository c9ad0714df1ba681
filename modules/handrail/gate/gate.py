"""The way out of a stage: protected files, checks, the reviewer, then a person.

The gate does the work that `rules.next_step` asks for and logs each result as it comes. So when the same report is
taken up again, after a crash or a sign-off, what it has passed is not repeated.
"""

import json
from dataclasses import replace
from typing import Literal

from handrail.base.errors import BusyError, HandrailError, QuotaError, StoreError
from handrail.base.events import Fact
from handrail.base.requests import Ask
from handrail.base.text import clip, mask
from handrail.chat.calls import failure
from handrail.chat.events import MessageAdded
from handrail.gate.reviewer import review
from handrail.llm.messages import UserMessage
from handrail.run import rules
from handrail.run.events import CheckRan, SignedOff
from handrail.run.fold import preview
from handrail.run.state import Attempt, Visit
from handrail.stages.brief import brief, mark_of
from handrail.stages.context import RunContext
from handrail.stages.done_before import done_ahead
from handrail.stages.survey import broken_protection
from handrail.tools.tool import CallContext, DeferredOutput, ToolError, ToolOutput
from handrail.workflow.kinds import AgentStage

_CHECK_OUTPUT = 12_000


def _sign_off_key(attempt: Attempt) -> str:
    return f"{attempt.key}:sign-off"


class Gate:
    """One passage of the current report. Each step returns None to go on, or the decision that ends the call."""

    def __init__(self, context: RunContext, call: CallContext) -> None:
        """`context` is focused on the visit that reports."""
        self._context = context
        self._call = call
        self._commit = context.commit

    async def pass_through(self) -> DeferredOutput:
        steps = {"checks": self._check, "review": self._review, "approval": self._approve}
        verdict = await self._protect()
        while verdict is None:
            step = rules.next_step(self._context.run, self._context.visit)
            verdict = await steps[step]() if step else self._leave
        return verdict

    async def _protect(self) -> DeferredOutput | None:
        broken = await broken_protection(self._context, self._context.run, self._context.visit)
        if not broken:
            return None
        files = clip("\n".join(broken), 2000)
        return self._refuse("protect", f"Protected files differ from when the stage began. Put them back:\n{files}")

    async def _check(self) -> DeferredOutput | None:
        context, run, visit = self._context, self._context.run, self._context.visit
        assert visit.attempt is not None
        index = len(visit.attempt.checks)
        check, access = visit.gated.checks[index], context.access(run, visit)
        try:
            await context.check_pin()
            await context.shell.permit(check.run, replace(self._call, access=access), name=f"check-{index}")
            await context.chat.find_secrets(check.run)
            script = await context.check_script(check.run, access)
            ran = await context.shell.run(script, access, timeout=check.timeout)
        except (StoreError, BusyError):
            raise
        except (ToolError, HandrailError, OSError) as error:
            return self._outage(f"The check `{check.run}` could not be run. {error}")
        printed = mask(ran.output, await context.chat.find_secrets(ran.output))
        exit_code, output = None if ran.timed_out else ran.exit_code, clip(printed, _CHECK_OUTPUT)
        result = CheckRan(**run.where(visit), command=check.run, exit_code=exit_code, output=output)
        if exit_code != 0:
            how = f"was stopped after {check.timeout:g} seconds" if ran.timed_out else f"exited with {exit_code}"
            return self._refuse("check", f"The check `{check.run}` {how}.\n{output}".strip(), result)
        await self._commit(result)
        # A check runs the agent's code, which could change protected files as well as the agent could.
        return await self._protect()

    async def _review(self) -> DeferredOutput | None:
        try:
            verdict = await review(self._context)
        except (StoreError, BusyError):
            raise
        except QuotaError as error:
            detail = str(error)
            stopped = ToolError("budget", f"{detail} Report again when the run is resumed.", retry=True)
            return lambda: failure(stopped, *rules.stop(self._context.run, "budget", detail))
        except HandrailError as error:
            return self._outage(f"The reviewer gave no verdict. {error}")
        if verdict is None:
            return lambda: failure(ToolError("budget", "The run's budget ran out during the review."))
        if not verdict.passed:
            route = f"\nSuggested route: {verdict.suggested_stage}" if verdict.suggested_stage else ""
            return self._refuse("reviewer", verdict.feedback + route, verdict)
        await self._commit(verdict)
        return None

    async def _approve(self) -> DeferredOutput | None:
        run, visit = self._context.run, self._context.visit
        stage, attempt = visit.stage, visit.attempt
        assert attempt is not None
        if by := run.approver_in_advance(visit.place):
            await self._commit(SignedOff(**run.where(visit), by=by))
            return None
        report = attempt.report
        ending = "end its branch" if visit.scope else "end the run"
        then = f"go on to {run.definition(visit.scope).workflow.stage(report.route).name}" if report.route else ending
        output = f"\n\n{json.dumps(report.output, indent=2, ensure_ascii=False)}" if report.output else ""
        prompt, done = f"Sign off {stage.name} and {then}?", await done_ahead(self._context)
        ask = Ask(kind="approval", prompt=prompt, detail=report.summary + output, done_before=done)
        answer = await self._context.person.ask(_sign_off_key(attempt), ask)
        if not answer.approve:
            return self._refuse("person", answer.text or "They gave no reason. Ask them what to change.")
        await self._commit(SignedOff(**run.where(visit), by=answer.by))
        return None

    def _leave(self) -> ToolOutput:
        run, visit = self._context.run, self._context.visit
        facts, accepted = rules.finish(run, visit), f"Accepted.{self._note(visit)}"
        if not visit.is_chat:
            return ToolOutput(accepted, facts=(*facts, *self._shared(visit)))
        after = preview(run, facts)
        return ToolOutput(f"{accepted}\n\n{brief(self._context, after)}", facts=tuple(facts), mark=mark_of(after))

    def _note(self, visit: Visit) -> str:
        """What the person wrote with their sign-off."""
        assert visit.attempt is not None
        requests = self._context.person.requests
        answer = requests.answers.get(requests.ids.get(_sign_off_key(visit.attempt), ""))
        return f" The user signed it off with this note:\n{answer.text}" if answer and answer.text else ""

    def _shared(self, visit: Visit) -> list[Fact]:
        """With `isolate_messages: false`, the agent's answer joins the chat."""
        stage = visit.stage
        if not isinstance(stage, AgentStage) or stage.isolate_messages or visit.attempt is None:
            return []
        name, answer = (stage.agent or stage.name).partition("@")[0], visit.attempt.report.summary
        text = self._context.chat.prompts.render("agent-answer", agent=name, answer=answer)
        return [
            MessageAdded(message=UserMessage(text=text, origin="handrail", mark="answer"), typed=answer, speaker=name)
        ]

    def _refuse(
        self, by: Literal["protect", "check", "reviewer", "person"], feedback: str, *cause: Fact
    ) -> DeferredOutput:
        def decide() -> ToolOutput:
            run, visit = self._context.run, self._context.visit
            text = self._context.chat.prompts.render("refusal", by=by, feedback=feedback, stage=visit.stage)
            facts = (*cause, *rules.refuse(run, visit, by, feedback))
            return ToolOutput(text, error=f"refused_by_{by}", facts=facts)

        return decide

    def _outage(self, detail: str) -> DeferredOutput:
        """Neither a pass nor a rejection: the run fails, and can be resumed."""
        error = ToolError("gate_unavailable", f"{detail} Report again when the run is resumed.", retry=True)
        return lambda: failure(error, *rules.outage(self._context.run, self._context.visit, detail))
