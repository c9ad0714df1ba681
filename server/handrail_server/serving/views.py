"""The views that are kept in memory: those in use, and the ones that were asked for last."""

import asyncio
from collections import OrderedDict
from contextlib import suppress

from handrail.base.errors import DamagedLogError, NotFoundError
from handrail.runtime.handrail import Handrail
from handrail_server.serving.view import View

_KEPT = 2000


class Views:
    def __init__(self, handrail: Handrail) -> None:
        self._handrail = handrail
        self._views: OrderedDict[str, View] = OrderedDict()
        self._loading: dict[str, asyncio.Task[View]] = {}

    def kept(self, conversation_id: str) -> View | None:
        view = self._views.get(conversation_id)
        if view:
            self._views.move_to_end(conversation_id)
        return view

    def all(self) -> list[View]:
        return list(self._views.values())

    async def get(self, conversation_id: str) -> View:
        if view := self.kept(conversation_id):
            return view
        if conversation_id not in self._loading:
            task = self._loading[conversation_id] = asyncio.create_task(self._load(conversation_id))
            task.add_done_callback(lambda _: task.cancelled() or task.exception())
        return await asyncio.shield(self._loading[conversation_id])

    def drop(self, view: View) -> None:
        self._views.pop(view.id, None)
        view.gone = True
        view.changed()

    async def catch_up(self, nonempty: set[str]) -> None:
        """Bring the views up to date after another process has written."""
        views = self.all()
        heads = await self._handrail.store.catalogue.heads([view.id for view in views])
        for view in views:
            if view.id not in heads:
                self.drop(view)
            elif heads[view.id] > view.summary.seq or view.inbox or view.id in nonempty:
                await self.refresh(view)

    async def reload(self, view: View) -> None:
        """Bring a view up to date, after another server may also have renamed or deleted its conversation."""
        try:
            title = (await self._handrail.store.catalogue.find(view.id)).title
        except NotFoundError:
            self.drop(view)
            return
        if title != view.renamed:
            view.renamed = title
            view.changed()
        await self.refresh(view)

    async def refresh(self, view: View) -> None:
        try:
            await view.catch_up()
        except DamagedLogError:
            # Whoever asks next loads it anew, and is told.
            self._views.pop(view.id, None)

    async def _load(self, conversation_id: str) -> View:
        try:
            view = View(self._handrail, await self._handrail.store.catalogue.find(conversation_id))
            await view.catch_up()
            self._views[conversation_id] = view
        finally:
            del self._loading[conversation_id]
        with suppress(StopIteration):
            while len(self._views) > _KEPT:
                del self._views[next(old.id for old in self._views.values() if not old.in_use and old is not view)]
        # Another process may have written while this was not yet among the views that follow it.
        await view.catch_up()
        return view
