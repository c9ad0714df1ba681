"""Following held conversations on a thread, so that a commit pays for tracing with one `put`."""

import asyncio
import logging
import threading
from collections.abc import Callable
from importlib.util import find_spec
from queue import SimpleQueue

from handrail.base.errors import UsageError
from handrail.base.events import Event
from handrail.tracing.otel.follower import Follower

_BATCH_SECONDS = 0.5
_NEEDED = ("opentelemetry.sdk.version", "opentelemetry.exporter.otlp.proto.http")

_log = logging.getLogger(__name__)


class Tracer:
    def __init__(self, endpoint: str, *, content: bool) -> None:
        if not _is_installed():
            raise UsageError("The otel_endpoint setting needs an extra: pip install 'handrail[otel]'.")
        self._endpoint = endpoint
        self._content = content
        self._commits: SimpleQueue[tuple[Follower, list[Event]]] = SimpleQueue()
        self._closing = threading.Event()
        self._thread = threading.Thread(target=self._work, name="handrail-tracer", daemon=True)

    def follow(self, conversation_id: str, past: list[Event]) -> Callable[[list[Event]], None]:
        """Gives what the writer calls with each commit. Spans that ended in `past` were an earlier writer's to send."""
        follower = Follower(conversation_id, len(past), content=self._content)
        self._commits.put((follower, past))
        if self._thread.ident is None:
            self._thread.start()
        return lambda events: self._commits.put((follower, events))

    async def aclose(self) -> None:
        self._closing.set()
        if self._thread.is_alive():
            await asyncio.to_thread(self._thread.join)

    def _work(self) -> None:
        sender, closing = None, False
        while not closing:
            closing = self._closing.wait(_BATCH_SECONDS)
            for follower, events in self._batches().items():
                try:
                    if spans := follower.advance(events):
                        # The SDK is slow to import, and many a command ends no span.
                        from handrail.tracing.otel.sender import Sender

                        sender = sender or Sender(self._endpoint)
                        sender.send(spans)
                except Exception:
                    _log.exception("Spans of conversation %s were not sent", follower.conversation_id)
        if sender:
            sender.close()

    def _batches(self) -> dict[Follower, list[Event]]:
        batches: dict[Follower, list[Event]] = {}
        for _ in range(self._commits.qsize()):
            follower, events = self._commits.get()
            batches.setdefault(follower, []).extend(events)
        return batches


def _is_installed() -> bool:
    try:
        return all(find_spec(name) for name in _NEEDED)
    except ImportError:
        return False
