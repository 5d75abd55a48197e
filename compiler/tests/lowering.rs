//! The IR: what is in it, and that it is the same for the same meaning.

use flow_compiler::compile_source;

const SOURCE: &str = r#"type Used = { n: int }
type Spare = { n: int }
const spare = 1
flow main(x: Used, go: bool) -> int {
  let twice = a.unixMs * 2
  node c: sleep { duration: 1s * twice }
  node a: now {}
  node b: now { when: go }
  b.error -> c
  output: x.n
}"#;

#[test]
fn a_program_holds_only_what_its_flows_use() {
    let program = compile_source(SOURCE).unwrap();
    assert_eq!(program.kinds.keys().map(|name| &**name).collect::<Vec<_>>(), ["now", "sleep"]);
    assert_eq!(program.types.keys().map(|key| &**key).collect::<Vec<_>>(), ["main.flow#Used"]);
    assert!(program.constants.is_empty());
}

#[test]
fn a_node_waits_for_its_edges_and_for_what_it_reads_through_a_let() {
    let program = compile_source(SOURCE).unwrap();
    let nodes = &program.flows["main.flow#main"].graph.nodes;
    let facts: Vec<_> = nodes.iter().map(|node| (&*node.name, node.waits_for.clone(), node.handled)).collect();
    assert_eq!(facts, [("c", vec![1, 2], false), ("a", vec![], false), ("b", vec![], true)]);
}

#[test]
fn layout_and_comments_change_no_byte() {
    let spaced = SOURCE.replace('\n', " // note\n\n   ").replace(": ", " :  ");
    assert_eq!(compile_source(&spaced).unwrap().to_json(), compile_source(SOURCE).unwrap().to_json());
}

#[test]
fn a_flow_names_its_secrets_and_variables() {
    let source = r#"resource m: openai { name: env("MODEL") ?? "m", apiKey: secret("KEY") }
        resource spare: openai { name: "m", apiKey: secret("SPARE") }
        flow main() { let idle = secret("IDLE"), node a: llm { ai <- m, prompt: "" } }"#;
    let variables = compile_source(source).unwrap().variables(&"main.flow#main".into());
    assert_eq!(
        (Vec::from_iter(variables.env), Vec::from_iter(variables.secrets)),
        (vec!["MODEL".into()], vec!["KEY".into()])
    );
}

#[test]
fn a_function_named_error_of_handles_no_failure() {
    let source = "fn errorOf(time: json) = 1\nflow main() -> int { node a: now {}, output: errorOf(a) }";
    assert!(!compile_source(source).unwrap().flows["main.flow#main"].graph.nodes[0].handled);
}
