"""What a workflow needs before it starts, which is trust and any access beyond the sandbox, and who may allow it.

A workspace may be a stranger's repository. One of its workflows needs trust if it takes the name of a built-in one or
of one in the user's library, since whoever asks for that name expects the other. It also needs trust if the agent
chose it and it leads to commands, since then no person has chosen to run them.
"""

import asyncio
from collections.abc import Iterator, Sequence
from pathlib import Path

from handrail.authoring.library import Library, LibraryEntry
from handrail.base.errors import ConflictError, ForbiddenError, UsageError
from handrail.base.requests import FLAGS, WORKFLOW_SCOPE, Ask, Request
from handrail.run.events import RunStarted, WorkspaceWorkflow
from handrail.run.state import Run
from handrail.stages.approvers import needs_others
from handrail.stages.context import RunContext
from handrail.store.store import Store
from handrail.workflow.folder import is_intact
from handrail.workflow.kinds import HumanStage, SomeStage
from handrail.workflow.schema import Workflow

_REPLACES = {"built-in": ", and replaces the built-in one", "user": ", and replaces the one in your library"}


class StartPermission:
    """Nothing of a run is done, by the chat's agent or by the engine, until this has passed."""

    def __init__(self, context: RunContext) -> None:
        self._context = context
        self._permitted: str | None = None
        self._asking = asyncio.Lock()

    async def get(self) -> None:
        """Raises `Suspended` while a person is asked. If they refuse, the run stops."""
        async with self._asking:
            context, run = self._context, self._context.runs.live
            if run is None or self._permitted == run.id:
                return
            # The settings may have changed since the run began.
            check_allowed(context, run.start)
            await check_lineage(context, run)
            if await self._is_allowed(run):
                self._permitted = run.id
            else:
                refused = "The permission that the workflow needs to start was refused."
                await context.stop("cancelled", refused, "person")

    async def _is_allowed(self, run: Run) -> bool:
        context, start, key = self._context, run.start, f"{run.id}:{run.resumes}:access"
        untrusted = await not_yet_trusted(context.store, start.needs_trust, context.owner)
        access = [_owned(_hashes(start), context.owner)] * any(it.access for it in start.every_stage())
        lacking = [grant for grant in access if not await context.store.is_granted(grant)]
        # Once asked, the answer decides, even if the same has since been allowed in another conversation.
        if not (untrusted or lacking or key in context.person.requests.ids):
            return True
        answer = await context.person.ask(key, _permission_to_start(start, untrusted, context.settings.home))
        # A flag speaks for one command, not for every later run.
        if answer.approve and answer.by not in FLAGS:
            for grant in (*lacking, *(_trust_grant(it, context.owner) for it in untrusted)):
                await context.store.grant(grant)
        return bool(answer.approve)


async def not_yet_trusted(
    store: Store, needs: Sequence[WorkspaceWorkflow], owner: str | None
) -> list[WorkspaceWorkflow]:
    return [it for it in needs if not await store.is_granted(_trust_grant(it, owner))]


def is_declared(request: Request, run: Run | None) -> bool:
    """Whether it asks only for the access that a workflow declares, and a person chose that workflow.

    The agent can write a workflow that declares anything, so one that it started does not count.
    """
    return run is not None and run.start.started_by == "person" and request.scope == WORKFLOW_SCOPE + _hashes(run.start)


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
    if any(stage.commands for stage in stages) and (fault := context.shell.confinement_fault):
        raise UsageError(
            f"{name} has commands or checks, and this server can't run users' commands: {fault}. Tell its operator."
        )
    if any(stage.leaves_sandbox for stage in stages):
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


async def check_lineage(context: RunContext, run: Run) -> None:
    """A revision goes on only under the definition that was logged, and from the parent that was amended."""
    start = run.start
    if start.parent is None or run.status == "done":
        return
    about = f"Revision {start.revision} of {run.workflow.name} can't go on"
    parent = context.runs.all.get(start.parent)
    if parent is None or parent.start.hash != start.parent_hash:
        raise ConflictError(f"{about}: the log does not have the definition that it amended. Restart the run.")
    for pinned in (start.hash, *(it.hash for it in start.workflows.values())):
        if not await asyncio.to_thread(is_intact, context.pins / pinned, pinned):
            raise ConflictError(
                f"{about}: its pinned copy no longer has the hash {pinned[:12]}. Restart the run, or amend it with "
                "a whole folder."
            )


def check_may_steer_alone(context: RunContext, started: RunStarted, what: str, notes: Sequence[str] = ()) -> None:
    """Where others must approve, the starter may not steer round them, nor change what they would be shown."""
    if context.confined and any(isinstance(it, HumanStage) and needs_others(it) for it in started.every_stage()):
        refusal = f"{started.workflow.name} needs other people's approval, so its run can't {what}."
        raise ForbiddenError(" ".join([refusal, *notes]))


def _permission_to_start(started: RunStarted, untrusted: Sequence[WorkspaceWorkflow], home: Path) -> Ask:
    """One request for both trust and access. A request for trust shows every command, with or without access."""
    lines = [f"{it.name} is from {it.path}{_REPLACES.get(it.replaces or '', '')}." for it in untrusted]
    for called, workflow in started.every_workflow().items():
        for stage in workflow.stages:
            needs, actions = stage.access, actions_of(stage)
            if needs or (untrusted and actions):
                gets = f"gets {', '.join(needs)}." if needs else "asks for no more access."
                lines += [f"Stage {stage.id}{f' of {called}' if called else ''} {gets}", *(f"  {it}" for it in actions)]
    if untrusted:
        names = ", ".join(it.name for it in untrusted)
        prompt, scope = f"Trust this workspace's own {names}?", f"{WORKFLOW_SCOPE}trust:"
    else:
        prompt, scope = f"Allow the workflow {started.workflow.name} this access?", WORKFLOW_SCOPE
        lines.append(f"From {home / started.origin}" + ", as amended" * bool(started.parent))
    prompt += " You will be asked again if its files change."
    return Ask(kind="permission", prompt=prompt, detail="\n".join(lines), scope=scope + _hashes(started))


def actions_of(stage: SomeStage) -> list[str]:
    """A sentence for each command or tool that the stage runs by itself."""
    calls = [f"It calls: {stage.called_tool}"] if stage.called_tool else []
    return calls + [f"It runs: {command}" for command in stage.commands.values()]


def _trust_grant(workflow: WorkspaceWorkflow, owner: str | None) -> str:
    return _owned(f"trust/{workflow.hash}", owner)


def _owned(grant: str, owner: str | None) -> str:
    return f"{owner}:{grant}" if owner else grant


def _hashes(started: RunStarted) -> str:
    return "+".join([started.hash, *sorted(it.hash for it in started.workflows.values())])


def with_trust_needs(
    started: RunStarted, library: Library, path: Path | None, earlier: RunStarted | None = None
) -> RunStarted:
    """Fill in `needs_trust`. `path` is where the run's own workflow came from; None if it edits `earlier`'s.

    `earlier` is the run that this one restarts or amends, which must be no way round the question.
    """
    inherited = earlier.needs_trust if earlier else ()
    by_agent = started.started_by == "agent" or any(it.replaces is None for it in inherited)
    hashes = {"": started.hash} | {name: it.hash for name, it in started.workflows.items()}
    needs = [
        it for it in inherited if it.hash in hashes.values() or (path is None and it.name == started.workflow.name)
    ]
    others = [*library.entries_of("built-in"), *library.entries_of("user")]
    for reference, entry in _from_workspace(started, library, path):
        if any(other.path.resolve() == entry.path.resolve() for other in others):
            continue  # As when the data folder is the workspace's `.handrail`.
        replaces = {other.name: other.source for other in others}.get(entry.name)
        if replaces or (by_agent and _leads_to_commands(started, started.every_workflow()[reference])):
            needs.append(
                WorkspaceWorkflow(name=entry.name, path=str(entry.path), hash=hashes[reference], replaces=replaces)
            )
    return started.model_copy(update={"needs_trust": tuple({it.hash: it for it in needs}.values())})


def _from_workspace(started: RunStarted, library: Library, path: Path | None) -> Iterator[tuple[str, LibraryEntry]]:
    """The run's workflows that are the workspace's, each under the name that `every_workflow` gives it."""
    entries = library.entries_of("workspace")
    by_name = {entry.name: entry for entry in entries}
    for entry in entries if path else ():
        if entry.name == started.workflow.name and path and _is_from(path, entry, library):
            yield "", entry
    for reference, called in started.workflows.items():
        if reference != started.workflow.name and called.workflow.name in by_name:
            yield reference, by_name[called.workflow.name]


def _is_from(path: Path, entry: LibraryEntry, library: Library) -> bool:
    """Whether it is the entry's folder, its file or one of its versions. A draft is the person's own work."""
    history = library.history(entry.name, entry.source, entry.path).resolve()
    path = path.resolve()
    is_version = path.is_relative_to(history) and not path.is_relative_to(history / "draft")
    return is_version or path.is_relative_to(entry.path.resolve())


def _leads_to_commands(started: RunStarted, workflow: Workflow) -> bool:
    seen, pending = set[str](), list(workflow.stages)
    while pending:
        stage = pending.pop()
        if actions_of(stage):
            return True
        if (name := stage.called_workflow) and name not in seen:
            seen.add(name)
            pending += started.workflows[name].workflow.stages
    return False
