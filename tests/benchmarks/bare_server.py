"""The floor for `server.py`: aiohttp with one handler that answers 304. It prints its port."""

import asyncio

from aiohttp import web


async def unchanged(request):
    return web.Response(status=304, headers={"ETag": request.headers["If-None-Match"]})


async def main():
    app = web.Application()
    app.router.add_get("/api/workflow/status", unchanged)
    runner = web.AppRunner(app, access_log=None)
    await runner.setup()
    await web.TCPSite(runner, "127.0.0.1", 0).start()
    print(runner.addresses[0][1], flush=True)
    await asyncio.Event().wait()


asyncio.run(main())
