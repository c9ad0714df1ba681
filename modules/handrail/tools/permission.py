"""Asking a person before a call goes past what its access gives."""

from handrail.base.requests import Ask
from handrail.tools.tool import CallContext, ToolError


async def require(
    context: CallContext, name: str, *, scope: str, prompt: str, detail: str, prefixes: tuple[str, ...] | None = None
) -> None:
    if context.ask is None:
        raise ToolError("not_permitted", f"This needs the '{scope}' permission, and you can't ask for it. Do without.")
    ask = Ask(kind="permission", prompt=prompt, detail=detail, scope=scope, prefixes=prefixes)
    answer = await context.ask(name, ask)
    if not answer.approve:
        reason = f" They said: {answer.text}" if answer.text else ""
        raise ToolError("refused", f"The user refused the '{scope}' permission. Find another way, or ask them.{reason}")
