"""The commands that stay up until they are stopped: chat, serve, worker and mcp."""

import os
import re
import sys
import threading
from contextlib import suppress
from pathlib import Path
from typing import Annotated

from handrail.base.errors import HandrailError, UsageError
from handrail_server.cli import shared
from handrail_server.cli.shared import Commands, RunOptions, flag, open_handrail, whole_number
from handrail_server.cli.terminal.console import err, out, say, user_name

commands = Commands()


@commands.add
async def chat(
    conversation: Annotated[str | None, flag("--conversation ID", "The conversation to open or begin.")] = None,
    latest: Annotated[bool, flag("--continue, -c", "Open this workspace's latest one.")] = False,
    workspace: shared.Workspace = Path("."),
    worktree: shared.InWorktree = False,
    model: shared.Model = None,
    yes: shared.Yes = False,
    declared: shared.Declared = False,
) -> None:
    """Chat in the terminal."""
    from handrail_server.cli.repl import start

    await start(RunOptions(model, yes, declared), workspace.resolve(), conversation, latest, worktree)


@commands.add
async def serve(
    host: Annotated[str, flag("--host ADDRESS", "The address to listen on.")] = "127.0.0.1",
    port: Annotated[int, flag("--port PORT", "0 takes any free port.", parser=whole_number(0, 65535))] = 8642,
    multi_user: Annotated[bool, flag("--multi-user", "Serve the users of `handrail user`.")] = False,
    no_worker: Annotated[bool, flag("--no-worker", "Leave the work to `handrail worker`.")] = False,
    browse: Annotated[bool, flag("--open", "Open the chat in a browser.")] = False,
    workspace: shared.Workspace = Path("."),
    model: shared.Model = None,
) -> None:
    """Serve the API and the web chat."""
    from handrail_server.cli.long_running import prepare_process, until_stopped
    from handrail_server.http.guards import is_loopback
    from handrail_server.http.serve import NOT_BUILT, client_files, serving

    stop, works, workspace = prepare_process(), not no_worker, workspace.resolve()
    async with open_handrail(model) as handrail:
        if not (works or handrail.store.cluster):
            raise UsageError("With --no-worker, workers must share PostgreSQL: set HANDRAIL_DATABASE_URL.")
        if handrail.models.configured or handrail.models.saved:
            handrail.models.get()
        elif multi_user:
            raise UsageError("A multi-user server needs a model: set HANDRAIL_MODEL, or a provider's key.")
        fault = handrail.shell.confinement_fault if multi_user else None
        warnings = {
            f"Users get no commands, and no workflows with checks: {fault}.": fault is not None,
            NOT_BUILT: not client_files(),
            "Tokens and chats cross the network unencrypted: put a proxy with TLS in front.": not is_loopback(host),
            "There are no users yet: `handrail user add NAME`.": multi_user and not await handrail.store.users.added(),
        }
        async with serving(
            handrail, workspace, user_name(), host=host, port=port, multi_user=multi_user, works=works
        ) as server:
            for warning in filter(warnings.get, warnings):
                say(err, warning, "yellow")
            where = "for several users" if multi_user else f"in {workspace}"
            say(out, f"Handrail is serving {where}. Ctrl-C stops it.\n{server.link}")
            if browse and client_files():
                _browse(server.link)
            await until_stopped(stop, server.working)


def _browse(link: str) -> None:
    """Without a display, Python would start a text browser in this terminal."""
    import webbrowser

    if sys.platform == "darwin" or any(map(os.environ.get, ("DISPLAY", "WAYLAND_DISPLAY", "BROWSER"))):
        threading.Thread(target=webbrowser.open, args=(link,), daemon=True).start()


@commands.add
async def worker(model: shared.Model = None) -> None:
    """Work on the conversations of the servers that share HANDRAIL_DATABASE_URL."""
    from handrail_server.cli.long_running import prepare_process, until_stopped
    from handrail_server.serving.shared import QueueWorker

    stop = prepare_process()
    async with open_handrail(model) as handrail:
        worker = QueueWorker(handrail)
        if not (handrail.models.configured or handrail.models.saved):
            raise UsageError("A worker needs a model: set HANDRAIL_MODEL, or a provider's key.")
        handrail.models.get()
        async with worker.running() as working:
            out.print(f"Handrail is working on up to {handrail.settings.worker_runs} conversations. Ctrl-C stops it.")
            await until_stopped(stop, working)


@commands.add
def mcp(
    conversation: Annotated[str | None, flag("--conversation ID", "The conversation to use or pick up.")] = None,
    workspace: shared.Workspace = Path("."),
    http: Annotated[bool, flag("--http", "Serve streamable HTTP in place of stdio.")] = False,
    host: Annotated[str, flag("--host ADDRESS", "With --http: the address to listen on.")] = "127.0.0.1",
    port: Annotated[
        int, flag("--port PORT", "With --http. 0 takes any free port.", parser=whole_number(0, 65535))
    ] = 8643,
) -> None:
    """Offer workflows to another agent, as an MCP server."""
    import asyncio
    from importlib.util import find_spec

    if find_spec("mcp") is None:
        raise UsageError("The MCP server needs the mcp extra: pip install 'handrail[mcp]'.")
    from handrail_server.mcp.transports import ID

    if conversation is not None and not re.fullmatch(ID, conversation):
        raise UsageError(f"{conversation!r} can't be a conversation's id: use up to 64 letters, digits, - or _.")
    with suppress(KeyboardInterrupt):
        asyncio.run(_serve(conversation, workspace.resolve(), (host, port) if http else None))


async def _serve(conversation: str | None, workspace: Path, bind: tuple[str, int] | None) -> None:
    import secrets

    from yarl import URL

    from handrail.base.settings import load_settings
    from handrail_server.http.guards import is_loopback
    from handrail_server.mcp.conversations import Address
    from handrail_server.mcp.server import mcp_server
    from handrail_server.mcp.transports import Endpoint, listen, serve_stdio

    if conversation:
        # A database that can't be used is reported when a client first needs it.
        with suppress(HandrailError):
            async with open_handrail() as handrail:
                conversation = await handrail.store.catalogue.resolve(conversation)
    address = Address(conversation or f"c{secrets.token_hex(6)}", str(workspace))
    async with mcp_server(address, user_name(), follow_hooks=not (bind or conversation)) as server:
        if bind is None:
            greeting = f"Handrail is serving MCP on stdio. Conversation: {address.conversation_id}"
            await serve_stdio(server, lambda: say(err, greeting))
            return
        settings, host = load_settings(), bind[0]
        # A database that can't be used is reported now.
        async with open_handrail():
            pass
        endpoint = Endpoint(server, settings, host, conversation)
        with listen(*bind) as listener:
            url = URL.build(scheme="http", host=host or "0.0.0.0", port=listener.getsockname()[1], path="/mcp")
            where = url if conversation else f"{url}/ID (give each client an ID of its own)"
            token = "your `token` setting" if settings.token else f"in {settings.home / 'token'}"
            say(err, f"Handrail is serving MCP at {where}. The bearer token is {token}. Ctrl-C stops it.")
            if not is_loopback(host):
                say(err, "The token and the calls cross the network unencrypted: put a proxy with TLS in front.")
            await endpoint.serve(listener)
