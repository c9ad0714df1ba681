"""What a workflow asks for beyond the sandbox, and who may allow it."""

import asyncio
from pathlib import Path

from handrail.base.errors import ForbiddenError, UsageError
from handrail.base.requests import Ask
from handrail.run import rules
from handrail.run.events import RunStarted
from handrail.stages.context import RunContext
from handrail.stages.kinds.human import needs_others
from handrail.stages.lineage import check_lineage
from handrail.workflow.kinds import CommandStage, GatedStage, HumanStage, SomeStage, ToolStage


class Clearance:
    """Nothing of a run is done, by the chat's agent or by the engine, until this has passed."""

    def __init__(self, context: RunContext) -> None:
        self._context = context
        self._cleared: str | None = None
        self._asking = asyncio.Lock()

    async def get(self) -> None:
        """Raises `Suspended` while a person is asked. If they refuse, the run stops."""
        async with self._asking:
            context, run = self._context, self._context.runs.live
            if run is None or self._cleared == run.id:
                return
            # The settings may have changed since the run began.
            check_allowed(context, run.start)
            await check_lineage(context, run)
            ask = permission_to_start(run.start, context.settings.home)
            grant = f"{context.owner}:{_hashes(run.start)}" if context.owner else _hashes(run.start)
            if ask and not await context.store.is_granted(grant):
                answer = await context.person.ask(f"{run.id}:{run.resumes}:access", ask)
                if not answer.approve:
                    detail = "The access that the workflow asks for was refused."
                    await context.chat.journal.decide(lambda: rules.stop(context.run, "cancelled", detail, "person"))
                    return
                # A flag speaks for one command, not for every later run.
                if answer.by != "--yes":
                    await context.store.grant(grant)
            self._cleared = run.id


def check_allowed(context: RunContext, started: RunStarted) -> None:
    """Refuse what can't be had here, whatever the user or `--yes` would grant."""
    name, stages = started.workflow.name, started.every_stage()
    if not context.confined:
        if crowd := next((it for it in stages if isinstance(it, HumanStage) and it.quorum > 1), None):
            raise UsageError(
                f"Stage {crowd.id} of {name} needs {crowd.quorum} people. Run it on a multi-user server, "
                "where they can be told apart."
            )
        return
    if any(map(_commands, stages)) and (fault := context.shell.confinement_fault):
        raise UsageError(
            f"{name} has commands or checks, and this server can't run users' commands: {fault}. Tell its operator."
        )
    if any(map(_is_unsandboxed, stages)):
        raise UsageError(f"{name} asks to leave the sandbox, which no command may do on a multi-user server.")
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


def check_own_say(context: RunContext, started: RunStarted, what: str) -> None:
    """Where others must approve, the starter may not steer round them, nor change what they would be shown."""
    if context.confined and any(isinstance(it, HumanStage) and needs_others(it) for it in started.every_stage()):
        raise ForbiddenError(f"{started.workflow.name} needs other people's approval, so its run can't {what}.")


def permission_to_start(started: RunStarted, home: Path) -> Ask | None:
    wants = []
    for called, workflow in started.every_workflow().items():
        for stage in workflow.stages:
            needs = ["the network"] * stage.network + [f"${name}" for name in stage.secrets]
            needs += ["to run outside the sandbox"] * _is_unsandboxed(stage)
            if needs:
                wants.append(f"Stage {stage.id}{f' of {called}' if called else ''} gets {', '.join(needs)}.")
                wants += [f"  It runs: {command}" for command in _commands(stage)]
                wants += [f"  It calls: {stage.tool}"] if isinstance(stage, ToolStage) else []
    if not wants:
        return None
    prompt = f"Allow the workflow {started.workflow.name} this access? You will be asked again if its files change."
    detail = "\n".join([*wants, f"From {home / started.origin}" + ", as amended" * bool(started.parent)])
    return Ask(kind="permission", prompt=prompt, detail=detail, scope=f"workflow:{_hashes(started)}")


def _hashes(started: RunStarted) -> str:
    return "+".join([started.hash, *sorted(it.hash for it in started.workflows.values())])


def _commands(stage: SomeStage) -> list[str]:
    if isinstance(stage, GatedStage):
        return [check.run for check in stage.checks]
    return [stage.run] if isinstance(stage, CommandStage) else []


def _is_unsandboxed(stage: SomeStage) -> bool:
    return isinstance(stage, CommandStage) and stage.unsandboxed
