"""Asking a person what to do about an effect that may have happened already."""

from collections.abc import Awaitable, Callable, Mapping
from typing import Any

from handrail.base.requests import Answer, Ask
from handrail.run.state import EarlierEffect
from handrail.stages.action import Failed
from handrail.workflow.fields import written
from handrail.workflow.kinds import EffectStage

_LOOK = "Look, then answer: done if it did, retry to run it again, or fail."


def question_for(stage: EffectStage, earlier: EarlierEffect, elsewhere: str | None = None) -> str:
    """`elsewhere` says how the stored effect differs from this one, if it is another workspace's or command's."""
    before = earlier.effect.origin + (f", {elsewhere}" if elsewhere else "")
    if earlier.outcome == "done":
        choices = "Answer done to keep that result, retry to run it again, or fail."
        return f"{stage.name} was already done (key {earlier.key}) {before}. {choices}"
    if earlier.outcome == "failed":
        return f"{stage.name} was run {before}, and failed. It may have had its effect all the same. {_LOOK}"
    started = f"{stage.name} was started before (key {earlier.key}{f', {elsewhere}' if elsewhere else ''})"
    return f"{started} and gave no result, so it may or may not have had its effect. {_LOOK}"


async def ask_before_repeating(
    ask: Callable[[str, Ask], Awaitable[Answer]], stage: EffectStage, earlier: EarlierEffect, question: Ask
) -> tuple[str, Mapping[str, Any]] | None:
    """Who says that it happened, and its output. None to run it again. Raises `Failed` if they want neither."""
    answer = await ask("unknown", question)
    if answer.text == "retry":
        return None
    if answer.text == "done" and earlier.output is not None:
        return answer.by, earlier.output
    if answer.text == "done" and stage.output:
        form = {"kind": "form", "prompt": f"What did {stage.name} give?", "fields": written(stage.output)}
        answer = await ask("output", Ask(**form, detail=question.detail, values=question.values))
        if answer.approve:
            return answer.by, answer.fields
    elif answer.text == "done":
        return answer.by, {}
    state = "Its outcome is unknown" if earlier.outcome == "unknown" else "It has been run before"
    raise Failed(f"{state}, and {answer.by} chose not to run it again.", unknown=earlier.outcome == "unknown")
