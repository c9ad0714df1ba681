import pytest

from handrail.authoring.editor.drafts import open_workflow
from handrail.authoring.library import Library
from handrail.base.errors import ConflictError, NotFoundError, UsageError
from handrail.workflow.parser import InvalidWorkflowError


@pytest.fixture
def library(home, workspace, tmp_path):
    library = Library(home, workspace)
    library.folders["built-in"] = tmp_path / "built-in"
    return library


@pytest.fixture
def add(library, write):
    return lambda source, name, filed=None, **rest: write(
        name=name, folder=library.folders[source] / (filed or name), **rest
    )


def test_a_later_source_wins(library, add):
    for source, names in {"built-in": "abc", "user": "bc", "workspace": "c"}.items():
        for name in names:
            add(source, name)
    assert [(entry.name, entry.source) for entry in library.entries()] == [
        ("a", "built-in"),
        ("b", "user"),
        ("c", "workspace"),
    ]


def test_a_broken_one_wins_too(library, add):
    add("built-in", "fix")
    add("workspace", "fix", filed="mine", top="broken: [")
    [entry] = library.entries()
    assert (entry.name, entry.source, entry.loaded.workflow) == ("fix", "workspace", None)


def test_lone_files_count_and_clutter_does_not(library, add):
    folder = library.folders["user"]
    (add("user", "lone", filed=".draft") / "WORKFLOW.md").rename(folder / "x.md")
    (folder / "README.md").touch()
    (folder / "notes.txt").touch()
    assert [(entry.name, entry.path) for entry in library.entries()] == [("lone", folder / "x.md")]


def test_a_copied_folder_does_not_take_the_name(library, add):
    original = add("user", "fix")
    add("user", "fix", filed="copy-of-fix")
    assert library.get("fix").path == original
    assert "is taken by" in library.get("copy-of-fix").loaded.problems[0].message


def test_get_takes_names_only(library, add):
    folder = add("user", "fix-bug")
    with pytest.raises(NotFoundError, match="Did you mean `fix-bug`"):
        library.get("fixbug")
    for path in (str(folder), "../workflows/fix-bug"):
        with pytest.raises(NotFoundError):
            library.get(path)


def test_find_takes_names_then_paths(library, add, write, tmp_path, monkeypatch):
    filed, local = add("user", "demo"), write()
    monkeypatch.chdir(tmp_path)
    assert library.find("demo").path.parent == filed
    assert library.find("./demo").path.parent.resolve() == local
    with pytest.raises(NotFoundError, match="has no version `2`"):
        library.find("demo@2")
    with pytest.raises(NotFoundError, match="no file or folder"):
        library.find("absent/WORKFLOW.md")
    with pytest.raises(NotFoundError):
        library.find("")


def test_adopt_moves_the_folder(library, write, workspace, home):
    draft = write(folder=workspace / "draft")
    (draft / "notes.md").write_text("kept")
    entry = library.adopt(draft)
    assert entry == library.get("demo")
    assert list((home / "workflows").iterdir()) == [entry.path]
    assert (entry.path / "notes.md").read_text() == "kept"
    assert not draft.exists()


def test_adopt_leaves_a_repository_where_it_is(library, write, workspace):
    draft = write(folder=workspace / "draft")
    (draft / ".git").mkdir()
    assert library.adopt(draft).source == "user"
    assert (draft / ".git").exists()


@pytest.mark.parametrize(
    ("where", "changes", "error"),
    [
        ("draft", {"name": "taken"}, ConflictError),
        ("draft", {"top": "x: ["}, InvalidWorkflowError),
        ("", {}, UsageError),
    ],
)
def test_a_refused_adoption_changes_nothing(library, add, write, workspace, where, changes, error):
    add("built-in", "taken")
    draft = write(folder=workspace / where, **changes)
    with pytest.raises(error):
        library.adopt(draft)
    assert (draft / "WORKFLOW.md").exists()
    assert list(library.folders["user"].glob("*")) == []


def test_a_draft_that_was_never_published_says_so(library, write):
    write(name="new", folder=library.history("new", "user") / "draft")
    with pytest.raises(NotFoundError, match="Publish it first"):
        library.find("new")


@pytest.fixture
def repository(tmp_path, write):
    """Its root has the workflows `fix` and `release`, and `packages` has a `fix` of its own."""
    root = tmp_path / "repo"
    (root / "packages" / "api").mkdir(parents=True)
    (root / ".git").write_text("gitdir: elsewhere\n")
    for folder, name in [(root, "fix"), (root, "release"), (root / "packages", "fix"), (tmp_path, "outside")]:
        write(name=name, folder=folder / ".handrail" / "workflows" / name)
    return root


def test_a_subfolder_has_the_repositorys_workflows_and_the_nearest_wins(home, repository):
    library = Library(home, repository / "packages" / "api")
    assert [(it.name, it.path.parents[2]) for it in library.entries() if it.source == "workspace"] == [
        ("fix", repository / "packages"),
        ("release", repository),
    ]
    assert library.holds(library.get("release"))


def test_a_repositorys_workflow_has_one_history_in_every_subfolder(home, repository):
    at_root, below = Library(home, repository), Library(home, repository / "packages" / "api")
    open_workflow(below, "release").publish("me")
    assert at_root.get("release@1").path == below.get("release@1").path
    assert below.history("release", "workspace") == at_root.history("release", "workspace")
    assert below.history("fix", "workspace") != at_root.history("fix", "workspace")


@pytest.mark.parametrize("linked", [False, True])
def test_a_servers_user_has_nothing_from_above_their_workspace(home, repository, linked):
    own = (home if linked else repository / "data") / "users" / "u1"
    own.mkdir(parents=True)
    if linked:
        (own / "workspace").symlink_to(repository / "packages" / "api")
    assert Library(own, (own / "workspace").resolve()).entries_of("workspace") == []
