import asyncio
import logging
import sys

import pytest

from handrail_server.cli import main as command_line


@pytest.fixture
def cli(rig, monkeypatch, capsys):
    """The command, in this process. Gives the exit status and all that it printed."""
    monkeypatch.chdir(rig.workspace)
    monkeypatch.setattr(logging, "basicConfig", lambda **_: None)
    monkeypatch.setattr(logging, "captureWarnings", lambda _: None)
    monkeypatch.setattr("handrail_server.cli.long_running.prepare_process", asyncio.Event)

    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["handrail", *map(str, arguments)])
        with pytest.raises(SystemExit) as ended:
            command_line.main()
        return ended.value.code, "".join(capsys.readouterr())

    return run
