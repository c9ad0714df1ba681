"""A full disk is named as the cause wherever it is met, and not only in the database."""

import errno
from unittest.mock import Mock

import pytest

from handrail.kinds import report
from handrail.runtime import attachments
from tests.support.research import Research
from tests.support.served import served

NO_ROOM = OSError(errno.ENOSPC, "No space left on device")


@pytest.mark.parametrize("where", ["lease", "attachment"])
async def test_a_server_refuses_a_message_and_takes_it_once_there_is_room(rig, monkeypatch, where):
    rig.script()
    async with served(rig) as api:
        conversation, files = await api.new(), [{"name": "a.txt", "data": "YQ=="}]
        with monkeypatch.context() as full:
            writer = (api.handrail.store.leases, "take") if where == "lease" else (attachments, "keep")
            full.setattr(*writer, Mock(side_effect=NO_ROOM))
            refused = await api.say(conversation, "Hello.", attachments=files)
        assert refused.refusal == (503, "store") and "free space" in refused.message
        assert (await api.say(conversation, "Hello.", attachments=files)).status == 202


async def test_a_stage_fails_for_want_of_room_and_can_be_resumed(rig, monkeypatch):
    Research(rig)
    with monkeypatch.context() as full:
        full.setattr(report, "store_files", Mock(side_effect=NO_ROOM))
        failed = await rig.start(name="research-report")
    assert failed.status == "failed" and "free space" in failed.detail
    assert (await rig.send("/workflow resume")).status == "done"
