import json
import subprocess
import tomllib

import pytest
from typer.testing import CliRunner

from handrail.base.errors import UsageError
from handrail_server.cli.main import app
from tests.support.claude_code import HOOK, event_text

SETTINGS, SERVERS, CODEX = ".claude/settings.local.json", ".mcp.json", ".codex/config.toml"
THEIRS = {"matcher": "Bash", "hooks": [{"type": "command", "command": "echo 你好"}]}
TOML = '# Mine.\nmodel = "gpt"  # and why\n\n[mcp_servers.docs]\ncommand = \'docs\'\n\n[tui]\ntheme = "dark"\n'


@pytest.fixture(autouse=True)
def user(tmp_path, workspace, monkeypatch):
    monkeypatch.chdir(workspace)
    monkeypatch.setenv("HOME", str(tmp_path / "user"))
    for name in ("CODEX_HOME", "CLAUDE_CONFIG_DIR"):
        monkeypatch.delenv(name, raising=False)
    return tmp_path / "user"


@pytest.fixture
def put(workspace):
    def put(name, content):
        path = workspace / name
        path.parent.mkdir(exist_ok=True)
        content = json.dumps(content) if isinstance(content, dict) else content
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return put


def connect(*arguments):
    ran = CliRunner().invoke(app, ["connect", *arguments], catch_exceptions=False)
    assert ran.exit_code == 0
    return ran.stdout


def files(folder):
    return {str(path.relative_to(folder)): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def commands(path, event="Stop"):
    return [hook["command"] for group in json.loads(path.read_text())["hooks"][event] for hook in group["hooks"]]


@pytest.mark.parametrize(
    ("arguments", "names"),
    [
        (["claude-code"], {f"workspace/{SERVERS}", f"workspace/{SETTINGS}"}),
        (["claude-code", "--user"], {"user/.claude.json", "user/.claude/settings.json"}),
        (["codex"], {f"workspace/{CODEX}"}),
        (["codex", "--user"], {f"user/{CODEX}"}),
        (["cursor"], {"workspace/.cursor/mcp.json"}),
        (["cursor", "--user"], {"user/.cursor/mcp.json"}),
    ],
)
def test_it_shows_then_writes_the_same_once(tmp_path, home, arguments, names):
    shown = connect(*arguments)
    assert files(tmp_path) == {}
    connect(*arguments, "--write")
    written = files(tmp_path)
    assert set(written) == names
    assert all(text.decode() in shown and HOOK[0] in text.decode() and bytes(home) in text for text in written.values())
    assert connect(*arguments, "--write").count("has the settings already") == len(names)
    assert files(tmp_path) == written


def test_the_written_hook_runs_with_no_path_and_finds_the_data_folder(tmp_path, workspace, monkeypatch):
    monkeypatch.setenv("HANDRAIL_HOME", str(folder := tmp_path / "it's my $data"))
    connect("claude-code", "--write")
    connect("claude-code", "--write")
    [command] = commands(workspace / SETTINGS, "UserPromptSubmit")
    given = event_text("UserPromptSubmit", workspace, prompt="Hello.")
    subprocess.run(command, shell=True, env={"HOME": str(tmp_path)}, input=given, text=True, check=True)
    assert list(files(folder).values()) == [b"Hello."]


@pytest.mark.parametrize(("bom", "end", "indent"), [("", "\n", "  "), ("\ufeff", "\r\n", "\t"), ("", "\r\n", "    ")])
def test_json_keeps_its_content_order_and_form(put, bom, end, indent):
    def saved(document):
        return (bom + json.dumps(document, indent=indent, ensure_ascii=False) + "\n").replace("\n", end).encode()

    old = {"z": [2**70, 0.1, None], "hooks": {"PreToolUse": [THEIRS], "Notification": [THEIRS]}, "a": {"é": "\\"}}
    path = put(SETTINGS, saved(old))
    connect("claude-code", "--write")
    added = json.loads(path.read_bytes())["hooks"]
    ours = added["PreToolUse"][1]
    assert all(added[event] == [ours] for event in ("PostToolUse", "Stop", "SessionStart"))
    hooks = old["hooks"] | added | {"PreToolUse": [THEIRS, ours], "Notification": [THEIRS]}
    assert path.read_bytes() == saved(old | {"hooks": hooks})


@pytest.mark.parametrize("text", [TOML, TOML.rstrip(), "\ufeff" + TOML.replace("\n", "\r\n")])
def test_toml_keeps_every_line(put, text):
    path = put(CODEX, text)
    connect("codex", "--write")
    new = path.read_bytes().decode()
    lines = iter(new.splitlines(keepends=True))
    assert all(any(line.startswith(old) for line in lines) for old in text.splitlines(keepends=True))
    document = tomllib.loads(new.removeprefix("\ufeff"))
    assert document["mcp_servers"].pop("handrail")["args"] == ["mcp"]
    assert document == tomllib.loads(TOML)


@pytest.mark.parametrize(("earlier", "required"), [("", True), ("required = false\n", False)])
def test_codex_waits_for_the_server_unless_told_not_to_and_no_call_is_approved(put, earlier, required):
    path = put(CODEX, f"[mcp_servers.handrail]\n{earlier}")
    connect("codex", "--write")
    entry = tomllib.loads(path.read_text())["mcp_servers"]["handrail"]
    assert entry["required"] is required
    assert not {"tools", "default_tools_approval_mode"} & set(entry)


def test_an_earlier_entry_is_brought_up_to_date_and_keeps_what_the_user_added(put, monkeypatch):
    monkeypatch.delenv("HANDRAIL_HOME")
    entry = {"command": "/old/handrail", "args": ["mcp", "--workspace", "x"], "env": {"A": "b"}, "type": "stdio"}
    servers = put(SERVERS, {"mcpServers": {"handrail": entry, "docs": {"command": "docs"}}})
    wrapped = ["log-it && handrail hook", "handrail hook 2>>errors", "./not-handrail hook"]
    old = ["A='b c' HANDRAIL_HOME=/data '/old place/handrail' hook", "python -m handrail_server.cli hook", *wrapped]
    settings = put(SETTINGS, {"hooks": {"Stop": [{"hooks": [{"type": "command", "command": it} for it in old]}]}})
    connect("claude-code", "--write")
    expected = {"handrail": entry | {"command": HOOK[0]}, "docs": {"command": "docs"}}
    assert json.loads(servers.read_text())["mcpServers"] == expected
    assert commands(settings) == [f"A='b c' HANDRAIL_HOME=/data {HOOK[0]} hook", f"{HOOK[0]} hook", *wrapped]


def test_a_link_stays_a_link_and_the_file_keeps_its_mode(put, workspace):
    real = put("dotfiles/mcp.json", "")
    real.chmod(0o640)
    (workspace / SERVERS).symlink_to(real)
    connect("claude-code", "--write")
    assert (workspace / SERVERS).is_symlink() and real.stat().st_mode & 0o777 == 0o640
    assert "handrail" in json.loads(real.read_text())["mcpServers"]


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        (SETTINGS, '{\n// A comment\n"a": 1}', "line 2"),
        (SETTINGS, '{"a": 1, "a": 2}', "`a` is there twice"),
        (SETTINGS, '{"a": 1e999}', "Out of range"),
        (SETTINGS, "[]", "JSON object"),
        (SETTINGS, '{"hooks": []}', "`hooks` should be a table"),
        (SETTINGS, '{"hooks": {"Stop": [{"hooks": 1}]}}', "`hooks` should be a list"),
        (SETTINGS, '{\n"a": "é"}'.encode("cp1252"), "Line 2 .* not UTF-8"),
        (SERVERS, '{"mcpServers": {"handrail": {"url": "x"}}}', "named handrail already"),
        (SERVERS, '{"mcpServers": {"handrail": {"command": "node", "args": ["mine.js"]}}}', "named handrail already"),
        (CODEX, "a = 1\nb = \n", "line 2"),
    ],
)
def test_a_file_that_cannot_be_kept_whole_is_refused_and_nothing_is_written(put, workspace, name, content, cause):
    put(name, content)
    before = files(workspace)
    with pytest.raises(UsageError, match=cause):
        connect("codex" if name == CODEX else "claude-code", "--write")
    assert files(workspace) == before
