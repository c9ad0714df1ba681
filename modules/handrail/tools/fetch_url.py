"""`fetch_url`."""

from collections.abc import Sequence

from pydantic import Field

from handrail.base.text import mask
from handrail.tools.tool import Arguments, CallContext, Tool, ToolOutput, incomplete


class FetchArguments(Arguments):
    url: str = Field(max_length=8000)


class FetchUrl(Tool[FetchArguments]):
    """Fetches a page. It imports `download` late: aiohttp takes megabytes that most conversations never need."""

    name = "fetch_url"
    description = "Get a public http(s) page as text. The user may be asked first."
    arguments = FetchArguments

    def __init__(self, allowed: Sequence[str]) -> None:
        self._allowed = allowed

    async def permit(self, arguments: FetchArguments, context: CallContext) -> None:
        from handrail.tools.download import web_address

        url = web_address(arguments.url)
        if not context.access.network:
            await context.require("fetch", scope="fetch", prompt="Fetch this address?", detail=str(url))

    async def run(self, arguments: FetchArguments, context: CallContext) -> ToolOutput:
        from handrail.tools.download import MAX_BYTES, download, web_address

        text, is_whole = await download(web_address(arguments.url), self._allowed)
        text = mask(text, context.access.secrets)
        if context.caller is None:
            if not is_whole:
                raise incomplete(f"The page is over {MAX_BYTES:,} bytes", "Download it in a `command` stage.")
            return ToolOutput(text)
        notice = "" if is_whole else f"\n[Only the first {MAX_BYTES:,} bytes were fetched.]"
        return ToolOutput((text or "(empty page)") + notice)
