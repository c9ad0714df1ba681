"""Where a bundle's agents go in a library. None of the library's own is changed, so a name that is taken gives way."""

import os
import shutil
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import count
from typing import Literal

from handrail.authoring.agent_library import AgentLibrary, library_agents
from handrail.base.errors import ConflictError
from handrail.workflow.agents.agent import AgentSpec
from handrail.workflow.hints import code
from handrail.workflow.schema import Workflow

AgentMatch = Literal["new", "same", "yours", "missing"]


@dataclass(frozen=True)
class Placed:
    reference: str
    """What the stages call it after the import."""
    match: AgentMatch
    agent: AgentSpec | None

    @property
    def name(self) -> str:
        return self.reference.partition("@")[0]


def alternatives(name: str) -> Iterator[str]:
    """The name, then `name-2`, `name-3` and so on."""
    yield name
    yield from (f"{name.encode()[:190].decode(errors='ignore')[:58]}-{number}" for number in count(2))


def place_agents(workflow: Workflow, bundled: Mapping[str, AgentSpec], library: AgentLibrary) -> dict[str, Placed]:
    """Where each agent would go, by the name that the bundle's stages use. Nothing is written."""
    placed: dict[str, Placed] = {}
    wanted = library_agents(workflow)
    for reference in (it for it in wanted if it not in bundled):
        agent = library.peek(reference)
        placed[reference] = Placed(reference, "yours" if agent else "missing", agent)
    taken = {it.casefold() for it in (*library.names(), *(it.name for it in placed.values()), "readme")}
    added: dict[str, AgentSpec] = {}
    # Where both `name` and `name@3` come, the bare one keeps the name.
    for reference in sorted((it for it in wanted if it in bundled), key=lambda it: "@" in it):
        (bare, pinned, _), agent = reference.partition("@"), bundled[reference]
        for name in alternatives(bare):
            if name in workflow.agents and not pinned:
                continue
            # Its stored versions, and the one that its file would become next.
            numbers = library.versions(name)
            versions = [f"{name}@{number}" for number in (*numbers, max(numbers, default=0) + 1)]
            own = [reference] * (name == bare) + (versions if pinned else [name])
            if same := next((it for it in own if library.peek(it) == agent), None):
                placed[reference] = Placed(same, "same", agent)
                break
            if name.casefold() not in taken or added.get(name) == agent:
                taken.add(name.casefold())
                added[name] = agent
                placed[reference] = Placed(f"{name}@1" if pinned else name, "new", agent)
                break
    return {reference: placed[reference] for reference in wanted}


@contextmanager
def adding_agents(placed: Mapping[str, Placed], texts: Mapping[str, bytes], library: AgentLibrary) -> Iterator[None]:
    """The new agents stay only if the block succeeds."""
    written: list[str] = []
    try:
        for name, text in {it.name: texts[was] for was, it in placed.items() if it.match == "new"}.items():
            library.folder.mkdir(parents=True, exist_ok=True)
            try:
                handle = os.open(library.file(name), os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600)
            except FileExistsError:
                raise ConflictError(f"An agent called {code(name)} has just been made. Import it again.") from None
            written.append(name)
            with open(handle, "wb") as file:
                file.write(text)
        for it in placed.values():
            if "@" in it.reference and it.match in ("new", "same"):
                library.use(it.reference)  # From here on, an edit to its file can't change what the number means.
        yield
    except BaseException:
        for name in written:
            library.file(name).unlink(missing_ok=True)
            shutil.rmtree(library.folder / ".versions" / name, ignore_errors=True)
        raise
