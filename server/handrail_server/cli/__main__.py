"""The `handrail` command. A hook runs on every tool call of its host, so it can't wait for the rest to be imported."""

import gc
import sys


def main() -> None:
    if sys.argv[1:] == ["hook"]:
        from handrail_server.hooks.events import serve

        sys.exit(serve())
    # Imports make many objects and little garbage, and so does a long log. The default is 700.
    gc.set_threshold(50_000)
    try:
        if sys.argv[1:2] == ["verify"]:
            from handrail_server.cli.verifying import verify_if_plain

            verify_if_plain(sys.argv[2:])
        from handrail_server.cli.main import main as command_line

        command_line()
    finally:
        # Or the interpreter searches them all once more on its way out.
        gc.freeze()


if __name__ == "__main__":
    main()
