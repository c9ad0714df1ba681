"""Finishing a run, signing its receipt, and verifying that in this process."""

import base64
import json

from handrail.insight.receipt import receipt_of
from handrail.receipts.envelope import seal
from handrail.receipts.keys import own_key
from handrail.receipts.signing import sign
from handrail.receipts.verifying import Verification
from tests.support.repositories import git
from tests.support.rig import report, stage
from tests.support.scripted import call

RECEIPT = ".handrail/receipts/run.json"


def writes(path, content):
    return call("write_file", path=path, content=content)


async def finish(rig, *steps, **gate):
    """Runs a workflow of one stage, which is the user's own and so no file of the workspace."""
    rig.workflow(stage("work", **gate))
    rig.keep_in_library()
    rig.script(*steps or [writes("$RUN_DIR/notes", "")], report())
    snapshot = await rig.start()
    assert snapshot.status == "done"
    return await signed(rig)


async def signed(rig, conversation="c1"):
    """The file of the conversation's signed receipt, outside the workspace."""
    async with rig.open() as handrail:
        events, state = await handrail.store.events(conversation), await handrail.read(conversation)
    (file := rig.home.parent / f"{conversation}.json").write_text(
        sign(receipt_of(conversation, events), events, state.checkpoints)
    )
    return file


def statement_in(file):
    return json.loads(base64.b64decode(json.loads(file.read_text())["payload"]))


def forge(file, edit, home):
    """Changes the statement, and signs it with that data folder's key."""
    edit(statement := statement_in(file))
    file.write_text(seal(json.dumps(statement).encode(), own_key(home)))


def verify(file, folder, *keys, workflow=None):
    found = Verification(file, folder, keys)
    if workflow:
        found.require_workflow(workflow)
    return found


def differences(file, folder):
    found = verify(file, folder)
    assert found.ok == (not found.differences), found.findings
    return dict(found.differences)


def failures(found):
    return {it.about: it.text for it in found.findings if it.ok is False}


def clone(source, name="clone", *options):
    git(source.parent, "clone", "-q", *options, str(source), name)
    return source.parent / name


def commit_all(folder, message="Work"):
    git(folder, "add", "-A")
    git(folder, "commit", "-qm", message)
