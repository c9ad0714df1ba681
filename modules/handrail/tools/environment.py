"""The variables that a command gets."""

import os
import re
import sys
from functools import lru_cache

from handrail.base.settings import Settings, load_reviewer_settings
from handrail.tools.protected_paths import real
from handrail.tools.tool import Access

_WITHHELD_NAME = re.compile(
    r"""
      ^(HANDRAIL|ANTHROPIC|OPENAI)_ | ^(RUN_DIR|WORKFLOW_DIR)$ | ^OTEL_\w*HEADERS$ | ^PG[A-Z]
    | SECRET | PASSW(OR)?D | PASSPHRASE | CREDENTIAL | WEBHOOK | CONNECTION_?STRING
    | (KEY|TOKEN|COOKIE)S?(\d*$|_) | (^|_)(O?AUTH|AUTHORIZATION|PASS|PAT|DSN|JWT|CREDS)($|_) | _PWD$
    | ^GIT_CONFIG_(COUNT|VALUE_\d+)$  # Git refuses to start if these are left without GIT_CONFIG_KEY_n.
    """,
    re.VERBOSE | re.IGNORECASE,
)
_PASSWORD_IN_URL = re.compile(r"://[^/\s:@]*:[^/\s@]+@")

_NOBODY_TO_ASK = {
    **dict.fromkeys(("GIT_EDITOR", "GIT_SEQUENCE_EDITOR"), "true"),
    **dict.fromkeys(("EDITOR", "VISUAL"), "false"),
    **dict.fromkeys(("PAGER", "GIT_PAGER"), "cat"),
    "GIT_TERMINAL_PROMPT": "0",
}
"""git takes a message as it stands, and whatever else would open an editor or a prompt fails at once."""


def inherited_variables(settings: Settings, *, confined: bool) -> dict[str, str]:
    if confined:
        programs = dict.fromkeys((os.path.join(sys.prefix, "bin"), "/usr/local/bin", "/usr/bin", "/bin"))
        return {"PATH": os.pathsep.join(programs), "LANG": "C.UTF-8"} | _NOBODY_TO_ASK
    return _inherited(tuple(os.environ.items()), load_reviewer_settings(settings).api_key_env) | _NOBODY_TO_ASK


def call_variables(access: Access, folder: str, temp: str) -> dict[str, str]:
    """`folder` is where the command starts."""
    folders = {"RUN_DIR": access.run_dir, "WORKFLOW_DIR": access.workflow_dir}
    paths = {name: os.path.realpath(path) for name, path in folders.items() if path}
    return {**paths, "PWD": folder, "TMPDIR": temp, "TMP": temp, "TEMP": temp, **access.variables, **access.secrets}


@lru_cache(maxsize=1)
def _inherited(variables: tuple[tuple[str, str], ...], reviewer_key: str | None) -> dict[str, str]:
    kept = {
        name: value
        for name, value in variables
        if not (name == reviewer_key or _WITHHELD_NAME.search(name) or _PASSWORD_IN_URL.search(value))
    }
    # A sandbox empties /run, where NixOS and some version managers keep links to their programs.
    programs = (str(real(entry)) if entry.startswith("/run/") else entry for entry in os.get_exec_path())
    return kept | {"PATH": os.pathsep.join(programs)}
