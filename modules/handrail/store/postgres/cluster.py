"""The parts of a store in PostgreSQL, wired together."""

from pathlib import Path

from handrail.store.postgres.connection import Address
from handrail.store.postgres.database import PostgresDatabase
from handrail.store.postgres.leases import PostgresLeases
from handrail.store.postgres.notifications import PostgresNotifications
from handrail.store.postgres.provider_pauses import ProviderPauses
from handrail.store.postgres.schedule import Schedule
from handrail.store.postgres.volume import Volume


class Cluster:
    def __init__(self, url: str, home: Path, lease_seconds: float) -> None:
        address = Address(url)
        self.db = PostgresDatabase(address)
        self.notifications = PostgresNotifications(address)
        self.leases = PostgresLeases(self.db, lease_seconds)
        self.provider_pauses = ProviderPauses(self.db, self.notifications)
        self.schedule = Schedule(self.db)
        self.volume = Volume(self.db, self.leases.heartbeat, home)
