"""The router and the ledger of the built-in refund-ticket."""

import sqlite3
from contextlib import closing

from tests.support.scripted import call


def routes(label, confidence=0.9, reason="It says so."):
    return call("__set_router_state__", label=label, confidence=confidence, reason=reason)


def paid(workspace):
    """The ledger's rows."""
    if not (workspace / "ledger.db").exists():
        return []
    with closing(sqlite3.connect(workspace / "ledger.db", timeout=30)) as db:
        if not db.execute("SELECT 1 FROM sqlite_master WHERE name = 'refunds'").fetchone():
            return []
        return db.execute("SELECT order_no, amount FROM refunds").fetchall()
