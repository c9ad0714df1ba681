"""Starting a run: pin the workflow, and refuse now whatever would make it fail later."""

import asyncio
import os
import secrets
import tempfile
from collections.abc import Collection, Iterator, Mapping, Sequence
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any

from handrail.authoring.agent_library import agents_by_stage, library_agents, pin_agents
from handrail.authoring.library import Library
from handrail.base.errors import ConflictError, StoreError, UsageError
from handrail.base.events import MAIN, Fact, Notice
from handrail.base.folders import own_folder, portable
from handrail.base.settings import load_reviewer_settings
from handrail.base.text import unmasked
from handrail.kinds import effects_of
from handrail.llm.model import Model
from handrail.run.conflicts import starts_over
from handrail.run.decide import decide
from handrail.run.dry import DryRun
from handrail.run.events import Actor, Definition, RunStarted
from handrail.run.fold import as_started
from handrail.run.inputs import Start
from handrail.run.state import place_of
from handrail.runtime.access import check_allowed, with_trust_needs
from handrail.runtime.tests_warnings import tests_warnings
from handrail.stages.context import RunContext, run_folder, secret_placeholder
from handrail.stages.project_instructions import reread_instructions
from handrail.workflow.agents.agent import AgentSpec
from handrail.workflow.fields import FieldError, FieldSpec, check_values
from handrail.workflow.files import Source
from handrail.workflow.folder import Pinned, pin
from handrail.workflow.kinds import HumanStage
from handrail.workflow.linking import Linker
from handrail.workflow.parser import InvalidWorkflowError, load_workflow
from handrail.workflow.schema import Workflow

# Commands get each input as a variable, and the kernel limits those.
MAX_INPUT_BYTES = 64_000


class Starter:
    """Starts a conversation's runs. `tools` names the chat's tools; None if a host has not named its own."""

    def __init__(self, context: RunContext, tools: Collection[str] | None) -> None:
        self.context = context
        self.library = Library(own_folder(context.settings.home, context.owner), context.workspace)
        self._tools = tools

    async def prepare(
        self,
        path: Path,
        task: str,
        inputs: Mapping[str, object],
        user: str,
        *,
        started_by: Actor = "person",
        approved: Sequence[str] = (),
        tests: str | None = None,
        made_from: Path | None = None,
        restarts: RunStarted | None = None,
    ) -> list[Fact]:
        """The facts that start a run, not yet logged. `made_from` is the library's workflow, if `path` is a copy."""
        context = self.context
        pinned = await asyncio.to_thread(pin_all, path, self.library, context.pins)
        workflow, run_id = pinned["workflow"], new_run_id()
        # These may come from a model or from a logged message, where secrets are masked.
        task, inputs, tests = unmasked([task, dict(inputs), tests], context.chat.journal.secrets)
        last = context.runs.current
        is_restart = restarts is not None or starts_over(last, workflow.name, started_by, task)
        if started_by == "agent":
            # An agent can neither name the test command, nor shed the person's by starting over.
            tests = last.start.tests if last and is_restart else None
        values = check_given(workflow.inputs, inputs, context.workspace)
        hidden = {name: value for name, value in values.items() if workflow.inputs[name].secret}
        started = RunStarted(
            **pinned,
            run_id=run_id,
            origin=portable(path.resolve(), context.settings.home),
            task=task,
            inputs=values | {name: secret_placeholder(name) for name in hidden},
            started_by=started_by,
            user=user,
            approved=tuple(approved),
            is_restart=is_restart,
            tests=_checked_command(tests),
        )
        started = await asyncio.to_thread(with_trust_needs, started, self.library, made_from or path, restarts)
        await self.check_needs(started)
        facts = decide(None, Start(started))
        try:
            run_folder(context.settings.home, run_id).mkdir(parents=True)
            context.keep_secret_inputs(run_id, hidden)
        except OSError as error:
            raise StoreError(f"Can't write to {context.settings.home} ({error.strerror}).") from error
        context.mask_secrets(as_started(facts))
        facts += await tests_warnings(context, started, context.runs.current if started.is_restart else None)
        # A run that the agent starts keeps the copy from when the user last spoke. A host's user speaks unseen.
        if started_by == "person" or not context.chat_agent.sees_user:
            await reread_instructions(context)
        if started.tests and not any("tests" in stage.gates for stage in started.every_stage()):
            facts.append(Notice(text=f"{workflow.name} has no `tests` gate, so the test command will not be run."))
        return facts

    async def check_needs(self, started: RunStarted) -> None:
        """Raises `UsageError` if the run would lack a tool, a secret, a model or the makings of a document."""
        context, name, stages = self.context, started.workflow.name, started.every_stage()
        check_allowed(context, started)
        for workflow in started.every_workflow().values():
            if workflow.requires and self._tools is not None:
                await _check_tools(context, workflow, self._tools)
        for stage in stages:
            has_effects = not (stage.moved_by_rules or stage.uses_chat)
            if has_effects and (check := getattr(effects_of(stage.kind), "check_needs", None)):
                await check(context, stage)
        if unset := sorted({secret for stage in stages for secret in stage.secrets if not os.environ.get(secret)}):
            raise UsageError(f"{name} needs these variables set: {', '.join(unset)}.")
        _check_approved(context, started)
        caps_cost = any(workflow.budget.cost for workflow in started.every_workflow().values())
        free = [model.name for model in _models(context, started) if caps_cost and not model.priced]
        if free:
            raise UsageError(f"{name} has a cost budget, but {free[0]} has no known price. Cap tokens instead.")


def check_shown(started: RunStarted, shown: str | None) -> None:
    """Files can change between a request and their pinning. `shown` is the hash of those that a person chose to run."""
    if shown not in (None, started.hash):
        raise ConflictError(f"The files of {started.workflow.name} changed as the run began. Look at them first.")


def new_run_id() -> str:
    return f"r{secrets.token_hex(6)}"


def pin_all(path: Path, library: Library, pins: Path, kept: RunStarted | None = None) -> dict[str, Any]:
    """The fields of `RunStarted` that fix what will run: the workflow, those that it calls, and every stage's agent.

    The workflows and agents that `kept` has are taken from it, and not from the library.
    """
    own, called = pin(path, pins), dict[str, Definition]()
    pending, found = [own.workflow], {"": (own, path)}
    while pending:
        workflow = pending.pop()
        for stage in workflow.stages:
            if (name := stage.called_workflow) and name not in called:
                try:
                    found[name] = found[""] if name == own.workflow.name else _pin_called(name, library, pins, kept)
                except UsageError as error:
                    raise UsageError(f"Stage {stage.id} of {workflow.name} runs another workflow. {error}") from error
                inner = found[name][0]
                called[name] = Definition.of(inner.workflow, inner.hash)
                pending.append(inner.workflow)
    versions = pin_agents(
        (it.workflow for it, _ in found.values()), library.agents, kept.agent_versions if kept else {}
    )
    engaged, agents = {name: version.agent for name, version in versions.items()}, dict[str, AgentSpec]()
    if called or library_agents(own.workflow):
        _check_fit(found, engaged)
    for name, (pinned, _) in found.items():
        agents |= {place_of(name, stage): agent for stage, agent in agents_by_stage(pinned.workflow, engaged).items()}
    numbers = {name: version.number for name, version in versions.items()}
    return {
        "workflow": own.workflow,
        "hash": own.hash,
        "workflows": called,
        "agents": agents,
        "agent_versions": numbers,
    }


def _check_fit(found: dict[str, tuple[Pinned, Path]], agents: Mapping[str, AgentSpec]) -> None:
    """Whether the stages fit the very agents and workflows that were pinned. A callee's own errors come first."""
    alone = {name: load_workflow(pinned.folder, agents.get) for name, (pinned, _) in found.items()}
    linker = Linker(alone, agents.get)
    for name in reversed(found):
        if not (loaded := linker.link(alone[name])).ok:
            raise InvalidWorkflowError(Source.at(found[name][1]).file, loaded.problems)


def _pin_called(name: str, library: Library, pins: Path, kept: RunStarted | None) -> tuple[Pinned, Path]:
    """Pin a called workflow. Also returns the path that it came from."""
    if kept and (known := kept.workflows.get(name)):
        return Pinned(known.hash, pins / known.hash, known.workflow), pins / known.hash
    path = library.get(name).path
    return pin(path, pins), path


def check_given(
    fields: Mapping[str, FieldSpec], given: Mapping[str, object], workspace: Path, noun: str = "input"
) -> dict[str, object]:
    """What a person gave, converted and with the defaults. Raises `FieldError`."""
    values, problems = check_values(fields, given, typed=True), {}
    for name, value in values.items():
        text = str(value)
        if len(text.encode(errors="replace")) > MAX_INPUT_BYTES:
            problems[name] = f"The {noun} {name} must be text of at most {MAX_INPUT_BYTES:,} bytes. Put it in a file."
        elif fields[name].type == "file" and value is not None:
            path = Path(os.path.realpath(workspace / text))
            if not (os.path.isfile(path) and path.is_relative_to(workspace)):
                problems[name] = f"The {noun} {name} must be a file in {workspace}, and {text!r} is not one."
    if problems:
        raise FieldError(problems)
    return values


def _checked_command(tests: str | None) -> str | None:
    """A blank command is none, as when a form's field was left empty."""
    command = (tests or "").strip()
    if "\0" in command or len(command.encode(errors="replace")) > MAX_INPUT_BYTES:
        raise UsageError(f"The test command must be text of at most {MAX_INPUT_BYTES:,} bytes. Put it in a script.")
    return command or None


async def _check_tools(context: RunContext, workflow: Workflow, own: Collection[str]) -> None:
    def lacking(tools: Collection[str]) -> str:
        return ", ".join(glob for glob in workflow.requires if not any(fnmatchcase(tool, glob) for tool in tools))

    if missing := lacking([*own, *(tool.name for tool in await context.chat_agent.remote_tools() if tool.available)]):
        faults = context.mcp.faults(confined=context.confined)
        raise UsageError(" ".join([f"{workflow.name} requires tools that are not here: {missing}.", *faults]))
    prompt = context.chat.threads[MAIN].prompt if workflow.uses_chat else None
    if prompt and (missing := lacking([*own, *(spec.name for spec in prompt.tools)])):
        raise UsageError(
            f"{workflow.name} requires {missing}, which this conversation began without. Use /compact, or a new one."
        )


def _check_approved(context: RunContext, started: RunStarted) -> None:
    workflow = started.workflow
    signed = [stage.id for stage in workflow.stages if "approve" in stage.gates]
    for name in started.approved:
        if name not in signed:
            raise UsageError(f"{name!r} is not a stage with a sign-off. {workflow.name} has: {signed or 'none'}.")
        if isinstance(stage := workflow.stage(name), HumanStage):
            if context.confined:
                raise UsageError(f"On a multi-user server, stage {name} can't be approved in advance.")
            if any(field.required for field in stage.form.values()):
                raise UsageError(f"Stage {name} has a form to fill in, so it can't be approved in advance.")


def _models(context: RunContext, started: RunStarted) -> Iterator[Model]:
    """Raises for one that is misnamed or not set up."""
    reviewed = False
    for called, workflow in started.every_workflow().items():
        reviewed |= bool(workflow.end_conditions)
        for stage in workflow.stages:
            for need in stage.model_needs(started.agents.get(place_of(called, stage.id)), workflow.model):
                if need.role == "assistant":
                    yield from (context.model(), context.summary_model())
                elif need.role != "reviewer":
                    yield from (model := context.named_model(need.model), context.summary_model(model))
                elif need.model:
                    yield context.named_model(need.model)
                else:
                    reviewed = True
    if reviewed and not context.lacks_reviewer:
        yield _review_model(context)


def _review_model(context: RunContext) -> Model:
    try:
        model = context.review_model()
        if (variable := load_reviewer_settings(context.settings).api_key_env) and not os.environ.get(variable):
            raise UsageError(f"workflow_review.json takes the reviewer's key from {variable}, which is not set.")
    except UsageError as error:
        if context.confined:
            raise UsageError("This server's reviewer is not set up. Ask its operator to check the settings.") from error
        raise
    return model


def start_dry(library: Library, path: Path, task: str, inputs: Mapping[str, object], user: str) -> DryRun:
    """Unlike a real start, it needs no model, secret, tool or sandbox."""
    with tempfile.TemporaryDirectory(prefix="handrail-dry-") as pins:
        pinned = pin_all(path, library, Path(pins))
    values = _dry_inputs(pinned["workflow"].inputs, inputs)
    return DryRun(
        RunStarted(**pinned, run_id="dry", origin=str(path), task=task, inputs=values, started_by="person", user=user)
    )


def _dry_inputs(fields: Mapping[str, FieldSpec], given: Mapping[str, object]) -> dict[str, object]:
    """Expressions see only a placeholder for a secret in a real run too. A file need not exist."""
    hidden = {name for name, field in fields.items() if field.secret}
    shown = {name: field for name, field in fields.items() if name not in hidden}
    values = check_values(shown, {name: value for name, value in given.items() if name not in hidden}, typed=True)
    return values | {name: secret_placeholder(name) for name in hidden if fields[name].required or name in given}
