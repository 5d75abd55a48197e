//! Statements as activities.

use serde_json::json;

use super::Queue;
use crate::postgres::new_database;
use crate::support::Project;

#[test]
fn statements_run_on_a_worker() {
    let queue = Queue::new().with("SHOP", &new_database("sql_on_temporal"));
    let _worker = queue.worker();
    let project = Project::new(
        r#"resource shop: postgres { url: secret("SHOP") }
        flow main() -> json {
          node add: shop.execute { sql: ["create table t (n bigint)", "insert into t values ({{ 9007199254740993 }})"] }
          node read: shop.query<{ n: int }> { sql: "select n from t" }
          add -> read
          output: read.rows
        }"#,
    );
    assert_eq!(queue.flow(&project, "run main.flow --id ID").output(), json!([{ "n": 9007199254740993_i64 }]));
}
