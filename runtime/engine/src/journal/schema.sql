-- Format 1 of the journal. Times are Unix milliseconds.

-- Programs, inputs, results and large outcomes, each stored once.
CREATE TABLE blobs (
  id INTEGER PRIMARY KEY,
  sha256 BLOB NOT NULL UNIQUE,
  json TEXT NOT NULL
);

CREATE TABLE runs (
  num INTEGER PRIMARY KEY AUTOINCREMENT,
  id TEXT NOT NULL UNIQUE,
  flow TEXT NOT NULL,
  source TEXT NOT NULL,
  program INTEGER NOT NULL, -- a blob
  input INTEGER NOT NULL, -- a blob
  seed TEXT NOT NULL,
  machine INTEGER NOT NULL, -- the version that wrote the log
  log_started INTEGER NOT NULL,
  created INTEGER NOT NULL,
  updated INTEGER NOT NULL,
  status TEXT NOT NULL,
  owner TEXT, -- names a lock file
  nudged INTEGER NOT NULL DEFAULT 0, -- there is a decision or a cancellation for the owner to read
  result INTEGER, -- a blob
  tokens INTEGER,
  cost_usd REAL
);
CREATE INDEX nudged_runs ON runs (owner) WHERE nudged;

-- Each run's log: the outcomes of its commands, in the order in which the machine took them.
CREATE TABLE entries (
  run INTEGER NOT NULL,
  seq INTEGER NOT NULL,
  command INTEGER NOT NULL,
  key TEXT NOT NULL,
  node TEXT NOT NULL,
  fingerprint BLOB, -- of the key and the request; a timer has none
  at INTEGER NOT NULL,
  running_ms INTEGER NOT NULL,
  outcome TEXT, -- or else in a blob
  blob INTEGER,
  PRIMARY KEY (run, seq)
) WITHOUT ROWID;

-- Outcomes from an earlier log, which answer any command with the same fingerprint.
CREATE TABLE seeds (
  run INTEGER NOT NULL,
  fingerprint BLOB NOT NULL,
  seq INTEGER NOT NULL,
  node TEXT NOT NULL,
  outcome TEXT,
  blob INTEGER,
  PRIMARY KEY (run, fingerprint)
) WITHOUT ROWID;

CREATE TABLE approvals (
  run INTEGER NOT NULL,
  id TEXT NOT NULL,
  node TEXT NOT NULL,
  message TEXT NOT NULL,
  details TEXT NOT NULL,
  deadline INTEGER NOT NULL,
  verdict TEXT,
  settled INTEGER,
  UNIQUE (run, id)
);

-- Which files of the file store each run holds.
CREATE TABLE files (
  id TEXT NOT NULL,
  name TEXT NOT NULL,
  run INTEGER NOT NULL,
  PRIMARY KEY (id, name, run)
) WITHOUT ROWID;
CREATE INDEX files_of_runs ON files (run);
