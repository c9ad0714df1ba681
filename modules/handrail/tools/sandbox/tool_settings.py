"""The user's settings for their toolchains, such as which registry to use, less the logins among them."""

import re
import sys
import tomllib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from handrail.base.files import read_small
from handrail.base.text import with_lf
from handrail.tools.sandbox.toolchains import GO_FILE, in_home

PNPM_FILE = "Library/Preferences/pnpm/rc" if sys.platform == "darwin" else ".config/pnpm/rc"
_FILES = (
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
    *(
        ".cargo/config",
        ".cargo/config.toml",
        "Cargo.toml",
        "rust-toolchain",
        "rust-toolchain.toml",
        "go.mod",
        "go.work",
    ),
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


def originals(home: Path) -> dict[str, Path]:
    """Each file's place in the commands' home, and the user's own, which may not exist."""
    names = [name for name in _FILES if sys.platform == "darwin" or not name.startswith("Library/")]
    return {name: in_home(home, name) for name in names}


def copies(home: Path) -> Iterator[tuple[str, str]]:
    """The place and the text, less logins, of each settings file that the user has."""
    for name, path in originals(home).items():
        if (text := _read(path)) is not None:
            yield name, without_logins(name, text)


def value_of(home: Path, name: str, key: str) -> str | None:
    """The path in a plain `key = value` line of one of the user's files."""
    text = _read(in_home(home, name)) if name else None
    found = re.search(rf"(?m)^{key} *= *[\"']?([~/].*?)[\"']? *$", text or "")
    return found[1] if found else None


def above(workspace: Path, home: Path) -> Iterator[Path]:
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
