CREATE TABLE handrail_version (number INTEGER NOT NULL);
CREATE TABLE conversations (
    id TEXT PRIMARY KEY,
    workspace TEXT NOT NULL,
    created_at FLOAT NOT NULL,
    digest TEXT,
    digest_seq INTEGER,
    owner TEXT,
    title TEXT
);
CREATE INDEX ON conversations (owner);
CREATE TABLE events (
    conversation_id TEXT NOT NULL REFERENCES conversations ON DELETE CASCADE,
    seq INTEGER NOT NULL,
    at FLOAT NOT NULL,
    type TEXT NOT NULL,
    version INTEGER NOT NULL,
    data TEXT NOT NULL,
    checksum BIGINT NOT NULL,
    PRIMARY KEY (conversation_id, seq)
);
CREATE TABLE inbox (
    id BIGSERIAL PRIMARY KEY,
    conversation_id TEXT NOT NULL REFERENCES conversations ON DELETE CASCADE,
    item TEXT NOT NULL
);
CREATE INDEX ON inbox (conversation_id);
CREATE TABLE blobs (
    conversation_id TEXT NOT NULL REFERENCES conversations ON DELETE CASCADE,
    hash TEXT NOT NULL,
    data BYTEA NOT NULL,
    PRIMARY KEY (conversation_id, hash)
);
CREATE TABLE grants (hash TEXT PRIMARY KEY);
CREATE TABLE users (name TEXT PRIMARY KEY, token_hash TEXT UNIQUE, added_at FLOAT NOT NULL);
CREATE UNIQUE INDEX ON users (lower(name));
CREATE TABLE receipts (
    owner TEXT NOT NULL,
    key TEXT NOT NULL,
    at FLOAT NOT NULL,
    fingerprint TEXT NOT NULL,
    status INTEGER NOT NULL,
    body BYTEA NOT NULL,
    PRIMARY KEY (owner, key)
);
CREATE INDEX ON receipts (at);
CREATE TABLE effects (key TEXT PRIMARY KEY, attempt TEXT NOT NULL, result TEXT);
CREATE TABLE runs (
    number BIGSERIAL PRIMARY KEY,
    id TEXT NOT NULL UNIQUE,
    conversation_id TEXT NOT NULL REFERENCES conversations ON DELETE CASCADE,
    owner TEXT,
    workflow TEXT NOT NULL,
    revision INTEGER NOT NULL,
    parent TEXT,
    started_at FLOAT NOT NULL,
    status TEXT,
    reason TEXT,
    ended_at FLOAT
);
CREATE INDEX ON runs (conversation_id);
CREATE INDEX ON runs (owner, number);
CREATE TABLE requests (
    number BIGSERIAL PRIMARY KEY,
    id TEXT NOT NULL UNIQUE,
    conversation_id TEXT NOT NULL REFERENCES conversations ON DELETE CASCADE,
    owner TEXT,
    workflow TEXT,
    at FLOAT NOT NULL,
    approvers TEXT,
    barred TEXT NOT NULL,
    announced BOOLEAN NOT NULL DEFAULT FALSE,
    request TEXT NOT NULL
);
CREATE INDEX ON requests (conversation_id);
CREATE INDEX ON requests (number) WHERE approvers IS NOT NULL;
CREATE INDEX ON requests (number) WHERE NOT announced;
CREATE TABLE links (
    hash TEXT PRIMARY KEY,
    conversation_id TEXT NOT NULL REFERENCES conversations ON DELETE CASCADE,
    request_id TEXT NOT NULL,
    "user" TEXT NOT NULL,
    sent BOOLEAN NOT NULL,
    made_at FLOAT NOT NULL,
    expires_at FLOAT NOT NULL
);
CREATE INDEX ON links (conversation_id, request_id, "user");
CREATE INDEX ON links (expires_at);
CREATE TABLE deliveries (
    id TEXT PRIMARY KEY,
    request_id TEXT NOT NULL REFERENCES requests (id) ON DELETE CASCADE,
    "user" TEXT NOT NULL,
    multi_user BOOLEAN NOT NULL,
    tries INTEGER NOT NULL DEFAULT 0,
    due_at FLOAT NOT NULL
);
CREATE INDEX ON deliveries (request_id);
CREATE INDEX ON deliveries (multi_user, due_at);

CREATE TABLE volume (mark TEXT NOT NULL);
CREATE TABLE processes (
    id TEXT PRIMARY KEY,
    name TEXT NOT NULL,
    works BOOLEAN NOT NULL,
    folders TEXT[] NOT NULL,
    lease INTERVAL NOT NULL,
    seen_at TIMESTAMPTZ NOT NULL
);
-- Nobody could be seen while the database was down, so the time counts from its start.
CREATE VIEW live_processes AS
    SELECT * FROM processes WHERE greatest(seen_at, pg_postmaster_start_time()) + lease > now();
CREATE TABLE leases (
    name TEXT PRIMARY KEY,
    process TEXT NOT NULL REFERENCES processes ON DELETE CASCADE,
    token TEXT NOT NULL,
    drafts TEXT
);
CREATE TABLE due (
    conversation_id TEXT PRIMARY KEY REFERENCES conversations ON DELETE CASCADE,
    at FLOAT,
    not_before FLOAT NOT NULL DEFAULT 0
);
CREATE INDEX ON due (at);

CREATE FUNCTION ring() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
    PERFORM pg_notify('handrail', TG_TABLE_NAME || ' ' || (to_jsonb(coalesce(NEW, OLD)) ->> TG_ARGV[0]));
    RETURN NULL;
END $$;
CREATE FUNCTION ring_events() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
    PERFORM pg_notify('handrail', 'events ' || conversation_id) FROM (SELECT DISTINCT conversation_id FROM added) a;
    RETURN NULL;
END $$;
CREATE TRIGGER ring AFTER INSERT ON events REFERENCING NEW TABLE AS added EXECUTE FUNCTION ring_events();
CREATE TRIGGER ring AFTER INSERT ON inbox FOR EACH ROW EXECUTE FUNCTION ring('conversation_id');
CREATE TRIGGER ring AFTER INSERT ON requests FOR EACH ROW EXECUTE FUNCTION ring('conversation_id');
CREATE TRIGGER ring AFTER DELETE OR UPDATE OF title ON conversations FOR EACH ROW EXECUTE FUNCTION ring('id');
CREATE TRIGGER ring AFTER INSERT OR DELETE ON leases FOR EACH ROW EXECUTE FUNCTION ring('name');
CREATE TRIGGER ring AFTER INSERT OR UPDATE ON users FOR EACH ROW EXECUTE FUNCTION ring('name');

CREATE FUNCTION json_each(list TEXT) RETURNS TABLE (value TEXT) LANGUAGE sql IMMUTABLE ROWS 20
    AS 'SELECT json_array_elements_text(list::json)';
CREATE FUNCTION instr(whole TEXT, part TEXT) RETURNS INTEGER LANGUAGE sql IMMUTABLE AS 'SELECT strpos(whole, part)';
CREATE FUNCTION mentions(whole TEXT, words TEXT) RETURNS BOOLEAN LANGUAGE sql IMMUTABLE
    AS 'SELECT strpos(upper(whole COLLATE "und-x-icu"), upper(words COLLATE "und-x-icu")) > 0';
CREATE FUNCTION json_valid(data TEXT) RETURNS BOOLEAN LANGUAGE plpgsql IMMUTABLE AS $$ BEGIN
    RETURN data::json IS NOT NULL;
EXCEPTION WHEN invalid_text_representation THEN
    RETURN FALSE;
END $$;
CREATE FUNCTION json_extract(data TEXT, path TEXT) RETURNS TEXT LANGUAGE sql IMMUTABLE
    AS $$ SELECT replace(data, '\u0000', '\ufffd')::json #>> string_to_array(replace(substr(path, 3), '"', ''), '.') $$;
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
CREATE INDEX runs_by_hash_and_standing ON runs (owner, hash, standing, started_at, number);
CREATE TABLE spending (
    owner TEXT NOT NULL,
    day INTEGER NOT NULL,
    tab TEXT NOT NULL,
    cost FLOAT NOT NULL,
    PRIMARY KEY (owner, day, tab)
);
CREATE TABLE pauses (provider TEXT PRIMARY KEY, ends_at TIMESTAMPTZ NOT NULL);
CREATE TRIGGER ring AFTER INSERT OR UPDATE ON pauses FOR EACH ROW EXECUTE FUNCTION ring('provider');
CREATE TABLE tallies (
    conversation_id TEXT PRIMARY KEY REFERENCES conversations ON DELETE CASCADE,
    seq INTEGER NOT NULL,
    form INTEGER NOT NULL,
    data TEXT NOT NULL
);
CREATE INDEX ON runs (started_at);
INSERT INTO handrail_version VALUES (4);
