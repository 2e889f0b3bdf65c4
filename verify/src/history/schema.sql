CREATE TABLE gate (
    -- Keeps this gate's files apart from others' in a shared folder.
    instance TEXT NOT NULL,
    work BLOB NOT NULL DEFAULT x'',
    runners TEXT NOT NULL DEFAULT '[]'
) STRICT;
INSERT INTO gate (instance) VALUES (lower(hex(randomblob(8))));

CREATE TABLE runs (
    id TEXT PRIMARY KEY,
    -- Part of every job's id, so that no two gates name a job alike.
    salt TEXT NOT NULL DEFAULT (lower(hex(randomblob(16)))),
    repository TEXT NOT NULL,
    branch TEXT NOT NULL,
    purpose TEXT NOT NULL,
    created TEXT NOT NULL,
    admitted TEXT,
    finished TEXT,
    -- Any of its lanes may be able to go on.
    stale INTEGER NOT NULL DEFAULT 1,
    progress TEXT NOT NULL,
    waivers TEXT NOT NULL,
    spec TEXT NOT NULL,
    report TEXT
) STRICT;
CREATE INDEX runs_by_finish ON runs (finished);

CREATE TABLE jobs (
    id TEXT PRIMARY KEY,
    run TEXT NOT NULL REFERENCES runs ON DELETE CASCADE,
    live INTEGER NOT NULL,
    job TEXT NOT NULL,
    outcome TEXT
) STRICT;
CREATE INDEX jobs_by_run ON jobs (run);
CREATE INDEX live_jobs ON jobs (live) WHERE live;

-- The lanes of which a job has ended since they were last played.
CREATE TABLE woken_lanes (
    run TEXT NOT NULL REFERENCES runs ON DELETE CASCADE,
    lane TEXT NOT NULL,
    PRIMARY KEY (run, lane)
) STRICT;

-- What an unfinished run has decided from facts that may change under it.
CREATE TABLE decisions (
    run TEXT NOT NULL REFERENCES runs ON DELETE CASCADE,
    step TEXT NOT NULL,
    decision TEXT NOT NULL,
    PRIMARY KEY (run, step)
) STRICT;

-- Below, `owner` is empty for what serves everybody, and names the pull request for what came from
-- a head that needed approval. `setup` is a digest of the repository, the lane and the host.

CREATE TABLE lanes (
    run TEXT NOT NULL REFERENCES runs ON DELETE CASCADE,
    name TEXT NOT NULL,
    setup TEXT NOT NULL,
    tree TEXT NOT NULL,
    owner TEXT NOT NULL,
    proof TEXT NOT NULL,
    UNIQUE (run, name)
) STRICT;
CREATE INDEX lanes_by_tree ON lanes (setup, tree);

CREATE TABLE builds (
    recipe TEXT NOT NULL,
    owner TEXT NOT NULL,
    job TEXT NOT NULL REFERENCES jobs ON DELETE CASCADE,
    at TEXT NOT NULL,
    PRIMARY KEY (recipe, owner)
) STRICT;
CREATE INDEX builds_by_job ON builds (job);

CREATE TABLE baselines (
    setup TEXT NOT NULL,
    tree TEXT NOT NULL,
    at TEXT NOT NULL,
    results TEXT NOT NULL,
    PRIMARY KEY (setup, tree)
) STRICT;

CREATE TABLE habits (
    setup TEXT PRIMARY KEY,
    at TEXT NOT NULL,
    habits TEXT NOT NULL
) STRICT;

CREATE TABLE passes (
    key TEXT NOT NULL,
    owner TEXT NOT NULL,
    hardware TEXT NOT NULL,
    at TEXT NOT NULL,
    PRIMARY KEY (key, owner, hardware)
) STRICT, WITHOUT ROWID;

-- Inputs with which a test has failed. No pass with them is reused, earlier or later.
CREATE TABLE spoiled_keys (
    key TEXT NOT NULL,
    owner TEXT NOT NULL,
    at TEXT NOT NULL,
    PRIMARY KEY (key, owner)
) STRICT, WITHOUT ROWID;

CREATE TABLE reuse_bans (
    repository TEXT NOT NULL,
    test TEXT NOT NULL,
    owner TEXT NOT NULL,
    at TEXT NOT NULL,
    PRIMARY KEY (repository, test, owner)
) STRICT;

CREATE TABLE flakes (
    repository TEXT NOT NULL,
    lane TEXT NOT NULL,
    test TEXT NOT NULL,
    tree TEXT NOT NULL,
    at TEXT NOT NULL,
    PRIMARY KEY (repository, lane, test, tree)
) STRICT;

CREATE TABLE charges (
    -- A digest of the repository, the branch, the change and the lane's name.
    change TEXT NOT NULL,
    owner TEXT NOT NULL,
    test TEXT NOT NULL,
    at TEXT NOT NULL,
    charge TEXT NOT NULL,
    PRIMARY KEY (change, owner, test)
) STRICT;

CREATE TABLE quarantine (
    runner TEXT PRIMARY KEY,
    reason TEXT NOT NULL,
    since TEXT NOT NULL,
    checked TEXT
) STRICT;

-- Build folders and snapshots, by their path below the work folder.
CREATE TABLE folders (
    name TEXT PRIMARY KEY,
    used TEXT NOT NULL,
    bytes INTEGER
) STRICT;

CREATE TABLE leases (
    run TEXT NOT NULL REFERENCES runs ON DELETE CASCADE,
    folder TEXT NOT NULL,
    PRIMARY KEY (run, folder)
) STRICT;
