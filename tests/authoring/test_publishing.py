"""What publishing a draft does to the files on disk."""

import pytest

from handrail.authoring.editor.drafts import open_workflow
from handrail.authoring.library import Library
from handrail.base.errors import ConflictError
from handrail.workflow.folder import File
from tests.support.rig import stage


@pytest.fixture
def folder(rig):
    folder = rig.workflow(stage("a"))
    (folder / "docs").mkdir()
    (folder / "docs/check.sh").write_text("exit 1")
    return folder


def publish(rig, changes):
    """None removes a file."""
    shelf = open_workflow(Library(rig.home, rig.workspace), "job")
    now = shelf.read()
    shelf.save(now, {name: file for name, file in (now.working | changes).items() if file})
    shelf.publish("user")
    return shelf


@pytest.mark.parametrize(
    "changes", [{"quick.sh": File(b"exit 0")}, {"linked/check.sh": None}, {"docs/check.sh": None}], ids=str
)
def test_a_change_to_one_name_of_a_linked_file_is_refused(rig, folder, changes):
    (folder / "quick.sh").symlink_to("docs/check.sh")
    (folder / "linked").symlink_to("docs")
    with pytest.raises(ConflictError, match="one file on disk"):
        publish(rig, changes)
    assert (folder / "docs/check.sh").read_text() == "exit 1"


def test_a_link_can_be_removed_or_changed_with_its_file(rig, folder):
    for name in ("quick.sh", "spare.sh"):
        (folder / name).symlink_to("docs/check.sh")
    publish(rig, {"quick.sh": File(b"exit 0"), "docs/check.sh": File(b"exit 0"), "spare.sh": None})
    assert (folder / "quick.sh").is_symlink() and (folder / "docs/check.sh").read_text() == "exit 0"
    assert not (folder / "spare.sh").exists()


@pytest.mark.parametrize(("runs", "mode"), [(False, 0o600), (True, 0o700)])
def test_a_private_file_stays_private(rig, folder, runs, mode):
    (folder / "docs/check.sh").chmod(0o600)
    publish(rig, {"docs/check.sh": File(b"exit 0", runs)})
    assert (folder / "docs/check.sh").stat().st_mode & 0o777 == mode


def test_the_files_beside_a_broken_workflow_are_kept_as_a_version(rig, folder):
    sound = (folder / "WORKFLOW.md").read_bytes()
    (folder / "WORKFLOW.md").write_bytes(sound.replace(b"entry: a", b"entry: nowhere"))
    shelf = publish(rig, {"WORKFLOW.md": File(sound), "docs/check.sh": None})
    assert not (folder / "docs").exists() and (shelf.versions.folder("1") / "docs/check.sh").read_text() == "exit 1"
