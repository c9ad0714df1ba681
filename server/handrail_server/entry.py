"""The `handrail` command. A hook runs on every tool call of its host, so it can't wait for the rest to be imported."""

import sys


def main() -> None:
    if sys.argv[1:] == ["hook"]:
        from handrail_server.hooks.dispatch import serve

        sys.exit(serve())
    from handrail_server.cli.main import main as command_line

    command_line()
