"""Where a model is, and what lets us in."""

import os
import re
from dataclasses import dataclass, field
from urllib.parse import urlsplit

from handrail.base.errors import ModelError

_THIS_MACHINE = re.compile(r"http://(localhost|127(\.\d+){3}|\[::1\])(:\d+)?", re.IGNORECASE)


@dataclass(frozen=True)
class Access:
    url: str
    key: str = field(repr=False)
    direct: bool = False
    """Ignore the proxy variables."""


@dataclass(frozen=True)
class Endpoint:
    """An address, and the variable that holds its key."""

    url: str
    url_variable: str
    key_variable: str
    needs_key: bool
    saved_key: str | None = field(default=None, repr=False)
    """Takes the variable's place, for a model that was chosen in the web client."""

    async def access(self) -> Access:
        if _origin(self.url) is None:
            raise ModelError(
                f"The model's address is not valid: set {self.url_variable} to one that starts with http:// or https://."
            )
        key = self._key()
        if not key and self.needs_key:
            raise ModelError(
                f"There is no key for {self.place}: set {self.key_variable}, "
                f"or set {self.url_variable} to a server that needs none."
            )
        if not (key.isascii() and key.isprintable()):
            raise ModelError(f"{self.key_variable} holds characters that no key has: copy the key again.")
        # The SDKs insist on a key, and given none they would look for other credentials.
        # A proxy has its own loopback, so it could not reach a server on ours.
        return Access(self.url, key or "no-key", direct=bool(_THIS_MACHINE.fullmatch(self.place)))

    @property
    def place(self) -> str:
        return _origin(self.url) or self.url_variable

    @property
    def key_advice(self) -> str:
        if self.saved_key is not None:
            return "check the key that you entered for it"
        return f"check {self.key_variable}" if self._key() else f"set {self.key_variable}"

    async def aclose(self) -> None:
        """There is nothing of ours to stop."""

    def _key(self) -> str:
        return os.environ.get(self.key_variable, "").strip() if self.saved_key is None else self.saved_key


def _origin(url: str) -> str | None:
    """The part of an address that is safe to show, or None if it isn't an address."""
    try:
        parts = urlsplit(url)
        valid = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0 and url.isprintable()
    except ValueError:
        return None
    return f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}" if valid else None
