"""Which files hold secrets. Tools hide or mask them, and exports leave them out."""

import os
import re

CREDENTIALS = (
    ".aws",
    ".azure",
    ".cache/huggingface/stored_tokens",
    ".cache/huggingface/token",
    ".cargo/credentials",
    ".cargo/credentials.toml",
    ".config/chromium",
    ".config/gcloud",
    ".config/gh",
    ".config/git/credentials",
    ".config/google-chrome",
    ".docker",
    ".gem/credentials",
    ".git-credentials",
    ".gnupg",
    ".kube",
    ".local/share/keyrings",
    ".mozilla",
    ".netrc",
    ".npmrc",
    ".password-store",
    ".pgpass",
    ".pypirc",
    ".ssh",
    ".terraform.d/credentials.tfrc.json",
    ".vault-token",
    "Library/Keychains",
)
"""Where programs keep logins, from a home folder down."""

_ENV_NAME = re.compile(r"\.env([._-].*)?|.+\.env|\.envrc|\.flaskenv|\.dev\.vars", re.I)
_EXAMPLE_NAME = re.compile(r"(^|[._-])(example|sample|template|tpl|dist|defaults|schema)([._-]|$)", re.I)
_KEY_NAME = re.compile(
    r"id_(rsa|dsa|ecdsa|ed25519)(_sk)?|.+\.(p12|pfx|jks|keystore|ppk|kdbx)|_netrc|\.htpasswd|client_secret.*\.json"
    r"|receipt-signing-key\.der|\.?(credentials|secrets)(\.(json|toml|ya?ml|ini))?",
    re.I,
)
# The key itself must follow, so that a script which looks for keys is not taken for one. JSON has `\n` for a newline.
_PRIVATE_KEY = re.compile(
    rb"-----BEGIN [A-Z0-9 ]{0,20}PRIVATE KEY(?: BLOCK)?-----(?:\s|\\[nr]){1,80}"
    rb"(?:[A-Za-z0-9+/]{40}|Proc-Type:|Version:|Comment:)"
)


def is_env_file(path: str) -> bool:
    name = os.path.basename(path)
    return bool(_ENV_NAME.fullmatch(name)) and not _EXAMPLE_NAME.search(name)


def holds_secrets(path: str, content: bytes) -> bool:
    """Whether a file's name, its folder or a private key in it marks it as secret. `path` is relative, with `/`."""
    return (
        is_env_file(path)
        or any(f"/{place.casefold()}/" in f"/{path.casefold()}/" for place in CREDENTIALS)
        or bool(_KEY_NAME.fullmatch(os.path.basename(path)) or _PRIVATE_KEY.search(content))
    )
