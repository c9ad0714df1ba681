"""A hook's query when the data folder belongs to PostgreSQL."""

import os
import tomllib
from contextlib import suppress
from pathlib import Path
from typing import Any

from handrail.store.database_choice import refuse_if_shared


def ask_postgres(home: str, statement: str, values: tuple[str, ...]) -> Any:
    # The same as in the settings, which take longer to import than the query does to run.
    url = next((it for name, it in os.environ.items() if name.upper() == "HANDRAIL_DATABASE_URL" and it), None)
    with suppress(FileNotFoundError):
        url = url or tomllib.loads(Path(home, "config.toml").read_text("utf-8-sig")).get("database_url")
    if not url:
        refuse_if_shared(Path(home))
    from handrail.store.postgres.connection import first_row

    return first_row(str(url or ""), home, statement, values)
