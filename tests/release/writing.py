"""`python -m tests.release.writing` has this version write the data folder that every later one must open.

Under `folders/VERSION` go `folder.tar.gz`, with `home` and `workspace`; `backup.tar.gz`, from `handrail backup`;
`known.json.gz`, with what this version answered about the folder; and `postgres.sql`, with its schema for PostgreSQL.
"""

import asyncio
import gzip
import json
import os
import shutil
import socket
import sys
import tarfile
import time
from importlib.metadata import version
from itertools import count
from pathlib import Path
from unittest.mock import patch

from handrail.base.settings import load_settings
from handrail.store.postgres.connection import CREATION
from handrail_server.upkeep.backups import back_up
from tests.release.asking import answers_to, printed
from tests.release.filling import fill
from tests.support.rig import Rig
from tests.support.scripted import KEY, ScriptedModel

FOLDERS = Path(__file__).parent / "folders"
PLACE = Path("/tmp/handrail-release")
"""Logs name the workspace, so it has a path that says nothing of whoever wrote them."""

_WORKED_OUT = {"cost", "sources"}
"""Of a plan's card: these follow today's prices and wording, and are not stored."""


def write(target):
    (home := PLACE / "home").mkdir()
    (workspace := PLACE / "workspace").mkdir()
    inherited = {name: it for name, it in os.environ.items() if name in ("PATH", "LANG")}
    numbers = count(1)
    with (
        ScriptedModel(protocol="anthropic", thinking=True) as model,
        patch.dict(os.environ, inherited | model.env | {"HANDRAIL_HOME": str(home)}, clear=True),
        patch("socket.gethostname", lambda: "example"),
        patch("secrets.token_urlsafe", lambda _: f"made-up-token-{next(numbers)}".ljust(43, "-")),
    ):
        known = asyncio.run(fill(rig := Rig(model, home, workspace)))
        answers = answers_to(list(_questions(rig, known)), rig, known["tokens"])
        printed("handrail metrics --json")  # It stores its tallies.
        back_up(load_settings(), target / "backup.tar.gz")
    for card in (card for it in answers.values() if "candidates" in it for card in it["candidates"]):
        for key in _WORKED_OUT:
            del card[key]
    known |= {"place": str(PLACE.resolve()), "at": time.time(), "answers": answers}
    (target / "known.json.gz").write_bytes(gzip.compress(json.dumps(known, indent=1, ensure_ascii=False).encode()))
    (target / "postgres.sql").write_text("".join(f"{it.strip()};\n" for it in CREATION), "utf-8")
    with tarfile.open(target / "folder.tar.gz", "w:gz") as tar:
        for folder in (home, workspace):
            tar.add(folder, folder.name, filter=_nobodys)


def _questions(rig, known):
    yield from (f"handrail {it} --json" for it in ("runs --all", "agents", "user list", "show inner@1"))
    yield from ("owner /api/conversations", "owner /api/conversations?q=oolong", "owner /api/runs")
    yield from ("owner /api/agents/sorter", f"owner /api/plans/{known['plan']}", "finance /api/requests")
    yield from ("clerk /api/conversations", "clerk /api/runs", "clerk /api/workflows/quorum/versions")
    yield from ("owner /api/workflows/inner/file?path=scripts/run.sh", "owner /api/workflows/inner?published=true")
    for name in ("inner", "unpublished", "form"):
        yield from (f"owner /api/workflows/{name}{tail}" for tail in ("", "/versions", "/files"))
    for listed in printed("handrail runs --all --json"):
        commands = ("status", "log", "log --audit") if listed["run_id"] else ("status", "log")
        yield from (f"handrail {command} {listed['conversation_id']} --json" for command in commands)
    [runs] = answers_to(["owner /api/runs"], rig, known["tokens"]).values()
    for run in runs["runs"]:
        report = ["/reports", "/artifacts/report.md"] if run["conversation_id"] == "research" else []
        yield from (f"owner /api/runs/{run['run_id']}{tail}" for tail in ["", "/trace", "/artifacts", *report])


def _nobodys(member):
    member.uid, member.gid, member.uname, member.gname = 0, 0, "", ""
    return member


def _check_for_leaks(target):
    """In the raw bytes, so in the databases' free pages too."""
    private = {str(Path.home()), str(Path(__file__).parents[2]), sys.prefix, sys.base_prefix + "/lib", KEY}
    private.add(f" on {socket.gethostname()}")
    for file in target.glob("*.gz"):
        content = gzip.decompress(file.read_bytes())
        if found := [it for it in private if it.encode() in content]:
            sys.exit(f"{file.name} would give away {found}.")


if __name__ == "__main__":
    if (kept := FOLDERS / version("handrail")).exists():
        sys.exit(f"{kept} exists, and a released folder is never written again. Raise the version first.")
    PLACE.mkdir(mode=0o700)
    try:
        (draft := PLACE / "draft").mkdir()
        write(draft)
        _check_for_leaks(draft)
        shutil.copytree(draft, kept, copy_function=shutil.copyfile)
    finally:
        shutil.rmtree(PLACE)
