"""Sends each approval link to the webhook in the settings, signed as Standard Webhooks are. No run waits for it."""

import asyncio
import base64
import hmac
import json
import logging
import random
import time
from collections.abc import AsyncIterator, Collection
from contextlib import asynccontextmanager

import aiohttp

from handrail.base.errors import HandrailError
from handrail.base.settings import signing_key
from handrail.runtime.preconditions import may_answer
from handrail.runtime.projection import timestamp
from handrail.runtime.tasks import cancel, wait_for
from handrail.store.coordination import ASKED
from handrail.store.requests import Delivery, OpenRequest
from handrail_server.serving.answering import LINKED_KINDS, ApprovalLinks
from handrail_server.serving.service import Service

PAUSES: tuple[float, ...] = (5, 30, 300, 1800, 7200, 21600)
"""Seconds before each further try."""
TIMEOUT_SECONDS = 15.0
_AT_ONCE = 8
_PLANNED_AT_ONCE = 100
_CLAIM_SECONDS = 60
_STORE_TROUBLE_SECONDS = 5

_log = logging.getLogger(__name__)


class Webhook:
    def __init__(self, service: Service, links: ApprovalLinks, operator: str) -> None:
        self._store, self._settings = service.handrail.store, service.handrail.settings
        self._multi_user = service.multi_user
        self._links = links
        self._operator = operator
        self._sending: dict[str, asyncio.Task[None]] = {}

    @asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        """What is on its way at the end stays due, so the next start sends it again."""
        timeout = aiohttp.ClientTimeout(total=TIMEOUT_SECONDS)
        async with aiohttp.ClientSession(timeout=timeout, cookie_jar=aiohttp.DummyCookieJar()) as session:
            watching = asyncio.create_task(self._watch(session))
            try:
                yield
            finally:
                await cancel(watching, *self._sending.values())

    async def _watch(self, session: aiohttp.ClientSession) -> None:
        with self._store.notifications.listening(ASKED) as subscription:
            while True:
                subscription.clear()
                try:
                    await self._plan()
                    delay = await self._send_due(session)
                except HandrailError as error:
                    _log.warning("Can't look for links to send: %s", error)
                    delay = _STORE_TROUBLE_SECONDS
                await wait_for(subscription, delay)

    async def _plan(self) -> None:
        while found := await self._store.requests.unannounced(multi_user=self._multi_user, limit=_PLANNED_AT_ONCE):
            users = await self._store.users.added()
            planned = {it.request.id: self._recipients(it, users) for it in found}
            await self._store.deliveries.plan(planned, multi_user=self._multi_user)

    def _recipients(self, asked: OpenRequest, users: Collection[str]) -> list[str]:
        """The users who may answer, and have not."""
        request = asked.request
        if request.kind not in LINKED_KINDS:
            return []
        if asked.owner is None:
            return [self._operator]
        if request.approvers is None:
            return [asked.owner] if asked.owner in users else []
        return [user for user in users if may_answer(request, user) and user not in request.approved_by]

    async def _send_due(self, session: aiohttp.ClientSession) -> float | None:
        """Returns the seconds until the next is due."""
        room = _AT_ONCE - len(self._sending)
        for delivery in await self._store.deliveries.next(room, self._sending, multi_user=self._multi_user):
            if (delay := delivery.due_at - time.time()) > 0:
                return delay
            if self._store.cluster and not await self._store.deliveries.claim(delivery, _CLAIM_SECONDS):
                return 0
            self._sending[delivery.id] = asyncio.create_task(self._deliver(session, delivery))
        return None

    async def _deliver(self, session: aiohttp.ClientSession, delivery: Delivery) -> None:
        try:
            body = await self._body(delivery)
            fault = await self._post(session, delivery.id, body) if body else None
            if fault and delivery.tries < len(PAUSES):
                await self._store.deliveries.postpone(delivery, PAUSES[delivery.tries] * random.uniform(1, 1.2))
            else:
                await self._store.deliveries.finish(delivery)
            if fault:
                then = "It will be tried again" if delivery.tries < len(PAUSES) else "That was the last try"
                _log.warning("The webhook %s for %s, %s. %s.", fault, delivery.user, delivery.request_id, then)
        except HandrailError as error:
            _log.warning("Can't send a link for %s: %s", delivery.request_id, error)
            await asyncio.sleep(_STORE_TROUBLE_SECONDS)
        del self._sending[delivery.id]
        self._store.notifications.notify(ASKED)

    async def _body(self, delivery: Delivery) -> bytes | None:
        """What to send, or None if it is no longer wanted. A token is kept nowhere, so each try has a new one."""
        asked = await self._store.requests.find(delivery.request_id)
        if asked is None or (
            asked.owner and delivery.user not in self._recipients(asked, await self._store.users.added())
        ):
            return None
        request, base = asked.request, self._settings.public_url or ""
        link = await self._links.make(asked.conversation_id, request.id, delivery.user, base, sent=True)
        about = {"request_id": request.id, "kind": request.kind, "prompt": request.prompt, "stage": request.stage}
        whose = {"workflow": asked.workflow, "started_by": asked.owner or self._operator, "user": delivery.user}
        data = about | whose | link.model_dump()
        return json.dumps({"type": "approval.requested", "timestamp": timestamp(asked.at), "data": data}).encode()

    async def _post(self, session: aiohttp.ClientSession, name: str, body: bytes) -> str | None:
        """What went wrong, in words that leave out the address, which may itself be a secret."""
        now, key = str(int(time.time())), signing_key(self._settings.webhook_secret or "")
        signature = base64.b64encode(hmac.digest(key, f"{name}.{now}.".encode() + body, "sha256")).decode()
        headers = {"webhook-id": name, "webhook-timestamp": now, "webhook-signature": f"v1,{signature}"}
        headers["Content-Type"] = "application/json"
        try:
            url = self._settings.webhook_url or ""
            async with session.post(url, data=body, headers=headers, allow_redirects=False) as response:
                return None if 200 <= response.status < 300 else f"answered {response.status}"
        except TimeoutError:
            return f"gave no answer in {TIMEOUT_SECONDS:g} s"
        except (aiohttp.ClientError, OSError, ValueError) as error:
            return f"could not be reached ({type(error).__name__})"
