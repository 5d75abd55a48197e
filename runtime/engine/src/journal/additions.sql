-- What has been added to format 1. A Flow that knows only schema.sql can still read and write such a journal, so that
-- an old and a new server can share it during an upgrade. That Flow inserts by position into every table but `runs`.

-- A log from before turns of pure work replays only without them.
ALTER TABLE runs ADD COLUMN takes_turns INTEGER NOT NULL DEFAULT 0;
-- Once its log has begun anew: a JSON list of when it failed and when it was resumed.
ALTER TABLE runs ADD COLUMN breaks TEXT;
-- How many servers in a row have died with it at work.
ALTER TABLE runs ADD COLUMN crashes INTEGER NOT NULL DEFAULT 0;

-- When each outcome from an earlier log of the same run first came.
CREATE TABLE first_times (
  run INTEGER NOT NULL,
  fingerprint BLOB NOT NULL,
  first_at INTEGER NOT NULL,
  PRIMARY KEY (run, fingerprint)
) WITHOUT ROWID;

-- Paid calls from before a failed run was resumed, which its log does not hold.
CREATE TABLE earlier_calls (
  run INTEGER NOT NULL,
  fingerprint BLOB, -- unless the run failed on it
  scope TEXT NOT NULL,
  model TEXT NOT NULL,
  started INTEGER NOT NULL,
  ended INTEGER NOT NULL,
  usage TEXT NOT NULL,
  cost_usd REAL
);
CREATE INDEX earlier_calls_of_runs ON earlier_calls (run, fingerprint);

-- The requests whose verdicts their run may not have read. The trigger fills it, whichever Flow decides.
CREATE TABLE unread (
  run INTEGER NOT NULL,
  id TEXT NOT NULL,
  PRIMARY KEY (run, id)
) WITHOUT ROWID;
CREATE TRIGGER settled AFTER UPDATE OF verdict ON approvals BEGIN
  INSERT OR IGNORE INTO unread VALUES (new.run, new.id);
END;
CREATE INDEX open_approvals ON approvals (run) WHERE verdict IS NULL;
