"""Results that are known already, so that a suite never runs twice on the same files."""

import asyncio
import shutil
import time
from collections.abc import Callable, Coroutine
from contextlib import suppress
from pathlib import Path
from typing import Any

from handrail.base.background import Background
from handrail.base.files import replace_file
from handrail.suite.results import FAILING, Results

_KEPT_SECONDS = 7 * 24 * 3600


class Cache:
    def __init__(self, folder: Path, background: Background, attempt: str = "") -> None:
        """The folder is one run's, since what lies outside the workspace may differ by the next.

        A failure counts only for the same `attempt`. So once a person has started the database, say, it is tried anew.
        """
        self._folder, self._background, self._attempt = folder, background, attempt

    def find(self, key: str) -> Results | None:
        for name in (key, f"{key}-{self._attempt}"):
            with suppress(OSError, ValueError):
                return Results.model_validate_json((self._folder / name).read_bytes())
        return None

    async def get(self, key: str, work_out: Callable[[], Coroutine[Any, Any, Results]]) -> Results:
        async with self._background.lock(self._folder / key):
            if (results := await asyncio.to_thread(self.find, key)) is None:
                results = await work_out()
                has_failed = results.fault or results.having(*FAILING)
                await asyncio.to_thread(self._keep, f"{key}-{self._attempt}" if has_failed else key, results)
            return results

    def _keep(self, name: str, results: Results) -> None:
        if not self._folder.exists():
            for other in self._folder.parent.glob("*"):
                with suppress(OSError):
                    if other.stat().st_mtime < time.time() - _KEPT_SECONDS:
                        shutil.rmtree(other)
        replace_file(self._folder / name, results.model_dump_json(exclude_defaults=True))
