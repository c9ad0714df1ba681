import pytest


@pytest.mark.parametrize(
    "path", [".git/config", "sub/.git/hooks/x", ".GIT/config", ".git", ".handrail/x", ".Handrail/x"]
)
async def test_git_and_handrail_folders_are_not_written(bench, workspace, path):
    assert (await bench.error("write_file", path=path, content="x")).code == "protected"
    assert not list(workspace.iterdir())


@pytest.mark.parametrize("path", [".gitignore", ".github/ci.yml", "repo.git/x", "$RUN_DIRT", "价格 表.txt"])
async def test_names_that_only_look_special_are_written(bench, workspace, path):
    await bench.call("write_file", path=path, content="x")
    assert (workspace / path).read_text() == "x"


async def test_a_repository_kept_under_another_name_is_not_written(bench, workspace, git):
    git("init", "--separate-git-dir", workspace / "store")
    assert (await bench.error("write_file", path="store/config", content="x")).code == "protected"


async def test_nothing_outside_is_reached_by_path_or_link(bench, workspace, tmp_path):
    outside = tmp_path / "workspace-2/file"
    outside.parent.mkdir()
    outside.write_text("kept")
    (workspace / "link").symlink_to(outside)
    (workspace / "folder").symlink_to(outside.parent)
    (workspace / "dangling").symlink_to(outside.parent / "new")
    for path in (str(outside), "../workspace-2/file", "link", "folder/file", "dangling", "~/.netrc"):
        assert (await bench.error("read_file", path=path)).code == "outside"
        assert (await bench.error("write_file", path=path, content="x")).code == "outside"
    assert await bench.call("search_files", pattern="kept") == "(no matches)"
    assert await bench.call("list_files") == "dangling\nfolder\nlink"
    assert outside.read_text() == "kept"


async def test_the_folders_of_a_run(bench):
    assert (await bench.error("read_file", path="$RUN_DIR/x")).code == "not_found"
    bench.start_run()
    await bench.call("write_file", path="$RUN_DIR/out/a.md", content="found")
    assert await bench.call("read_file", path="${RUN_DIR}/out/a.md") == "1\tfound"
    assert await bench.call("list_files", path="$RUN_DIR") == "$RUN_DIR/out/a.md"
    assert await bench.call("search_files", pattern="pin", path="$WORKFLOW_DIR") == "$WORKFLOW_DIR/guide.md:1: pinned"
    assert (await bench.error("write_file", path="$WORKFLOW_DIR/guide.md", content="x")).code == "read_only"
    assert (await bench.error("read_file", path="$RUN_DIR/../../config.toml")).code == "outside"


async def test_read_only_access(bench, workspace):
    (workspace / "a").write_text("old")
    bench.start_run()
    bench.allow(write_workspace=False)
    assert (await bench.error("write_file", path="b", content="x")).code == "read_only"
    assert (await bench.error("edit_file", path="a", old="old", new="new")).code == "read_only"
    await bench.call("write_file", path="$RUN_DIR/b", content="x")
    bench.allow(write_run_dir=False)
    assert (await bench.error("write_file", path="$RUN_DIR/b", content="y")).code == "read_only"


async def test_data_and_credentials_stay_hidden_inside_the_workspace(bench, tmp_path):
    bench.start_run()
    bench.allow(workspace=tmp_path)
    for path in ("home/config.toml", "HOME/config.toml", "user/.ssh/id_test", "user/.netrc", "user/.aws/config"):
        assert (await bench.error("read_file", path=path)).code == "hidden"
        assert (await bench.error("write_file", path=path, content="x")).code == "hidden"
    assert await bench.call("list_files") == "user/\nworkspace/"
    assert await bench.call("search_files", pattern="dummy|private") == "(no matches)"
    await bench.call("write_file", path="home/runs/r1/a", content="x")
    assert await bench.call("read_file", path="home/pinned/abc/guide.md") == "1\tpinned\n"
    assert (await bench.error("write_file", path="home/pinned/abc/guide.md", content="x")).code == "read_only"


@pytest.mark.parametrize(
    "path", ["a\0b", "x" * 5000, "loop", "file/under", "missing/x"], ids=lambda path: repr(path[:9])
)
@pytest.mark.parametrize("tool", ["read_file", "list_files"])
async def test_a_bad_path_is_a_tool_error(bench, workspace, tool, path):
    (workspace / "file").touch()
    if path == "loop":
        (workspace / "loop").symlink_to("loop")
    assert (await bench.error(tool, path=path)).code in ("bad_arguments", "file_system", "not_found")
