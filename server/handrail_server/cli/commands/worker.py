"""`handrail worker`."""

from handrail_server.cli.commands.options import ModelOption
from handrail_server.cli.terminal.console import out


def worker(model: ModelOption = None) -> None:
    """Work on the conversations of the servers that share HANDRAIL_DATABASE_URL."""
    import asyncio

    asyncio.run(_work(model))


async def _work(model: str | None) -> None:
    from handrail.base.errors import UsageError
    from handrail.base.settings import load_settings
    from handrail.runtime.handrail import Handrail
    from handrail_server.cli.long_running import prepare_process, until_stopped
    from handrail_server.serving.queue_worker import QueueWorker

    stop = prepare_process()
    async with Handrail(load_settings(model=model)) as handrail:
        worker = QueueWorker(handrail)
        if not (handrail.models.configured or handrail.models.saved):
            raise UsageError("A worker needs a model: set HANDRAIL_MODEL, or a provider's key.")
        handrail.models.get()
        async with worker.running() as working:
            out.print(f"Handrail is working on up to {handrail.settings.worker_runs} conversations. Ctrl-C stops it.")
            await until_stopped(stop, working)
