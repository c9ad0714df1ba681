"""Reading and checking agents: in a file of their own, in a workflow, and as a stage names and overrides them."""

import re
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from handrail.workflow.agents.agent import AgentSpec
from handrail.workflow.document import read_document
from handrail.workflow.files import read_text
from handrail.workflow.hints import code, did_you_mean, listing
from handrail.workflow.keys import build, tidy
from handrail.workflow.kinds import GatedStage
from handrail.workflow.outlines import Outline
from handrail.workflow.parts import fields_of
from handrail.workflow.problems import Findings, Place, Problem, Unreadable
from handrail.workflow.shapes import shape_of

AgentLookup = Callable[[str], AgentSpec | None]
"""The agent that a library has for `name` or `name@3`, if it has one."""

_REFERENCE = re.compile(r"[^@]+(@[1-9][0-9]{0,8})?")
_DECISION = {"label": "string", "confidence": "number", "reason": "string"}
FOR_ROUTERS = ("labels", "schema", "history", "min_confidence", "on_low_confidence", "default_label")


def agent_faults(agent: AgentSpec) -> Iterator[tuple[str, str]]:
    """Each key that does not fit with the rest, and why."""
    if agent.template != "router":
        for key in agent.model_dump(exclude_defaults=True):
            if key in FOR_ROUTERS:
                yield key, f"`{key}` is for routers. Write `template: router`, or remove it."
        return
    if not (agent.labels or agent.schema_):
        yield "labels", "a router needs `labels` or `schema`. Add `labels: {NAME: when to choose it}`."
    elif agent.default_label is not None and agent.default_label not in agent.labels:
        remedy = f"Use {listing(agent.labels, 'or')}." if agent.labels else "Add `labels`, or remove it."
        yield "default_label", f"`default_label` is {code(agent.default_label)}, which is not a label. {remedy}"
    for name, spec in agent.schema_.items():
        if name in _DECISION and spec.type != _DECISION[name] and (name != "label" or agent.labels):
            yield "schema", f"a router gives {code(name)} as a {_DECISION[name]}. Use that type, or another name."
        elif spec.secret:
            yield "schema", f"{code(name)} can't be `secret`, because the model writes it. Remove `secret`."


def check_agents(
    written: object, outlines: list[Outline], library: AgentLookup | None, findings: Findings
) -> dict[str, AgentSpec]:
    """Returns the agent of each stage whose agent is known, by the stage's id, with its `override` applied."""
    own = {name: _defined(name, data, findings) for name, data in written.items()} if isinstance(written, dict) else {}
    cast, remembered = {}, dict[str, AgentSpec]()
    for outline in outlines:
        if (stage := outline.stage) and (choice := stage.agent_choice):
            base = _named(choice.name, own, library, (*outline.place, "agent"), findings)
            if agent := _overridden(base, dict(choice.override), (*outline.place, "override"), findings):
                cast[stage.id] = agent
                if isinstance(stage, GatedStage):
                    _check_fit(stage, agent, outline.place, findings)
                    if choice.name and (agent.memory, agent.template) == ("run", "business"):
                        _check_memory(agent, remembered.setdefault(choice.name, agent), outline.place, findings)
    return cast


def _check_memory(agent: AgentSpec, elsewhere: AgentSpec, place: Place, findings: Findings) -> None:
    if (agent.instructions, agent.tools) != (elsewhere.instructions, elsewhere.tools):
        findings.warning(
            (*place, "agent"),
            "with `memory: run`, the agent keeps the `instructions` and `tools` that it first had, and this stage's "
            "differ from another's. Use the stage's own `instructions` and `tools` in place of `override`.",
        )


def _defined(name: str, data: Any, findings: Findings) -> AgentSpec | None:
    if "@" in name:
        findings.error(("agents", name), f"The agent {code(name)} has `@` in its name, which marks a version. Drop it.")
    # The errors of its fields have been reported with the workflow's.
    agent = build(AgentSpec, data, (), Findings())
    for key, message in agent_faults(agent) if agent else ():
        findings.error(("agents", name, key), f"Agent {code(name)}: {message}")
    return agent


def _named(
    name: str | None, own: dict[str, AgentSpec | None], library: AgentLookup | None, place: Place, findings: Findings
) -> AgentSpec | None:
    if name is None:
        return AgentSpec()
    if name in own:
        return own[name]
    if not _REFERENCE.fullmatch(name):
        findings.error(place, f"`agent` is {code(name)}. Write a name, or a name and a version such as `writer@3`.")
    elif library and (found := library(name)):
        return found
    else:
        plain = name.partition("@")[0]
        remedy = (
            f"Define it, or add agents/{plain}.md to the data folder, before a run.{did_you_mean(name, own)}"
            if plain == name
            else f"A version comes from agents/{plain}.md in the data folder; save that version there before a run."
        )
        findings.warning(place, f"the agent {code(name)} is not defined here. {remedy}")
    return None


def _overridden(base: AgentSpec | None, changes: dict[str, Any], place: Place, findings: Findings) -> AgentSpec | None:
    if not changes:
        return base
    known = fields_of(AgentSpec)
    for key in changes:
        if key not in known and not key.startswith("x-"):
            remedy = did_you_mean(key, known) or f" Use {listing(known, 'or')}."
            findings.error((*place, key), f"`override` has {code(key)}, which an agent does not have.{remedy}")
    agent = build(AgentSpec, (base.model_dump(exclude_defaults=True) if base else {}) | changes, place, findings)
    if base is None or agent is None:
        return None
    before = set(agent_faults(base))
    for key, message in agent_faults(agent):
        if (key, message) not in before:
            findings.error((*place, key), f"with its `override`, {message}")
    return agent


def _check_fit(stage: GatedStage, agent: AgentSpec, place: Place, findings: Findings) -> None:
    if agent.template == "extractor" and not stage.output:
        findings.error((*place, "output"), "its agent is an extractor. Declare the fields to extract under `output`.")
    for name, own in agent.own_output().items():
        if name in stage.output and shape_of(stage.output[name]).kind != shape_of(own).kind:
            message = f"a {agent.template} gives {code(name)} as a {own.type}. Use that type, or another name."
            findings.error((*place, "output", name), message)
    stray = [label for label in agent.labels if label not in stage.exits]
    if len(stage.next) > 1 and 0 < len(stray) < len(agent.labels):
        findings.warning(
            (*place, "next"),
            f"no route has the id {listing(stray, 'or')}, so the label does not choose the route, and the router "
            "picks one apart from it. Give each label a route of the same name, or lead to a `switch`.",
        )


OPENING = re.compile(r"\s*-{3,}[^\S\n]*$", re.MULTILINE)
NO_FIELDS = re.compile(r"\s*-{3,}[^\S\n]*\n(?:[^\S\n]*(?:#.*)?\n)*-{3,}[^\S\n]*(?:\n|\Z)")


def read_agent(path: Path) -> tuple[AgentSpec | None, str, tuple[Problem, ...]]:
    """The agent unless the file has errors, the text that was read, and its problems in order of line."""
    try:
        text = read_text(path)
    except Unreadable as error:
        return None, "", (error.problem,)
    agent, problems = parse_agent(text)
    return agent, text, problems


def parse_agent(text: str) -> tuple[AgentSpec | None, tuple[Problem, ...]]:
    findings, agent = Findings(), None
    try:
        agent = _parse(text, findings)
    except Unreadable as error:
        findings.problems.append(error.problem)
    return None if findings.errors else agent, tuple(sorted(findings.problems, key=lambda it: it.line))


def _parse(text: str, findings: Findings) -> AgentSpec | None:
    if not text.strip():
        raise Unreadable("The file is empty. Write the agent's instructions in it.")
    if bare := NO_FIELDS.match(text):
        return AgentSpec(instructions=text[bare.end() :].strip())
    if not OPENING.match(text):
        # Taken for instructions, a `tools` line would limit nothing.
        if field := re.search(rf"^({'|'.join(fields_of(AgentSpec))}) *:", text, re.MULTILINE):
            remedy = "Start the file with `---`, the fields and another `---`."
            raise Unreadable(f"`{field[1]}` is outside frontmatter. {remedy}", text.count("\n", 0, field.start()) + 1)
        return AgentSpec(instructions=text.strip())
    data, body = read_document(text, findings, example="template: router")
    data = tidy(AgentSpec, data, (), findings)
    if body and "instructions" in data:
        findings.error(("instructions",), "The file has both `instructions` and a body. Keep one.")
    agent = build(AgentSpec, {"instructions": body.strip(), **data}, (), findings)
    for key, message in agent_faults(agent) if agent else ():
        findings.error((key,), message[0].upper() + message[1:])
    return agent
