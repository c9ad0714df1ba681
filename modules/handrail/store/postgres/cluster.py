"""The parts of a store in PostgreSQL, wired together."""

from pathlib import Path

from handrail.store.postgres.connection import Address
from handrail.store.postgres.database import PostgresDatabase
from handrail.store.postgres.leases import PostgresLeases
from handrail.store.postgres.notifications import PostgresBells
from handrail.store.postgres.pauses import Pauses
from handrail.store.postgres.schedule import Schedule
from handrail.store.postgres.volume import Volume


class Cluster:
    def __init__(self, url: str, home: Path, lease_seconds: float) -> None:
        address = Address(url)
        self.db = PostgresDatabase(address)
        self.notifications = PostgresBells(address)
        self.leases = PostgresLeases(self.db, lease_seconds)
        self.pauses = Pauses(self.db, self.notifications)
        self.schedule = Schedule(self.db)
        self.volume = Volume(self.db, self.leases.presence, home)
