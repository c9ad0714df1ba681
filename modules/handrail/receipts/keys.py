"""The data folder's Ed25519 key, and the public keys that a verifier trusts."""

import hashlib
import re
from pathlib import Path

from cryptography.exceptions import UnsupportedAlgorithm
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey, Ed25519PublicKey

from handrail.base.errors import StoreError, UsageError
from handrail.base.files import locked, read_small, replace_file
from handrail.base.folders import SIGNING_KEY

_PUBLIC_KEY = re.compile(rb"-----BEGIN PUBLIC KEY-----[^-]*-----END PUBLIC KEY-----")


def own_key(home: Path) -> Ed25519PrivateKey:
    """The data folder's key, which is made if there is none."""
    if key := stored_key(home):
        return key
    home.mkdir(mode=0o700, parents=True, exist_ok=True)
    with locked(home / "locks" / "key"):
        if key := stored_key(home):
            return key
        key, plain = Ed25519PrivateKey.generate(), serialization.NoEncryption()
        data = key.private_bytes(serialization.Encoding.DER, serialization.PrivateFormat.PKCS8, plain)
        replace_file(home / SIGNING_KEY, data, durable=True)
    return key


def stored_key(home: Path) -> Ed25519PrivateKey | None:
    """A damaged key is never replaced, since others may trust it."""
    try:
        if isinstance(
            key := serialization.load_der_private_key((home / SIGNING_KEY).read_bytes(), None), Ed25519PrivateKey
        ):
            return key
    except (FileNotFoundError, NotADirectoryError):
        return None
    except (OSError, ValueError, TypeError, UnsupportedAlgorithm):
        pass
    raise StoreError(f"Can't read the key in {home / SIGNING_KEY}: put your copy back, or delete it to get a new one.")


def as_pem(key: Ed25519PublicKey) -> str:
    return key.public_bytes(serialization.Encoding.PEM, serialization.PublicFormat.SubjectPublicKeyInfo).decode()


def key_id(key: Ed25519PublicKey) -> str:
    """The SHA-256 of the key in DER."""
    der = key.public_bytes(serialization.Encoding.DER, serialization.PublicFormat.SubjectPublicKeyInfo)
    return hashlib.sha256(der).hexdigest()


def read_keys(path: Path) -> list[Ed25519PublicKey]:
    """The keys in a file, which may have other text between them."""
    advice = "give a file with what `handrail key` prints."
    if (data := read_small(path, 1_000_000)) is None:
        raise UsageError(f"Can't read a key from {path}: {advice}")
    try:
        keys = [serialization.load_pem_public_key(it) for it in _PUBLIC_KEY.findall(data)]
    except (ValueError, UnsupportedAlgorithm):
        raise UsageError(f"A key in {path} is damaged: {advice}") from None
    if not (usable := [it for it in keys if isinstance(it, Ed25519PublicKey)]):
        raise UsageError(f"There is no public Ed25519 key in {path}: {advice}")
    return usable
