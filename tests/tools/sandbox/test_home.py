"""The user's home is hidden, and commands have one of their own."""

import asyncio
import os

import pytest

from handrail.base.errors import UsageError
from handrail.base.settings import load_settings
from handrail.tools.sandbox import home_files
from handrail.tools.sandbox.choice import BUBBLEWRAP
from handrail.tools.sandbox.home import folder_for, own_home
from handrail.workspace.mirror import remove
from tests.support.projects import contents, write

pytestmark = pytest.mark.usefixtures("unshared")

PRIVATE = [
    ".claude/.credentials.json",
    ".codex/auth.json",
    ".bash_history",
    ".config/unheard-of/login",
    ".cargo/credentials.toml",
    ".local/share/uv/credentials/credentials.toml",
    ".npm/_logs/debug.log",
    "code/other/.env",
    "notes.txt",
]


@pytest.fixture
def workspace(user_home):
    (folder := user_home / "code/project").mkdir(parents=True)
    return folder


@pytest.fixture
def home(home, user_home, monkeypatch):
    (folder := user_home / ".local/share/handrail").mkdir(parents=True)
    monkeypatch.setenv("HANDRAIL_HOME", str(folder))
    return folder


def reconfigure(bench, **settings):
    bench.configure(sandbox=bench.settings.sandbox, **settings)


async def test_nothing_private_can_be_found(sandboxed, user_home, git):
    write(user_home, dict.fromkeys(PRIVATE, "TOKEN=planted\n") | {".npm/_cacache/a": "", ".cargo/registry/a": ""})
    write(user_home, {".npmrc": "//registry.invalid/:_authToken=planted\n"})
    write(user_home, {".gitconfig": "[http]\nextraHeader = TOKEN planted\n[github]\ntoken = planted\n"})
    sandboxed.start_run()
    search = f"echo TOKEN=own > own; grep -Rsih 'token\\|# private\\|dummy\\|planted' ~ {user_home} --exclude-dir=.git"
    assert set((await sandboxed.run(search)).output.split()) == {"TOKEN=own"}
    for name in PRIVATE:
        assert await sandboxed.denied(f"cat {user_home}/{name}"), name


async def test_the_home_lasts_and_belongs_to_one_workspace(sandboxed, user_home, home):
    write(user_home, {".bashrc": "mine\n", "code/other/a": ""})
    before = contents(user_home, but=[home])
    await sandboxed.output("echo theirs >> ~/.bashrc && mkdir -p ~/.cache/tool && echo kept > ~/.cache/tool/a")
    reconfigure(sandboxed)
    assert await sandboxed.output("cat ~/.bashrc ~/.cache/tool/a") == "theirs\nkept\n"
    assert await sandboxed.denied("touch ../beside")
    sandboxed.allow(workspace=user_home / "code/other")
    assert await sandboxed.denied("cat ~/.cache/tool/a")
    assert contents(user_home, but=[home]) == before


@pytest.mark.parametrize("variable", [None, "UV_CACHE_DIR", "XDG_CACHE_HOME"])
async def test_a_cache_can_be_used_and_added_to_but_not_changed(sandboxed, user_home, tmp_path, monkeypatch, variable):
    cache = tmp_path / "elsewhere/uv" if variable else user_home / ".cache/uv"
    if variable:
        monkeypatch.setenv(variable, str(cache if variable == "UV_CACHE_DIR" else cache.parent))
    write(cache, {"wheel": "sound\n", "old/a": "sound\n"})
    before = contents(cache)
    assert await sandboxed.output('cd "$UV_CACHE_DIR"; cat wheel; echo bad > wheel; rm -r old; echo new > new # uv')
    await sandboxed.run(f"echo bad > {cache}/wheel")
    assert await sandboxed.output('cat "$UV_CACHE_DIR"/{wheel,new} # uv') == "bad\nnew\n"
    assert contents(cache) == before


async def test_commands_that_overlap_share_a_cache(sandboxed, user_home):
    write(user_home, {".cache/uv/wheel": ""})

    def meeting(own, other):
        return f'cd "$UV_CACHE_DIR"; touch {own}; until [ -e {other} ]; do sleep 0.01; done # uv'

    await asyncio.gather(
        sandboxed.output(meeting("a", "b"), timeout=20), sandboxed.output(meeting("b", "a"), timeout=20)
    )
    assert os.listdir(user_home / ".cache/uv") == ["wheel"]


async def test_a_cache_that_is_too_large_to_copy_is_named(bench, user_home, monkeypatch):
    bench.configure(sandbox="landlock")
    monkeypatch.setattr(home_files, "MAX_CACHE_BYTES", 3)
    write(user_home, {".cache/uv/wheel": "four"})
    assert f"{user_home}/.cache/uv is too large" in (await bench.run('cat "$UV_CACHE_DIR/wheel" # uv')).output


async def test_toolchains_in_the_home_run_and_stay_as_they_are(sandboxed, user_home, tmp_path, monkeypatch):
    for name in ("PYENV_ROOT", "RUSTUP_HOME", "NVM_DIR"):
        monkeypatch.delenv(name, raising=False)
    files = {
        ".pyenv/shims/snake": '#!/bin/sh\ncat "$HOME/.pyenv/versions/3/word"',
        ".pyenv/versions/3/word": "pyenv\n",
        ".cargo/bin/crate": '#!/bin/sh\ncat "$HOME/.rustup/toolchains/stable/word"',
        "opt/tool/bin/odd": '#!/bin/sh\ncat "$(dirname "$0")/../lib/word"',
        "opt/tool/lib/word": "prefix\n",
        "opt/tool/.env": "TOKEN=planted\n",
        ".local/bin/piped": f"#!/bin/sh\ncat {user_home}/.local/share/pipx/venvs/word",
        ".local/share/pipx/venvs/word": "pipx\n",
    }
    write(user_home, files)
    write(tmp_path, {"disk/toolchains/stable/word": "rustup\n"})
    (user_home / ".rustup").symlink_to(tmp_path / "disk")
    folders = [user_home / name for name in (".pyenv/shims", ".cargo/bin", "opt/tool/bin", ".local/bin")]
    monkeypatch.setenv("PATH", os.pathsep.join([*map(str, folders), "/usr/bin", "/bin"]))
    assert (await sandboxed.output("snake && crate && odd && piped")).split() == ["pyenv", "rustup", "prefix", "pipx"]
    assert await sandboxed.denied(f"cat {user_home}/opt/tool/.env")
    await sandboxed.run("".join(f"echo x > ~/{name}; echo x > {user_home}/{name}; " for name in files))
    assert {name: (user_home / name).read_text() for name in files} == files


async def test_a_link_that_a_command_makes_opens_nothing(sandboxed, user_home, workspace, monkeypatch):
    write(user_home, {"private/a": "planted\n", "private/HEAD": "", ".npmrc": "fund=false\n", ".cache/uv/a": ""})
    write(workspace, {".venv/pyvenv.cfg": ""})
    monkeypatch.setenv("PATH", f"{workspace}/.venv/bin:{os.environ['PATH']}")
    private, before = user_home / "private", contents(user_home / "private")
    links = [".venv/bin", ".venv/lib", "sub/.git", "~/.npmrc", "~/.config", "~/.cache"]
    await sandboxed.run("mkdir sub; " + "".join(f"mv {it} {it}.old; ln -s {private} {it}; " for it in links))
    reconfigure(sandboxed)
    assert await sandboxed.denied(f"cat {private}/a # uv")
    assert await sandboxed.output("cat ~/.npmrc") == "fund=false\n"
    assert contents(private) == before


async def test_the_settings_open_more(sandboxed, user_home, home, tmp_path):
    write(user_home, {"data/a": "a\n", "out/b": "b\n", ".npmrc": "_authToken=given\n", "notes": "planted\n"})
    write(tmp_path, {"scratch/c": "c\n"})
    opened = {
        "sandbox_read": ["~/data", "$HOME/.npmrc", "~/missing"],
        "sandbox_write": ["~/out/", f"{tmp_path}/scratch"],
    }
    reconfigure(sandboxed, **opened)
    assert await sandboxed.output("cat ~/data/a ~/.npmrc") == "a\n_authToken=given\n"
    await sandboxed.output(f"echo new > ~/out/b && echo new > {tmp_path}/scratch/c")
    assert (user_home / "out/b").read_text() == (tmp_path / "scratch/c").read_text() == "new\n"
    assert await sandboxed.denied("echo x > ~/data/a") and await sandboxed.denied(f"cat {user_home}/notes")
    reconfigure(sandboxed)
    assert "given" not in (await sandboxed.run("cat ~/.npmrc ~/data/a")).output


async def test_opening_the_whole_home_keeps_credentials_and_the_data_folder_hidden(sandboxed, user_home, home):
    write(user_home, {"notes": "open\n"})
    sandboxed.start_run()
    reconfigure(sandboxed, sandbox_read=["~"], sandbox_write=[str(home)])
    assert await sandboxed.output("cat ~/notes && touch a") == "open\n"
    for path in (user_home / ".ssh/id_test", home / "config.toml"):
        assert await sandboxed.denied(f"cat {path}"), path


@pytest.mark.parametrize("path", ["data", "~/*.txt", "~other/data"])
def test_a_setting_that_names_no_one_place_is_refused(home, path):
    (home / "config.toml").write_text(f'sandbox_read = ["{path}"]')
    with pytest.raises(UsageError, match="sandbox_read must list paths that start with"):
        load_settings()


async def test_a_home_that_is_a_repository_stays_hidden(sandboxed, user_home):
    write(user_home, {".git/HEAD": "ref: refs/heads/main\n", "notes": "planted\n"})
    assert await sandboxed.denied(f"cat {user_home}/notes")


async def test_earlier_runs_folders_can_be_read(sandboxed, home):
    write(home, {"runs/r0/a": "earlier\n", "runs/other/a": "private\n"})
    sandboxed.allow(readable=(home / "runs/r0", home / "runs/gone"))
    assert await sandboxed.output(f"cat {home}/runs/r0/a") == "earlier\n"
    assert await sandboxed.denied(f"mv {home}/runs {home}/moved") and await sandboxed.denied(f"mv {home} ~/moved")
    assert await sandboxed.denied(f"touch {home}/runs/r0/b") and await sandboxed.denied(f"cat {home}/runs/other/a")


async def test_what_variables_move_out_of_the_home_is_hidden_too(sandboxed, tmp_path, monkeypatch):
    write(tmp_path, {"cloud.json": "planted", "config/agent/login": "planted", "open": "open"})
    monkeypatch.setenv("GOOGLE_APPLICATION_CREDENTIALS", str(tmp_path / "cloud.json"))
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path / "config"))
    output = (await sandboxed.run(f"cd {tmp_path}; cat open cloud.json config/agent/login")).output
    assert output.startswith("open") and "planted" not in output


async def test_the_homes_can_be_deleted_between_commands(sandboxed, user_home, home):
    write(user_home, {".cache/uv/wheel": "sound\n"})
    await sandboxed.output('echo bad > "$UV_CACHE_DIR/wheel" # uv')
    remove(str(home / "sandbox"))
    assert await sandboxed.output('cat "$UV_CACHE_DIR/wheel"; git --version > /dev/null # uv') == "sound\n"


@pytest.mark.parametrize("name", ["/outside", "../outside", "a/../../outside", ""])
def test_nothing_is_ever_put_outside_the_commands_home(tmp_path, name):
    write(tmp_path, {"top/a/b": "", "outside/kept": ""})
    before = contents(tmp_path)
    with pytest.raises(ValueError, match="not a name within"):
        home_files.put(tmp_path / "top", name.replace("/outside", f"{tmp_path}/outside", name.startswith("/")), "")
    assert contents(tmp_path) == before


@pytest.mark.parametrize("value", ["/", ""])
def test_a_containers_account_with_no_home_gets_no_links(bench, workspace, monkeypatch, value):
    """Nothing is written for real, since a mistake here would reach the machine's own folders."""
    placed = []
    monkeypatch.setattr("handrail.tools.sandbox.home.put", lambda top, name, content: placed.append(name))
    monkeypatch.setenv("HOME", value)
    made = own_home(
        bench.settings,
        folder_for(bench.settings.home, workspace),
        workspace,
        BUBBLEWRAP,
        hidden=(),
        network=False,
        overlays=True,
    )
    assert made.path == str(made.files) and ".gitconfig" in placed
    assert [name for name in placed if not name.startswith(".")] == []


async def test_logins_inside_a_toolchain_stay_hidden(sandboxed, user_home, monkeypatch):
    names = [".virtualenvs/a/bin/postactivate", "miniconda3/envs/a/conda-meta/state", "miniconda3/.condarc"]
    names += [".nvm/versions/node/v20/etc/npmrc", "sdk/client/.env", "code/library/.env"]
    write(user_home, dict.fromkeys(names, "planted") | {"code/library/a.py": "open"})
    monkeypatch.setenv("PYTHONPATH", str(user_home / "code/library"))
    output = (await sandboxed.run(f"cd {user_home}; cat code/library/a.py {' '.join(names)}")).output
    assert output.startswith("open") and "planted" not in output


async def test_a_linked_program_runs_in_a_home_behind_a_link(sandboxed, user_home, tmp_path, monkeypatch):
    write(user_home, {"opt/foo/bin/foo": '#!/bin/sh\ncat "$(dirname "$(realpath "$0")")/../lib/word"'})
    write(user_home, {"opt/foo/lib/word": "ran", "dot/bin/other": ""})
    (user_home / "dot/bin/foo").symlink_to("../../opt/foo/bin/foo")
    (user_home / "bin").symlink_to("dot/bin")
    (tmp_path / "link").symlink_to(user_home)
    monkeypatch.setenv("HOME", str(tmp_path / "link"))
    monkeypatch.setenv("PATH", f"{tmp_path}/link/bin:/usr/bin:/bin")
    assert await sandboxed.output("foo") == "ran"


async def test_a_cache_that_a_settings_file_moves_is_found(sandboxed, user_home, tmp_path):
    write(tmp_path, {"modules/a": "lent\n"})
    write(user_home, {".config/go/env": f"GOCACHE={tmp_path}/built\nGOMODCACHE={tmp_path}/modules\n"})
    assert await sandboxed.output('cat "$GOMODCACHE/a"; grep -c GOCACHE ~/.config/go/env; : go') == "lent\n0\n"
