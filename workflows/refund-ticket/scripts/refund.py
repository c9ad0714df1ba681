"""Pays a refund into ledger.db. A key that has been paid gives its first refund again."""

import json
import os
import sqlite3
import sys

order, key = json.load(sys.stdin.buffer), os.environ["IDEMPOTENCY_KEY"]
with sqlite3.connect("ledger.db", timeout=30) as db:
    db.execute("CREATE TABLE IF NOT EXISTS refunds (id INTEGER PRIMARY KEY, key TEXT UNIQUE, order_no TEXT, amount)")
    db.execute("INSERT OR IGNORE INTO refunds VALUES (NULL, ?, ?, ?)", (key, order["order_no"], order["amount"]))
    refund_id, amount = db.execute("SELECT id, amount FROM refunds WHERE key = ?", (key,)).fetchone()
print(json.dumps({"refund_id": refund_id, "amount": amount}))
