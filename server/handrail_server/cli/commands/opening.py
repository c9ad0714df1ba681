"""For a command that needs the data folder for one piece of work."""

from collections.abc import Awaitable, Callable
from typing import TYPE_CHECKING, TypeVar

if TYPE_CHECKING:
    from handrail.runtime.handrail import Handrail

T = TypeVar("T")


def with_handrail(read: "Callable[[Handrail], Awaitable[T]]") -> T:
    import asyncio

    from handrail.base.settings import load_settings
    from handrail.runtime.handrail import Handrail

    async def main() -> T:
        async with Handrail(load_settings()) as handrail:
            return await read(handrail)

    return asyncio.run(main())
