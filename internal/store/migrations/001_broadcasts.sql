CREATE TABLE flows (
    id         INTEGER PRIMARY KEY AUTOINCREMENT,
    name       TEXT NOT NULL UNIQUE,
    connection TEXT NOT NULL,              -- The source's, so that a flow can be removed after it has left the config.
    method     TEXT NOT NULL DEFAULT '',   -- How it captures; set before anything is installed.
    status     TEXT NOT NULL DEFAULT '',   -- JSON, as last reported.
    verified   BIGINT NOT NULL DEFAULT 0   -- When `verify:` last ran on its timer.
);

CREATE TABLE blocks (
    flow          BIGINT NOT NULL REFERENCES flows ON DELETE CASCADE,
    sequence      BIGINT NOT NULL,
    hash          BIGINT NOT NULL,
    whole         BIGINT NOT NULL,         -- The latest sequence, up to this one, that ends between source transactions.
    appended_at   BIGINT NOT NULL,         -- Unix microseconds, as are all times here.
    total_changes BIGINT NOT NULL,         -- Of this block and all before it.
    total_bytes   BIGINT NOT NULL,
    data          BLOB NOT NULL,
    PRIMARY KEY (flow, sequence)
);

CREATE TABLE destinations (
    id         INTEGER PRIMARY KEY AUTOINCREMENT,
    flow       BIGINT NOT NULL REFERENCES flows ON DELETE CASCADE,
    name       TEXT NOT NULL,
    connection TEXT NOT NULL,
    place      TEXT NOT NULL DEFAULT '',   -- Its database and table, by which it is known if its connection is renamed.
    ledger     TEXT NOT NULL DEFAULT '',   -- Where its marks are: 'destination' or 'store'.
    sequence   BIGINT NOT NULL,            -- It needs no block before this one.
    UNIQUE (flow, name)
);

-- By name, since a destination can be paused before it has first been reached.
CREATE TABLE paused (
    flow        BIGINT NOT NULL REFERENCES flows ON DELETE CASCADE,
    destination TEXT NOT NULL,
    PRIMARY KEY (flow, destination)
);

-- Who has written each table. It has no foreign key, since a flow's rows outlast it.
CREATE TABLE writers (
    target      TEXT NOT NULL,
    destination BIGINT NOT NULL,
    PRIMARY KEY (target, destination)
);

CREATE TABLE marks (
    destination BIGINT NOT NULL REFERENCES destinations ON DELETE CASCADE,
    name        TEXT NOT NULL,
    value       TEXT NOT NULL,
    PRIMARY KEY (destination, name)
);

CREATE TABLE schemas (
    hash BIGINT PRIMARY KEY,
    text BLOB NOT NULL
);

CREATE TABLE failed (
    id           INTEGER PRIMARY KEY AUTOINCREMENT,
    destination  BIGINT NOT NULL REFERENCES destinations ON DELETE CASCADE,
    source_table TEXT NOT NULL,
    source_key   BLOB NOT NULL,
    target_key   BLOB,
    sequence     BIGINT NOT NULL,          -- The block that brought it, or 0.
    schema_hash  BIGINT NOT NULL,
    row          BLOB NOT NULL,
    kind         TEXT NOT NULL,
    error_column TEXT NOT NULL,
    message      TEXT NOT NULL,
    failed_at    BIGINT NOT NULL,
    UNIQUE (destination, source_table, source_key)
);
CREATE INDEX failed_by_target ON failed (destination, source_table, target_key) WHERE target_key IS NOT NULL;
CREATE INDEX failed_by_destination ON failed (destination, id);

-- Copies of failed records on their way to the table that an on_failure rule names.
CREATE TABLE copies (
    id       INTEGER PRIMARY KEY AUTOINCREMENT,
    flow     BIGINT NOT NULL REFERENCES flows ON DELETE CASCADE,
    endpoint TEXT NOT NULL,
    row      BLOB NOT NULL
);
CREATE INDEX copies_by_endpoint ON copies (flow, endpoint, id);

-- What other processes ask of the one that is running, as JSON.
CREATE TABLE requests (
    id      INTEGER PRIMARY KEY AUTOINCREMENT,
    request TEXT NOT NULL,
    reply   TEXT
);
