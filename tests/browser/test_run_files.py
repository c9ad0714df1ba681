"""The files of each run in a conversation, where that run ends."""

from pathlib import Path

from playwright.sync_api import expect

from tests.browser.steps import enter, press
from tests.support.engine import command


def test_each_run_shows_its_files_and_their_folder_once_also_after_later_runs(rig, page, axe):
    rig.workflow(command("write", 'echo Sales fell. > "$RUN_DIR/report.md"; test -e ready', idempotent=True))
    rig.workflow(command("split", 'cd "$RUN_DIR" && touch $(seq -f part-%g.csv 14)'), name="split")
    files = page.get_by_role("log").get_by_role("group", name="Files of this run")
    enter(page, "/workflow job Write it.")
    expect(files).to_contain_text("report.md")
    [report] = rig.home.glob("runs/*/report.md")
    (rig.workspace / "ready").touch()
    enter(page, "/workflow resume")
    expect(page.get_by_role("log")).to_contain_text("The workflow is done")
    enter(page, "/workflow split Split it.")
    expect(files.last.get_by_role("link")).to_have_count(12)

    page.reload()
    expect(files).to_have_count(2)
    expect(files.first).to_contain_text(f"Saved in {report.parent}/")
    with page.expect_download() as download:
        files.first.get_by_role("link", name="report.md").click()
    assert Path(download.value.path()).read_text() == "Sales fell.\n"
    axe(page)
    press(files.last, "Show more (2 hidden)")
    expect(files.last.get_by_role("link")).to_have_count(14)
