"""The variables that a command gets."""

import os
import re
import sys
from pathlib import Path

from handrail.base.settings import Settings, load_reviewer_settings
from handrail.tools.places import real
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


def command_environment(settings: Settings, access: Access, temp: Path) -> dict[str, str]:
    inherited = _minimal(temp) if access.confined else _inherited(settings)
    folders = {"RUN_DIR": access.run_dir, "WORKFLOW_DIR": access.workflow_dir, "PWD": access.workspace}
    folders |= dict.fromkeys(("TMPDIR", "TMP", "TEMP"), temp)
    paths = {name: str(real(folder)) for name, folder in folders.items() if folder}
    return {**inherited, **paths, **access.variables, **access.secrets}


def _inherited(settings: Settings) -> dict[str, str]:
    reviewer_key = load_reviewer_settings(settings).api_key_env
    kept = {
        name: value
        for name, value in os.environ.items()
        if not (name == reviewer_key or _WITHHELD_NAME.search(name) or _PASSWORD_IN_URL.search(value))
    }
    # A sandbox empties /run, where NixOS and some version managers keep links to their programs.
    programs = (str(real(entry)) if entry.startswith("/run/") else entry for entry in os.get_exec_path())
    return kept | {"PATH": os.pathsep.join(programs)}


def _minimal(temp: Path) -> dict[str, str]:
    programs = dict.fromkeys((os.path.join(sys.prefix, "bin"), "/usr/local/bin", "/usr/bin", "/bin"))
    return {"PATH": os.pathsep.join(programs), "HOME": str(temp), "LANG": "C.UTF-8"}
