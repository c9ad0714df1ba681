"""The parts wired together: one of these serves every conversation in a data folder."""

import asyncio
import json
import os
import secrets
import shutil
import time
from collections.abc import AsyncIterator, Callable, Iterable
from contextlib import asynccontextmanager, suppress
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Self

from handrail.base.background import Background
from handrail.base.errors import ConflictError, DamagedLogError, HandrailError, StoreError, UsageError
from handrail.base.events import Claimed
from handrail.base.prompts import Prompts
from handrail.base.requests import Flag, Request
from handrail.base.settings import Settings, load_reviewer_settings
from handrail.base.text import scrub
from handrail.chat.agent import Chat, Person
from handrail.chat.events import HostJoined
from handrail.llm.model import LoadProgress
from handrail.llm.models import Models
from handrail.llm.providers import SECRET_VARIABLES
from handrail.run.snapshot import Snapshot
from handrail.runtime import worktrees
from handrail.runtime.access import is_declared
from handrail.runtime.attachments import discard_all
from handrail.runtime.commands import Command, GiveFeedback
from handrail.runtime.conversation import Conversation
from handrail.runtime.hosted import HostAgent, HostedConversation, limits_of
from handrail.runtime.projection import PublicEvent, project
from handrail.runtime.quota import DailyQuota
from handrail.runtime.state import Digest, SnapshotFile, State, Watcher, digest_of, snapshot_file
from handrail.stages.context import ChatAgent, RunContext, run_folder, secrets_file
from handrail.stages.recording import Recorder
from handrail.store.catalogue import Listing, check_id
from handrail.store.coordination import Drafts, Lease, this_process
from handrail.store.journal import Journal
from handrail.store.store import Store
from handrail.tools.env_files import env_files
from handrail.tools.mcp.tools import McpTools
from handrail.tools.paths import real
from handrail.tools.sandbox.home import COPIES_FOLDER, VIEWS_FOLDER, folder_for
from handrail.tools.sandbox.visibility import opened_by_settings
from handrail.tools.shell import Shell
from handrail.workspace.checkpoints import Checkpoints
from handrail.workspace.view import clear_layouts
from handrail.workspace.worktree import worktree_of

if TYPE_CHECKING:
    from handrail.tracing.otel.tracer import Tracer

# Anything shorter is a placeholder for a server that takes any key, such as "ollama".
_SHORTEST_KEY = 12


class Handrail:
    def __init__(
        self, settings: Settings, *, flag: Flag | None = None, on_progress: Callable[[LoadProgress], None] | None = None
    ) -> None:
        self.settings = settings
        self._tracer: Tracer | None = None
        if settings.otel_endpoint is not None:
            from handrail.tracing.otel import tracer  # OpenTelemetry is an optional extra.

            self._tracer = tracer.Tracer(settings.otel_endpoint, content=settings.otel_content)
        self.store = Store(settings.home, settings.database_url, settings.lease_seconds)
        self.models = Models(settings, on_progress, self.store.cluster.provider_pauses if self.store.cluster else None)
        self.shell = Shell(settings)
        self.mcp = McpTools(settings)
        self._background = Background()
        self._prompts = Prompts(settings.home)
        self._flag = flag

    async def __aenter__(self) -> Self:
        try:
            await self.store.open()
        except BaseException:
            await self.store.aclose()
            raise
        return self

    async def __aexit__(self, *_: object) -> None:
        await self._background.aclose()
        await self.mcp.aclose()
        await self.models.aclose()
        await self.store.aclose()
        if self._tracer:
            await self._tracer.aclose()

    async def create(
        self, workspace: Path, conversation_id: str | None = None, owner: str | None = None, *, worktree: bool = False
    ) -> str:
        """Open a conversation. Given the id of one that exists, that is left as it is, in its own workspace.

        With `worktree`, it works in a new worktree of the workspace's repository.
        """
        await self.store.open()
        if owner:
            workspace.mkdir(mode=0o700, parents=True, exist_ok=True)
        while True:
            name = f"c{secrets.token_hex(4)}" if conversation_id is None else conversation_id
            place = workspace.resolve()
            if worktree and not (existing := await self.store.catalogue.named([check_id(name)])):
                place = await asyncio.to_thread(worktrees.make, self.settings.home, place, name, owner)
            elif worktree and conversation_id and not worktree_of(self.settings.home, existing[0].workspace):
                raise UsageError(f"Conversation {name} works in {existing[0].workspace}. A worktree needs a new one.")
            if await self.store.catalogue.create(name, place, owner) or conversation_id:
                return name

    async def why_no_worktree(self, workspace: Path, owner: str | None = None) -> str | None:
        return await asyncio.to_thread(worktrees.why_not, self.settings.home, workspace.resolve(), owner)

    async def rival_in(self, workspace: Path, conversation_id: str | None = None) -> Digest | None:
        """Another conversation whose run is at work on this workspace's files, or waits to go on with them."""
        here, home = workspace.resolve(), self.settings.home
        listings = [
            it
            for it in await self.store.catalogue.with_live_run()
            if it.id != conversation_id
            and (
                here.is_relative_to(it.workspace)
                or (it.workspace.is_relative_to(here) and not it.workspace.is_relative_to(home))
            )
        ]
        return next((it for it in await self.digests(listings) if it.busy or it.waiting or it.wake_at), None)

    async def read(self, conversation_id: str) -> State:
        """The conversation as it stands, without taking it over."""
        state = State(await self.store.catalogue.find(conversation_id), self.settings.home)
        state.apply(await self.store.events(conversation_id))
        return state

    async def snapshot(self, conversation_id: str) -> Snapshot:
        return (await self.read(conversation_id)).snapshot(busy=await self.store.leases.is_held(conversation_id))

    async def events(self, conversation_id: str, after: int = 0) -> list[PublicEvent]:
        await self.store.catalogue.find(conversation_id)
        return [project(conversation_id, event) for event in await self.store.events(conversation_id, after)]

    async def digests(self, listings: list[Listing] | None = None) -> list[Digest]:
        """The digests of these conversations, or of all, the latest first."""
        listings = await self.store.catalogue.conversations() if listings is None else listings
        held = await self.store.leases.held_among([listing.id for listing in listings])
        return [(await self._digest(listing)).as_of(listing, busy=listing.id in held) for listing in listings]

    def flag_for(self, state: State, request: Request) -> Flag | None:
        """The flag that this process was given, if it grants the request.

        A flag gives only permissions, never an answer or a sign-off, and none for a user of a multi-user server.
        """
        if state.owner or not request.scope:
            return None
        return self._flag if self._flag == "--yes" or is_declared(request, state.runs.live) else None

    async def flag_frees(self, conversation_id: str) -> bool:
        """Whether the conversation waits for a permission that this process's flag grants."""
        if self._flag is None:
            return False
        state = await self.read(conversation_id)
        return any(self.flag_for(state, request) for request in state.requests.open.values())

    async def check_feedback(self, conversation_id: str, feedback: GiveFeedback) -> None:
        """Raise whatever would refuse it, were its repeated effects confirmed. It needs no lease and logs nothing."""
        state = await self.read(conversation_id)
        context = self._context(state, Journal(self.store, state.id, state.seq, state.on_commit))
        await self._conversation(state, context).check(feedback.model_copy(update={"repeat_effects": True}))

    async def post(self, conversation_id: str, command: Command) -> int:
        """Leave a command for whoever holds the conversation, now or next. Returns its number in the inbox."""
        return await self.store.post(conversation_id, command.model_dump_json())

    @asynccontextmanager
    async def hold(
        self,
        conversation_id: str,
        watcher: Watcher | None = None,
        *,
        served: bool = False,
        joined: HostJoined | None = None,
    ) -> AsyncIterator[Conversation]:
        """Be the conversation's one writer. Raises `BusyError` if another is. A host says who it is in `joined`."""
        await self.store.catalogue.find(conversation_id)
        lease = await self.store.leases.take(conversation_id)
        try:
            # It may have been deleted before the lease was had.
            state = State(await self.store.catalogue.find(conversation_id), self.settings.home)
            state.apply(events := await self.store.events(conversation_id))
            journal = Journal(self.store, conversation_id, state.seq, state.on_commit)
            journal.secrets |= self._keys()
            journal.recall(state.kept_secrets)
            shown = SnapshotFile(state, self.settings.home)
            journal.watchers.append(lambda _: shown.write(busy=True))
            if self._tracer:
                journal.watchers.append(self._tracer.follow(conversation_id, events))
            del events  # A long log would otherwise stay in memory for as long as the conversation is held.
            if self.store.cluster:
                _share_drafts(state, journal, lease)
            if watcher:
                journal.watchers.append(partial(watcher.on_events, state))
                state.draft_watchers.append(watcher.on_draft)
            if joined and (state.owner or (state.main.messages and not state.host)):
                raise ConflictError(f"Conversation {state.id} has Handrail's own agent, so no other can take it over.")
            joining = [joined] if joined and not state.host else []
            # If this process dies, a worker goes on.
            await lease.schedule(time.time() if served else None, state.seq)
            await journal.commit(Claimed(owner=this_process(), served=served, records_changes=True), *joining)
            try:
                yield self._conversation(state, self._context(state, journal))
            finally:
                await journal.settled()
                if not lease.lost:
                    shown.write(busy=False)
                    with suppress(StoreError):
                        await self._leave_digest(state)
                        if served and not state.has_work:
                            await lease.schedule(state.wake_at, state.seq)
        finally:
            await lease.release()

    def _conversation(self, state: State, context: RunContext) -> Conversation:
        return (HostedConversation if state.host else Conversation)(state, context)

    async def _leave_digest(self, state: State) -> None:
        digest = digest_of(state)
        text = json.dumps({**digest.model_dump(mode="json"), **({"limits": limits_of(state)} if state.host else {})})
        at_rest = not (digest.unfinished or digest.wake_at)
        await self.store.catalogue.save_digest(state.id, state.seq, text, digest.status, at_rest=at_rest)

    def _context(self, state: State, journal: Journal) -> RunContext:
        payer = DailyQuota(self.settings, self.store.spending, state.owner) if state.owner else None
        confined = state.owner is not None
        # Commands in a worktree may be able to read the checkout.
        checkout = [state.commits.worktree.checkout] if state.commits else []
        dotenv = env_files(state.workspace, confined, (*opened_by_settings(self.settings), *checkout))
        recorder = Recorder(state.checkpoints, journal, state.runs, self.shell)
        chat = Chat(
            journal, state.threads, self._prompts, state.on_draft, payer, env_files=dotenv, recording=recorder.call
        )
        return RunContext(
            chat=chat,
            recorder=recorder,
            background=self._background,
            runs=state.runs,
            instructions=state.instructions,
            person=Person(journal, state.requests, partial(self.flag_for, state)),
            workspace=state.workspace,
            owner=state.owner,
            chat_agent=(HostAgent if state.host else ChatAgent)(self.models, self.mcp, confined=confined),
            settings=self.settings,
            store=self.store,
            models=self.models,
            shell=self.shell,
            mcp=self.mcp,
            checkpoints=state.checkpoints,
        )

    def _keys(self) -> dict[str, str]:
        names = [*SECRET_VARIABLES]
        # Broken reviewer settings are reported when a reviewer is needed, and must not stand in the way of `stop`.
        with suppress(HandrailError):
            names.append(load_reviewer_settings(self.settings).api_key_env or "")
        keys = {name: os.environ.get(name, "") for name in names} | self.mcp.secrets()
        keys["METRICS_TOKEN"] = self.settings.metrics_token or ""
        keys["DATABASE_URL"] = self.settings.database_url or ""
        keys["WEBHOOK_SECRET"] = (self.settings.webhook_secret or "").removeprefix("whsec_")
        with suppress(HandrailError):
            keys["MODEL_KEY"] = self.models.saved.key if self.models.saved else ""
        return {name: key for name, key in keys.items() if len(key) >= _SHORTEST_KEY}

    async def _digest(self, listing: Listing) -> Digest:
        if listing.digest:
            return Digest.model_validate_json(listing.digest)
        try:
            return digest_of(await self.read(listing.id))
        except DamagedLogError as error:
            return Digest(conversation_id=listing.id, status="failed", detail=str(error))


def _share_drafts(state: State, journal: Journal, lease: Lease) -> None:
    """Show the replies that are being written to other servers, through the lease."""

    def show(*_: object) -> None:
        lease.share_drafts(Drafts(state.seq, scrub(state.drafts, journal.secrets)))

    state.draft_watchers.append(show)
    journal.watchers.append(lambda _: show() if state.drafts else None)


async def remove(handrail: Handrail, conversation_id: str) -> None:
    """Raises `BusyError` if it has a writer. What the agent wrote in the workspace stays."""
    home, lease = handrail.settings.home, await handrail.store.leases.take(conversation_id)
    try:
        listing, runs = await handrail.store.catalogue.find(conversation_id), []
        with suppress(DamagedLogError):
            runs = list((await handrail.read(conversation_id)).runs.all)
        await handrail.store.catalogue.delete(conversation_id)
        await discard_files(home, listing.workspace, conversation_id, runs)
        checkpoints = Checkpoints(home, listing.workspace, holder=conversation_id)
        await asyncio.to_thread(checkpoints.release)
        if not checkpoints.file.exists():
            copies = folder_for(home, checkpoints.workspace) / COPIES_FOLDER
            await asyncio.to_thread(shutil.rmtree, copies, ignore_errors=True)
    finally:
        await lease.release()


async def discard_files(home: Path, workspace: Path, conversation_id: str, runs: Iterable[str]) -> None:
    snapshot_file(home, conversation_id).unlink(missing_ok=True)
    await asyncio.to_thread(discard_all, workspace, conversation_id)
    await asyncio.to_thread(clear_layouts, folder_for(home, real(workspace)) / VIEWS_FOLDER)
    await asyncio.to_thread(worktrees.discard, home, conversation_id)
    for run_id in runs:
        secrets_file(home, run_id).unlink(missing_ok=True)
        await asyncio.to_thread(shutil.rmtree, run_folder(home, run_id), ignore_errors=True)
