"""The schema step that lets a list tell runs apart. It is the same in both databases; never edit it."""

RUN_LIST_STEP = r"""
ALTER TABLE runs ADD COLUMN task TEXT;
ALTER TABLE runs ADD COLUMN inputs TEXT;
UPDATE runs SET (task, inputs) = (
    SELECT substr(json_extract(replace(data, '\u0000', '\ufffd'), '$.task'), 1, 4000),
        substr(json_extract(data, '$.inputs'), 1, 4000)
    FROM events WHERE conversation_id = runs.conversation_id AND CASE
        WHEN type != 'run_started' THEN FALSE
        WHEN json_valid(data) THEN json_extract(data, '$.run_id') = runs.id
    END LIMIT 1
);
UPDATE runs SET standing = 'amended' WHERE EXISTS (
    SELECT 1 FROM runs later
    WHERE later.conversation_id = runs.conversation_id AND later.parent = runs.id AND later.started_at = runs.ended_at
)
"""
