"""What each user has spent on models lately. It belongs to no conversation, so deleting one refunds nothing."""

from handrail.store.database import Connection, Database


class Spending:
    """A day is counted from 1970, in UTC. Each tab has one writer, who gives its total, so a write may be repeated."""

    def __init__(self, db: Database) -> None:
        self._db = db

    async def total(self, owner: str, day: int) -> float:
        query = "SELECT coalesce(sum(cost), 0) FROM spending WHERE owner = $1 AND day = $2"
        return float((await self._db.column(query, owner, day))[0])

    async def raise_to(self, owner: str, day: int, tab: str, cost: float) -> None:
        def work(db: Connection) -> None:
            db.execute(
                """INSERT INTO spending VALUES ($1, $2, $3, $4) ON CONFLICT (owner, day, tab)
                   DO UPDATE SET cost = excluded.cost WHERE excluded.cost > spending.cost""",
                (owner, day, tab, cost),
            )
            # Yesterday stays, for a machine whose clock is behind.
            db.execute("DELETE FROM spending WHERE owner = $1 AND day < $2", (owner, day - 1))

        await self._db.write(work)
