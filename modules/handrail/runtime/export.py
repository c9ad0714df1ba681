"""A conversation as a Markdown document. Whatever a user, a model or a tool wrote stays text in it."""

import json
import re
from collections.abc import Iterable, Iterator
from typing import Any

from markdown_it import MarkdownIt

from handrail.authoring.planning.plan import THREAD_PREFIX
from handrail.base.events import MAIN, agent_of
from handrail.base.requests import PastEffect
from handrail.base.text import fence_for
from handrail.run.data import is_silence
from handrail.run.wording import outcome_label, repeated_steps
from handrail.runtime.plugin import is_told_by_events
from handrail.runtime.projection import PublicEvent
from handrail.workflow.kinds import STAGE_KINDS, AnyStage, EffectStage, GatedStage, HumanStage, RuleStage

_ENDINGS = {"skipped": "failed, and was skipped", "failed": "failed", "rejected": "was rejected"}


def as_markdown(title: str, events: Iterable[PublicEvent]) -> str:
    calls: dict[str, dict[str, str]] = {}
    kinds: dict[str, str] = {}
    parts = [f"# {_words(title or 'Conversation')}"]
    for event in events:
        calls |= {call["key"]: call for call in event.data.get("calls", ())}
        if event.type == "host_call":
            calls[event.data["key"]] = event.data
        if event.data.get("step") == "entered":
            kinds[event.data["visit"]] = event.data["kind"]
        if event.type == "workflow_progress":
            parts += _progress(event.data, STAGE_KINDS[kinds.get(event.data.get("visit", ""), "chat")])
        else:
            parts += _parts(event.type, event.data, calls)
    return "\n\n".join(filter(None, parts)) + "\n"


def _parts(kind: str, data: dict[str, Any], calls: dict[str, dict[str, str]]) -> Iterator[str]:
    main = data.get("thread") == MAIN
    match kind, data.get("step"):
        case "message", _ if main and data["origin"] == "user":
            yield from ("## User", _prose(data["text"]))
            yield from (f"Attached: {_words(file['name'])}" for file in data["attachments"])
        case "message", _ if data["speaker"]:
            yield from (f"## Agent {_words(data['speaker'])}", _prose(data["text"]))
        case "reply", _ if main and data["text"].strip():
            yield from ("## Agent", _prose(data["text"]))
        case "reply", _ if agent_of(data["thread"]) and data["text"].strip():
            yield from (f"**{_doer(data['thread'])}**", _prose(data["text"]))
        case "tool_result" | "host_call", _ if not is_told_by_events(calls[data["key"]]["name"], data["error"]):
            call = calls[data["key"]]
            yield f"**{_doer(data['thread'])}: {_words(call['name'])}**"
            yield from (_fenced(call["arguments"]), _fenced(data["text"]))
        case "workflow_review_progress", "reported":
            yield from (f"**Report of {_words(data['stage'])}**", _prose(data["summary"]), _data(data["output"]))
        case "workflow_review_progress", "checked":
            yield f"**Check: {'out of time' if data['exit_code'] is None else 'exit ' + str(data['exit_code'])}**"
            yield _fenced(f"$ {data['command']}\n{data['output']}")
        case "workflow_review_progress", "reviewed" if data["passed"]:
            yield from ("**Review: passed**", _prose(data["feedback"]))
        case "workflow_review_progress", "files_differed" if data["voids"]:
            yield f"**Files changed, so the gate repeats its {repeated_steps(data['voids'])}**"
            yield _fenced("\n".join(data["files"]))
        case "workflow_review_progress", "refused":
            yield from (f"**Sent back ({data['by']})**", _fenced(data["feedback"]))
        case "workflow_completed" | "workflow_stopped", _:
            yield f"**Workflow {data['status']}** {_words(data['detail'] or '')}".strip()
        case "request", _:
            yield f"**Asked:** {_words(data['prompt'])}"
            yield from (_words(PastEffect.model_validate(it).words) for it in data["done_before"])
            yield from (_fenced(data["detail"] or ""), _data(data["values"]))
        case "answer" | "endorsement", _:
            verdict = {True: "Approved", False: "Refused", None: "Answered"}[data["approve"]]
            yield from (f"**{verdict} by {_words(data['by'])}**", _prose(data["text"] or ""), _data(data["fields"]))
        case "turn_ended", _ if data["detail"]:
            yield _words(data["detail"])
        case "plan_refused", _:
            yield f"**No plan:** {_words(data['detail'])}"
        case "plan_changed" | "plan_confirmed", _:
            yield f"**The plan was {'edited' if kind == 'plan_changed' else 'confirmed'}**"
        case "compacted", _ if main:
            yield "*The older messages were replaced by a summary here.*"


def _progress(data: dict[str, Any], kind: type[AnyStage]) -> Iterator[str]:
    """Branches run at once, so each line names its stage."""
    stage = f"Stage {_words(data.get('stage', ''))}"
    match data["step"]:
        case "started" if said := data.get("feedback"):
            yield f"**Feedback by {_words(said['by'])} on {_words(said['stage'])}: revision {data['revision']}**"
            yield from (_words(said["passage"] or ""), _words(said["text"]))
        case "started" if data["cause"] == "amendment":
            yield f"**Amended by {_words(data['amended_by'] or '')}: revision {data['revision']}**"
            yield from (_words(f"{data['parent_hash']} → {data['hash']}"), _data(data["vars"]))
        case "started":
            yield f"**Workflow {_words(data['workflow'])} started**"
        case "entered" if not (issubclass(kind, RuleStage) and kind.timeout_covers == "nothing"):
            yield f"**{stage}**"
            yield "" if issubclass(kind, EffectStage | HumanStage) else _data(data["values"])  # Those show them later.
        case "skipped" | "cancelled":
            yield f"**{stage} {data['step']}**"
        case "routed":
            chose = f" (it chose {_words(data['chosen'])})" if data["chosen"] else ""
            route = f", on to {_words(data['route'])}" if data["route"] else ""
            label = _words(data["label"] or "no label")
            yield f"**{stage} decided:** {label}{chose}, confidence {data['confidence']:g}{route}"
        case "effect_started":
            yield from (f"**{stage} runs** with the key {_words(data['key'])}", _data(data["arguments"]))
        case "effect_reused":
            yield f"**{stage} reuses** the result of the key {_words(data['key'])}"
        case "errored":
            yield f"**{stage} had an error{', and is tried again' * data['retrying']}**"
            yield _fenced(data["detail"])
        case "finished" if data["outcome"] == "overridden":
            yield f"**{stage} {outcome_label(data['outcome'])} ({_words(data['by'])})**"
        case "finished" if data["status"] != "done":
            yield f"**{stage} {_ENDINGS[data['status']]}**"
        case "finished" if issubclass(kind, GatedStage) or kind.audits_work:
            yield f"**{stage} passed**"
        case "finished":
            route = f" On to {_words(data['route'])}." if data["route"] and not kind.takes_next else ""
            yield f"**{stage}:** {_words(data['summary'])}{route}"
            yield from ("" if is_silence(data["output"]) else _data(data["output"]), _data(data["vars"]))


def _doer(thread: str) -> str:
    if agent := agent_of(thread):
        return f"Agent {_words(agent)}"
    return "Tool" if thread == MAIN else "Planner" if thread.startswith(THREAD_PREFIX) else "Reviewer"


def _data(values: dict[str, Any]) -> str:
    return _fenced(json.dumps(values, indent=2, ensure_ascii=False)) if values else ""


def _prose(text: str) -> str:
    """Quoted, so that an open fence or a heading can't reach past it. With HTML or an image in it, it is fenced."""
    tokens = [token for block in MarkdownIt().parse(text) for token in (block, *(block.children or ()))]
    if any(token.type in ("html_block", "html_inline", "image") for token in tokens) or re.search(r"]:", text):
        return _fenced(text)
    return "\n".join(f"> {line}".rstrip() for line in text.strip().splitlines())


def _fenced(text: str) -> str:
    fence = fence_for(text)
    return f"{fence}\n{text.rstrip()}\n{fence}" if text.strip() else ""


def _words(text: str) -> str:
    return re.sub(r"([\\`*_\[\]<>&#|~])", r"\\\1", " ".join(text.split()))
