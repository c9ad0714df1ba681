"""Serving on stdin and stdout."""

import asyncio
import os
import signal
from collections.abc import Callable
from typing import Any

from mcp.server.lowlevel import Server
from mcp.server.stdio import stdio_server


async def serve_stdio(server: Server[Any], on_ready: Callable[[], None]) -> None:
    """Until stdin ends. SIGINT and SIGTERM end the calls in progress, and then the process."""
    async with stdio_server() as (reading, writing):
        serving = asyncio.create_task(server.run(reading, writing, server.create_initialization_options()))
        for number in (signal.SIGINT, signal.SIGTERM):
            asyncio.get_running_loop().add_signal_handler(number, serving.cancel)
        on_ready()
        await asyncio.wait([serving])
        if serving.cancelled():
            # The SDK reads stdin in a thread that can't be interrupted, and an ordinary exit would wait for it.
            os._exit(0)
        serving.result()
