"""The schema step for searching by words. The databases differ only in how they number rows; never edit it."""

UNSEARCHED = "CASE WHEN searched_seq IS NULL OR settled_at IS NULL OR searched_seq != digest_seq THEN 1 ELSE 0 END"
"""1 for a conversation whose log may be ahead of its terms. As an expression, PostgreSQL learns how rare that is."""

SEARCH_STEP = f"""
ALTER TABLE conversations ADD COLUMN searched_seq INTEGER;
CREATE INDEX conversations_unsearched ON conversations (({UNSEARCHED}));
CREATE TABLE search_documents (
    number {{counter}} PRIMARY KEY,
    id TEXT NOT NULL,
    conversation_id TEXT NOT NULL REFERENCES conversations ON DELETE CASCADE,
    seq INTEGER NOT NULL,
    terms TEXT NOT NULL,
    UNIQUE (conversation_id, id)
)
"""
