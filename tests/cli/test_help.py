import re

import pytest
from typer.main import get_group
from typer.testing import CliRunner

from handrail_server.cli.commands.upkeep import users
from handrail_server.cli.main import app

COMMANDS = [[it] for it in get_group(app).commands] + [["user", it] for it in get_group(users).commands]


@pytest.mark.parametrize("words", COMMANDS, ids=" ".join)
def test_help_speaks_of_values_and_not_of_their_types(words):
    shown = CliRunner().invoke(app, [*words, "--help"])
    assert shown.exit_code == 0
    assert re.findall(r"<list\[.*|<\w+ range>|--\S+ <(?:str|int|float)>|\.\.\.}\.\.\.", shown.output) == []


def test_the_list_of_commands_cuts_no_summary_short():
    listed = " ".join(CliRunner().invoke(app, ["--help"]).output.partition("Commands:")[2].split())
    assert "..." not in listed and "a written procedure or an AgentFlow graph." in listed
