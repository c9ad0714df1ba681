"""An agent's file as a form holds it: its keys, with the body as `instructions`."""

from handrail.authoring.editor.comparison import same
from handrail.authoring.editor.form_data import Written, as_read, written_form
from handrail.authoring.editor.rewriting import rewrite, with_endings_of
from handrail.base.errors import UsageError
from handrail.workflow.agent_file import NO_FIELDS, OPENING, parse_agent
from handrail.workflow.agents.agent import AgentSpec

_DEFAULT_KEY = "template: business\n"


def written_agent(text: str) -> Written | None:
    """None if only the source can be edited: the YAML is broken, or a form would hide a part of the file."""
    fenced = _with_a_key(text)
    if (data := written_form(fenced, AgentSpec)) is None:
        return None
    if fenced != text:
        del data["template"]
        if text.strip() and parse_agent(as_read(text))[0] is None:
            return None
    body = data.pop("body")
    if not body:
        return data
    return None if "instructions" in data else {**data, "instructions": body}


def with_agent(text: str, agent: Written) -> str:
    """`text`, changed as little as it takes to hold these keys. Empty text starts a new file."""
    if (old := written_agent(text)) is None:
        raise UsageError("This file can only be edited as source. Mend its problems first.")
    if text.strip() and same(old, agent):
        return text
    if "body" in agent:
        raise UsageError("`body` is not a key of an agent. Use `instructions`.")
    if list(agent) == ["instructions"] and not OPENING.match(as_read(text)):
        plain = f"{str(agent['instructions']).strip()}\n"
        if not OPENING.match(plain) and parse_agent(as_read(plain))[0]:
            return with_endings_of(text, plain)
    fenced, data = _with_a_key(text), dict(agent)
    in_frontmatter = "instructions" in (written_form(fenced, AgentSpec) or {})
    body = "" if in_frontmatter else data.pop("instructions", "")
    written = rewrite(fenced, {**(data or {"template": "business"}), "body": body}, AgentSpec)
    return written if fenced == text else with_endings_of(text, written)


def _with_a_key(text: str) -> str:
    """A file may have no frontmatter, or an empty one. Only one with a key can be rewritten."""
    plain = as_read(text)
    if not (opening := OPENING.match(plain)):
        return f"---\n{_DEFAULT_KEY}---\n{plain}"
    return f"{opening[0]}\n{_DEFAULT_KEY}{plain[opening.end() + 1 :]}" if NO_FIELDS.match(plain) else text
