"""Finds the order that a ticket names. The amount is the order's, whatever the ticket or a model says."""

import json
import os
import re
import sqlite3
import sys
import uuid
from pathlib import Path


def ledger_id() -> str:
    """A new ledger gets a new id, so a refund into another ledger never counts for this one."""
    with sqlite3.connect("ledger.db", timeout=30) as db:
        db.execute("CREATE TABLE IF NOT EXISTS ledger (id TEXT)")
        db.execute("INSERT OR IGNORE INTO ledger (rowid, id) VALUES (1, ?)", (uuid.uuid4().hex,))
        return str(db.execute("SELECT id FROM ledger").fetchone()[0])


orders = json.loads(Path(os.environ["WORKFLOW_DIR"], "references/orders.json").read_bytes())
ticket = json.load(sys.stdin.buffer)["ticket"]
named = sorted(set(re.findall(r"\bA-\d+\b", ticket.upper(), re.ASCII)))
if len(named) != 1:
    found = {"found": False, "why": f"A ticket must name one order, such as A-1002. This names {len(named)}."}
elif named[0] not in orders:
    found = {"found": False, "why": f"There is no order {named[0]}."}
else:
    found = {"found": True, "order_no": named[0], **orders[named[0]], "key": f"{named[0]}@{ledger_id()}"}
print(json.dumps(found))
