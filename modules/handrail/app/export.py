"""A conversation as a Markdown document. Whatever a user, a model or a tool wrote stays text in it."""

import re
from collections.abc import Iterable, Iterator
from typing import Any

from markdown_it import MarkdownIt

from handrail.app.projection import PublicEvent
from handrail.base.events import MAIN


def as_markdown(title: str, events: Iterable[PublicEvent]) -> str:
    calls: dict[str, dict[str, str]] = {}
    parts = [f"# {_words(title or 'Conversation')}"]
    for event in events:
        calls |= {call["key"]: call for call in event.data.get("calls", ())}
        if event.type == "host_call":
            calls[event.data["key"]] = event.data
        parts += _parts(event.type, event.data, calls)
    return "\n\n".join(filter(None, parts)) + "\n"


def _parts(kind: str, data: dict[str, Any], calls: dict[str, dict[str, str]]) -> Iterator[str]:
    main = data.get("thread") == MAIN
    match kind, data.get("step"):
        case "message", _ if main and data["origin"] == "user":
            yield from ("## User", _prose(data["text"]))
            yield from (f"Attached: {_words(file['name'])}" for file in data["attachments"])
        case "reply", _ if main and data["text"].strip():
            yield from ("## Agent", _prose(data["text"]))
        case "tool_result" | "host_call", _ if not calls[data["key"]]["name"].startswith("report_workflow_stage"):
            call = calls[data["key"]]
            yield f"**{'Tool' if main else 'Reviewer'}: {_words(call['name'])}**"
            yield from (_fenced(call["arguments"]), _fenced(data["text"]))
        case "workflow_progress", "started":
            yield f"**Workflow {_words(data['workflow'])} started**"
        case "workflow_progress", "entered" | "skipped":
            yield f"**Stage {_words(data['stage'])}{' skipped' * (data['step'] == 'skipped')}**"
        case "workflow_progress", "finished":
            how = f" by hand ({_words(data['by'])})" if data["verdict"] == "override" else ""
            yield f"**Stage {_words(data['stage'])} passed{how}**"
        case "workflow_review_progress", "reported":
            yield from ("**Report**", _prose(data["summary"]))
        case "workflow_review_progress", "checked":
            yield f"**Check: {'out of time' if data['exit_code'] is None else 'exit ' + str(data['exit_code'])}**"
            yield _fenced(f"$ {data['command']}\n{data['output']}")
        case "workflow_review_progress", "reviewed" if data["passed"]:
            yield from ("**Review: passed**", _prose(data["feedback"]))
        case "workflow_review_progress", "refused":
            yield from (f"**Sent back ({data['by']})**", _fenced(data["feedback"]))
        case "workflow_completed" | "workflow_stopped", _:
            yield f"**Workflow {data['status']}** {_words(data['detail'] or '')}".strip()
        case "request", _:
            yield from (f"**Asked:** {_words(data['prompt'])}", _fenced(data["detail"] or ""))
        case "answer", _:
            verdict = {True: "Approved", False: "Refused", None: "Answered"}[data["approve"]]
            yield from (f"**{verdict} by {_words(data['by'])}**", _prose(data["text"] or ""))
        case "turn_ended", _ if data["detail"]:
            yield _words(data["detail"])
        case "compacted", _ if main:
            yield "*The older messages were replaced by a summary here.*"


def _prose(text: str) -> str:
    """Quoted, so that an open fence or a heading can't reach past it. With HTML or an image in it, it is fenced."""
    tokens = [token for block in MarkdownIt().parse(text) for token in (block, *(block.children or ()))]
    if any(token.type in ("html_block", "html_inline", "image") for token in tokens) or re.search(r"]:", text):
        return _fenced(text)
    return "\n".join(f"> {line}".rstrip() for line in text.strip().splitlines())


def _fenced(text: str) -> str:
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", text))])
    return f"{fence}\n{text.rstrip()}\n{fence}" if text.strip() else ""


def _words(text: str) -> str:
    return re.sub(r"([\\`*_\[\]<>&#|~])", r"\\\1", " ".join(text.split()))
