"""`handrail mcp`."""

from contextlib import suppress
from pathlib import Path
from typing import Annotated

import typer

from handrail.base.errors import HandrailError, UsageError
from handrail_server.cli.options import WorkspaceOption, whole_number
from handrail_server.cli.running import open_handrail
from handrail_server.cli.terminal.console import err, say


def mcp(
    conversation: Annotated[str | None, typer.Option(metavar="ID", help="The conversation to use or pick up.")] = None,
    workspace: WorkspaceOption = Path("."),
    http: Annotated[bool, typer.Option("--http", help="Serve streamable HTTP in place of stdio.")] = False,
    host: Annotated[
        str, typer.Option("--host", metavar="ADDRESS", help="With --http: the address to listen on.")
    ] = "127.0.0.1",
    port: Annotated[
        int,
        typer.Option(
            "--port", metavar="PORT", parser=whole_number(0, 65535), help="With --http. 0 takes any free port."
        ),
    ] = 8643,
) -> None:
    """Offer workflows to another agent, as an MCP server."""
    import asyncio
    import re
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
    from handrail_server.cli.terminal.console import user_name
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
