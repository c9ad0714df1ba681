"""`handrail serve`."""

from pathlib import Path
from typing import Annotated

import typer

from handrail.base.errors import UsageError
from handrail_server.cli.options import ModelOption, WorkspaceOption, whole_number
from handrail_server.cli.running import command, open_handrail
from handrail_server.cli.terminal.console import err, out, say, user_name


@command
async def serve(
    host: Annotated[str, typer.Option("--host", metavar="ADDRESS", help="The address to listen on.")] = "127.0.0.1",
    port: Annotated[
        int, typer.Option("--port", metavar="PORT", parser=whole_number(0, 65535), help="0 takes any free port.")
    ] = 8642,
    multi_user: Annotated[bool, typer.Option("--multi-user", help="Serve the users of `handrail user`.")] = False,
    no_worker: Annotated[bool, typer.Option("--no-worker", help="Leave the work to `handrail worker`.")] = False,
    browse: Annotated[bool, typer.Option("--open", help="Open the chat in a browser.")] = False,
    workspace: WorkspaceOption = Path("."),
    model: ModelOption = None,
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
    import os
    import sys
    import threading
    import webbrowser

    if sys.platform == "darwin" or any(map(os.environ.get, ("DISPLAY", "WAYLAND_DISPLAY", "BROWSER"))):
        threading.Thread(target=webbrowser.open, args=(link,), daemon=True).start()
