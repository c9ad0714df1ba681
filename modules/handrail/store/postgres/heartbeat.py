"""A process's row in the database, which a thread keeps fresh. When the row runs out, its leases go with it."""

import secrets
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from datetime import timedelta

import psycopg

from handrail.base.errors import StoreError
from handrail.store.leases import this_process
from handrail.store.postgres.connection import Address, PostgresConnection

_BEATS_A_LEASE = 8
DELETE_DEAD = "DELETE FROM processes WHERE id IN (SELECT id FROM processes EXCEPT SELECT id FROM live_processes)"


class Heartbeat:
    """Has a connection of its own, so that no slow query or busy event loop makes the process look dead."""

    def __init__(self, address: Address, seconds: float, on_expiry: Callable[[str], None]) -> None:
        self.id: str | None = None
        self.works = False
        self.folders: list[str] = []
        """The folders that this process expects every other to share."""
        self.outage: StoreError | None = None
        self.unreleased: set[str] = set()
        """The tokens of leases that could not be released."""
        self._address, self._seconds, self._on_expiry = address, seconds, on_expiry
        self._db: PostgresConnection | None = None
        self._seen_at = 0.0
        self._lock, self._ending = threading.Lock(), threading.Event()
        self._thread: threading.Thread | None = None

    @property
    def is_overdue(self) -> bool:
        return self.id is not None and time.monotonic() - self._seen_at > self._seconds / 2

    def beat(self) -> str:
        """Renew the process's row, blocking meanwhile. Returns its id, which is a new one if the row had expired."""
        with self._lock:
            began = time.monotonic()
            try:
                self.id = self._renew()
            except psycopg.Error as error:
                self.outage = self._address.failure(error)
                raise self.outage from error
            self.outage, self._seen_at = None, began
            if self._thread is None:
                self._thread = threading.Thread(target=self._keep_up, name="heartbeat", daemon=True)
                self._thread.start()
            return self.id

    def end(self) -> None:
        self._ending.set()
        if self._thread:
            self._thread.join()
        if self._db:
            with suppress(psycopg.Error), self._db:
                self._db.execute("DELETE FROM processes WHERE id = $1", (self.id,))

    def _keep_up(self) -> None:
        while not self._ending.wait(self._seconds / _BEATS_A_LEASE):
            with suppress(StoreError):
                self.beat()

    def _renew(self) -> str:
        if self._db is None or self._db.closed:
            self._db = self._address.connect()
        db, tokens = self._db, list(self.unreleased)
        if tokens:
            db.execute("DELETE FROM leases WHERE token = ANY($1)", (tokens,))
            self.unreleased.difference_update(tokens)
        renewal = "UPDATE processes SET seen_at = now(), works = $1, folders = $2 WHERE id = $3"
        if self.id and db.execute(renewal, (self.works, self.folders, self.id)).rowcount:
            db.execute(DELETE_DEAD)
            return self.id
        if self.id:
            self._on_expiry(self.id)
        row = (name := secrets.token_hex(8), this_process(), self.works, self.folders, timedelta(seconds=self._seconds))
        db.execute("INSERT INTO processes VALUES ($1, $2, $3, $4, $5, now())", row)
        return name
