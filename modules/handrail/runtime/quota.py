"""What a user of a multi-user server may spend on models in a day."""

import secrets
import time

from handrail.base.errors import QuotaError
from handrail.base.settings import Settings
from handrail.llm.model import Model
from handrail.store.users import Spending

_DAY_SECONDS = 86400


def today() -> int:
    return int(time.time() // _DAY_SECONDS)


class DailyQuota:
    """Pays for a conversation's calls while one process holds it. It counts them even if no limit is set yet."""

    def __init__(self, settings: Settings, spending: Spending, name: str) -> None:
        self.name = name
        self._limit = settings.user_daily_cost
        self._spending = spending
        self._tab = secrets.token_hex(8)
        self._totals: dict[int, float] = {}

    async def check_left(self) -> None:
        if self._limit is not None and await self._spending.total(self.name, today()) >= self._limit:
            limit = f"{self._limit:,f}".rstrip("0").rstrip(".")
            raise QuotaError(
                f"You have reached your daily limit of {limit} USD for models. "
                "You can go on after 00:00 UTC, or when the operator raises it."
            )

    async def check(self, model: Model) -> None:
        # A workflow may name any model, so one that can't be counted would be a way round the limit.
        if self._limit is not None and not (model.name.startswith("local:") or model.priced):
            raise QuotaError(f"This server limits daily cost, and {model.name} has no known price. Use another model.")
        await self.check_left()

    async def charge(self, cost: float) -> None:
        day = today()
        self._totals[day] = self._totals.get(day, 0) + cost
        await self._spending.raise_to(self.name, day, self._tab, self._totals[day])
