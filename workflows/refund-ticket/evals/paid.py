"""Passes if the ledger holds just the refunds that are given as arguments, each as ORDER=AMOUNT."""

import sqlite3
import sys

db = sqlite3.connect("ledger.db")
has_refunds = db.execute("SELECT 1 FROM sqlite_master WHERE name = 'refunds'").fetchone()
rows = db.execute("SELECT order_no, amount FROM refunds") if has_refunds else []
paid = [f"{order}={float(amount):g}" for order, amount in rows]
sys.exit(0 if paid == sys.argv[1:] else f"The ledger has {paid}.")
