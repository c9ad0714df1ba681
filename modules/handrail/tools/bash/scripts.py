"""The strict form of a check or a `command` stage, together with the scripts that it runs from $RUN_DIR."""

import asyncio
import os
import re
from functools import partial
from pathlib import Path

from handrail.tools.descriptors import open_file
from handrail.tools.protected_paths import real
from handrail.tools.tool import Access, ToolError

MAX_SCRIPT_BYTES = 10_000
"""A script becomes a part of the command, in several times its own size."""

_MAY_HIDE_A_STATUS = re.compile(r"[\n;|(]|RUN_DIR")


async def strict_script(command: str, access: Access, *, prints_data: bool = False) -> str:
    """What to run in place of `command`. Raises `ToolError` if it can't be read as bash."""
    if not _MAY_HIDE_A_STATUS.search(command.strip()):
        return command
    from handrail.tools.bash.strict import strict

    if access.run_dir is None or "RUN_DIR" not in command:
        return strict(command, prints_data=prints_data)
    return await asyncio.to_thread(strict, command, partial(_read, access.run_dir), prints_data=prints_data)


def _read(run_dir: Path, name: str) -> str | None:
    """Read a script outside the sandbox. The agent wrote the folder, so no link may lead out of it."""
    folder = real(run_dir)
    if not (path := real(folder / name)).is_relative_to(folder):
        raise ToolError("outside", "It leads out of $RUN_DIR. Make it an ordinary file that runs the other.")
    try:
        with open_file(path, exact=True) as file:
            data = file.read(MAX_SCRIPT_BYTES + 1)
    except FileNotFoundError:
        return None
    except OSError as error:
        raise ToolError("file_system", f"{error.strerror}.") from error
    if len(data) > MAX_SCRIPT_BYTES or b"\0" in data:
        raise ToolError("too_large", f"It must be text of at most {MAX_SCRIPT_BYTES:,} bytes.")
    return os.fsdecode(data)
