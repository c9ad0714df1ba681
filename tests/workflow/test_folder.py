import os
import shutil
from concurrent.futures import ThreadPoolExecutor

import pytest

from handrail.base.errors import StoreError
from handrail.workflow import folder as pinning
from handrail.workflow.folder import folder_hash, is_intact, pin
from handrail.workflow.parser import InvalidWorkflowError, load_workflow


@pytest.fixture
def pins(home):
    return home / "pins"


@pytest.fixture
def folder(write):
    folder = write()
    (folder / "scripts").mkdir()
    (folder / "scripts/check.sh").write_text("true\n")
    (folder / "scripts/check.sh").chmod(0o755)
    return folder


def test_a_pin_is_a_copy_under_its_hash(folder, pins):
    (folder / "same").symlink_to(folder / "scripts")
    pinned = pin(folder / "WORKFLOW.md", pins)
    assert pinned.hash == folder_hash(folder)
    shutil.rmtree(folder)
    assert list(pins.iterdir()) == [pinned.folder] == [pins / folder_hash(pinned.folder)]
    assert os.access(pinned.folder / "same/check.sh", os.X_OK)
    assert pinned.workflow == load_workflow(pinned.folder).require()


def test_the_hash_covers_paths_bytes_and_the_executable_bit_only(folder):
    script, hashes = folder / "scripts/check.sh", [folder_hash(folder)]
    for junk in (".git", "scripts/__pycache__"):
        (folder / junk).mkdir()
        (folder / junk / "x").touch()
    (folder / ".DS_Store").touch()
    script.chmod(0o700)
    assert folder_hash(folder) == hashes[0]
    for change in (lambda: script.chmod(0o600), lambda: script.write_text("x"), lambda: script.rename(folder / "y")):
        change()
        hashes.append(folder_hash(folder))
    assert len(set(hashes)) == 4


def test_a_lone_file_leaves_its_folder_behind(folder, pins):
    pinned = pin((folder / "WORKFLOW.md").rename(folder / "lone.md"), pins)
    assert [path.name for path in pinned.folder.iterdir()] == ["WORKFLOW.md"]


@pytest.mark.parametrize(
    "tamper",
    [
        lambda copy: (copy / "scripts/check.sh").write_text("false"),
        lambda copy: (copy / "out").symlink_to(copy.parent),
        lambda copy: (shutil.rmtree(copy), copy.touch()),
    ],
)
def test_a_tampered_pin_is_replaced(folder, pins, tamper):
    pinned = pin(folder, pins)
    tamper(pinned.folder)
    assert not is_intact(pinned.folder, pinned.hash)
    assert pin(folder, pins) == pinned
    assert is_intact(pinned.folder, pinned.hash)
    assert list(pins.iterdir()) == [pinned.folder]


def test_pinning_side_by_side(folder, pins):
    with ThreadPoolExecutor(4) as pool:
        folders = {pinned.folder for pinned in pool.map(lambda _: pin(folder, pins), range(8))}
    assert folders == set(pins.iterdir())


def test_an_edit_while_pinning_is_validated_too(folder, pins, monkeypatch):
    def load_then_edit(path):
        loaded = load_workflow(path)
        (folder / "WORKFLOW.md").write_text("half saved")
        return loaded

    monkeypatch.setattr(pinning, "load_workflow", load_then_edit)
    with pytest.raises(InvalidWorkflowError) as raised:
        pin(folder, pins)
    assert str(raised.value).startswith(f"{folder / 'WORKFLOW.md'}:1: error:")
    assert list(pins.iterdir()) == []


@pytest.mark.parametrize(
    ("make", "words"),
    [
        (lambda path: path.symlink_to(".."), "leaves the folder"),
        (lambda path: path.symlink_to("."), "circle"),
        (lambda path: path.symlink_to("absent"), "broken"),
        (os.mkfifo, "not an ordinary file"),
        (lambda path: (path.touch(), os.truncate(path, 20 * 2**20)), "more than 20 MB"),
    ],
)
def test_limits_hold_for_validating_and_pinning(folder, pins, make, words):
    make(folder / "extra")
    assert words in load_workflow(folder).problems[0].message
    with pytest.raises(InvalidWorkflowError, match=words):
        pin(folder, pins)


def test_a_store_that_cannot_be_written(folder, pins):
    pins.touch()
    with pytest.raises(StoreError, match="Can't copy"):
        pin(folder, pins)
