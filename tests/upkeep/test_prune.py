import asyncio
import json
import os
import tarfile
import time

from handrail.runtime.commands import parse
from handrail.workflow.folder import pin
from handrail_server.upkeep.pruning import prune
from tests.support.upkeep import END, contents, files, hold_served, populate


def test_only_what_is_old_and_at_rest_goes(rig, cli, either_store, monkeypatch):
    async def long_ago():
        await populate(rig)
        rig.workflow(END, name="other")
        for name in ("mailed", "held", "damaged", "renewed"):
            await hold_served(rig, name, "other")
        async with rig.open() as handrail:
            await handrail.post("mailed", parse("Hello."))
            await handrail.store.db.change("UPDATE events SET checksum = 0 WHERE conversation_id = 'damaged'")
            return (await handrail.read("done")).runs.current.start

    async def while_one_is_held():
        async with rig.open() as holder, rig.open() as handrail:
            lease = await holder.store.leases.take("held")
            pruned = await prune(handrail, 30, dry_run=False)
            await lease.release()
            return pruned

    start, now = asyncio.run(long_ago()), time.time
    (folder := rig.home / "runs" / start.run_id).mkdir(parents=True, exist_ok=True)
    (folder / "report.md").write_text("Old.")
    assert cli("prune", "--older-than", 30) == (0, "Deleted 0 conversations and 0 pinned folders.\n")
    assert cli("prune", "--older-than", "30d")[0] == 0
    for wrong in (0, "12h", "1.5"):
        status, said = cli("prune", "--older-than", wrong)
        assert status == 2 and "a whole number from 1 to 100,000" in said
    monkeypatch.setattr(time, "time", lambda: now() + 31 * 86400)
    asyncio.run(rig.send(None, "renewed"))

    before, pins = contents(rig), files(rig.home / "pins")
    plan = json.loads(cli("prune", "--older-than", 30, "--dry-run", "--json")[1])
    assert (plan["conversations"], plan["pins"], plan["damaged"]) == (["done", "held"], [start.hash], ["damaged"])
    assert contents(rig) == before and files(rig.home / "pins") == pins and folder.exists()

    pruned = asyncio.run(while_one_is_held())
    assert (pruned.conversations, set(pruned.unfinished)) == (["done"], {"asks", "sleeps", "cut", "mailed", "held"})
    after = contents(rig)
    assert after["events"] == {row for row in before["events"] if row[0] != "done"} and not folder.exists()
    assert after["effects"] == before["effects"] != set()
    assert files(rig.home / "pins") == {name: it for name, it in pins.items() if not name.startswith(start.hash)}


def test_a_pin_stays_if_the_database_is_empty_or_it_was_just_pinned_again(rig, cli):
    workflow, pins = rig.workflow(END), rig.home / "pins"
    os.utime(folder := pin(workflow, pins).folder, (0, 0))
    assert cli("prune", "--older-than", 1)[0] == 0 and folder.exists()
    rig.workflow(END, name="other")
    asyncio.run(hold_served(rig, "c1", "other"))
    assert "1 pinned folder." in cli("prune", "--older-than", 1, "--dry-run")[1]
    pin(workflow, pins)
    assert cli("prune", "--older-than", 1)[0] == 0 and folder.exists()


def test_the_homes_of_commands_go_when_unused_and_are_never_backed_up(rig, cli, tmp_path):
    rig.workflow({"id": "a", "kind": "command", "run": "mkdir ~/kept; chmod 0 ~/kept", "next": []})
    assert asyncio.run(rig.start()).status == "done"
    (folder,) = (rig.home / "sandbox").iterdir()
    assert cli("backup", tmp_path / "all.tar.gz")[0] == 0
    with tarfile.open(tmp_path / "all.tar.gz") as archive:
        assert not [name for name in archive.getnames() if "sandbox" in name]
    assert cli("prune", "--older-than", 30)[0] == 0 and folder.exists()
    os.utime(folder, (0, 0))
    assert cli("prune", "--older-than", 30, "--dry-run")[0] == 0 and folder.exists()
    assert cli("prune", "--older-than", 30)[0] == 0 and not folder.exists()
