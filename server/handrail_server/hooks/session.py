"""What is known of a Claude Code session without loading the engine: its digest, and two small files."""

from __future__ import annotations

import json
import os
import re
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from handrail.runtime.hosted import Limits

_LOOK_UP = """
    SELECT CASE WHEN digest_seq = (SELECT max(seq) FROM events WHERE conversation_id = c.id) THEN digest END,
        EXISTS (SELECT 1 FROM inbox WHERE conversation_id = c.id AND item NOT LIKE '{"do": "observe",%')
    FROM conversations c WHERE id = $1
"""
PREFIX = "claude-"
"""Begins the id of each conversation whose calls come through the hooks."""


def data_folder() -> str:
    """The same as in the settings. Importing `platformdirs` would take longer than all the rest of a hook."""
    folder = os.environ.get("HANDRAIL_HOME")
    if not folder:
        shared = os.environ.get("XDG_DATA_HOME", "")
        if sys.platform == "linux" and (not shared or os.path.isabs(shared)):
            folder = os.path.join(shared.strip() or "~/.local/share", "handrail")
        elif sys.platform == "darwin" and not shared:
            folder = "~/Library/Application Support/handrail"
        else:
            import platformdirs

            folder = platformdirs.user_data_dir("handrail")
    return os.path.realpath(os.path.expanduser(folder))


def conversation_of(session_id: str) -> str:
    if re.fullmatch(r"[A-Za-z0-9_-]{1,57}", session_id):
        return f"{PREFIX}{session_id}"
    import hashlib

    return f"{PREFIX}{hashlib.sha256(session_id.encode(errors='surrogatepass')).hexdigest()[:32]}"


class Session:
    def __init__(self, session_id: str, cwd: str) -> None:
        self.id = conversation_of(session_id)
        self.home = data_folder()
        self.cwd = cwd
        # `cwd` follows the model's `cd`; the project does not.
        self.workspace = os.environ.get("CLAUDE_PROJECT_DIR") or cwd
        self._live = os.path.join(self.home, "sessions", f"{self.id}.live")
        self._request = os.path.join(self.home, "sessions", f"{self.id}.request")

    def look_up(self) -> tuple[bool, Limits | None]:
        """Whether the session has a conversation, and its limits if they can be gone by as they are."""
        row = None
        if self.was_live or os.path.exists(os.path.join(self.home, "handrail.db")) or self._is_shared:
            row = self._ask(_LOOK_UP, self.id)
        if row is None:
            self.note_live(False)
            return False, None
        limits: Limits | None = json.loads(row[0] or "{}").get("limits")
        if limits:
            self.note_live(limits["stage"] is not None)
        return True, limits if limits and not limits["news"] and not row[1] else None

    def post(self, command: dict[str, object]) -> None:
        # Half a surrogate pair would make an item that can never be taken out again.
        item = json.dumps(command, ensure_ascii=False).encode(errors="replace").decode()
        self._ask("INSERT INTO inbox (conversation_id, item) VALUES ($1, $2) RETURNING id", self.id, item)

    @property
    def was_live(self) -> bool:
        """At the last look. It is kept outside the database, to decide what to do when that can't be read."""
        return os.path.exists(self._live)

    def note_live(self, live: bool) -> None:
        if live != self.was_live:
            self._keep(self._live, "" if live else None)

    def request(self) -> str | None:
        try:
            with open(self._request, encoding="utf-8", newline="") as file:
                return file.read() or None
        except FileNotFoundError:
            return None

    def keep_request(self, text: str | None) -> None:
        self._keep(self._request, text)

    def _keep(self, path: str, text: str | None) -> None:
        """None removes the file."""
        if text is None:
            try:  # noqa: SIM105 (contextlib is slow to import)
                os.unlink(path)
            except FileNotFoundError:
                pass
            return
        os.makedirs(self.home, mode=0o700, exist_ok=True)
        os.makedirs(os.path.dirname(path), mode=0o700, exist_ok=True)
        with open(path, "w", encoding="utf-8", errors="replace", newline="") as file:
            file.write(text)

    @property
    def _is_shared(self) -> bool:
        """PostgreSQL marks its data folder before it holds any conversation, so no setting need be read to know."""
        return os.path.exists(os.path.join(self.home, "volume"))

    def _ask(self, statement: str, *values: str) -> Any:
        """The one row, or None."""
        if self._is_shared:
            from handrail_server.hooks.postgres import ask_postgres

            return ask_postgres(self.home, statement, values)
        import sqlite3

        path = re.sub("[%?#]", lambda found: f"%{ord(found[0]):02x}", os.path.join(self.home, "handrail.db"))
        named = {str(number): value for number, value in enumerate(values, 1)}
        db = sqlite3.connect(f"file:{path}?mode=rw", uri=True, timeout=10, isolation_level=None)
        try:
            db.execute("PRAGMA foreign_keys = ON")
            return next(iter(db.execute(statement, named).fetchall()), None)
        finally:
            db.close()
