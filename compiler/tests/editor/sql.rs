//! The columns of a locked statement.

use super::{Editor, editor};

fn with(source: &str) -> Editor {
    let lock = r#"{ "version": 2, "servers": {}, "databases": { "main.flow#shop": { "select * from t where id = $1": {
      "parameters": ["int"],
      "columns": [{ "name": "id", "type": "int" }, { "name": "paid", "type": "time", "nullable": true, "doc": "When." }]
    } } } }"#;
    editor(&format!("resource shop: postgres {{ url: secret(\"DB\") }}\n{source}\n//- flow.lock\n{lock}"))
}

const QUERY: &str = r#"node q: shop.query { sql: "select * from t where id = {{ 1 }}" }"#;

#[test]
fn operations_fields_and_columns_complete() {
    let offered = |source: &str| Vec::from_iter(with(source).completions().into_iter().map(|item| item.label));
    assert_eq!(offered("flow f() { node q: shop.$0 }"), ["query", "execute"]);
    assert_eq!(offered("flow f() { node q: shop.query { $0 } }")[..3], ["sql", "maxRows", "requestTimeout"]);
    assert_eq!(offered(&format!("flow f() {{ {QUERY}\n let a = [row.$0 for row in q.rows] }}")), ["id", "paid"]);
    let hole = r#"flow f(it: { id: int }) { node q: shop.query { sql: "select {{ it.$0 }}" } }"#;
    assert_eq!(offered(hole), ["id"]);
    assert_eq!(offered("flow f() {}\ntest \"t\": f { mock shop.$0 }"), ["query", "execute", "schema"]);
}

#[test]
fn hover_has_a_column_and_its_comment() {
    let editor = with(&format!("flow f() -> json {{ {QUERY}\n output: [row.pa$0id for row in q.rows] }}"));
    let shown = editor.compiler.hover(&editor.path, editor.offset).unwrap().markdown;
    assert!(shown.contains("paid: time?") && shown.contains("When."), "{shown}");
}
