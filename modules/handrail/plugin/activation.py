"""Starting a run: pin the workflow, and refuse now whatever would make it fail later."""

import asyncio
import os
import secrets
from collections.abc import Collection, Mapping, Sequence
from fnmatch import fnmatchcase
from pathlib import Path

from handrail.base.errors import StoreError, UsageError
from handrail.base.events import MAIN, Fact
from handrail.base.requests import Ask
from handrail.base.settings import load_reviewer_settings
from handrail.llm.model import Model
from handrail.run import rules
from handrail.run.events import Actor, RunStarted
from handrail.run.fold import Runs
from handrail.run.state import Run
from handrail.stages.context import RunContext, run_folder
from handrail.workflow.fields import FieldError, check_values, input_variable
from handrail.workflow.folder import pin
from handrail.workflow.schema import Workflow

# Commands get each input as a variable, and the kernel limits those.
MAX_INPUT_BYTES = 64_000


async def prepare(
    context: RunContext,
    path: Path,
    *,
    task: str,
    inputs: Mapping[str, object],
    started_by: Actor,
    user: str,
    tools: Collection[str] | None,
    approved: Sequence[str] = (),
) -> list[Fact]:
    """The facts that start a run. Nothing is logged yet. `tools` is None for a host that has not named its own."""
    pinned = await asyncio.to_thread(pin, path, context.pins)
    workflow, run_id = pinned.workflow, f"r{secrets.token_hex(6)}"
    values = check_inputs(workflow, inputs, context.workspace)
    check_allowed(context, workflow)
    if workflow.requires and tools is not None:
        await _check_tools(context, workflow, tools)
    _check_needs(context, workflow, approved)
    hidden = {name: value for name, value in values.items() if workflow.inputs[name].secret}
    started = RunStarted(
        run_id=run_id,
        workflow=workflow,
        hash=pinned.hash,
        origin=str(path.resolve()),
        task=task,
        inputs=values | {name: f"[secret:{input_variable(name)}]" for name in hidden},
        started_by=started_by,
        user=user,
        approved=tuple(approved),
    )
    facts = rules.start(started)
    try:
        run_folder(context.settings.home, run_id).mkdir(parents=True)
        context.keep_secret_inputs(run_id, hidden)
    except OSError as error:
        raise StoreError(f"Can't write to {context.settings.home} ({error.strerror}).") from error
    context.mask_secrets(rules.as_started(facts))
    return facts


def already_running(runs: Runs, name: str) -> bool:
    """Whether that workflow is the live run. Refuses if another one is."""
    run = runs.live
    if run and run.workflow.name != name:
        raise rules.Refusal("run_live", f"The workflow {run.workflow.name} is running here. Finish or stop it first.")
    return run is not None


def check_allowed(context: RunContext, workflow: Workflow) -> None:
    """Refuse what a user of a multi-user server can't have, whatever they or `--yes` would grant."""
    if not context.confined:
        return
    name, stages = workflow.name, workflow.stages
    if any(stage.checks for stage in stages) and (fault := context.shell.confinement_fault):
        raise UsageError(f"{name} has checks, and this server can't run users' commands: {fault}. Tell its operator.")
    if any(stage.network for stage in stages) and not context.may_use_network:
        raise UsageError(f"{name} asks for the network. The server's operator can allow that with `user_network`.")
    # One refusal for the unlisted and the unset, so that it tells nothing of the server's environment.
    wanted = {secret for stage in stages for secret in stage.secrets}
    offered = context.server_secrets(wanted)
    if withheld := sorted(secret for secret in wanted if not offered.get(secret)):
        raise UsageError(
            f"{name} asks for secrets that this server does not offer: {', '.join(withheld)}. "
            "Its operator can offer them with `user_secrets`."
        )


def permission_to_start(run: Run) -> Ask | None:
    """What a person must allow before a workflow that reaches beyond the sandbox does anything."""
    wants = []
    for stage in run.workflow.stages:
        needs = ["the network"] * stage.network + [f"${name}" for name in stage.secrets]
        if needs:
            wants.append(f"Stage {stage.id} gets {', '.join(needs)}.")
            wants += [f"  It runs: {check.run}" for check in stage.checks]
    if not wants:
        return None
    prompt = f"Allow the workflow {run.workflow.name} this access? You will be asked again if its files change."
    detail = "\n".join([*wants, f"From {run.start.origin}"])
    return Ask(kind="permission", prompt=prompt, detail=detail, scope=f"workflow:{run.start.hash}")


def check_inputs(workflow: Workflow, inputs: Mapping[str, object], workspace: Path) -> dict[str, object]:
    """The inputs, converted and with their defaults. Raises `FieldError`."""
    values, problems = check_values(workflow.inputs, inputs, typed=True), {}
    for name, value in values.items():
        text = str(value)
        if len(text.encode(errors="replace")) > MAX_INPUT_BYTES:
            problems[name] = f"The input {name} must be text of at most {MAX_INPUT_BYTES:,} bytes. Put it in a file."
        elif workflow.inputs[name].type == "file" and value is not None:
            path = Path(os.path.realpath(workspace / text))
            if not (os.path.isfile(path) and path.is_relative_to(workspace)):
                problems[name] = f"The input {name} must be a file in {workspace}, and {text!r} is not one."
    if problems:
        raise FieldError(problems)
    return values


async def _check_tools(context: RunContext, workflow: Workflow, own: Collection[str]) -> None:
    def lacking(tools: Collection[str]) -> str:
        return ", ".join(glob for glob in workflow.requires if not any(fnmatchcase(tool, glob) for tool in tools))

    if missing := lacking([*own, *(tool.name for tool in await context.remote_tools() if tool.available)]):
        faults = context.mcp.faults(confined=context.confined)
        raise UsageError(" ".join([f"{workflow.name} requires tools that are not here: {missing}.", *faults]))
    prompt = context.chat.threads[MAIN].prompt
    if prompt and (missing := lacking([*own, *(spec.name for spec in prompt.tools)])):
        raise UsageError(
            f"{workflow.name} requires {missing}, which this conversation began without. Use /compact, or a new one."
        )


def _check_needs(context: RunContext, workflow: Workflow, approved: Sequence[str]) -> None:
    stages = workflow.stages
    if unset := sorted({name for stage in stages for name in stage.secrets if not os.environ.get(name)}):
        raise UsageError(f"{workflow.name} needs these variables set: {', '.join(unset)}.")
    signed = [stage.id for stage in stages if stage.approve]
    if unknown := [stage for stage in approved if stage not in signed]:
        raise UsageError(f"{unknown[0]!r} is not a stage with a sign-off. {workflow.name} has: {signed or 'none'}.")
    models = [context.model(), context.summary_model()]
    if (workflow.end_conditions or any(stage.review for stage in stages)) and not context.lacks_reviewer:
        models.append(_review_model(context))
    if workflow.budget.cost is not None and (free := [model.name for model in models if not model.priced]):
        raise UsageError(f"{workflow.name} has a cost budget, but {free[0]} has no known price. Cap tokens instead.")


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
