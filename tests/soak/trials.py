"""Runs seeded trials and counts what happened in them. A trial is `async def trial(rig, seed, counts)`."""

import asyncio
import logging
import os
import tempfile
import traceback
from contextlib import asynccontextmanager
from itertools import groupby
from pathlib import Path
from unittest import mock

from tests.soak.mishaps import SMALL_DISK
from tests.support.rig import Rig
from tests.support.scripted import PROTOCOLS, ScriptedModel

PATIENCE = 600
"""Seconds after which a trial counts as endless."""
_INHERITED = ("ANTHROPIC_", "OPENAI_", "HANDRAIL_", "OTEL_", "PG")


@asynccontextmanager
async def fresh_rig(protocol):
    """New folders, a scripted model on loopback, and none of the user's keys, addresses or settings."""
    with (
        tempfile.TemporaryDirectory(prefix="soak-") as folder,
        tempfile.TemporaryDirectory(prefix="soak-", dir=os.environ.get(SMALL_DISK)) as data,
        ScriptedModel(protocol=protocol, thinking=True) as model,
    ):
        rig = Rig(model, Path(data).resolve() / "home", Path(folder).resolve() / "workspace", forks=True)
        rig.home.mkdir()
        rig.workspace.mkdir()
        env = {name: value for name, value in os.environ.items() if not name.startswith(_INHERITED)}
        env |= model.env | {"HANDRAIL_HOME": str(rig.home), "HANDRAIL_MODEL_RETRY_DELAY": "0"}
        with mock.patch.dict(os.environ, env, clear=True):
            async with rig.open() as rig.handrail:
                yield rig


class _Faults(logging.Handler):
    """What the product logs as a fault of its own, and the errors that no task took up."""

    def __init__(self):
        super().__init__(logging.ERROR)
        self.logged = []

    def emit(self, record):
        self.logged.append(self.format(record))


async def run_trials(trial, seeds, counts, together=1):
    """Yields each seed with its traceback, or None. `together` seeds in a row share a rig, and so a protocol."""
    logging.root.addHandler(faults := _Faults())
    try:
        for batch, some in groupby(seeds, lambda seed: seed // together):
            async with fresh_rig(list(PROTOCOLS)[batch % len(PROTOCOLS)]) as rig:
                for seed in some:
                    rig.model.requests, rig.model.refused, faults.logged = [], [], []
                    counts["trials"] += 1
                    try:
                        async with asyncio.timeout(PATIENCE):
                            await trial(rig, seed, counts)
                        assert not rig.model.refused, rig.model.refused
                        assert not faults.logged, faults.logged[0]
                    except Exception:
                        yield seed, traceback.format_exc()
                    else:
                        yield seed, None
    finally:
        logging.root.removeHandler(faults)
