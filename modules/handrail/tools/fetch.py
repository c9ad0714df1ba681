"""`fetch_url`."""

from collections.abc import Sequence

from pydantic import Field

from handrail.base.text import mask
from handrail.tools.permission import require
from handrail.tools.tool import Arguments, CallContext, Outcome, Tool


class FetchArguments(Arguments):
    url: str = Field(max_length=8000)


class FetchUrl(Tool[FetchArguments]):
    """It imports `download` late: aiohttp takes megabytes that most conversations never need."""

    name = "fetch_url"
    description = "Get a public http(s) page as text. The user may be asked first."
    arguments = FetchArguments

    def __init__(self, allowed: Sequence[str]) -> None:
        self._allowed = allowed

    async def permit(self, arguments: FetchArguments, context: CallContext) -> None:
        from handrail.tools.download import web_address

        url = web_address(arguments.url)
        if not context.access.network:
            await require(context, "fetch", scope="fetch", prompt="Fetch this address?", detail=str(url))

    async def run(self, arguments: FetchArguments, context: CallContext) -> Outcome:
        from handrail.tools.download import download, web_address

        return Outcome(mask(await download(web_address(arguments.url), self._allowed), context.access.secrets))
