"""Reading a data folder as a program would. A question is `handrail ARGUMENTS`, or `USER PATH` for a GET."""

import asyncio
import json

from typer.testing import CliRunner

from handrail_server.cli.main import app
from tests.support.served import served


def answers_to(questions, rig, tokens):
    commands = [it for it in questions if it.startswith("handrail ")]
    return {it: printed(it) for it in commands} | asyncio.run(_got(set(questions) - set(commands), rig, tokens))


def printed(command):
    ran = CliRunner().invoke(app, command.split()[1:], catch_exceptions=False)
    assert ran.exit_code == 0, (command, ran.output)
    return json.loads(ran.stdout)


async def _got(questions, rig, tokens):
    answers = {}
    for multi_user in (False, True):
        async with served(rig, multi_user) as api:
            for question in sorted(questions):
                user, path = question.split()
                if multi_user == (user != "owner"):
                    answer = await api.with_token(tokens[user]).get(path)
                    assert answer.status == 200, (question, answer.body)
                    answers[question] = answer.body
    return answers
