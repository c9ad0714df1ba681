"""`handrail hook`, for `--help` and `python -m`. The installed command takes the short cut in `entry`."""

import typer


def hook() -> None:
    """Answer one of Claude Code's hook events, read from stdin. `handrail connect claude-code` sets it up."""
    from handrail_server.hooks.events import serve

    raise typer.Exit(serve())
