"""Editing an agent's file, as source or as a form. Runs read the file at once, so only a valid one is saved."""

import hashlib
import os
from collections.abc import Iterable
from pathlib import Path

from handrail.authoring.agent_library import AGENT_NAME, AgentLibrary
from handrail.authoring.editor.comparison import same
from handrail.authoring.editor.drafts import library_lock
from handrail.authoring.editor.form_data import Written, as_read, written_form
from handrail.authoring.editor.rewriting import rewrite, with_endings_of
from handrail.authoring.library import Library
from handrail.base.errors import ConflictError, NotFoundError, UsageError
from handrail.base.files import read_small, replace_file
from handrail.base.values import Value
from handrail.workflow.agent_rules import NO_FIELDS, OPENING, parse_agent, read_agent
from handrail.workflow.agents.agent import AgentSpec
from handrail.workflow.files import MAX_TEXT_BYTES
from handrail.workflow.hints import code, listing
from handrail.workflow.problems import InvalidWorkflowError, Problem

_REPLACED = ".replaced"
_DEFAULT_KEY = "template: business\n"


class EarlierAgent(Value):
    version: int | None
    """None for a file that was replaced and is no version: it had errors, or only its comments were new."""
    at: float
    source: str
    agent: Written | None


class AgentDocument(Value):
    name: str
    source: str
    agent: Written | None
    """The keys that the file has, with its body as `instructions`. None if only the source can be edited."""
    hash: str | None
    version: int | None
    problems: list[Problem]


def open_agent(agents: AgentLibrary, name: str) -> AgentDocument:
    file, versions = _file(agents, name), agents.versions(name)
    exists = os.path.lexists(file)
    if not (exists or versions):
        raise _not_found(name)
    path = file if exists else agents.copy(name, versions[-1])
    content, (_, text, problems) = _content(path), read_agent(path)
    source = content.decode(errors="replace")
    return AgentDocument(
        name=name,
        source=source,
        agent=written_agent(source) if text else None,
        hash=_hash(content) if exists else None,
        version=_keep_version(agents, name),
        problems=list(problems),
    )


def save_agent(library: Library, name: str, digest: str | None, change: Written | str) -> AgentDocument:
    """`change` is the agent's keys, or the file's whole text. `digest` is None for a file that is not there."""
    file = _file(library.agents, name)
    with library_lock(library):
        before = _unchanged(library.agents, name, digest)
        text = change if isinstance(change, str) else with_agent(before.decode(errors="replace"), change)
        if len(text.encode()) > MAX_TEXT_BYTES:
            raise UsageError("The agent is larger than 1 MB. Shorten its instructions.")
        agent, problems = parse_agent(as_read(text))
        if agent is None:
            raise refusal(problems)
        if text.encode() != before:
            _keep_replaced(library.agents, name, before)
            replace_file(Path(os.path.realpath(file)), text)
        return open_agent(library.agents, name)


def delete_agent(library: Library, name: str, digest: str) -> None:
    file = _file(library.agents, name)
    with library_lock(library):
        if not os.path.lexists(file):
            raise _not_found(name)
        _keep_replaced(library.agents, name, _unchanged(library.agents, name, digest))
        file.unlink()


def refusal(problems: Iterable[Problem]) -> UsageError:
    return UsageError("\n".join(problem.message for problem in problems if problem.level == "error"))


def _file(agents: AgentLibrary, name: str) -> Path:
    if not AGENT_NAME.fullmatch(name) or name.casefold() == "readme":
        raise UsageError(f"An agent can't be called {code(name)}. Use up to 64 letters, digits, `-`, `_` and `.`.")
    return agents.file(name)


def _not_found(name: str) -> NotFoundError:
    return NotFoundError(f"There is no agent called {code(name)}.")


def _unchanged(agents: AgentLibrary, name: str, digest: str | None) -> bytes:
    file = agents.file(name)
    content, exists = _content(file), os.path.lexists(file)
    if digest is None and exists:
        raise ConflictError(f"There is an agent called {code(file.stem)} already. Choose another name.")
    if digest is not None and not exists:
        raise ConflictError(f"The agent {code(name)} was deleted after you opened it.")
    if digest is not None and digest != _hash(content):
        keys = listing(_changed_keys(agents, name, digest, content))
        raise ConflictError(f"The agent {code(name)} was changed after you opened it{keys and f': its {keys}'}.")
    return content


def _changed_keys(agents: AgentLibrary, name: str, digest: str, content: bytes) -> list[str]:
    """The keys that differ from the text with the hash `digest`, which was kept as a version when it was opened."""
    copies = (_content(path) for path in (*agents.copies(name), *_replaced(agents, name)))
    seen = next((copy for copy in copies if _hash(copy) == digest), None)
    old, new = (written_agent(it.decode(errors="replace")) if it else None for it in (seen, content))
    return [key for key in {**old, **new} if old.get(key) != new.get(key)] if old and new else []


def _keep_replaced(agents: AgentLibrary, name: str, content: bytes) -> None:
    """Keep a file that is about to go: as a version or, if it is broken or only its comments are new, as a copy."""
    _keep_version(agents, name)
    if content and all(_content(path) != content for path in (*agents.copies(name)[-1:], *_replaced(agents, name))):
        replace_file(agents.folder / _REPLACED / name / f"{_hash(content)[:16]}.md", content)


def _replaced(agents: AgentLibrary, name: str) -> list[Path]:
    return list((agents.folder / _REPLACED / name).glob("*.md"))


def earlier_texts(agents: AgentLibrary, name: str) -> list[EarlierAgent]:
    """The agent's versions and replaced files, the latest first."""
    exists = os.path.lexists(_file(agents, name))
    numbers = dict(zip(agents.copies(name), agents.versions(name), strict=False))
    found = []
    for path in (*numbers, *_replaced(agents, name)):
        source = _content(path).decode(errors="replace")
        agent, at = written_agent(source), path.stat().st_mtime
        found.append(EarlierAgent(version=numbers.get(path), at=at, source=source, agent=agent))
    if not (exists or found):
        raise _not_found(name)
    return sorted(found, key=lambda it: (it.at, it.version or 0), reverse=True)


def _content(file: Path) -> bytes:
    """The file's bytes, or none if it can't be read. The agent's problems then say why."""
    return read_small(file, MAX_TEXT_BYTES) or b""


def _hash(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


def _keep_version(agents: AgentLibrary, name: str) -> int | None:
    try:
        found = agents.use(name)
    except InvalidWorkflowError:
        return None
    return found.number if found else None


def written_agent(text: str) -> Written | None:
    """The file's keys, with its body as `instructions`. None if its YAML is broken or a form would hide a part."""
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
    """The text with a placeholder key if its frontmatter is missing or empty, since `rewrite` needs one."""
    plain = as_read(text)
    if not (opening := OPENING.match(plain)):
        return f"---\n{_DEFAULT_KEY}---\n{plain}"
    return f"{opening[0]}\n{_DEFAULT_KEY}{plain[opening.end() + 1 :]}" if NO_FIELDS.match(plain) else text
