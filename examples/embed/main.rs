use flow::{Outcome, Program, Runtime, json};

const SHOP: &str = r#"
/// How many of an item are in stock.
flow stock(sku: string) -> int {
  node count: hostCall<int> { name: "stock", input: sku }
  output: count.value
}

flow main(sku: string) -> string {
  node left: stock { sku: sku }
  output: "{{ left }} left of {{ sku }}"
}
"#;

#[tokio::main]
async fn main() -> flow::Result<()> {
    let program = Program::from_source(SHOP)?;
    let stock = async |sku: String| Ok(if sku == "tea" { 12 } else { 0 });
    let runtime = Runtime::builder(".flow").function("stock", stock).without_journal().build()?;
    let outcome = runtime.run(&program, "main", json!({ "sku": "tea" })).await?;
    assert_eq!(outcome, Outcome::Finished(json!("12 left of tea")));
    println!("{outcome:?}");
    Ok(())
}
