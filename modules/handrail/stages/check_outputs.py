"""What checks write among protected files, and which of that is only output.

A check runs the agent's code, so it could gut a test as well as the agent could. It may therefore add files, and write
its own files and ignored reports anew. It may not touch code or settings, which a test runner would pick up, nor
replace what a test compares with.
"""

import asyncio
import json
import re
from collections.abc import AsyncIterator, Collection
from contextlib import asynccontextmanager
from typing import NamedTuple

from handrail.run.baselines import CheckWrote
from handrail.stages.context import RunContext
from handrail.stages.protected_files import Fingerprints, ProtectedFiles, differing, is_plain

_CODE = re.compile(
    r"(\.(py[cdiw]?|pth|[cm]?[jt]sx?|vue|svelte|(ba|z)?sh|bats|rb|go|rs|java|kts?|scala|groovy|gradle|php|pl|t|lua|r|exs?"
    r"|swift|dart|cs|[ch](c|pp)?|so|node|wasm|class|jar|sql|feature|mk|ini|cfg|conf|toml|ya?ml|env|opts|properties)"
    r"|(^|/)(\.[^/]*rc(\.[^/]*)?|\.rspec|makefile|package\.json|[^/]*config[^/]*\.json|go\.(mod|work)|pom\.xml))\Z",
    re.I,
)
_EXPECTATION = re.compile(r"snap|golden|expect|approved|fixture|baseline|testdata", re.I)
REPORT = re.compile(
    r"\.(log|lcov|prof|tap|coverage)\Z|(junit|report|result|cover(age)?|lcov)[^/]*\.(xml|json|html|info|txt|out)\Z"
    r"|(^|/)(reports?|test-results|coverage|htmlcov)/",
    re.I,
)


class CheckWrite(NamedTuple):
    """What a check did to a protected file. Unlike a recorded `Write`, it is known for an ignored file too."""

    command: str
    old: str
    new: str
    """Fingerprints. A file that is not there has an empty one."""


@asynccontextmanager
async def watching_check(context: RunContext, command: str) -> AsyncIterator[None]:
    """Log what the check within this block writes among the files that any stage has protected so far."""
    run, files = context.run, ProtectedFiles.of(context)
    baselines = {it.globs: it.blob for it in (*run.unchecked.values(), *run.baselines.values())}
    before = {}
    for globs, blob in baselines.items():
        before[globs] = await asyncio.to_thread(files.scan, globs, Fingerprints.load(await context.blob(blob)))
    context.checks_running.append(command)
    try:
        yield
        written = dict[str, tuple[str, str]]()
        for globs, old in before.items():
            new = await asyncio.to_thread(files.scan, globs, old)
            written |= {it: (old.files.get(it, ""), new.files.get(it, "")) for it in differing(old.files, new.files)}
        if written:
            blob = await context.keep_blob(json.dumps(written).encode())
            await context.chat.journal.commit(CheckWrote(command=command, files=blob))
    finally:
        context.checks_running.remove(command)


async def check_writes(context: RunContext, names: Collection[str]) -> dict[str, list[CheckWrite]]:
    """What this conversation's checks did to those files, oldest first."""
    found: dict[str, list[CheckWrite]] = {name: [] for name in names}
    for fact in context.runs.check_writes:
        for name, (old, new) in json.loads(await context.blob(fact.files)).items():
            if name in found:
                found[name].append(CheckWrite(fact.command, old, new))
    return found


def check_may_write(name: str, baseline: Fingerprints, now: str, *, made_by_check: bool) -> bool:
    """Whether `protect` lets a check leave the file with the fingerprint `now`."""
    if _CODE.search(name) or (now and not is_plain(now)):
        return False
    if not baseline.files.get(name):
        return True
    return (made_by_check or name in baseline.reports) and not _EXPECTATION.search(name)


def is_report(name: str) -> bool:
    """Whether the name is plainly that of a log or a test report."""
    return bool(REPORT.search(name)) and not (_CODE.search(name) or _EXPECTATION.search(name))
