"""The real toolchains, with no setting, on a registry of the test's own."""

import pytest

from handrail.workspace.checkpoints import Checkpoints
from handrail.workspace.mirror import remove
from handrail.workspace.view import view_of
from tests.support.projects import PROJECTS, as_user, contents, lay_out, users_machine
from tests.support.registry import running_registry
from tests.support.touches import run_logged


@pytest.fixture
def user_home(monkeypatch):
    with users_machine(monkeypatch) as folder:
        yield folder


@pytest.fixture
def workspace(user_home):
    (folder := user_home / "code/week").mkdir(parents=True)
    return folder


@pytest.mark.parametrize("name", PROJECTS)
async def test_it_downloads_for_itself_and_uses_what_the_user_has(confined, user_home, workspace, tmp_path, name):
    def uninstall():
        if project.made:
            remove(str(workspace / project.made))

    with running_registry() as url:
        project = lay_out(PROJECTS[name], user_home, workspace, url)
        before = contents(user_home, but=[workspace])
        assert "`network: true`" in (await confined.run(f"{project.install} 2>&1 | tail -20", timeout=30)).output
        await run_logged(confined, project.install, network=True)
        await run_logged(confined, project.test)
        assert contents(user_home, but=[workspace]) == before
        uninstall()
        as_user(project.install, workspace)

    confined.home = tmp_path / "another data folder"
    confined.configure(sandbox=confined.settings.sandbox)
    before = contents(user_home)
    confined.allow(write_workspace=False)
    await confined.output(project.test)
    now = (checkpoints := Checkpoints(confined.home, workspace, holder="c1")).take()
    await confined.output(project.test, view=view_of(checkpoints, now.id, now))
    assert contents(user_home) == before

    uninstall()
    before = contents(user_home, but=[workspace])
    confined.allow(write_workspace=True)
    await confined.output(f"{project.install} && {project.test}")
    assert contents(user_home, but=[workspace]) == before
