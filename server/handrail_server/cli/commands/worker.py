"""`handrail worker`."""

from handrail.base.errors import UsageError
from handrail_server.cli.options import ModelOption
from handrail_server.cli.running import command, open_handrail
from handrail_server.cli.terminal.console import out


@command
async def worker(model: ModelOption = None) -> None:
    """Work on the conversations of the servers that share HANDRAIL_DATABASE_URL."""
    from handrail_server.cli.long_running import prepare_process, until_stopped
    from handrail_server.serving.shared import QueueWorker

    stop = prepare_process()
    async with open_handrail(model) as handrail:
        worker = QueueWorker(handrail)
        if not (handrail.models.configured or handrail.models.saved):
            raise UsageError("A worker needs a model: set HANDRAIL_MODEL, or a provider's key.")
        handrail.models.get()
        async with worker.running() as working:
            out.print(f"Handrail is working on up to {handrail.settings.worker_runs} conversations. Ctrl-C stops it.")
            await until_stopped(stop, working)
