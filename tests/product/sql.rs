//! `query` and `execute` on SQLite.

mod shared;

use serde_json::json;

use self::shared::Shop;
use crate::support::assert_has;

#[test]
fn values_are_bound() {
    shared::values_are_bound(&Shop::new(None));
}

#[test]
fn a_list_is_one_transaction() {
    shared::a_list_is_one_transaction(&Shop::new(None));
}

#[test]
fn a_query_changes_nothing() {
    let shop = Shop::new(None);
    let own = [
        "attach 'other.db' as other",
        "pragma journal_mode = wal",
        "vacuum into 'other.db'",
        "create temp table t (x)",
    ];
    shared::a_query_changes_nothing(&shop, &own);
    assert!(!shop.project.path().join("other.db").exists());
    assert_has(&shop.query(r#"select \"nmae\" from customers"#).error("VALIDATION_ERROR"), "no such column");
    std::fs::remove_file(shop.project.path().join("shop.db")).unwrap();
    assert_has(&shop.query("select 1").error("CONFIGURATION_ERROR"), "shop.db");
    assert!(!shop.project.path().join("shop.db").exists());
}

#[test]
fn limits_and_misfits_are_named() {
    shared::limits_and_misfits_are_named(&Shop::new(None), "printf('%1000000s', '')");
}

#[test]
fn a_lock_types_statements_offline() {
    shared::a_lock_types_statements_offline(&Shop::new(None));
}

#[test]
fn nullability_is_sound() {
    let shop = Shop::new(None);
    shared::nullability_is_sound(&shop);
    shop.execute(r#"["create table a (id integer primary key)", "create table b (id text primary key)"]"#).with_code(0);
    shop.assert_nullable(&[("select a.id, b.id as b from a, b", "!?"), ("select id, count(*) as n from a", "?!")]);
}

#[test]
fn an_agent_reads_and_cannot_write() {
    shared::an_agent_reads_and_cannot_write(&Shop::new(None));
}

#[test]
fn each_type_comes_back_as_it_went_in() {
    let shop = Shop::new(None);
    let table = "create table t (at datetime, ok boolean, doc json, bytes blob, price decimal(9, 2), x real)";
    shop.execute(&format!("\"{table}\"")).with_code(0);
    shop.write(
        r#"flow main(at: time = "2026-03-01T09:30:00.000001+01:00") -> json {
          node add: shop.execute {
            sql: "insert into t values ({{ at }}, {{ true }}, {{ { a: [1, null] } }}, base64({{ "AP8=" }}), {{ 19.99 }}, {{ 0.1 }})"
          }
          node read: shop.query { sql: "select * from t where julianday(at) = julianday({{ at }}) and 2 in (select value from json_each({{ [1, 2] }}))" }
          add -> read
          output: read.rows
        }"#,
    );
    shop.flow(&["lock"]).with_code(0);
    let row = json!({
        "at": "2026-03-01T08:30:00.000001Z", "ok": true, "doc": { "a": [1, null] }, "bytes": "AP8=", "price": "19.99", "x": 0.1
    });
    assert_eq!(shop.flow(&["run", "main.flow"]).output(), json!([row]));
}

#[test]
fn a_time_is_not_compared_as_text() {
    let shop = Shop::new(None);
    shop.execute(r#"["create table t (n int, due datetime)", "insert into t values (1, '2026-03-01T08:00:00Z')"]"#)
        .with_code(0);
    let source = |sql: &str| {
        let node = format!(r#"node n: shop.execute {{ sql: "{sql}" }}"#);
        let inputs = r#"at: time = "2026-03-01T09:00:00Z", maybe: time?"#;
        format!("flow main({inputs}) -> json {{\n{node}\noutput: n.rows\n}}")
    };
    for sql in [
        "select n from t where due < {{ at }}",
        "select n from t where t.due != {{ maybe }}",
        "select n from t where {{ at }} >= t.due",
        "select n from t where due < datetime({{ at }})",
        "select n from t where due not between date('now') and {{ at }}",
        "select n from t where {{ at }} between due and due",
        "update t set n = 2 where due = {{ at }}",
    ] {
        shop.write(&source(sql));
        let ended = shop.flow(&["check"]).with_code(1);
        assert_has(&(ended.stdout + &ended.stderr), "`julianday(due)`");
    }
    let sql = "update t set due = {{ at }}, n = 2, due = {{ at }} \
               where {{ maybe }} is null and julianday(due) < julianday({{ at }}) returning n";
    assert_eq!(shop.run(&source(sql)).output(), json!([{ "n": 2 }]));
}

#[test]
fn a_test_mocks_or_records_statements_and_writes_nothing() {
    let shop = Shop::new(None);
    let source = r#"flow main(id: int) -> int {
      node q: shop.query<{ cents: int }> { sql: "select cents from orders where id = {{ id }}" }
      node wipe: shop.execute { sql: "delete from orders where id = {{ id }}" }
      output: sum([row.cents for row in q.rows]) + wipe.count
    }
    test "mocked": main {
      input: { id: 1 }
      mock shop.query: { rows: [{ cents: 5 }] }
      mock wipe: { count: 1 }
      expect output == 6
      expect callsOf(q)[0].values == [1]
    }
    test "recorded": main {
      input: { id: 1 }
      mock shop.execute: { count: 2 }
      expect output == 252
    }"#;
    shop.write(&source.replace("mock shop.execute: { count: 2 }", ""));
    let refused = shop.flow(&["test", "--record"]).with_code(1);
    assert_has(&(refused.stdout + &refused.stderr), "would run an `execute`");
    shop.write(source);
    shop.flow(&["test", "--record"]).with_code(0);
    std::fs::remove_file(shop.project.path().join("shop.db")).unwrap();
    shop.flow(&["test"]).with_code(0);
}

#[test]
fn resuming_repeats_a_query_that_did_not_fit_and_no_write() {
    let shop = Shop::new(None);
    shop.write(
        r#"flow main() -> json {
          node add: shop.execute { sql: "update orders set cents = cents + 1 where id = 1" }
          node q: shop.query<{ cents: int, note: string }> { sql: "select cents, note from orders where id = 1" }
          add -> q
          output: q.rows
        }"#,
    );
    shop.flow(&["run", "main.flow", "--id", "one"]).error("VALIDATION_ERROR");
    let db = rusqlite::Connection::open(shop.project.path().join("shop.db")).unwrap();
    db.execute_batch("update orders set note = 'late'").unwrap();
    assert_eq!(shop.flow(&["resume", "one"]).output(), json!([{ "cents": 251, "note": "late" }]));
}

#[test]
fn a_string_in_a_json_column_stays_a_string() {
    let shop = Shop::new(None);
    shop.execute(r#""create table t (a json, b json, c json, d text)""#).with_code(0);
    let source = r#"flow main(text: string = "123") -> json {
      node add: shop.execute { sql: "insert into t values ({{ text }}, {{ true }}, json({{ text }}), {{ text }})" }
      node read: shop.query { sql: "select * from t where a = {{ text }}" }
      add -> read
      output: read.rows
    }"#;
    assert_eq!(shop.run(source).output(), json!([{ "a": "123", "b": true, "c": 123, "d": "123" }]));
}

#[test]
fn a_token_in_a_column_stays_out_of_a_recording() {
    const TOKEN: &str = "tok-0123456789abcdefghij";
    let shop = Shop::new(None);
    let insert = format!("insert into logins values ('Ann', '{TOKEN}')");
    shop.execute(&format!(r#"["create table logins (name text, access_token text)", "{insert}"]"#)).with_code(0);
    shop.write(
        r#"flow main() -> string {
          node q: shop.query<{ name: string, access_token: string }> { sql: "select * from logins" }
          output: join([row.name for row in q.rows], ",")
        }
        test "recorded": main {
          expect output == "Ann"
        }"#,
    );
    shop.flow(&["test", "--record"]).with_code(0);
    let recording = shop.project.read("main.recording.json");
    assert!(recording.contains("hidden-token-1") && !recording.contains(TOKEN), "{recording}");
    std::fs::remove_file(shop.project.path().join("shop.db")).unwrap();
    shop.flow(&["test"]).with_code(0);
}

#[test]
fn a_field_of_a_row_that_is_not_locked_names_the_command() {
    let shop = Shop::new(None);
    shop.write(
        r#"flow main() -> json {
          node q: shop.query { sql: "select cents from orders" }
          output: [row.cents for row in q.rows]
        }"#,
    );
    let ended = shop.flow(&["check"]).with_code(1);
    assert_has(&(ended.stdout + &ended.stderr), "Run `flow lock`");
    shop.flow(&["lock"]).with_code(0);
    shop.flow(&["check"]).with_code(0);
}
