"""Who is at work in a loop, and what the loops of one conversation share."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from handrail.base.prompts import Prompts
from handrail.base.text import FoundSecret, with_secrets
from handrail.chat.person import Person
from handrail.chat.plugin import Plugin
from handrail.chat.thread import Threads
from handrail.llm.model import Model, Payer
from handrail.store.journal import Journal
from handrail.tools.env_files import EnvFiles
from handrail.tools.tool import Access, Tool


@dataclass(frozen=True)
class Chat:
    journal: Journal
    threads: Threads
    prompts: Prompts
    on_draft: Callable[[str, str], None]
    """Called with a thread's name and the text of the reply that is streaming on it."""
    payer: Payer | None = None
    stand_in: Callable[[Tool[Any]], Tool[Any]] = lambda tool: tool
    """Gives the tool that takes a call. A shadow run puts its own in place of those that reach the world."""
    env_files: EnvFiles | None = None

    async def find_secrets(self, about: str = "", *, near_only: bool = False) -> dict[str, str]:
        """Mask what the workspace's .env files hold now, from here on. Returns all that is masked.

        Call it before anything that reads the workspace, and again after anything that may have changed it.
        """
        if self.env_files:
            found = await self.env_files.secrets(about, near_only=near_only)
            # A wider look may have shown that a value is an ordinary name too.
            ordinary = {it.value for _, it in found if it.before} - {it for _, it in found}
            known = self.journal.secrets.items()
            staying = {name: it for name, it in known if not (isinstance(it, FoundSecret) and it in ordinary)}
            self.journal.secrets = with_secrets(staying, found)
        return self.journal.secrets


@dataclass(frozen=True)
class Agent:
    thread: str
    model: Model
    summary_model: Model
    instructions: str
    tools: Sequence[Tool[Any]]
    access: Access
    plugins: Sequence[Plugin] = ()
    person: Person | None = None
    """Whom the agent's calls may ask. Without one, a call that needs permission fails."""
    temperature: float | None = None
    whole_text: bool = False
    """Whether a reply that was cut off is a failure, because the agent's text is its result."""

    def access_now(self) -> Access:
        access = self.access
        for plugin in self.plugins:
            access = plugin.limit(access)
        return access
