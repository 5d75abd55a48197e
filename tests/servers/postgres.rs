//! What is particular to PostgreSQL: its locks, its planner and its `sslmode`.

use std::io::{BufRead, BufReader, Write};
use std::process::{Command, Stdio};

use serde_json::json;

use crate::address;
use crate::server::{Reply, Server};
use crate::support::{FLOW, Process, Project, assert_has, wait_until};

const MEMORIES: &str = r#"
resource db: postgres { url: secret("DATABASE") }
resource chat: session { store <- db, agentId: "a", key: "k" }

flow note(collection: string) -> int {
  resource notes: semanticMemory { ai <- ai, store <- db, collection: collection }
  node save: notes.store { text: "A note" }, node find: notes.search { query: "note" }
  save -> find
  output: find.count
}

flow fill(turns: int) {
  node all: chat.append { messages: [{ role: "user", content: "Turn {{ n }}" } for n in range(turns)] }
}

flow main() -> int { node past: chat.recall {}, output: past.turns }"#;

fn embedder() -> Server {
    Server::start(|_| Reply::json(json!({ "data": [{ "index": 0, "embedding": [0.6, 0.8] }] })))
}

fn start(project: &Project, url: &str, arguments: &[&str]) -> Process {
    Process::start(project.command(FLOW).env("DATABASE", url).args(["run", "main.flow"]).args(arguments))
}

pub fn sql(url: &str, statement: &str) -> String {
    let mut psql = Command::new("psql");
    Process::start(psql.args(["-XAtq", url, "-c", statement])).wait().with_code(0).stdout.trim().to_owned()
}

/// Gives its URL. No other test's locks or counts show in it.
pub fn new_database(name: &str) -> String {
    let url = address("POSTGRES_URL");
    sql(&url, &format!("CREATE DATABASE {name}"));
    format!("{}/{name}", url.rsplit_once('/').unwrap().0)
}

#[test]
fn a_new_collection_holds_nobody_up_and_gets_its_index() {
    let (model, url) = (embedder(), new_database("building"));
    let project = model.project(MEMORIES);
    let note = |collection: &str| start(&project, &url, &["--flow", "note", "--set", collection]);
    assert_eq!(note("collection=first").wait().output(), 1);

    // Another writer's open transaction makes the build last as long as the test likes.
    let mut psql = Command::new("psql");
    let mut writer = Process::start(psql.args(["-XAtq", &url]).stdin(Stdio::piped()));
    let mut typed = writer.child().stdin.take().unwrap();
    writeln!(typed, "BEGIN; LOCK flow_entries IN ROW EXCLUSIVE MODE; SELECT 1;").unwrap();
    BufReader::new(writer.child().stdout.as_mut().unwrap()).read_line(&mut String::new()).unwrap();
    let second = note("collection=second");
    let waiting =
        "SELECT mode FROM pg_locks JOIN pg_stat_activity USING (pid) WHERE NOT granted AND datname = 'building'";
    wait_until(|| !sql(&url, waiting).is_empty());
    assert_ne!(sql(&url, waiting), "AccessExclusiveLock");
    assert_eq!(second.wait().output(), 1);
    start(&project, &url, &["--flow", "fill", "--set", "turns=1"]).wait().with_code(0);

    // A build that is cut short leaves an index that is not valid.
    let builds = "FROM pg_stat_progress_create_index WHERE datname = 'building'";
    assert_eq!(sql(&url, &format!("SELECT pg_cancel_backend(pid) {builds}")), "t");
    wait_until(|| sql(&url, &format!("SELECT count(*) {builds}")) == "0");
    drop(typed);
    writer.wait().with_code(0);
    let indexes = "SELECT string_agg(indisvalid::text, ' ' ORDER BY indisvalid) FROM pg_index WHERE indpred IS NOT NULL AND indrelid = 'flow_entries'::regclass";
    assert_eq!(sql(&url, indexes), "false true");
    wait_until(|| note("collection=second").wait().code == Some(0) && sql(&url, indexes) == "true true");
}

#[test]
fn a_long_session_is_recalled_from_its_latest_rows() {
    let (model, url) = (embedder(), new_database("recalling"));
    let project = model.project(MEMORIES);
    start(&project, &url, &["--flow", "fill", "--set", "turns=0"]).wait().with_code(0);
    sql(&url, "ALTER TABLE flow_entries SET (autovacuum_enabled = off)");
    start(&project, &url, &["--flow", "fill", "--set", "turns=10000"]).wait().with_code(0);
    // A connection reports its counts as it closes.
    let rows_read = || {
        let open = "SELECT count(*) FROM pg_stat_activity WHERE datname = 'recalling' AND application_name = 'flow'";
        wait_until(|| sql(&url, open) == "0");
        let count = "SELECT seq_tup_read + idx_tup_fetch FROM pg_stat_user_tables WHERE relname = 'flow_entries'";
        sql(&url, count).parse::<u64>().unwrap()
    };
    for statistics in ["SELECT 'none'", "ANALYZE"] {
        sql(&url, statistics);
        let before = rows_read();
        assert_eq!(start(&project, &url, &[]).wait().output(), 10_000);
        let read = rows_read() - before;
        assert!((20..100).contains(&read), "{read} rows after {statistics}");
    }
}

#[test]
fn each_sslmode_verifies_what_libpq_does() {
    let project = embedder().project(MEMORIES);
    let (url, root) = (address("POSTGRES_URL"), address("TLS_ROOT"));
    let mut openssl = project.command("openssl");
    openssl.args("req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=other".split(' '));
    Process::start(openssl.args(["-keyout", "other.key", "-out", "other.pem"])).wait().with_code(0);
    // The same server under a name that its certificate lacks. With `hostaddr`, no name is looked up.
    let misnamed = url.replace("@127.0.0.1", "@misnamed.invalid") + "?hostaddr=127.0.0.1&";
    let named = url + "?";
    for (url, settings, refusal) in [
        (&misnamed, "sslmode=require".to_owned(), None),
        (&misnamed, "sslmode=prefer".to_owned(), None),
        (&misnamed, format!("sslmode=require&sslrootcert={root}"), None),
        (&misnamed, format!("sslmode=verify-ca&sslrootcert={root}"), None),
        (&named, format!("sslmode=verify-full&sslrootcert={root}"), None),
        (&named, "sslmode=require&sslrootcert=other.pem".to_owned(), Some("UnknownIssuer")),
        (&named, "sslmode=verify-ca&sslrootcert=other.pem".to_owned(), Some("UnknownIssuer")),
        (&named, "sslmode=require&sslrootcert=system".to_owned(), Some("UnknownIssuer")),
        (&misnamed, format!("sslmode=verify-full&sslrootcert={root}"), Some("not valid for name")),
        (&misnamed, "connect_timeout=10".to_owned(), Some("UnknownIssuer")),
    ] {
        let ended = start(&project, &format!("{url}{settings}"), &[]).wait();
        match refusal {
            None => assert_eq!(ended.code, Some(0), "{settings}: {ended:?}"),
            Some(words) => assert_has(&ended.error("CONFIGURATION_ERROR"), words),
        }
    }
}
