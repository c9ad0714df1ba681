"""The schema step that keeps lists quick in a large store. It is the same in both databases; never edit it."""

LISTING_STEP = """
ALTER TABLE conversations ADD COLUMN settled_at FLOAT;
ALTER TABLE conversations ADD COLUMN at_rest BOOLEAN NOT NULL DEFAULT FALSE;
UPDATE conversations SET
    settled_at = (SELECT at FROM events WHERE conversation_id = conversations.id AND seq = digest_seq),
    at_rest = digest LIKE '%"unfinished": false%' AND digest LIKE '%"wake_at": null%'
    WHERE digest_seq = (SELECT max(seq) FROM events WHERE conversation_id = conversations.id);
CREATE INDEX conversations_by_time ON conversations (owner, settled_at DESC, id);
CREATE INDEX conversations_astir ON conversations (id) WHERE NOT at_rest;
ALTER TABLE runs ADD COLUMN hash TEXT NOT NULL DEFAULT '';
ALTER TABLE runs ADD COLUMN standing TEXT;
UPDATE runs SET
    hash = coalesce((
        SELECT min(json_extract(data, '$.hash')) FROM events WHERE conversation_id = runs.conversation_id AND CASE
            WHEN type != 'run_started' THEN FALSE
            WHEN json_valid(data) THEN json_extract(data, '$.run_id') = runs.id
        END
    ), ''),
    standing = coalesce(status, (
        SELECT CASE WHEN json_valid(digest) THEN json_extract(digest, '$.status') END
        FROM conversations WHERE id = runs.conversation_id AND settled_at IS NOT NULL
    ));
CREATE INDEX runs_by_time ON runs (owner, started_at, number);
CREATE INDEX runs_by_standing ON runs (owner, standing, started_at, number);
CREATE INDEX runs_by_workflow ON runs (owner, workflow, started_at, number);
CREATE INDEX runs_by_workflow_and_standing ON runs (owner, workflow, standing, started_at, number);
CREATE INDEX runs_by_hash ON runs (owner, hash, started_at, number);
CREATE INDEX runs_by_hash_and_standing ON runs (owner, hash, standing, started_at, number)
"""
