"""The terminal shows the path of each file that a conversation's runs have made."""

from tests.support.engine import command
from tests.support.terminal import terminal, type_at_prompt


async def test_a_chat_lists_earlier_runs_files_when_it_opens_and_a_runs_when_it_ends(rig):
    rig.workflow(command("a", 'echo Text. > "$RUN_DIR/report.md"'))
    rig.workflow(command("a", 'echo Text. > "$RUN_DIR/message.txt"'), name="fix")
    ran = rig.cli("run", "job", "Do it.", "--conversation", "c1")
    [report] = rig.home.glob("runs/*/report.md")
    assert str(report) in ran.stdout
    with terminal(rig, "chat", "--conversation", "c1") as child:
        child.expect_exact(f"Files of job (run {report.parent.name}):\r\n  {report}")
        type_at_prompt(child, "/workflow fix Do it.\r")
        child.expect_exact("Files of fix")
        [message] = rig.home.glob("runs/*/message.txt")
        child.expect_exact(str(message))
        type_at_prompt(child, "/workflow status\r")
        child.expect_exact(str(report))
        child.expect_exact(str(message))
    status = rig.cli("status", "c1").stdout
    assert status.count(str(report)) == status.count(str(message)) == 1
