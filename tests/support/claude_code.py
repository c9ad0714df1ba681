"""Claude Code's side of a session: the events that its hooks reference describes, and calls to the MCP server."""

import asyncio
import json
import sys
from pathlib import Path

from handrail_server.hooks.events import respond

HOOK = [str(Path(sys.executable).with_name("handrail")), "hook"]
SESSION = "5b1c0c52-7d0e-4a43-9d59-0c6f4f3a21e7"
CONVERSATION = f"claude-{SESSION}"


def event_text(name, cwd, session=SESSION, **fields):
    common = {"session_id": session, "transcript_path": f"{cwd}/{session}.jsonl", "cwd": str(cwd)}
    return json.dumps(common | {"permission_mode": "default", "hook_event_name": name} | fields)


class ClaudeCode:
    def __init__(self, workspace, client, session=SESSION):
        self.workspace, self.client, self.session = workspace, client, session

    async def raw(self, name, **fields):
        """The hook's exit status, stdout and stderr."""
        return await asyncio.to_thread(respond, event_text(name, self.workspace, self.session, **fields))

    async def fire(self, name, **fields):
        status, out, err = await self.raw(name, **fields)
        assert (status, err) == (0, "")
        return json.loads(out) if out else None

    async def refusal(self, tool, **arguments):
        answer = await self.fire("PreToolUse", tool_name=tool, tool_input=arguments, tool_use_id="toolu_1")
        if answer is None:
            return None
        reason = answer["hookSpecificOutput"].pop("permissionDecisionReason")
        assert answer == {"hookSpecificOutput": {"hookEventName": "PreToolUse", "permissionDecision": "deny"}}
        return reason

    async def ran(self, tool, response, **arguments):
        fields = {"tool_name": tool, "tool_input": arguments, "tool_response": response, "tool_use_id": "toolu_1"}
        assert await self.fire("PostToolUse", **fields) is None

    async def call(self, tool, **arguments):
        """One of Handrail's tools, between its two hooks."""
        assert await self.refusal(f"mcp__handrail__{tool}", **arguments) is None
        text = (await self.client.call_tool(tool, arguments)).content[0].text
        await self.ran(f"mcp__handrail__{tool}", [{"type": "text", "text": text}], **arguments)
        return text

    async def start(self):
        return await self.call("activate_workflow", name="job")

    async def report(self):
        return await self.call("report_workflow_stage", summary="Done.")

    async def reminder(self, again=False, **fields):
        answer = await self.fire("Stop", stop_hook_active=again, last_assistant_message="That is all.", **fields)
        assert answer is None or answer == {"decision": "block", "reason": answer["reason"]}
        return answer and answer["reason"]

    async def context(self, source):
        answer = await self.fire("SessionStart", source=source)
        assert answer is None or answer["hookSpecificOutput"]["hookEventName"] == "SessionStart"
        return answer and answer["hookSpecificOutput"]["additionalContext"]
