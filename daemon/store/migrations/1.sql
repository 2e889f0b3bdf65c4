-- Each `record` is the JSON of one Rust type; the columns beside it are what it is found by.
-- Times are milliseconds since 1970. Repository 0 stands for the daemon as a whole.

CREATE TABLE deliveries (
    guid TEXT PRIMARY KEY,
    event TEXT NOT NULL,
    received_at INTEGER NOT NULL,
    body BLOB NOT NULL
) STRICT;
CREATE INDEX deliveries_by_age ON deliveries (received_at);

CREATE TABLE tasks (
    repository INTEGER NOT NULL,
    subject TEXT NOT NULL,
    lane INTEGER NOT NULL,
    priority INTEGER NOT NULL,
    rank INTEGER NOT NULL,
    due_at INTEGER NOT NULL,
    -- Counts wake-ups, so that one that comes while the task runs is not lost.
    generation INTEGER NOT NULL DEFAULT 0,
    failures INTEGER NOT NULL DEFAULT 0,
    -- It waits for room under a rate limit, and nothing has woken it since.
    limited INTEGER NOT NULL DEFAULT 0,
    PRIMARY KEY (repository, subject)
) STRICT;
CREATE INDEX tasks_by_due ON tasks (due_at);

CREATE TABLE marks (
    repository INTEGER NOT NULL,
    name TEXT NOT NULL,
    record TEXT NOT NULL,
    PRIMARY KEY (repository, name)
) STRICT;

CREATE TABLE alerts (
    repository INTEGER NOT NULL,
    key TEXT NOT NULL,
    record TEXT NOT NULL,
    PRIMARY KEY (repository, key)
) STRICT;

CREATE TABLE repositories (
    id INTEGER PRIMARY KEY,
    active INTEGER NOT NULL,
    record TEXT NOT NULL
) STRICT;

CREATE TABLE branches (
    repository INTEGER NOT NULL,
    name TEXT NOT NULL,
    record TEXT NOT NULL,
    PRIMARY KEY (repository, name)
) STRICT;

CREATE TABLE pulls (
    repository INTEGER NOT NULL,
    number INTEGER NOT NULL,
    record TEXT NOT NULL,
    PRIMARY KEY (repository, number)
) STRICT;

-- The labels and commands that have been acted on.
CREATE TABLE consumed (
    repository INTEGER NOT NULL,
    event TEXT NOT NULL,
    PRIMARY KEY (repository, event)
) STRICT, WITHOUT ROWID;

CREATE TABLE requests (
    id INTEGER PRIMARY KEY,
    repository INTEGER NOT NULL,
    target TEXT NOT NULL,
    live INTEGER NOT NULL,
    pull INTEGER,
    record TEXT NOT NULL
) STRICT;
CREATE INDEX requests_by_target ON requests (repository, target, live);
CREATE INDEX requests_by_pull ON requests (repository, pull);

CREATE TABLE request_sources (
    repository INTEGER NOT NULL,
    source INTEGER NOT NULL,
    request INTEGER NOT NULL REFERENCES requests,
    PRIMARY KEY (repository, source, request)
) STRICT, WITHOUT ROWID;
CREATE INDEX request_sources_by_request ON request_sources (request);

CREATE TABLE conflicts (
    request INTEGER PRIMARY KEY REFERENCES requests,
    repository INTEGER NOT NULL,
    record TEXT NOT NULL
) STRICT;

-- Written before the push, so that a commit of ours is never mistaken for a person's.
CREATE TABLE own_commits (
    repository INTEGER NOT NULL,
    id TEXT NOT NULL,
    PRIMARY KEY (repository, id)
) STRICT, WITHOUT ROWID;

CREATE TABLE backports (
    repository INTEGER NOT NULL,
    pull INTEGER NOT NULL,
    target TEXT NOT NULL,
    head TEXT NOT NULL,
    open INTEGER NOT NULL,
    record TEXT NOT NULL,
    PRIMARY KEY (repository, pull)
) STRICT;
CREATE INDEX backports_by_target ON backports (repository, target, open);
CREATE INDEX backports_by_head ON backports (repository, head);

CREATE TABLE runs (
    id INTEGER PRIMARY KEY,
    repository INTEGER NOT NULL,
    owner TEXT NOT NULL,
    tree TEXT NOT NULL,
    live INTEGER NOT NULL,
    record TEXT NOT NULL,
    -- Until the gate has it.
    spec TEXT,
    report TEXT
) STRICT;
CREATE INDEX runs_by_owner ON runs (repository, owner);
CREATE INDEX runs_by_tree ON runs (repository, tree);
CREATE INDEX runs_in_flight ON runs (repository) WHERE live;

CREATE TABLE comments (
    repository INTEGER NOT NULL,
    key TEXT NOT NULL,
    record TEXT NOT NULL,
    PRIMARY KEY (repository, key)
) STRICT;

CREATE TABLE checks (
    repository INTEGER NOT NULL,
    head TEXT NOT NULL,
    name TEXT NOT NULL,
    record TEXT NOT NULL,
    PRIMARY KEY (repository, head, name)
) STRICT;

CREATE TABLE releases (
    repository INTEGER NOT NULL,
    key TEXT NOT NULL,
    open INTEGER NOT NULL,
    record TEXT NOT NULL,
    PRIMARY KEY (repository, key)
) STRICT;

CREATE TABLE release_orders (
    repository INTEGER NOT NULL,
    key TEXT NOT NULL,
    open INTEGER NOT NULL,
    record TEXT NOT NULL,
    PRIMARY KEY (repository, key)
) STRICT;
CREATE INDEX release_orders_waiting ON release_orders (repository) WHERE open;

-- These hold all that the board needs of the past, so that it reads only the records it shows.
CREATE INDEX requests_for_the_board
    ON requests (repository, live, record ->> '$.anchor', target, pull, record ->> '$.state.kind');
CREATE INDEX backports_for_the_board ON backports
    (repository, open, record ->> '$.links[0].source', target, pull, record ->> '$.standing.kind');
CREATE INDEX pulls_for_the_board
    ON pulls (repository, number, record ->> '$.title', record ->> '$.author');
CREATE INDEX conflicts_for_the_board ON conflicts (repository, record ->> '$.resolution' IS NULL);
