from handrail.runtime.changes import changes_of
from handrail.runtime.commands import Undo
from tests.runtime.test_undo import tree
from tests.support.claude_code import CONVERSATION
from tests.support.receipts import differences, signed, statement_in
from tests.support.rig import stage


async def test_undo_takes_back_what_changed_between_a_calls_hooks_and_nothing_else(rig, session):
    def write(*names):
        for name in names:
            (rig.workspace / name).write_text("x")

    rig.workflow(stage("a", "b"), stage("b"))
    async with session() as claude:
        await claude.start()
        write("in-a-stage-with-no-calls")
        await claude.report()
        assert await claude.refusal("Write", file_path="written") is None
        write("written", "beside-the-edit")
        await claude.ran("Write", "ok", file_path="written")
        write("between-calls")
        assert await claude.refusal("Bash", command="make") is None
        write("made")
        await claude.ran("Bash", "ok", command="make")

    # The user has interrupted the turn, so no hook has held the conversation since.
    async with rig.open() as handrail:
        changes = await changes_of(await handrail.read(CONVERSATION), None, "b")
    assert [it.path for it in changes.files] == ["made", "written"]
    await rig.send(Undo(), CONVERSATION)
    assert tree(rig).keys() == {"in-a-stage-with-no-calls", "beside-the-edit", "between-calls"}


async def test_a_receipt_has_the_files_that_the_host_began_and_ended_on(rig, session):
    rig.workflow(stage("a"))
    async with session() as claude:
        await claude.start()
        (rig.workspace / "made.txt").write_text("by the host")
        await claude.report()
        (rig.workspace / "later.txt").write_text("after done")
    file = await signed(rig, CONVERSATION)
    assert statement_in(file)["predicate"]["changes"]["added"]["first"] == ["made.txt"]
    assert differences(file, rig.workspace) == {"later.txt": "added"}
