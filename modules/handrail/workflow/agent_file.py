"""An agent's own file: its fields as frontmatter, and its instructions as the body."""

import re
from pathlib import Path

from handrail.workflow.agent_rules import agent_faults
from handrail.workflow.agents.agent import AgentSpec
from handrail.workflow.building import build
from handrail.workflow.document import read_document
from handrail.workflow.files import read_text
from handrail.workflow.keys import tidy
from handrail.workflow.parts import fields_of
from handrail.workflow.problems import Findings, Problem, Unreadable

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
