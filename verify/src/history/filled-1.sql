-- A database of schema 1, dumped from real runs on stand-in devices. Never edit it: every later
-- version must open it whole.
PRAGMA foreign_keys = OFF;
PRAGMA user_version = 1;
BEGIN TRANSACTION;
CREATE TABLE baselines (
    setup TEXT NOT NULL,
    tree TEXT NOT NULL,
    at TEXT NOT NULL,
    results TEXT NOT NULL,
    PRIMARY KEY (setup, tree)
) STRICT;
INSERT INTO "baselines" VALUES('ff5bfe8aa1c5817d6a1fbd54d4e0c82e','14eaaef1fb3362b99aa4b9f9117f28ff5de26950','2026-12-25 20:40:31.643467873+00:00','{"listed":["old","shaky","sly"],"tests":{"old":{"failed":{"ending":"exit status 1","errors":["error: expected 4, got 5"],"cases":[],"aborted":false,"truncated":false}},"shaky":{"intermittent":{"ending":"exit status 1","errors":["error: expected 4, got 5"],"cases":[],"aborted":false,"truncated":false}},"sly":"passed"}}');
INSERT INTO "baselines" VALUES('ff5bfe8aa1c5817d6a1fbd54d4e0c82e','53eb3f65289609e6011eb2d36655764134cfe365','2026-12-25 20:40:35.207305446+00:00','{"listed":["new","old","shaky","sly"],"tests":{"shaky":"passed"}}');
CREATE TABLE builds (
    recipe TEXT NOT NULL,
    owner TEXT NOT NULL,
    job TEXT NOT NULL REFERENCES jobs ON DELETE CASCADE,
    at TEXT NOT NULL,
    PRIMARY KEY (recipe, owner)
) STRICT;
INSERT INTO "builds" VALUES('642c7d1122de00540cc24de890c3cf03','','7a9326099a71785d73d7421c0bf160d3','2026-12-25 20:40:28.805493255+00:00');
INSERT INTO "builds" VALUES('c4dade3a33bab2a428ad8e2ce59b2942','','ac8a959286c4fc0fe2ef8186e3055bcc','2026-12-25 20:40:32.294180095+00:00');
INSERT INTO "builds" VALUES('30b0e16c7cca711c4d688eea9ce7428a','266aa5886067fbbc1a3a39fe432fc5bb','f8467954fd3c883ae176d872b58e7d2e','2026-12-25 20:40:37.073498569+00:00');
CREATE TABLE charges (
    -- A digest of the repository, the branch, the change and the lane's name.
    change TEXT NOT NULL,
    owner TEXT NOT NULL,
    test TEXT NOT NULL,
    at TEXT NOT NULL,
    charge TEXT NOT NULL,
    PRIMARY KEY (change, owner, test)
) STRICT;
INSERT INTO "charges" VALUES('ba3e06c33eeeabf14a20803678510329','','old','2026-12-25 20:40:31.643467873+00:00','{"failure":{"ending":"exit status 1","errors":["error: expected 4, got 5"],"cases":[],"aborted":false,"truncated":false},"log":{"job":"99bc8a1a61481ce85aa3661259ef48e5","name":"test-0.log"},"proven":false}');
INSERT INTO "charges" VALUES('f648d9ac6c71c9d158cc0e61d17aebf6','','new','2026-12-25 20:40:35.207305446+00:00','{"failure":{"ending":"exit status 1","errors":["error: expected 4, got 5"],"cases":[],"aborted":false,"truncated":false},"log":{"job":"5ea6bbbbb488e4e29c7279884b933045","name":"test-0.log"},"proven":true}');
INSERT INTO "charges" VALUES('f648d9ac6c71c9d158cc0e61d17aebf6','','sly','2026-12-25 20:40:35.207305446+00:00','{"failure":{"ending":"exit status 1","errors":["error: expected 4, got 5"],"cases":[],"aborted":false,"truncated":false},"log":{"job":"5ea6bbbbb488e4e29c7279884b933045","name":"test-3.log"},"proven":false}');
CREATE TABLE decisions (
    run TEXT NOT NULL REFERENCES runs ON DELETE CASCADE,
    step TEXT NOT NULL,
    decision TEXT NOT NULL,
    PRIMARY KEY (run, step)
) STRICT;
INSERT INTO "decisions" VALUES('unfinished','unit/gpu carried','null');
INSERT INTO "decisions" VALUES('unfinished','unit/gpu refused','null');
INSERT INTO "decisions" VALUES('unfinished','unit/gpu tip unknown','false');
INSERT INTO "decisions" VALUES('unfinished','build Head 1 30b0e16c7cca711c4d688eea9ce7428a kept','null');
INSERT INTO "decisions" VALUES('unfinished','unit/gpu charges','{}');
INSERT INTO "decisions" VALUES('unfinished','unit/gpu head','{"choice":{"shards":[["new","old","shaky","sly"]],"reused":[],"audited":[]},"hardware":[]}');
CREATE TABLE flakes (
    repository TEXT NOT NULL,
    lane TEXT NOT NULL,
    test TEXT NOT NULL,
    tree TEXT NOT NULL,
    at TEXT NOT NULL,
    PRIMARY KEY (repository, lane, test, tree)
) STRICT;
INSERT INTO "flakes" VALUES('example/project','unit/gpu','shaky','14eaaef1fb3362b99aa4b9f9117f28ff5de26950','2026-12-25 20:40:31.643467873+00:00');
CREATE TABLE folders (
    name TEXT PRIMARY KEY,
    used TEXT NOT NULL,
    bytes INTEGER
) STRICT;
INSERT INTO "folders" VALUES('snapshots/7a9326099a71785d73d7421c0bf160d3','2026-12-25 20:40:31.643467873+00:00',45056);
INSERT INTO "folders" VALUES('builds/d1cc240ca937751e127d59e06d9b9313','2026-12-25 20:40:35.207305446+00:00',143357);
INSERT INTO "folders" VALUES('snapshots/ac8a959286c4fc0fe2ef8186e3055bcc','2026-12-25 20:40:35.207305446+00:00',40957);
CREATE TABLE gate (
    -- Keeps this gate's files apart from others' in a shared folder.
    instance TEXT NOT NULL,
    work BLOB NOT NULL DEFAULT x'',
    runners TEXT NOT NULL DEFAULT '[]'
) STRICT;
INSERT INTO "gate" VALUES('9ad5bcf4b5abcdb5',X'','[{"name":"GPU-0","hardware":"NVIDIA H100, driver 580","fault":null,"quarantined":null},{"name":"GPU-1","hardware":"NVIDIA H100, driver 580","fault":null,"quarantined":null}]');
CREATE TABLE habits (
    setup TEXT PRIMARY KEY,
    at TEXT NOT NULL,
    habits TEXT NOT NULL
) STRICT;
INSERT INTO "habits" VALUES('ff5bfe8aa1c5817d6a1fbd54d4e0c82e','2026-12-25 20:40:35.207305446+00:00','{"seconds":{"shaky":0.252590757,"sly":0.10555549},"hardware":[{"model":"NVIDIA H100","driver":"580"}]}');
CREATE TABLE jobs (
    id TEXT PRIMARY KEY,
    run TEXT NOT NULL REFERENCES runs ON DELETE CASCADE,
    live INTEGER NOT NULL,
    job TEXT NOT NULL,
    outcome TEXT
) STRICT;
INSERT INTO "jobs" VALUES('7a9326099a71785d73d7421c0bf160d3','tip',0,'{"run":"tip","report":{"id":"7a9326099a71785d73d7421c0bf160d3","lane":"unit/gpu","kind":"build","baseline":false,"gpu":null,"attempt":1,"state":"passed","fault":null,"node":"n1","queued":"2026-12-25T20:40:27.618274879Z","started":"2026-12-25T20:40:27.731903186Z","finished":"2026-12-25T20:40:28.773666774Z","command_seconds":0.503059218,"gpu_seconds":0.0,"cache":null},"demand":{"gpu":null,"features":[]},"warm":"builds/d1cc240ca937751e127d59e06d9b9313","avoid":[],"offered":"2026-12-25T20:40:27.618274879Z","runners":[],"phase":{"ended":"done"}}','{"built":{"tree":"14eaaef1fb3362b99aa4b9f9117f28ff5de26950","status":"complete","tests":[{"name":"old","key":"476692d5316a9ccaee0a9de4f64df0467ed955ae12b032a5eef54c7131647b4c","built":true,"disabled":false,"group":null},{"name":"shaky","key":"9508865b85d2b5960a2bbafde142b0f62a4c05d866efd704337a22176fe7976f","built":true,"disabled":false,"group":null},{"name":"sly","key":"28aba9e35aff487502dedccda2b0b95a9a77cb6227977635d3e4a9d7ae969c59","built":true,"disabled":false,"group":null}],"cache":null,"command_seconds":0.503059218,"log":"build.log"}}');
INSERT INTO "jobs" VALUES('f044ebebaa7232fd7d1be1c3276fd1ec','tip',0,'{"run":"tip","report":{"id":"f044ebebaa7232fd7d1be1c3276fd1ec","lane":"unit/gpu","kind":"test","baseline":false,"gpu":{"model":null,"count":1},"attempt":1,"state":"faulted","fault":"device GPU-0 is unhealthy: a kernel gave a wrong answer","node":"n1","queued":"2026-12-25T20:40:28.805493255Z","started":"2026-12-25T20:40:28.901808951Z","finished":"2026-12-25T20:40:29.082307513Z","command_seconds":0.0,"gpu_seconds":0.0,"cache":null},"demand":{"gpu":{"model":null,"count":1},"features":[]},"warm":null,"avoid":[],"offered":"2026-12-25T20:40:28.805493255Z","runners":["GPU-0"],"phase":{"ended":"spoiled"}}',NULL);
INSERT INTO "jobs" VALUES('99bc8a1a61481ce85aa3661259ef48e5','tip',0,'{"run":"tip","report":{"id":"99bc8a1a61481ce85aa3661259ef48e5","lane":"unit/gpu","kind":"test","baseline":false,"gpu":{"model":null,"count":1},"attempt":2,"state":"failed","fault":null,"node":"n1","queued":"2026-12-25T20:40:29.131215141Z","started":"2026-12-25T20:40:29.260891901Z","finished":"2026-12-25T20:40:30.297537645Z","command_seconds":0.721437346,"gpu_seconds":0.807479053,"cache":null},"demand":{"gpu":{"model":null,"count":1},"features":[]},"warm":null,"avoid":["GPU-0"],"offered":"2026-12-25T20:40:29.131215141Z","runners":["GPU-1"],"phase":{"ended":"done"}}','{"tested":{"tree":"14eaaef1fb3362b99aa4b9f9117f28ff5de26950","tests":[{"name":"old","status":{"failed":{"ending":"exit status 1","errors":["error: expected 4, got 5"],"cases":[],"aborted":false,"truncated":false}},"seconds":0.247561428,"reusable":false,"undeclared":null,"command":"env -C \"$PWD\"/build /usr/bin/sh \"$PWD\"/tests/old","log":"test-0.log"},{"name":"shaky","status":{"failed":{"ending":"exit status 1","errors":["error: expected 4, got 5"],"cases":[],"aborted":false,"truncated":false}},"seconds":0.2237886,"reusable":false,"undeclared":null,"command":"env -C \"$PWD\"/build /usr/bin/sh \"$PWD\"/tests/shaky","log":"test-1.log"},{"name":"sly","status":"passed","seconds":0.10555549,"reusable":true,"undeclared":null,"command":"env -C \"$PWD\"/build /usr/bin/sh \"$PWD\"/tests/sly","log":"test-2.log"}],"incomplete":null,"devices":[{"name":"NVIDIA H100","uuid":"GPU-1","sm":90,"memory":1,"driver":"580","healthy":true}],"gpu_seconds":0.807479053,"command_seconds":0.721437346}}');
INSERT INTO "jobs" VALUES('0473e5e43447d946058a40cb5c6e1919','tip',0,'{"run":"tip","report":{"id":"0473e5e43447d946058a40cb5c6e1919","lane":"unit/gpu","kind":"test","baseline":false,"gpu":{"model":null,"count":1},"attempt":1,"state":"failed","fault":null,"node":"n1","queued":"2026-12-25T20:40:30.298795420Z","started":"2026-12-25T20:40:30.420605970Z","finished":"2026-12-25T20:40:31.625552865Z","command_seconds":0.837931621,"gpu_seconds":0.880113191,"cache":null},"demand":{"gpu":{"model":null,"count":1},"features":[]},"warm":null,"avoid":[],"offered":"2026-12-25T20:40:30.298795420Z","runners":["GPU-1"],"phase":{"ended":"done"}}','{"tested":{"tree":"14eaaef1fb3362b99aa4b9f9117f28ff5de26950","tests":[{"name":"old","status":{"failed":{"ending":"exit status 1","errors":["error: expected 4, got 5"],"cases":[],"aborted":false,"truncated":false}},"seconds":0.458971376,"reusable":false,"undeclared":null,"command":"env -C \"$PWD\"/build /usr/bin/sh \"$PWD\"/tests/old","log":"test-0.log"},{"name":"shaky","status":"passed","seconds":0.25530554,"reusable":true,"undeclared":null,"command":"env -C \"$PWD\"/build /usr/bin/sh \"$PWD\"/tests/shaky","log":"test-1.log"}],"incomplete":null,"devices":[{"name":"NVIDIA H100","uuid":"GPU-1","sm":90,"memory":1,"driver":"580","healthy":true}],"gpu_seconds":0.880113191,"command_seconds":0.837931621}}');
INSERT INTO "jobs" VALUES('ac8a959286c4fc0fe2ef8186e3055bcc','judged',0,'{"run":"judged","report":{"id":"ac8a959286c4fc0fe2ef8186e3055bcc","lane":"unit/gpu","kind":"build","baseline":false,"gpu":null,"attempt":1,"state":"passed","fault":null,"node":"n1","queued":"2026-12-25T20:40:31.685927596Z","started":"2026-12-25T20:40:31.766055137Z","finished":"2026-12-25T20:40:32.292932048Z","command_seconds":0.257821581,"gpu_seconds":0.0,"cache":null},"demand":{"gpu":null,"features":[]},"warm":"builds/d1cc240ca937751e127d59e06d9b9313","avoid":[],"offered":"2026-12-25T20:40:31.685927596Z","runners":[],"phase":{"ended":"done"}}','{"built":{"tree":"53eb3f65289609e6011eb2d36655764134cfe365","status":"complete","tests":[{"name":"new","key":"2a2843e2a149c8720a480d60463aac44abce7ece9950702123e9c7f820b7f4b6","built":true,"disabled":false,"group":null},{"name":"old","key":"476692d5316a9ccaee0a9de4f64df0467ed955ae12b032a5eef54c7131647b4c","built":true,"disabled":false,"group":null},{"name":"shaky","key":"9508865b85d2b5960a2bbafde142b0f62a4c05d866efd704337a22176fe7976f","built":true,"disabled":false,"group":null},{"name":"sly","key":"28aba9e35aff487502dedccda2b0b95a9a77cb6227977635d3e4a9d7ae969c59","built":true,"disabled":false,"group":null}],"cache":null,"command_seconds":0.257821581,"log":"build.log"}}');
INSERT INTO "jobs" VALUES('5ea6bbbbb488e4e29c7279884b933045','judged',0,'{"run":"judged","report":{"id":"5ea6bbbbb488e4e29c7279884b933045","lane":"unit/gpu","kind":"test","baseline":false,"gpu":{"model":null,"count":1},"attempt":1,"state":"failed","fault":null,"node":"n1","queued":"2026-12-25T20:40:32.294180095Z","started":"2026-12-25T20:40:32.411757498Z","finished":"2026-12-25T20:40:34.069007762Z","command_seconds":1.05295191,"gpu_seconds":1.099407205,"cache":null},"demand":{"gpu":{"model":null,"count":1},"features":[]},"warm":null,"avoid":[],"offered":"2026-12-25T20:40:32.294180095Z","runners":["GPU-1"],"phase":{"ended":"done"}}','{"tested":{"tree":"53eb3f65289609e6011eb2d36655764134cfe365","tests":[{"name":"new","status":{"failed":{"ending":"exit status 1","errors":["error: expected 4, got 5"],"cases":[],"aborted":false,"truncated":false}},"seconds":0.155587011,"reusable":false,"undeclared":null,"command":"env -C \"$PWD\"/build /usr/bin/sh \"$PWD\"/tests/new","log":"test-0.log"},{"name":"old","status":{"failed":{"ending":"exit status 1","errors":["error: expected 4, got 5"],"cases":[],"aborted":false,"truncated":false}},"seconds":0.212063082,"reusable":false,"undeclared":null,"command":"env -C \"$PWD\"/build /usr/bin/sh \"$PWD\"/tests/old","log":"test-1.log"},{"name":"shaky","status":"passed","seconds":0.252590757,"reusable":true,"undeclared":null,"command":"env -C \"$PWD\"/build /usr/bin/sh \"$PWD\"/tests/shaky","log":"test-2.log"},{"name":"sly","status":{"failed":{"ending":"exit status 1","errors":["error: expected 4, got 5"],"cases":[],"aborted":false,"truncated":false}},"seconds":0.334584082,"reusable":false,"undeclared":null,"command":"env -C \"$PWD\"/build /usr/bin/sh \"$PWD\"/tests/sly","log":"test-3.log"}],"incomplete":null,"devices":[{"name":"NVIDIA H100","uuid":"GPU-1","sm":90,"memory":1,"driver":"580","healthy":true}],"gpu_seconds":1.099407205,"command_seconds":1.05295191}}');
INSERT INTO "jobs" VALUES('f8467954fd3c883ae176d872b58e7d2e','unfinished',0,'{"run":"unfinished","report":{"id":"f8467954fd3c883ae176d872b58e7d2e","lane":"unit/gpu","kind":"build","baseline":false,"gpu":null,"attempt":1,"state":"passed","fault":null,"node":"n1","queued":"2026-12-25T20:40:35.745835930Z","started":"2026-12-25T20:40:36.078553466Z","finished":"2026-12-25T20:40:37.010720888Z","command_seconds":0.529057145,"gpu_seconds":0.0,"cache":null},"demand":{"gpu":null,"features":[]},"warm":"builds/d1cc240ca937751e127d59e06d9b9313","avoid":[],"offered":"2026-12-25T20:40:35.745835930Z","runners":[],"phase":{"ended":"done"}}','{"built":{"tree":"830c7fa6b9bc3cd1ea74bb52a8f3192fa60da501","status":"complete","tests":[{"name":"new","key":"78fc8155fbc3559a70ff6724452b1e8baf12fbc42e95736c1a9496e383ab6c21","built":true,"disabled":false,"group":null},{"name":"old","key":"476692d5316a9ccaee0a9de4f64df0467ed955ae12b032a5eef54c7131647b4c","built":true,"disabled":false,"group":null},{"name":"shaky","key":"9508865b85d2b5960a2bbafde142b0f62a4c05d866efd704337a22176fe7976f","built":true,"disabled":false,"group":null},{"name":"sly","key":"28aba9e35aff487502dedccda2b0b95a9a77cb6227977635d3e4a9d7ae969c59","built":true,"disabled":false,"group":null}],"cache":null,"command_seconds":0.529057145,"log":"build.log"}}');
INSERT INTO "jobs" VALUES('4e98059ea568f76ddfd335bfdff1305a','unfinished',1,'{"run":"unfinished","report":{"id":"4e98059ea568f76ddfd335bfdff1305a","lane":"unit/gpu","kind":"test","baseline":false,"gpu":{"model":null,"count":1},"attempt":1,"state":"queued","fault":null,"node":null,"queued":"2026-12-25T20:40:37.073498569Z","started":null,"finished":null,"command_seconds":0.0,"gpu_seconds":0.0,"cache":null},"demand":{"gpu":{"model":null,"count":1},"features":[]},"warm":null,"avoid":[],"offered":"2026-12-25T20:40:37.073498569Z","runners":["GPU-1"],"phase":{"submitted":"confirmed"}}',NULL);
CREATE TABLE lanes (
    run TEXT NOT NULL REFERENCES runs ON DELETE CASCADE,
    name TEXT NOT NULL,
    setup TEXT NOT NULL,
    tree TEXT NOT NULL,
    owner TEXT NOT NULL,
    proof TEXT NOT NULL,
    UNIQUE (run, name)
) STRICT;
INSERT INTO "lanes" VALUES('tip','unit/gpu','ff5bfe8aa1c5817d6a1fbd54d4e0c82e','14eaaef1fb3362b99aa4b9f9117f28ff5de26950','','{"findings":{"lane":{"name":"unit/gpu","project":"unit","axes":{},"gpu":{"model":null,"count":1},"sanitizer":null,"build_only":false,"advisory":false,"verdict":"incomplete","gaps":[],"excuses":[],"warnings":[],"hardware":[{"model":"NVIDIA H100","driver":"580"}],"tests":{"run":3,"reused":0,"failed":1,"skipped":0,"audited":0},"carried_from":null},"failures":[{"lane":"unit/gpu","subject":{"test":"old"},"class":"unattributed","effect":"fails","waiver":null,"blocking":false,"explanation":"It fails.","ending":"exit status 1","errors":["error: expected 4, got 5"],"cases":[],"log":{"job":"99bc8a1a61481ce85aa3661259ef48e5","name":"test-0.log"},"command":"env -C \"$PWD\"/build /usr/bin/sh \"$PWD\"/tests/old"},{"lane":"unit/gpu","subject":{"test":"shaky"},"class":"flaky","effect":"excused","waiver":null,"blocking":false,"explanation":"It failed and then passed, as it lately did on a landed tree.","ending":"exit status 1","errors":["error: expected 4, got 5"],"cases":[],"log":{"job":"99bc8a1a61481ce85aa3661259ef48e5","name":"test-1.log"},"command":"env -C \"$PWD\"/build /usr/bin/sh \"$PWD\"/tests/shaky"}],"audit_gpu_seconds":0.0,"undeclared":{}},"base":null,"already_failing_blocks":false,"at":"2026-12-25T20:40:31.643467873Z"}');
INSERT INTO "lanes" VALUES('judged','unit/gpu','ff5bfe8aa1c5817d6a1fbd54d4e0c82e','53eb3f65289609e6011eb2d36655764134cfe365','','{"findings":{"lane":{"name":"unit/gpu","project":"unit","axes":{},"gpu":{"model":null,"count":1},"sanitizer":null,"build_only":false,"advisory":false,"verdict":"incomplete","gaps":[],"excuses":[],"warnings":[],"hardware":[{"model":"NVIDIA H100","driver":"580"}],"tests":{"run":4,"reused":0,"failed":3,"skipped":0,"audited":1},"carried_from":null},"failures":[{"lane":"unit/gpu","subject":{"test":"new"},"class":"regression","effect":"fails","waiver":null,"blocking":false,"explanation":"It is new, and it fails.","ending":"exit status 1","errors":["error: expected 4, got 5"],"cases":[],"log":{"job":"5ea6bbbbb488e4e29c7279884b933045","name":"test-0.log"},"command":"env -C \"$PWD\"/build /usr/bin/sh \"$PWD\"/tests/new"},{"lane":"unit/gpu","subject":{"test":"old"},"class":"already_failing","effect":"excused","waiver":null,"blocking":false,"explanation":"It fails in the same way on the target''s tip.","ending":"exit status 1","errors":["error: expected 4, got 5"],"cases":[],"log":{"job":"5ea6bbbbb488e4e29c7279884b933045","name":"test-1.log"},"command":"env -C \"$PWD\"/build /usr/bin/sh \"$PWD\"/tests/old"},{"lane":"unit/gpu","subject":{"test":"sly"},"class":"audit_disagreement","effect":"fails","waiver":null,"blocking":false,"explanation":"It did not pass, though it passed before with what seemed the same inputs. Its passes will not be reused again.","ending":"exit status 1","errors":["error: expected 4, got 5"],"cases":[],"log":{"job":"5ea6bbbbb488e4e29c7279884b933045","name":"test-3.log"},"command":"env -C \"$PWD\"/build /usr/bin/sh \"$PWD\"/tests/sly"}],"audit_gpu_seconds":0.38524774343566337,"undeclared":{}},"base":"14eaaef1fb3362b99aa4b9f9117f28ff5de26950","already_failing_blocks":false,"at":"2026-12-25T20:40:35.207305446Z"}');
CREATE TABLE leases (
    run TEXT NOT NULL REFERENCES runs ON DELETE CASCADE,
    folder TEXT NOT NULL,
    PRIMARY KEY (run, folder)
) STRICT;
INSERT INTO "leases" VALUES('unfinished','builds/d1cc240ca937751e127d59e06d9b9313');
INSERT INTO "leases" VALUES('unfinished','snapshots/f8467954fd3c883ae176d872b58e7d2e');
CREATE TABLE passes (
    key TEXT NOT NULL,
    owner TEXT NOT NULL,
    hardware TEXT NOT NULL,
    at TEXT NOT NULL,
    PRIMARY KEY (key, owner, hardware)
) STRICT, WITHOUT ROWID;
INSERT INTO "passes" VALUES('84382bac7f30f3de2d21e8c0ba415023','','[{"model":"NVIDIA H100","driver":"580"}]','2026-12-25 20:40:35.207305446+00:00');
INSERT INTO "passes" VALUES('e92b4d23ff3d04656d1eb130d5fcd012','','[{"model":"NVIDIA H100","driver":"580"}]','2026-12-25 20:40:30.298795420+00:00');
CREATE TABLE quarantine (
    runner TEXT PRIMARY KEY,
    reason TEXT NOT NULL,
    since TEXT NOT NULL,
    checked TEXT
) STRICT;
INSERT INTO "quarantine" VALUES('GPU-0','device GPU-0 is unhealthy: a kernel gave a wrong answer','2026-12-25 20:40:29.131215141+00:00',NULL);
CREATE TABLE reuse_bans (
    repository TEXT NOT NULL,
    test TEXT NOT NULL,
    owner TEXT NOT NULL,
    at TEXT NOT NULL,
    PRIMARY KEY (repository, test, owner)
) STRICT;
INSERT INTO "reuse_bans" VALUES('example/project','sly','','2026-12-25 20:40:35.207305446+00:00');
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
INSERT INTO "runs" VALUES('tip','d1560ecaae7677f93b2801d45d2a24cb','example/project','rel','"tip"','2026-12-25 20:40:27.584308842+00:00','2026-12-25 20:40:27.618274879+00:00','2026-12-25 20:40:31.643467873+00:00',0,'{"queued":false,"jobs_done":3,"jobs_total":4,"lanes_done":0,"lanes_total":1,"first_regression":null}','[]','{"id":"tip","repository":"example/project","branch":"rel","plan":{"lanes":[{"name":"unit/gpu","project":"unit","axes":{},"suite":{"environment":{},"network":false,"sccache":false,"inputs":{},"tests_per_device":1,"time_limits":{"configure":"15m","build":"4h","test":"25m"}},"build":"a62dc4003f40b02c624a2c3092dcbf9b","gpu":{"model":null,"count":1},"features":[],"launcher":[],"build_only":false,"advisory":false,"sanitizer":null}],"projects":[{"project":"unit","depth":"full","reason":{"kind":"everything"}}],"nothing_to_verify":false,"required_checks":[],"rules":{"already_failing_blocks":false,"reuse":true,"reuse_expiry":"7days","audit_share":0.0,"flaky_window":"14days","shard_time":"5m"},"digest":"e10334976c032481b0da4ec4c0febf0d"},"head":{"repository":"/scratch/.git/","commit":"710be7edccdc32bcd737bd5d7590ced644a859bd","tree":"14eaaef1fb3362b99aa4b9f9117f28ff5de26950"},"base":null,"trust":"trusted","purpose":"tip","reuse":true,"waivers":[],"change":null,"previous":null,"seed":0}','{"run":"tip","verdict":"fail","reasons":["unit/gpu: old: It fails."],"scope":{"policy":"e10334976c032481b0da4ec4c0febf0d","lanes":["unit/gpu"],"nothing_to_verify":false},"head":{"commit":"710be7edccdc32bcd737bd5d7590ced644a859bd","tree":"14eaaef1fb3362b99aa4b9f9117f28ff5de26950"},"base":null,"cancelled":false,"lanes":[{"name":"unit/gpu","project":"unit","axes":{},"gpu":{"model":null,"count":1},"sanitizer":null,"build_only":false,"advisory":false,"verdict":"fail","gaps":[],"excuses":[],"warnings":[],"hardware":[{"model":"NVIDIA H100","driver":"580"}],"tests":{"run":3,"reused":0,"failed":1,"skipped":0,"audited":0},"carried_from":null}],"failures":[{"lane":"unit/gpu","subject":{"test":"old"},"class":"unattributed","effect":"fails","waiver":null,"blocking":true,"explanation":"It fails.","ending":"exit status 1","errors":["error: expected 4, got 5"],"cases":[],"log":{"job":"99bc8a1a61481ce85aa3661259ef48e5","name":"test-0.log"},"command":"env -C \"$PWD\"/build /usr/bin/sh \"$PWD\"/tests/old"},{"lane":"unit/gpu","subject":{"test":"shaky"},"class":"flaky","effect":"excused","waiver":null,"blocking":false,"explanation":"It failed and then passed, as it lately did on a landed tree.","ending":"exit status 1","errors":["error: expected 4, got 5"],"cases":[],"log":{"job":"99bc8a1a61481ce85aa3661259ef48e5","name":"test-1.log"},"command":"env -C \"$PWD\"/build /usr/bin/sh \"$PWD\"/tests/shaky"},{"lane":"unit/gpu","subject":"job","class":"infrastructure","effect":"excused","waiver":null,"blocking":false,"explanation":"Attempt 1 on vm says nothing about the code.","ending":"","errors":["device GPU-0 is unhealthy: a kernel gave a wrong answer"],"cases":[],"log":null,"command":null}],"waivers":[],"tests":{"run":3,"reused":0,"failed":1,"skipped":0,"audited":0},"gpu_seconds":1.687592244,"baseline_gpu_seconds":0.0,"audit_gpu_seconds":0.0,"jobs":[{"id":"7a9326099a71785d73d7421c0bf160d3","lane":"unit/gpu","kind":"build","baseline":false,"gpu":null,"attempt":1,"state":"passed","fault":null,"node":"n1","queued":"2026-12-25T20:40:27.618274879Z","started":"2026-12-25T20:40:27.731903186Z","finished":"2026-12-25T20:40:28.773666774Z","command_seconds":0.503059218,"gpu_seconds":0.0,"cache":null},{"id":"f044ebebaa7232fd7d1be1c3276fd1ec","lane":"unit/gpu","kind":"test","baseline":false,"gpu":{"model":null,"count":1},"attempt":1,"state":"faulted","fault":"device GPU-0 is unhealthy: a kernel gave a wrong answer","node":"n1","queued":"2026-12-25T20:40:28.805493255Z","started":"2026-12-25T20:40:28.901808951Z","finished":"2026-12-25T20:40:29.082307513Z","command_seconds":0.0,"gpu_seconds":0.0,"cache":null},{"id":"99bc8a1a61481ce85aa3661259ef48e5","lane":"unit/gpu","kind":"test","baseline":false,"gpu":{"model":null,"count":1},"attempt":2,"state":"failed","fault":null,"node":"n1","queued":"2026-12-25T20:40:29.131215141Z","started":"2026-12-25T20:40:29.260891901Z","finished":"2026-12-25T20:40:30.297537645Z","command_seconds":0.721437346,"gpu_seconds":0.807479053,"cache":null},{"id":"0473e5e43447d946058a40cb5c6e1919","lane":"unit/gpu","kind":"test","baseline":false,"gpu":{"model":null,"count":1},"attempt":1,"state":"failed","fault":null,"node":"n1","queued":"2026-12-25T20:40:30.298795420Z","started":"2026-12-25T20:40:30.420605970Z","finished":"2026-12-25T20:40:31.625552865Z","command_seconds":0.837931621,"gpu_seconds":0.880113191,"cache":null}],"cache":null,"warnings":[],"started":"2026-12-25T20:40:27.618274879Z","finished":"2026-12-25T20:40:31.643467873Z"}');
INSERT INTO "runs" VALUES('judged','545cbc4fadc3d525e5468ee9cdd0a37c','example/project','rel','"backport"','2026-12-25 20:40:31.683961213+00:00','2026-12-25 20:40:31.685927596+00:00','2026-12-25 20:40:35.207305446+00:00',0,'{"queued":false,"jobs_done":1,"jobs_total":2,"lanes_done":0,"lanes_total":1,"first_regression":{"lane":"unit/gpu","name":"sly","errors":["error: expected 4, got 5"]}}','[{"test":"new","by":"owner","reason":"understood"}]','{"id":"judged","repository":"example/project","branch":"rel","plan":{"lanes":[{"name":"unit/gpu","project":"unit","axes":{},"suite":{"environment":{},"network":false,"sccache":false,"inputs":{},"tests_per_device":1,"time_limits":{"configure":"15m","build":"4h","test":"25m"}},"build":"a62dc4003f40b02c624a2c3092dcbf9b","gpu":{"model":null,"count":1},"features":[],"launcher":[],"build_only":false,"advisory":false,"sanitizer":null}],"projects":[{"project":"unit","depth":"full","reason":{"kind":"everything"}}],"nothing_to_verify":false,"required_checks":[],"rules":{"already_failing_blocks":false,"reuse":true,"reuse_expiry":"7days","audit_share":1.0,"flaky_window":"14days","shard_time":"5m"},"digest":"2f6d33ac84419214b4d866147f5e34c2"},"head":{"repository":"/scratch/.git/","commit":"2fdc6d7f3deddcac5c02f10b79a72a10a596fea0","tree":"53eb3f65289609e6011eb2d36655764134cfe365"},"base":{"repository":"/scratch/.git/","commit":"710be7edccdc32bcd737bd5d7590ced644a859bd","tree":"14eaaef1fb3362b99aa4b9f9117f28ff5de26950"},"trust":"trusted","purpose":"backport","reuse":true,"waivers":[{"test":"new","by":"owner","reason":"understood"}],"change":null,"previous":null,"seed":0}','{"run":"judged","verdict":"fail","reasons":["unit/gpu: sly: It did not pass, though it passed before with what seemed the same inputs. Its passes will not be reused again."],"scope":{"policy":"2f6d33ac84419214b4d866147f5e34c2","lanes":["unit/gpu"],"nothing_to_verify":false},"head":{"commit":"2fdc6d7f3deddcac5c02f10b79a72a10a596fea0","tree":"53eb3f65289609e6011eb2d36655764134cfe365"},"base":{"commit":"710be7edccdc32bcd737bd5d7590ced644a859bd","tree":"14eaaef1fb3362b99aa4b9f9117f28ff5de26950"},"cancelled":false,"lanes":[{"name":"unit/gpu","project":"unit","axes":{},"gpu":{"model":null,"count":1},"sanitizer":null,"build_only":false,"advisory":false,"verdict":"fail","gaps":[],"excuses":[],"warnings":[],"hardware":[{"model":"NVIDIA H100","driver":"580"}],"tests":{"run":4,"reused":0,"failed":3,"skipped":0,"audited":1},"carried_from":null}],"failures":[{"lane":"unit/gpu","subject":{"test":"new"},"class":"regression","effect":"fails","waiver":{"test":"new","by":"owner","reason":"understood"},"blocking":false,"explanation":"It is new, and it fails.","ending":"exit status 1","errors":["error: expected 4, got 5"],"cases":[],"log":{"job":"5ea6bbbbb488e4e29c7279884b933045","name":"test-0.log"},"command":"env -C \"$PWD\"/build /usr/bin/sh \"$PWD\"/tests/new"},{"lane":"unit/gpu","subject":{"test":"old"},"class":"already_failing","effect":"excused","waiver":null,"blocking":false,"explanation":"It fails in the same way on the target''s tip.","ending":"exit status 1","errors":["error: expected 4, got 5"],"cases":[],"log":{"job":"5ea6bbbbb488e4e29c7279884b933045","name":"test-1.log"},"command":"env -C \"$PWD\"/build /usr/bin/sh \"$PWD\"/tests/old"},{"lane":"unit/gpu","subject":{"test":"sly"},"class":"audit_disagreement","effect":"fails","waiver":null,"blocking":true,"explanation":"It did not pass, though it passed before with what seemed the same inputs. Its passes will not be reused again.","ending":"exit status 1","errors":["error: expected 4, got 5"],"cases":[],"log":{"job":"5ea6bbbbb488e4e29c7279884b933045","name":"test-3.log"},"command":"env -C \"$PWD\"/build /usr/bin/sh \"$PWD\"/tests/sly"}],"waivers":[{"test":"new","by":"owner","reason":"understood"}],"tests":{"run":4,"reused":0,"failed":3,"skipped":0,"audited":1},"gpu_seconds":1.099407205,"baseline_gpu_seconds":0.0,"audit_gpu_seconds":0.38524774343566337,"jobs":[{"id":"ac8a959286c4fc0fe2ef8186e3055bcc","lane":"unit/gpu","kind":"build","baseline":false,"gpu":null,"attempt":1,"state":"passed","fault":null,"node":"n1","queued":"2026-12-25T20:40:31.685927596Z","started":"2026-12-25T20:40:31.766055137Z","finished":"2026-12-25T20:40:32.292932048Z","command_seconds":0.257821581,"gpu_seconds":0.0,"cache":null},{"id":"5ea6bbbbb488e4e29c7279884b933045","lane":"unit/gpu","kind":"test","baseline":false,"gpu":{"model":null,"count":1},"attempt":1,"state":"failed","fault":null,"node":"n1","queued":"2026-12-25T20:40:32.294180095Z","started":"2026-12-25T20:40:32.411757498Z","finished":"2026-12-25T20:40:34.069007762Z","command_seconds":1.05295191,"gpu_seconds":1.099407205,"cache":null}],"cache":null,"warnings":[],"started":"2026-12-25T20:40:31.685927596Z","finished":"2026-12-25T20:40:35.207305446Z"}');
INSERT INTO "runs" VALUES('unfinished','d06b48ec42d786e948ef25ab445d9a61','example/project','rel','"backport"','2026-12-25 20:40:35.654873087+00:00','2026-12-25 20:40:35.745835930+00:00',NULL,0,'{"queued":false,"jobs_done":1,"jobs_total":2,"lanes_done":0,"lanes_total":1,"first_regression":null}','[]','{"id":"unfinished","repository":"example/project","branch":"rel","plan":{"lanes":[{"name":"unit/gpu","project":"unit","axes":{},"suite":{"environment":{},"network":false,"sccache":false,"inputs":{},"tests_per_device":1,"time_limits":{"configure":"15m","build":"4h","test":"25m"}},"build":"a62dc4003f40b02c624a2c3092dcbf9b","gpu":{"model":null,"count":1},"features":[],"launcher":[],"build_only":false,"advisory":false,"sanitizer":null}],"projects":[{"project":"unit","depth":"full","reason":{"kind":"everything"}}],"nothing_to_verify":false,"required_checks":[],"rules":{"already_failing_blocks":false,"reuse":true,"reuse_expiry":"7days","audit_share":1.0,"flaky_window":"14days","shard_time":"5m"},"digest":"2f6d33ac84419214b4d866147f5e34c2"},"head":{"repository":"/scratch/.git/","commit":"0e682a29e37ac8bd455a9c0816e3be48546a76d8","tree":"830c7fa6b9bc3cd1ea74bb52a8f3192fa60da501"},"base":{"repository":"/scratch/.git/","commit":"710be7edccdc32bcd737bd5d7590ced644a859bd","tree":"14eaaef1fb3362b99aa4b9f9117f28ff5de26950"},"trust":{"approved":{"owner":"7"}},"purpose":"backport","reuse":true,"waivers":[],"change":null,"previous":null,"seed":0}',NULL);
CREATE TABLE spoiled_keys (
    key TEXT NOT NULL,
    owner TEXT NOT NULL,
    at TEXT NOT NULL,
    PRIMARY KEY (key, owner)
) STRICT, WITHOUT ROWID;
INSERT INTO "spoiled_keys" VALUES('17163ad60a924cea555cfb59efdbea8e','','2026-12-25 20:40:35.207305446+00:00');
INSERT INTO "spoiled_keys" VALUES('84382bac7f30f3de2d21e8c0ba415023','','2026-12-25 20:40:30.298795420+00:00');
INSERT INTO "spoiled_keys" VALUES('c6bfed7f8af6ef44f71f4f252ac191db','','2026-12-25 20:40:35.207305446+00:00');
INSERT INTO "spoiled_keys" VALUES('e92b4d23ff3d04656d1eb130d5fcd012','','2026-12-25 20:40:35.207305446+00:00');
CREATE TABLE woken_lanes (
    run TEXT NOT NULL REFERENCES runs ON DELETE CASCADE,
    lane TEXT NOT NULL,
    PRIMARY KEY (run, lane)
) STRICT;
CREATE INDEX runs_by_finish ON runs (finished);
CREATE INDEX jobs_by_run ON jobs (run);
CREATE INDEX live_jobs ON jobs (live) WHERE live;
CREATE INDEX lanes_by_tree ON lanes (setup, tree);
CREATE INDEX builds_by_job ON builds (job);
COMMIT;
