//! What holds on both SQLite and PostgreSQL. `tests/servers` runs these on the second.

use serde_json::{Value as Json, json};

use crate::server::{Reply, Server};
use crate::support::{Ended, FLOW, Process, Project, assert_has};

pub struct Shop {
    pub project: Project,
    /// Of a PostgreSQL database.
    url: Option<String>,
}

const TABLES: &str = r#"[
  "create table customers (id bigint primary key not null, name text not null)",
  "create table orders (id bigint primary key not null, customer bigint not null references customers, cents bigint not null, note text)",
  "insert into customers values (1, 'Ann'), (2, 'Bo')",
  "insert into orders values (1, 1, 250, null), (2, 1, 9007199254740993, 'gift')"
]"#;
pub const ENDLESS: &str = "with recursive n(i) as (select 1 union all select i + 1 from n)";

impl Shop {
    pub fn new(url: Option<String>) -> Shop {
        let shop = Shop { project: Project::new(""), url };
        assert_eq!(shop.execute(TABLES).output()["count"], 4);
        shop
    }

    pub fn write(&self, source: &str) {
        let kind =
            if self.url.is_some() { r#"postgres { url: secret("SHOP") }"# } else { r#"sqlite { path: "shop.db" }"# };
        self.project.write("main.flow", format!("resource shop: {kind}\n{source}"));
    }

    pub fn start(&self, arguments: &[&str]) -> Process {
        Process::start(self.project.command(FLOW).envs(self.url.iter().map(|url| ("SHOP", url))).args(arguments))
    }

    pub fn flow(&self, arguments: &[&str]) -> Ended {
        self.start(arguments).wait()
    }

    pub fn run(&self, source: &str) -> Ended {
        self.write(source);
        self.flow(&["run", "main.flow"])
    }

    pub fn node(&self, node: &str) -> Ended {
        self.run(&format!("flow main() -> json {{\n node n: shop.{node}\n output: n\n}}"))
    }

    pub fn execute(&self, sql: &str) -> Ended {
        self.node(&format!("execute {{ sql: {sql} }}"))
    }

    pub fn query(&self, sql: &str) -> Ended {
        self.node(&format!("query {{ sql: \"{sql}\" }}"))
    }

    pub fn rows(&self, sql: &str) -> Json {
        self.query(sql).output()["rows"].take()
    }

    /// What the lock says of each of these statements.
    pub fn described(&self, statements: &[&str]) -> Vec<Json> {
        let nodes =
            statements.iter().enumerate().map(|(at, sql)| format!("node n{at}: shop.execute {{ sql: \"{sql}\" }}\n"));
        self.write(&format!("flow main() {{\n{}}}", String::from_iter(nodes)));
        self.flow(&["lock"]).with_code(0);
        let lock: Json = serde_json::from_str(&self.project.read("flow.lock")).unwrap();
        std::fs::remove_file(self.project.path().join("flow.lock")).unwrap();
        statements.iter().map(|sql| lock["databases"]["main.flow#shop"][sql].clone()).collect()
    }

    /// Each case has a `?` for each column that may be `NULL`, and a `!` for each other.
    pub fn assert_nullable(&self, cases: &[(&str, &str)]) {
        let described = self.described(&Vec::from_iter(cases.iter().map(|(sql, _)| *sql)));
        for ((sql, expected), statement) in cases.iter().zip(described) {
            let columns = statement["columns"].as_array().unwrap().iter();
            assert_eq!(
                String::from_iter(columns.map(|it| if it["nullable"] == true { '?' } else { '!' })),
                *expected,
                "{sql}"
            );
        }
    }
}

pub fn values_are_bound(shop: &Shop) {
    let ended = shop.run(
        r#"flow main(name: string = "x'); drop table orders; -- $1 ?1 \\ é", note: string?) -> json {
          node add: shop.execute<{ id: int }> { sql: [
            "insert into customers values ({{ 3 }}, {{ name }})",
            "insert into orders values (3, 3, {{ -9223372036854775807 }}, {{ note }}) returning id"
          ] }
          node read: shop.query<{ name: string, cents: int, note: string?, n: int, yes: bool }> { sql: """
            select name, cents, note, {{ 7 }} as n, {{ true }} as yes -- it's a comment
            from orders join customers c on c.id = customer
            where name = {{ name }} and ({{ note }} is null or note = {{ note }})
            """ }
          add -> read
          output: [add, read.rows, read.rows[0].name == name]
        }"#,
    );
    let output = ended.output();
    assert_eq!((&output[0], &output[2]), (&json!({ "count": 2, "rows": [{ "id": 3 }] }), &json!(true)));
    let row = &output[1][0];
    assert_eq!(
        json!([row["cents"], row["note"], row["n"], row["yes"]]),
        json!([-9223372036854775807_i64, null, 7, true])
    );
    assert_eq!(shop.rows("select cents from orders where id = 2"), json!([{ "cents": 9007199254740993_i64 }]));
}

pub fn a_list_is_one_transaction(shop: &Shop) {
    let failed = shop.execute(r#"["delete from orders", "insert into customers values (1, 'Again')"]"#);
    assert_has(&failed.error("CONFLICT"), "Statement 2 of 2");
    let failed = shop.execute(r#"["delete from orders", "/* now */ commit", "select nothing"]"#);
    assert_has(&failed.error("VALIDATION_ERROR"), "Flow begins and ends the transaction");
    shop.node(r#"execute { sql: "delete from orders returning id", maxRows: 1 }"#).error("VALIDATION_ERROR");
    shop.execute(r#""insert into orders values (9, 99, 1, null)""#).error("VALIDATION_ERROR");
    assert_eq!(shop.rows("select count(*) as n from orders"), json!([{ "n": 2 }]));
    shop.execute(r#""vacuum""#).with_code(0);
}

pub fn a_query_changes_nothing(shop: &Shop, own: &[&str]) {
    let common = ["delete from orders returning id", "select 1; delete from orders", "drop table orders", "commit"];
    for sql in common.iter().chain(own) {
        shop.query(sql).error("VALIDATION_ERROR");
    }
    assert_eq!(shop.rows("select count(*) as n from orders;"), json!([{ "n": 2 }]));
}

pub fn limits_and_misfits_are_named(shop: &Shop, megabyte: &str) {
    let failure = |node: &str| shop.node(node).error("VALIDATION_ERROR");
    assert_has(&failure(&format!(r#"query {{ sql: "{ENDLESS} select i from n", maxRows: 5 }}"#)), "limit of 5 rows");
    assert_has(&failure(&format!(r#"query {{ sql: "{ENDLESS} select {megabyte} from n" }}"#)), "limit of 64 MiB");
    let slow = shop.node(&format!(r#"query {{ sql: "{ENDLESS} select count(*) from n", requestTimeout: 50ms }}"#));
    assert_has(&slow.error("UPSTREAM_TOOL_ERROR"), "time limit of 50ms");
    shop.node(&format!(r#"query {{ sql: "{ENDLESS} select count(*) from n", timeout: 200ms }}"#)).error("RUN_TIMEOUT");
    assert_has(&failure(r#"query<{ note: string }> { sql: "select note from orders order by id" }"#), "row 1");
    assert_has(&failure(r#"query<{ nte: string? }> { sql: "select note from orders" }"#), "no column `nte`");
    assert_has(&failure(r#"query { sql: "select id, id from orders" }"#), "two columns are named `id`");
}

pub fn a_lock_types_statements_offline(shop: &Shop) {
    let source = r#"flow main(id: int = 1) -> [int] {
      node all: for n in [1] {
        node q: shop.query { sql: "select id, cents, note from orders where id = {{ id }}" }
        output: sum([row.cents for row in q.rows])
      }
      node wipe: shop.execute { sql: "delete from orders where id = {{ id }}" }
      all -> wipe
      output: all
    }"#;
    shop.write(source);
    shop.flow(&["lock"]).with_code(0);
    shop.flow(&["lock", "--check"]).with_code(0);
    for (old, new, message) in [
        ("row.cents", "row.cnts", "`cents`"),
        ("row.cents", "len(row.note)", "may be absent"),
        ("id: int = 1", "id: string", "the database takes `int` here"),
        ("id, cents", "id, cnts", "not in `flow.lock`"),
        ("shop.query", "shop.query<{ cents: int, total: int }>", "no column `total`"),
        ("shop.query", "shop.query<{ cents: int, note: int }>", "the column `note` is `string`"),
    ] {
        shop.write(&source.replace(old, new));
        let ended = shop.project.flow(&["check"]).with_code(1);
        assert_has(&(ended.stdout + &ended.stderr), message);
    }
    assert_eq!(shop.run(source).output(), json!([250]));

    let lock = shop.project.read("flow.lock");
    shop.execute(r#""alter table orders rename column cents to amount""#).with_code(0);
    shop.write(source);
    let ended = shop.flow(&["lock", "--check"]).with_code(1);
    assert_has(&(ended.stdout + &ended.stderr), "cents");
    assert_eq!(shop.project.read("flow.lock"), lock);
}

pub fn nullability_is_sound(shop: &Shop) {
    shop.execute(r#""create view bought as select name, cents from customers c left join orders on customer = c.id""#)
        .with_code(0);
    shop.assert_nullable(&[
        ("select id, note from orders", "!?"),
        ("select name, cents from customers c join orders on customer = c.id", "!!"),
        ("select name, cents from customers c left outer join orders as o on customer = c.id", "!?"),
        ("select name, cents from orders right join customers c on customer = c.id", "??"),
        ("select cents from customers c left join (select * from orders) o on customer = c.id", "?"),
        ("with o as (select * from orders) select cents from customers c left join o on customer = c.id", "?"),
        ("select cents from bought", "?"),
        ("select (select cents from orders where id = 9) as cents", "?"),
        ("select id from orders union all select null", "?"),
        ("select name from customers where id in (select customer from orders union select 1)", "!"),
        ("select customer, count(*) as n, max(cents) as most from orders group by customer", "!!?"),
        ("delete from orders returning id, note", "!?"),
    ]);
    assert_eq!(shop.rows("select count(*) as n from orders"), json!([{ "n": 2 }]));
}

pub fn an_agent_reads_and_cannot_write(shop: &Shop) {
    let model = Server::start(|seen| match seen.said_by("tool")[..] {
        [] => Reply::calls(&[
            ("shop_schema", json!({ "table": "ORDERS" })),
            ("shop_query", json!({ "sql": "select name from customers order by id" })),
            ("shop_query", json!({ "sql": "delete from orders returning id" })),
            ("shop_query", json!({ "sql": format!("{ENDLESS} select i from n") })),
        ]),
        _ => Reply::says("Done."),
    });
    let source =
        r#"flow main() -> string { node a: agent { ai <- ai, tools <- [shop], prompt: "Who?" }, output: a.response }"#;
    assert_eq!(shop.run(&model.source(source)).output(), "Done.");
    let seen = model.seen();
    let results = seen[1].said_by("tool");
    assert!(results[0].contains("cents bigint") && !results[0].contains("name text"), "{}", results[0]);
    assert_eq!(results[1], r#"{"columns":["name"],"rows":[["Ann"],["Bo"]]}"#);
    assert_has(results[2], "A query only reads");
    assert_has(results[3], "[200]],\"note\":\"Only the first 200 rows");
    assert_eq!(shop.rows("select count(*) as n from orders"), json!([{ "n": 2 }]));
}
