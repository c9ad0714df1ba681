"""Printing what `handrail verify` found, and a short way to its plain form."""

import sys
from pathlib import Path
from typing import NoReturn

from handrail.receipts.verifying import Verification
from handrail_server.cli.faults import run_command
from handrail_server.cli.terminal.console import out, print_json, say

_MARKS = {True: ("ok  ", "green"), False: ("FAIL", "red"), None: ("note", None)}


def verify_if_plain(arguments: list[str]) -> None:
    """Exits if they are just `FILE [--key FILE]… [--json]`. Loading the parser takes longer than most verifications."""
    words, files, keys, as_json = iter(arguments), list[str](), list[str](), False
    for word in words:
        if word == "--key":
            keys.append(next(words, "-"))
        elif word == "--json":
            as_json = True
        else:
            files.append(word)
    if len(files) == 1 and not any(it.startswith("-") for it in (*files, *keys)):
        run_command(lambda: exit_with(Verification(Path(*files), Path(), [*map(Path, keys)]), as_json))


def exit_with(found: Verification, as_json: bool) -> NoReturn:
    if as_json:
        print_json(found.as_json())
    else:
        for it in found.findings:
            mark, style = _MARKS[it.ok]
            say(out, "\n".join([f"{mark}  {it.text}", *(f"      - {line}" for line in it.details)]), style)
        verified = "Verified." if found.signer else "Verified for the steps that ran again, and no more."
        say(out, verified if found.ok else "Not verified.", "green" if found.ok else "red")
    sys.exit(0 if found.ok else 1)
