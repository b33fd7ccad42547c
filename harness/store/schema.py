"""The tables of the cache's index. A revision only adds to them, so that every release can share one cache."""

REVISION = 1  # SQLite's `user_version`; the first release left it at 0

# The rollback journal, unlike WAL, also works on the network file systems of clusters.
SET_UP = """
PRAGMA journal_mode = TRUNCATE;
PRAGMA synchronous = NORMAL;
PRAGMA cache_size = -20000;
CREATE TABLE IF NOT EXISTS records (id INTEGER PRIMARY KEY, key TEXT UNIQUE, stage TEXT, value BLOB, checksum INTEGER);
CREATE TABLE IF NOT EXISTS uses (record INTEGER PRIMARY KEY, day INTEGER);
CREATE TABLE IF NOT EXISTS costs (label TEXT PRIMARY KEY, count INTEGER, seconds REAL, bytes INTEGER);
"""

UPGRADE = (
    # The versions of the libraries that made each record.
    "CREATE TABLE libraries (id INTEGER PRIMARY KEY, versions TEXT UNIQUE)",
    "CREATE TABLE origins (record INTEGER PRIMARY KEY, libraries INTEGER)",
    # The names under which studies have asked for a mesh.
    "CREATE TABLE labels (key TEXT, model TEXT, PRIMARY KEY (key, model)) WITHOUT ROWID",
    # Meshes that a run with `keep_meshes` has made, and has yet to keep or remove.
    "CREATE TABLE loans (key TEXT PRIMARY KEY, user TEXT)",
    # The records that still want each file. Triggers keep this, whichever release writes.
    "CREATE TABLE holds (record INTEGER, digest TEXT, PRIMARY KEY (record, digest)) WITHOUT ROWID",
    """INSERT OR IGNORE INTO holds SELECT records.id, file.value FROM records, json_each(
        CASE WHEN json_valid(CAST(records.value AS TEXT)) THEN CAST(records.value AS TEXT) END, '$.files') AS file""",
    "CREATE INDEX holders ON holds (digest)",
    """CREATE TRIGGER added AFTER INSERT ON records WHEN json_valid(CAST(new.value AS TEXT)) BEGIN
        INSERT OR IGNORE INTO holds SELECT new.id, value FROM json_each(CAST(new.value AS TEXT), '$.files');
    END""",
    """CREATE TRIGGER removed AFTER DELETE ON records BEGIN
        DELETE FROM holds WHERE record = old.id;
        DELETE FROM origins WHERE record = old.id;
        DELETE FROM labels WHERE key = old.key;
        DELETE FROM loans WHERE key = old.key;
    END""",
    # What must outlast pruning.
    "CREATE TABLE notes (name TEXT PRIMARY KEY, value TEXT)",
    f"PRAGMA user_version = {REVISION}",
)
