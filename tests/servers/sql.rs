//! `query` and `execute` on PostgreSQL.

#[path = "../product/sql/shared.rs"]
mod shared;

use serde_json::json;

use self::shared::Shop;
use crate::postgres::{new_database, sql};
use crate::support::{assert_has, wait_until};

fn shop(name: &str) -> Shop {
    Shop::new(Some(new_database(name)))
}

#[test]
fn statements_are_bound_and_a_list_is_one_transaction() {
    let shop = shop("sql_statements");
    shared::a_list_is_one_transaction(&shop);
    let own = [
        "set transaction read write",
        "select set_config('transaction_read_only', 'off', true)",
        "with gone as (delete from orders returning id) select * from gone",
        "explain analyze delete from orders",
        "select * into copied from orders",
        "copy orders to stdout",
    ];
    shared::a_query_changes_nothing(&shop, &own);
    shared::an_agent_reads_and_cannot_write(&shop);
    shared::values_are_bound(&shop);
    assert_eq!(shop.rows("select count(*) as n from pg_tables where tablename like 'flow%'"), json!([{ "n": 0 }]));
    let after_set = r#"flow main() -> json {
      node set: shop.execute { sql: "set search_path = nowhere" }
      node q: shop.query { sql: "select id from customers where id = 1" }
      set -> q
      output: q.rows
    }"#;
    assert_eq!(shop.run(after_set).output(), json!([{ "id": 1 }]));
}

#[test]
fn a_lock_is_sound_and_changes_nothing() {
    let shop = shop("sql_locked");
    shared::nullability_is_sound(&shop);
    shop.assert_nullable(&[
        ("select customer from orders group by rollup (customer)", "?"),
        ("select cents from customers c left join only orders on customer = c.id", "?"),
        ("insert into customers values (7, 'Cy') returning old.name", "?"),
    ]);
    shared::a_lock_types_statements_offline(&shop);
}

#[test]
fn a_statement_is_stopped_at_its_limits_and_with_its_node() {
    let url = new_database("sql_stopped");
    let shop = Shop::new(Some(url.clone()));
    shared::limits_and_misfits_are_named(&shop, "repeat(' ', 1000000)");
    let active = "SELECT count(*) FROM pg_stat_activity WHERE datname = 'sql_stopped' AND application_name = 'flow'";
    wait_until(|| sql(&url, active) == "0");

    shop.write(r#"flow main() { node n: shop.execute { sql: ["delete from orders", "select pg_sleep(200)"] } }"#);
    let mut run = shop.start(&["run", "main.flow"]);
    wait_until(|| sql(&url, &format!("{active} AND wait_event = 'PgSleep'")) == "1");
    run.signal("INT");
    run.wait();
    wait_until(|| sql(&url, active) == "0");
    assert_eq!(sql(&url, "SELECT count(*) FROM orders"), "2");
}

#[test]
fn each_type_comes_back_as_it_went_in() {
    let shop = shop("sql_types");
    let cases = [
        (r#""-123456789012345678901234567890.0012300""#, "numeric", json!("-123456789012345678901234567890.0012300")),
        (r#""0.00000001""#, "numeric", json!("0.00000001")),
        ("100000000", "numeric", json!("100000000")),
        (r#""NaN""#, "numeric", json!("NaN")),
        ("9223372036854775807", "bigint", json!(i64::MAX)),
        ("0.1", "real", json!(0.1)),
        (r#""Infinity""#, "float8", json!("Infinity")),
        (r#"parseTime("1969-12-31T23:59:59.000001+01:00")"#, "timestamptz", json!("1969-12-31T22:59:59.000001Z")),
        (r#"parseTime("2026-03-01T09:30:00Z")"#, "timestamp", json!("2026-03-01T09:30:00Z")),
        (r#""infinity""#, "timestamptz", json!("infinity")),
        (r#""1999-12-31""#, "date", json!("1999-12-31")),
        (r#""1 month 2 days""#, "interval", json!("1 mon 2 days")),
        ("90s", "interval", json!("00:01:30")),
        (r#""10.0.0.1""#, "inet", json!("10.0.0.1")),
        (r#""[1,5)""#, "int4range", json!("[1,5)")),
        (r#""a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11""#, "uuid", json!("a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11")),
        (r#""AP8=""#, "bytea", json!("AP8=")),
        ("{ a: [9007199254740993, null] }", "jsonb", json!({ "a": [9007199254740993_i64, null] })),
        (r#"["a\"b,\\", "NULL", null, ""]"#, "text[]", json!(["a\"b,\\", "NULL", null, ""])),
        ("[[1, 2], [3, 4]]", "int[]", json!([[1, 2], [3, 4]])),
        (r#"["12:00:00"]"#, "time[]", json!(["12:00:00"])),
        ("[]", "uuid[]", json!([])),
        ("null", "int", json!(null)),
    ];
    let columns = cases.iter().enumerate().map(|(at, (value, ty, _))| format!("{{{{ {value} }}}}::{ty} as c{at}"));
    let rows = shop.rows(&format!("select {}", Vec::from_iter(columns).join(", ")));
    for (at, (value, ty, expected)) in cases.iter().enumerate() {
        assert_eq!(rows[0][format!("c{at}")], *expected, "{value} as {ty}");
    }
    let sum = shop.node(
        r#"query<{ total: int }> { sql: "select sum(cents) as total from orders where id = any({{ [1, 2] }})" }"#,
    );
    assert_eq!(sum.output()["rows"], json!([{ "total": 9007199254741243_i64 }]));
    let fraction = shop.node(r#"query<{ n: int }> { sql: "select 1.5 as n" }"#);
    assert_has(&fraction.error("VALIDATION_ERROR"), "1.5");
}
