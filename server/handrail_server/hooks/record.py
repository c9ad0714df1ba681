"""A finished call of Claude Code's, as the `Observe` command that puts it in the reviewer's record."""

from __future__ import annotations

import json
import os
import re

from handrail.base.text import clip, mask

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

_LONGEST = 30_000
_SHORTEST_KEY = 8
_KEY_NAMES = (
    *("_API_KEY", "_AUTH_TOKEN", "_OAUTH_TOKEN", "HANDRAIL_TOKEN", "HANDRAIL_DATABASE_URL", "PGPASSWORD"),
    *("AZURE_OPENAI_AD_TOKEN", "AWS_BEARER_TOKEN_BEDROCK", "AWS_SECRET_ACCESS_KEY", "AWS_SESSION_TOKEN"),
)


def observed(event: dict[str, Any]) -> dict[str, Any]:
    failed = event["hook_event_name"] == "PostToolUseFailure"
    result = event.get("error" if failed else "tool_response", "")
    if isinstance(result, dict) and (printed := [result[it] for it in ("stdout", "stderr") if result.get(it)]):
        result = "\n".join(map(str, printed))
    return {
        "do": "observe",
        "name": event["tool_name"],
        "arguments": _kept(event.get("tool_input", {})),
        "result": _kept(result),
        "failed": failed,
    }


def without_keys(text: str) -> str:
    keys = {name: key for name, key in os.environ.items() if name.endswith(_KEY_NAMES) and len(key) >= _SHORTEST_KEY}
    text = mask(text, keys)
    # Claude Code may hold a key that it does not hand to its hooks.
    return re.sub(r"sk-(?:ant|proj)-[\w-]{20,}", "[secret:API_KEY]", text) if "sk-" in text else text


def _kept(value: object) -> str:
    """Masked before it is clipped, since half a key would no longer be found."""
    return clip(without_keys(value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)), _LONGEST)
