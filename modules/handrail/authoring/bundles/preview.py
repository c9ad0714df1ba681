"""What importing a bundle would add, and what its workflow could then do. All of it is read from the files."""

import json
from collections.abc import Iterator, Mapping
from typing import Literal

from pydantic import Field

from handrail.authoring.bundles.agents import AgentMatch
from handrail.base.values import Value
from handrail.tools.builtin import REVIEWER_TOOLS
from handrail.workflow.agents.agent import AgentSpec
from handrail.workflow.kinds import EffectStage, GatedStage
from handrail.workflow.schema import Workflow
from handrail.workflow.terms import allows


class BundledFile(Value):
    path: str
    size: int
    executable: bool
    text: str | None = Field(description="Null if it is not text, or is too long to show")


class BundledAgent(Value):
    name: str = Field(description="What the bundle's stages call it")
    becomes: str = Field(description="What they call it after the import")
    standing: AgentMatch = Field(
        description="new: it is added. same: your library has it already. "
        "yours, missing: the bundle lacks it, and your library has one of that name, or not"
    )
    instructions: str
    model: str | None


class BundledCommand(Value):
    stage: str
    kind: Literal["check", "command", "tool"]
    text: str


class AskedAccess(Value):
    stage: str
    network: bool
    secrets: list[str]
    unsandboxed: bool


class OfferedTools(Value):
    stage: str
    tools: list[str] | None = Field(description="Null for all of them")


class ReviewerTools(Value):
    stage: str | None = Field(description="Null for the final review")
    tools: list[str] = Field(description="Its `run_command` has no network, and what it writes is thrown away")


class CalledWorkflow(Value):
    name: str
    present: bool = Field(description="Your library has one of that name. A bundle never brings it")


class BundlePreview(Value):
    name: str
    description: str
    taken: bool = Field(description="Your library has this name, so the import needs another")
    free_name: str
    auto_activate: bool
    files: list[BundledFile]
    left_out: list[str] = Field(description="Entries that are not imported, since the workflow does not use them")
    agents: list[BundledAgent]
    commands: list[BundledCommand]
    tools: list[OfferedTools] = Field(description="The most that a model may use, in each stage that lets it use any")
    reviewers: list[ReviewerTools] = Field(description="The tools of the reviewer, in each stage that has one")
    access: list[AskedAccess]
    calls: list[CalledWorkflow]
    warnings: list[str]


def commands_of(workflow: Workflow) -> Iterator[BundledCommand]:
    for stage in workflow.stages:
        kind: Literal["check", "command"] = "check" if isinstance(stage, GatedStage) else "command"
        yield from (BundledCommand(stage=stage.id, kind=kind, text=command) for command in stage.commands.values())
        if isinstance(stage, EffectStage) and stage.called_tool:
            fixed = {name: json.dumps(value, ensure_ascii=False) for name, value in stage.fixed_arguments.items()}
            arguments = ", ".join(f"{name}={value}" for name, value in (fixed | stage.with_).items())
            yield BundledCommand(stage=stage.id, kind="tool", text=f"{stage.called_tool}({arguments})")


def access_of(workflow: Workflow) -> Iterator[AskedAccess]:
    for stage in workflow.stages:
        if stage.access:
            yield AskedAccess(
                stage=stage.id, network=stage.network, secrets=list(stage.secrets), unsandboxed=stage.leaves_sandbox
            )


def tools_of(workflow: Workflow, cast: Mapping[str, AgentSpec]) -> Iterator[OfferedTools]:
    """`cast` has the stages' agents. Where both a stage and its agent list tools, a tool must be in both."""
    for stage in workflow.stages:
        agent = cast.get(stage.id, AgentSpec())
        if isinstance(stage, GatedStage) and agent.template == "business":
            tools = agent.tools if stage.tools is None else stage.tools
            if tools != ():
                yield OfferedTools(stage=stage.id, tools=None if tools is None else list(tools))


def reviewers_of(workflow: Workflow, cast: Mapping[str, AgentSpec]) -> Iterator[ReviewerTools]:
    """A stage's agent narrows the reviewer's tools only where that agent is the reviewer, and not the one reviewed."""
    offered = list(REVIEWER_TOOLS) if workflow.review_mode == "active" else []
    for stage in workflow.stages:
        agent = cast.get(stage.id, AgentSpec())
        roles = [need.role for need in stage.model_needs(agent, workflow.model)]
        if "reviewer" in roles:
            globs = agent.tools if roles[0] == "reviewer" else None
            yield ReviewerTools(stage=stage.id, tools=[name for name in offered if allows(globs, name)])
    if workflow.end_conditions:
        yield ReviewerTools(stage=None, tools=offered)
