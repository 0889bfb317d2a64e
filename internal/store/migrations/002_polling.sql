-- What a polling capture remembers of each table. Only package capture can read the blobs.
CREATE TABLE polled (
    id    INTEGER PRIMARY KEY AUTOINCREMENT,
    flow  BIGINT NOT NULL REFERENCES flows ON DELETE CASCADE,
    name  TEXT NOT NULL,
    state BLOB,
    UNIQUE (flow, name)
);

-- The keys of one key range, each with a hash of its row.
CREATE TABLE polled_pages (
    polled  BIGINT NOT NULL REFERENCES polled ON DELETE CASCADE,
    number  BIGINT NOT NULL,
    header  BLOB NOT NULL,
    entries BLOB,
    PRIMARY KEY (polled, number)
);

-- What has been learnt of single keys since, in order. It overrides the pages.
CREATE TABLE polled_journal (
    id      INTEGER PRIMARY KEY AUTOINCREMENT,
    polled  BIGINT NOT NULL REFERENCES polled ON DELETE CASCADE,
    entries BLOB NOT NULL
);
CREATE INDEX polled_journal_in_order ON polled_journal (polled, id);
