"""PostgreSQL's full-text index of `search_documents`: a GIN index, over an array since a `tsvector` ends at 1 MB.

GIN gives its matches in no order, so a common word would cost as much as it has matches. Each row is therefore also
indexed under the blocks that its number is in. A search tries the latest two small blocks, then the latest two large
ones, and only then every row.
"""

FULL_TEXT = """
CREATE FUNCTION search_terms(terms TEXT, number BIGINT) RETURNS TEXT[] LANGUAGE sql IMMUTABLE AS $$
    SELECT string_to_array(terms, ' ') || ('#128/' || (number / 128)::TEXT) || ('#2048/' || (number / 2048)::TEXT)
$$;
CREATE INDEX ON search_documents USING gin (search_terms(terms, number)) WITH (gin_pending_list_limit = 64);

CREATE FUNCTION search_matches(sought TEXT[], most BIGINT) RETURNS TEXT[] LANGUAGE plpgsql STABLE
SET enable_seqscan = off SET plan_cache_mode = force_generic_plan SET jit = off AS $$
DECLARE
    top BIGINT := (SELECT max(number) FROM search_documents);
    size INTEGER;
    blocks TEXT[];
    ids TEXT[];
BEGIN
    FOREACH size IN ARRAY ARRAY[128, 2048] LOOP
        blocks := ARRAY[format('#%s/%s', size, top / size), format('#%s/%s', size, top / size - 1)];
        ids := ARRAY(
            SELECT id FROM search_documents
            WHERE search_terms(terms, number) @> sought AND search_terms(terms, number) && blocks
            ORDER BY number + 0 DESC LIMIT most
        );
        IF cardinality(ids) = most OR top / size < 2 THEN
            RETURN ids;
        END IF;
    END LOOP;
    RETURN ARRAY(
        SELECT id FROM search_documents WHERE search_terms(terms, number) @> sought ORDER BY number + 0 DESC LIMIT most
    );
END $$
"""
