"""The PostgreSQL store's tables and statements.

Every change is one statement with a small result, so it commits without the client's help: a client that freezes
never holds a lock on a row. A process shows that it is alive by an advisory lock, whose key is a session's `holder`.
"""

from ..journal import codec
from .rows import INFO, OUST

# Deleting moves entries to forks and removes unused blobs, so it excludes forking and the adding of blobs.
_DELETING = int.from_bytes(b"AgentX")
_MISSING = "RAISE EXCEPTION USING ERRCODE = 'AX001', MESSAGE = "
_BUSY = "RAISE EXCEPTION USING ERRCODE = 'AX002', MESSAGE = "
_LOST = "RAISE EXCEPTION USING ERRCODE = 'AX003', MESSAGE = "

SCHEMA = f"""
DO $$ BEGIN IF to_regnamespace('agentx') IS NULL THEN CREATE SCHEMA agentx; END IF; END $$;
CREATE TABLE agentx.format AS SELECT {codec.FORMAT} AS version;
CREATE TABLE agentx.sessions (
    key bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY, id text NOT NULL UNIQUE, owner text, parent text,
    metadata text NOT NULL, status text NOT NULL, title text NOT NULL, head integer NOT NULL,
    created float8 NOT NULL, updated float8 NOT NULL, epoch bigint, holder bigint,
    base bigint, base_at integer NOT NULL) WITH (fillfactor = 70);
CREATE INDEX ON agentx.sessions (parent, owner);
CREATE INDEX ON agentx.sessions (base) WHERE base IS NOT NULL;
CREATE TABLE agentx.entries (
    session bigint REFERENCES agentx.sessions ON DELETE CASCADE, number integer, batch bigint NOT NULL,
    crc bigint NOT NULL, body bytea NOT NULL, PRIMARY KEY (session, number));
CREATE TABLE agentx.blobs (hash text PRIMARY KEY, data bytea NOT NULL);
CREATE TABLE agentx.blob_uses (
    session bigint REFERENCES agentx.sessions ON DELETE CASCADE, number integer, hash text REFERENCES agentx.blobs,
    PRIMARY KEY (session, number, hash));
CREATE INDEX ON agentx.blob_uses (hash);

CREATE FUNCTION agentx.locked(_id text, _owner text) RETURNS agentx.sessions LANGUAGE plpgsql AS $$
DECLARE s agentx.sessions;
BEGIN
    SELECT * INTO s FROM agentx.sessions WHERE id = _id FOR NO KEY UPDATE;
    IF NOT FOUND OR s.owner IS DISTINCT FROM _owner THEN {_MISSING} _id; END IF;
    RETURN s;
END $$;

CREATE FUNCTION agentx.require_idle(s agentx.sessions) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    IF s.holder IS NOT NULL AND NOT pg_try_advisory_xact_lock_shared(s.holder) THEN {_BUSY} s.id; END IF;
END $$;

-- Returns how many entries came before these. A batch that is sent again, as its reply was lost, is not added again.
CREATE FUNCTION agentx.append(
    _id text, _owner text, _after bigint, _epoch bigint, _now float8, _batch bigint, _statuses json, _title text,
    _crcs bigint[], _bodies bytea[], _hashes text[], _blobs bytea[], _users integer[], _used text[]
) RETURNS integer LANGUAGE plpgsql AS $$
DECLARE s agentx.sessions; earlier integer;
BEGIN
    IF cardinality(_hashes) > 0 THEN PERFORM pg_advisory_xact_lock_shared({_DELETING}); END IF;
    s := agentx.locked(_id, _owner);
    IF s.head > _after THEN
        SELECT min(number) - 1 INTO earlier FROM agentx.entries
        WHERE session = s.key AND number > _after AND batch = _batch;
        IF earlier IS NOT NULL THEN RETURN earlier; END IF;
    END IF;
    IF _epoch IS NOT NULL AND (s.holder IS NULL OR s.epoch <> _epoch) THEN {_LOST} _id; END IF;
    INSERT INTO agentx.entries
    SELECT s.key, s.head + n, _batch, crc, body FROM unnest(_crcs, _bodies) WITH ORDINALITY AS e (crc, body, n);
    IF cardinality(_hashes) > 0 THEN
        INSERT INTO agentx.blobs SELECT * FROM unnest(_hashes, _blobs) ORDER BY 1 ON CONFLICT DO NOTHING;
        INSERT INTO agentx.blob_uses SELECT s.key, s.head + n, hash FROM unnest(_users, _used) AS u (n, hash);
    END IF;
    UPDATE agentx.sessions SET head = head + cardinality(_bodies), updated = _now,
        status = coalesce(_statuses ->> status, _statuses ->> '', status),
        title = coalesce(nullif(title, ''), _title)
    WHERE key = s.key;
    RETURN s.head;
END $$;

-- Returns whether the session is new.
CREATE FUNCTION agentx.open(
    _id text, _owner text, _parent text, _metadata text, _status text, _title text, _created float8, _updated float8,
    _base text, _base_at bigint, _with_blobs boolean
) RETURNS boolean LANGUAGE plpgsql AS $$
DECLARE source agentx.sessions; shared integer := 0;
BEGIN
    IF _base IS NOT NULL OR _with_blobs THEN PERFORM pg_advisory_xact_lock_shared({_DELETING}); END IF;
    IF _base IS NOT NULL THEN
        source := agentx.locked(_base, _owner);
        shared := least(_base_at, source.head);
    END IF;
    INSERT INTO agentx.sessions ({INFO}, base, base_at)
    VALUES (_id, _owner, _parent, _metadata, _status, _title, shared, _created, _updated, source.key, shared)
    ON CONFLICT DO NOTHING;
    IF FOUND THEN RETURN true; END IF;
    PERFORM agentx.locked(_id, _owner);
    UPDATE agentx.sessions SET metadata = _metadata WHERE id = _id AND _metadata NOT IN ('{{}}', metadata);
    RETURN false;
END $$;

CREATE FUNCTION agentx.acquire(
    _id text, _owner text, _epoch bigint, _holder bigint, _takeover boolean, _abandoned bigint[]
) RETURNS integer LANGUAGE plpgsql AS $$
DECLARE s agentx.sessions := agentx.locked(_id, _owner);
BEGIN
    IF _takeover THEN
        {OUST.format("agentx.", "_id")};
    ELSIF NOT coalesce(s.epoch = ANY (_abandoned || _epoch), false) THEN
        PERFORM agentx.require_idle(s);
    END IF;
    UPDATE agentx.sessions SET epoch = _epoch, holder = _holder WHERE key = s.key;
    RETURN s.head;
END $$;

CREATE FUNCTION agentx.remove(_id text, _owner text) RETURNS void LANGUAGE plpgsql AS $$
DECLARE s agentx.sessions; hashes text[];
BEGIN
    PERFORM pg_advisory_xact_lock({_DELETING});
    PERFORM agentx.require_idle(agentx.locked(_id, _owner));
    PERFORM agentx.remove(id, owner) FROM agentx.sessions WHERE parent = _id AND owner IS NOT DISTINCT FROM _owner;
    s := agentx.locked(_id, _owner);
    INSERT INTO agentx.entries SELECT fork.key, number, batch, crc, body
    FROM agentx.sessions fork JOIN agentx.entries ON session = s.key AND number <= fork.base_at WHERE fork.base = s.key;
    INSERT INTO agentx.blob_uses SELECT fork.key, number, hash
    FROM agentx.sessions fork JOIN agentx.blob_uses ON session = s.key AND number <= fork.base_at
    WHERE fork.base = s.key;
    UPDATE agentx.sessions SET base = s.base, base_at = least(base_at, s.base_at) WHERE base = s.key;
    hashes := ARRAY(SELECT DISTINCT hash FROM agentx.blob_uses WHERE session = s.key);
    DELETE FROM agentx.sessions WHERE key = s.key;
    DELETE FROM agentx.blobs b
    WHERE hash = ANY (hashes) AND NOT EXISTS (SELECT FROM agentx.blob_uses u WHERE u.hash = b.hash);
END $$;
"""

_ENTRIES = "%s, %s, %s, %s, %b::bigint[], %b::bytea[], %s::text[], %b::bytea[], %s::integer[], %s::text[]"
APPEND = f"SELECT agentx.append(%s, %s, %s, %s, {_ENTRIES})"
CREATE = f"""SELECT CASE WHEN agentx.open(%s, %s, %s, %s, %s, %s, %s, %s, %s, %s, %s)
    THEN agentx.append(%s, %s, 0, NULL, {_ENTRIES}) END"""
ACQUIRE = "SELECT agentx.acquire(%s, %s, %s, %s, %s, %s::bigint[])"
RELEASE = """UPDATE agentx.sessions SET holder = CASE WHEN head = coalesce(%s::bigint, head) THEN NULL ELSE holder END
    WHERE id = %s AND epoch = %s RETURNING holder IS NULL"""
ABANDON = "UPDATE agentx.sessions SET holder = NULL, epoch = NULL WHERE id = %s AND epoch = %s RETURNING 1"
DELETE = "SELECT agentx.remove(%s, %s)"
HEADS = "SELECT id, head FROM agentx.sessions WHERE id = ANY (%s)"
# One statement, so that it sees one moment. Rows are the head (kind 0), the entries (1) and the blobs (2).
READ = """
WITH RECURSIVE spans AS (
    SELECT key, least(head, %(upto)s::integer) AS last, base, base_at FROM agentx.sessions
    WHERE id = %(id)s AND owner IS NOT DISTINCT FROM %(owner)s
    UNION ALL
    SELECT s.key, least(fork.last, fork.base_at), s.base, s.base_at
    FROM spans fork JOIN agentx.sessions s ON s.key = fork.base WHERE fork.base_at > %(after)s)
SELECT 0, max(last), NULL::bigint, NULL::bytea, NULL::text FROM spans
UNION ALL
SELECT 1, number, crc, body, NULL
FROM spans JOIN agentx.entries ON session = key AND number > %(after)s AND number <= last
UNION ALL
SELECT 2, NULL, NULL, data, hash FROM agentx.blobs WHERE hash IN (
    SELECT hash FROM spans JOIN agentx.blob_uses ON session = key AND number > %(after)s AND number <= last)
"""
