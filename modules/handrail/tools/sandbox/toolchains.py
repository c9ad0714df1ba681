"""What commands see of the user's toolchains: their programs, their downloads, and their settings less logins."""

import base64
import glob
import hashlib
import os
import re
import sys
import tomllib
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from handrail.base.files import read_small
from handrail.base.text import with_lf

INSTALLS = {
    ".pyenv": "PYENV_ROOT",
    ".rustup": "RUSTUP_HOME",
    ".cargo/bin": "",
    ".nvm": "NVM_DIR",
    ".asdf": "ASDF_DATA_DIR",
    ".volta": "VOLTA_HOME",
    ".goenv": "GOENV_ROOT",
    ".rbenv": "RBENV_ROOT",
    ".sdkman": "SDKMAN_DIR",
    ".virtualenvs": "WORKON_HOME",
    ".jdks": "JAVA_HOME",
    ".local/pipx": "PIPX_HOME",
    ".local/share/fnm": "FNM_DIR",
    ".local/share/mise": "MISE_DATA_DIR",
    ".local/share/pipx": "",
    ".local/share/pypoetry": "POETRY_HOME",
    ".local/share/uv/tools": "UV_TOOL_DIR",
    ".local/share/virtualenvs": "",
    ".conda/envs": "",
    ".nix-profile": "",
    "Library/Application Support/pipx": "",
    "Library/Application Support/pypoetry": "",
    "Library/Python": "",
    "miniconda3": "",
    "miniforge3": "",
    "anaconda3": "",
}
"""Where toolchains are usually installed, each with the variable that moves it. Commands can only read them."""

LOGINS_IN_INSTALLS = (
    *(".env", ".env.*", ".condarc", "etc/npmrc", "versions/node/*/etc/npmrc"),
    *(f"{inner}{name}" for inner in ("", "*/", "envs/*/") for name in ("conda-meta/state", "bin/postactivate")),
)
"""Globs for the files in such a folder that hold the user's own variables and tokens."""

_PREFIX_PARTS = ("bin", "lib", "lib64", "libexec", "include", "pyvenv.cfg")
_HARMLESS = {*_PREFIX_PARTS, "share", "man", "CACHEDIR.TAG", ".gitignore", ".lock"}
_WHOLE_INSTALLS = ("pkg/tool", "jmods", "bin/m2.conf", "conda-meta")
"""What marks the folder of Go, a JDK, Maven or conda."""
_SEARCH_PATHS = (
    *("PYTHONPATH", "NODE_PATH", "LD_LIBRARY_PATH", "SSL_CERT_DIR", "SSL_CERT_FILE", "CURL_CA_BUNDLE", "PIP_CERT"),
    *("REQUESTS_CA_BUNDLE", "NODE_EXTRA_CA_CERTS", "GIT_SSL_CAINFO", "CARGO_HTTP_CAINFO"),
)

GO_FILE = "Library/Application Support/go/env" if sys.platform == "darwin" else ".config/go/env"
PNPM_FILE = "Library/Preferences/pnpm/rc" if sys.platform == "darwin" else ".config/pnpm/rc"
_SETTINGS_FILES = (
    PNPM_FILE,
    GO_FILE,
    ".cargo/config",
    ".cargo/config.toml",
    ".config/mise/config.toml",
    ".config/pip/pip.conf",
    ".config/pypoetry/config.toml",
    ".config/uv/uv.toml",
    ".m2/settings.xml",
    ".m2/toolchains.xml",
    ".npmrc",
    ".pip/pip.conf",
    ".python-version",
    ".tool-versions",
    "Library/Application Support/pip/pip.conf",
    "Library/Application Support/pypoetry/config.toml",
)
_LOOKED_FOR_ABOVE = (
    *(".cargo/config", ".cargo/config.toml", "Cargo.toml", "rust-toolchain", "rust-toolchain.toml"),
    *("go.mod", "go.work"),
    *("pyproject.toml", "uv.toml", "setup.cfg", "tox.ini", "pytest.ini", "package.json", "pnpm-workspace.yaml"),
    *(".editorconfig", ".nvmrc", ".python-version", ".tool-versions"),
)
"""Tools look for these in every folder above a project, and fail on one that they can see but not open."""
_MAX_BYTES = 200_000

SECRET_WORDS = r"token|passw|passphrase|secret|credential|(?<![a-z])(?:auth|key|otp)(?![a-z])|auth(?:oriz|ent)|api.?key"
_SECRET_LINE = re.compile(rf"(?im)^[^=\n]*(?:{SECRET_WORDS})[^=\n]*=.*\n?")
_SECRET_KEY = re.compile(r"(?im)(token|password|secret|[_-]key)[\"']?\s*[=:]|^\[env\b")
_SECRET_ELEMENT = re.compile(
    rf"(?is)<(servers|properties|localRepository|[\w.-]*(?:{SECRET_WORDS})[\w.-]*)>.*?</\1>|<!--.*?-->"
)
_GO_OUTPUT = re.compile(r"(?m)^GO(CACHE|TMPDIR)=.*\n?")
"""Go's settings that name folders which commands can't write."""
_COMMENT = re.compile(r"(?m)^[ \t]*[#;].*\n?")
_LOGIN_IN_URL = re.compile(r"(?<=://)[^/\s\"'<>]*@")


@dataclass(frozen=True)
class Cache:
    """Downloads that commands can use and add to, without changing the user's own."""

    place: str
    """Where it is in the commands' home. The user's is at the same place in theirs, or at `macos` or `variable`."""
    variable: str = ""
    macos: str = ""
    parts: tuple[str, ...] = ("",)
    """The subfolders that hold downloads. The rest can hold logins."""
    programs: str = ""
    """A pattern for the programs that use it. Without an overlay it is copied for these, or else only read."""
    files: tuple[str, ...] = ()
    """Files that show that a project uses those programs."""
    setting: tuple[str, str] = ("", "")
    """The file of settings that can move it too, and the key there."""
    written_by_tests: bool = False
    """Whether its programs write there just to run tests. Without an overlay, a view can only read the others."""

    def original(self, home: Path, configured: str | None) -> Path:
        if named := (self.variable and (os.getenv(self.variable) or os.getenv(self.variable.upper()))) or configured:
            return Path(os.path.expanduser(named.partition(os.pathsep)[0]))
        if sys.platform == "darwin" and self.macos:
            return home / self.macos
        return in_home(home, self.place)

    def is_needed(self, command: str, folders: list[Path]) -> bool:
        if not self.programs:
            return False
        is_named = re.search(rf"(?<![\w.-])({self.programs})(?![\w.-])", command)
        return bool(is_named) or any(os.path.exists(folder / name) for folder in folders for name in self.files)


PNPM = Cache(".local/share/pnpm", "PNPM_HOME", "Library/pnpm", programs="pnpm", files=("pnpm-lock.yaml",))
POETRY = Cache(
    ".cache/pypoetry", "POETRY_CACHE_DIR", "Library/Caches/pypoetry", programs="poetry", files=("poetry.lock",)
)
CACHES = (
    Cache(
        ".cache/uv",
        "UV_CACHE_DIR",
        programs="uvx?",
        files=("uv.lock",),
        setting=(".config/uv/uv.toml", "cache-dir"),
        written_by_tests=True,
    ),
    Cache(".local/share/uv/python"),
    Cache(".cache/pip", "PIP_CACHE_DIR", "Library/Caches/pip", programs=r"pip[\d.]*|tox|nox"),
    POETRY,
    Cache(".cache/pre-commit", "PRE_COMMIT_HOME", programs="pre-commit|git commit"),
    Cache(".local", parts=("bin", "lib")),
    Cache(".npm", "npm_config_cache", parts=("_cacache", "_npx"), programs="np[mx]", setting=(".npmrc", "cache")),
    PNPM,
    Cache(".cache/pnpm", macos="Library/Caches/pnpm", programs="pnpm", files=("pnpm-lock.yaml",)),
    Cache(".cache/node/corepack", "COREPACK_HOME", programs="pnpm|yarn", files=("pnpm-lock.yaml", "yarn.lock")),
    Cache(".cache/yarn", macos="Library/Caches/Yarn", programs="yarn"),
    Cache(".yarn/berry", programs="yarn", files=(".yarnrc.yml",)),
    Cache(".cache/ms-playwright"),
    Cache(".cargo", "CARGO_HOME", parts=("registry", "git"), programs="cargo", files=("Cargo.toml",)),
    Cache("go", "GOPATH", parts=("pkg/sumdb",), programs="go", files=("go.mod",)),
    Cache("go/pkg/mod", "GOMODCACHE", programs="go", files=("go.mod",), setting=(GO_FILE, "GOMODCACHE")),
    Cache(".m2", parts=("repository", "wrapper"), programs="mvnw?", files=("pom.xml",), written_by_tests=True),
    Cache(
        ".gradle",
        "GRADLE_USER_HOME",
        parts=("caches", "wrapper"),
        programs="gradlew?",
        files=("gradlew",),
        written_by_tests=True,
    ),
)

OFFLINE = {
    "UV_OFFLINE": "1",
    "CARGO_NET_OFFLINE": "true",
    "npm_config_prefer_offline": "true",
    "npm_config_fetch_retries": "0",
    "PIP_RETRIES": "0",
}
"""Variables for a command without the network: use what is cached however old it is, and else fail at once."""

XDG_FOLDERS = {".cache/": "XDG_CACHE_HOME", ".config/": "XDG_CONFIG_HOME", ".local/share/": "XDG_DATA_HOME"}
_MOVED_BY = XDG_FOLDERS | {".cargo/": "CARGO_HOME", "go/": "GOPATH"}


def in_home(home: Path, place: str) -> Path:
    """Where the user has what is usually at `place` in their home, given the variables that move such things."""
    for prefix in sorted(_MOVED_BY, reverse=True):
        if place.startswith(prefix) and os.path.isabs(moved := os.environ.get(_MOVED_BY[prefix], "")):
            return Path(moved.partition(os.pathsep)[0], place.removeprefix(prefix))
    return home / place


def installs(home: Path, workspace: Path, is_trusted: Callable[[Path], bool]) -> Iterator[Path]:
    """The places that hold programs for the user's commands, whether they exist or not.

    `is_trusted` tells that no command could have made the links on the way to a path.
    """
    for place, variable in INSTALLS.items():
        yield in_home(home, place)
        yield from _named(variable)
    programs = [Path(entry) for entry in os.get_exec_path() if os.path.isabs(entry)]
    prefixes = [it.parent for it in programs if it.name == "bin"]
    prefixes += [Path(sys.prefix), Path(sys.base_prefix), *_named("VIRTUAL_ENV"), *_named("CONDA_PREFIX")]
    targets = [target for folder in programs for target in _linked_programs(folder, home, is_trusted)]
    prefixes += [it.parent.parent for it in targets if it.parent.name == "bin"]
    # These two are not installs, and hold far more than programs.
    prefixes = [prefix for prefix in prefixes if prefix not in (home, home / ".local")]
    yield from (*programs, *targets, *_named("GOROOT"), *map(Path, glob.glob(f"{glob.escape(str(home))}/sdk/go1*")))
    yield from (it.parent for it in programs if it.name == "shims" and os.path.isdir(it.parent / "versions"))
    yield from (part for prefix in [*prefixes, *_pythons(workspace)] for part in _parts(prefix))
    yield from (path for variable in _SEARCH_PATHS for path in _named(variable))


def _linked_programs(folder: Path, home: Path, is_trusted: Callable[[Path], bool]) -> Iterator[Path]:
    """What the links lead to in one of the user's own folders of programs."""
    if Path(os.path.realpath(folder)).is_relative_to(home) and os.access(folder, os.R_OK):
        for link in filter(os.path.islink, folder.glob("*")):
            if os.path.isfile(link) and os.access(link, os.X_OK) and is_trusted(link):
                yield Path(os.path.realpath(link))


def _parts(prefix: Path) -> list[Path]:
    """What to show of the folder above a `bin`. It can be a project's, or hold a login, so it is seldom all of it."""
    is_plain = os.path.isdir(prefix) and os.access(prefix, os.R_OK) and _HARMLESS.issuperset(os.listdir(prefix))
    if (is_plain and os.path.isdir(prefix / "lib")) or any(os.path.exists(prefix / it) for it in _WHOLE_INSTALLS):
        return [prefix]
    return [prefix / part for part in _PREFIX_PARTS]


def poetry_environment(cache: str, workspace: str) -> str | None:
    """Poetry names a project's environment after the project's path, so in a copy it would not find it."""
    mark = base64.urlsafe_b64encode(hashlib.sha256(os.fsencode(workspace)).digest())[:8].decode()
    return max(map(str, Path(cache, "virtualenvs").glob(f"*-{mark}-py*")), default=None)


def users_poetry_environment(home: Path, workspace: Path) -> Path | None:
    """The environment that the user's own Poetry keeps for the project, outside it."""
    found = poetry_environment(str(POETRY.original(home, None)), str(workspace))
    return Path(os.path.realpath(found)) if found else None


def _named(variable: str) -> list[Path]:
    return [Path(path) for path in os.environ.get(variable, "").split(os.pathsep) if os.path.isabs(path)]


def _pythons(workspace: Path) -> Iterator[Path]:
    """Where the workspace's environments lead. A command can choose that, so each must be a Python installation."""
    for name in (".venv", "venv"):
        if os.path.isfile((environment := Path(os.path.realpath(workspace / name))) / "pyvenv.cfg"):
            yield environment
            base = Path(os.path.realpath(environment / "bin/python")).parent.parent
            if any(base.glob("lib/python3*/os.py")):
                yield base


def settings_files(home: Path) -> dict[str, Path]:
    """Each file's place in the commands' home, and the user's own, which may not exist."""
    names = [name for name in _SETTINGS_FILES if sys.platform == "darwin" or not name.startswith("Library/")]
    return {name: in_home(home, name) for name in names}


def settings_copies(home: Path) -> Iterator[tuple[str, str]]:
    """The place and the text, less logins, of each settings file that the user has."""
    for name, path in settings_files(home).items():
        if (text := _read(path)) is not None:
            yield name, without_logins(name, text)


def path_setting(home: Path, name: str, key: str) -> str | None:
    """The path in a plain `key = value` line of one of the user's files."""
    text = _read(in_home(home, name)) if name else None
    found = re.search(rf"(?m)^{key} *= *[\"']?([~/].*?)[\"']? *$", text or "")
    return found[1] if found else None


def settings_above(workspace: Path, home: Path) -> Iterator[Path]:
    """The settings files in the folders over the workspace that tools will try to open, unless one holds a login."""
    for path in (folder / name for folder in {*workspace.parents, home} for name in _LOOKED_FOR_ABOVE):
        if (text := _read(path)) is not None and not (_LOGIN_IN_URL.search(text) or _SECRET_KEY.search(text)):
            yield path


def _read(path: Path) -> str | None:
    data = read_small(path, _MAX_BYTES)
    return None if data is None else with_lf(data.decode("utf-8-sig", "surrogateescape"))


def without_logins(name: str, text: str) -> str:
    if name.endswith(".xml"):
        return without_url_logins(_SECRET_ELEMENT.sub("", text))
    if name.endswith((".toml", ".cargo/config")):
        import tomlkit

        try:
            return without_url_logins(tomlkit.dumps(_without_secret_keys(tomllib.loads(text))))
        except tomllib.TOMLDecodeError:
            return ""  # The tool could not read it either.
    return without_url_logins(_SECRET_LINE.sub("", _COMMENT.sub("", _GO_OUTPUT.sub("", text))))


def _without_secret_keys(value: Any) -> Any:
    """An `env` table goes too, since a variable of any name can hold a key."""
    if isinstance(value, dict):
        kept = (key for key in value if key != "env" and not re.search(SECRET_WORDS, key, re.I))
        return {key: _without_secret_keys(value[key]) for key in kept}
    return list(map(_without_secret_keys, value)) if isinstance(value, list) else value


def without_url_logins(text: str) -> str:
    return _LOGIN_IN_URL.sub("", text)
