//! Reading IR back: all that the compiler writes loads, and nothing that was edited or does not hold together.

use std::sync::Arc;

use flow_compiler::{Compiler, STANDARD_LIBRARY, compile_source};
use flow_ir::{LoadError, Program, Type};

use crate::support::{MAIN, compiler, files_in};

const SOURCE: &str = r#"type Tree = { label: "a b" | Leaf, children: [Tree] }
type Leaf = "c" | "d"
const first = 1
const second = first
fn twice(n: int) -> int = n * 2
flow inner() {}
flow main(tree: Tree, go: bool) -> int {
  let x = a.unixMs + second
  let y = twice(x)
  node a: now { when: go or true }
  node b: inner {}
  node each: for item in [1] { output: [item + n for n in [2]] }
  a -> b
  output: if a != null then y else 0
}
resource nightly: schedule { cron: "0 0 * * *", run <- inner }"#;

#[test]
fn all_that_the_compiler_writes_loads() {
    let on_disk = Compiler::new(|path: &str| std::fs::read_to_string(path).map(Into::into).map_err(|e| e.to_string()));
    let files = ["examples", "benches", "cli/src", "graph/tests", "tests/product"].map(|own| files_in(own, "flow"));
    let paths = files.iter().flatten().map(|(path, _)| path.to_str().unwrap());
    let paths = paths.chain(STANDARD_LIBRARY.iter().map(|(path, _)| *path));
    let mut programs: Vec<Program> = paths.map(|path| on_disk.suite(path).expect(path).program).collect();
    // A file of cases has mistakes, so each of its paragraphs that checks is added to those before it.
    let mut compiler = compiler("");
    for (_, text) in files_in("compiler/tests", "flow") {
        let mut sound = String::new();
        for paragraph in text.split("\n\n").filter(|paragraph| !paragraph.contains("//~")) {
            let longer = format!("{sound}\n{paragraph}");
            compiler.set_contents(MAIN, Ok(longer.as_str().into()));
            sound = if compiler.checks(MAIN) { longer } else { sound };
        }
        compiler.set_contents(MAIN, Ok(sound.into()));
        programs.extend(compiler.program(MAIN));
    }
    assert!(programs.len() > 50, "only {} programs were compiled", programs.len());
    for program in programs {
        assert!(Program::from_json(&program.to_json()).unwrap() == program);
    }
}

#[test]
fn an_editor_may_change_the_layout() {
    let program = compile_source(SOURCE).unwrap();
    let spread = format!("{:#}\n", serde_json::from_str::<serde_json::Value>(&program.to_json()).unwrap());
    for saved in [program.to_json(), spread] {
        assert_eq!(Program::from_json(&format!("\u{feff}{}", saved.replace('\n', "\r\n"))).unwrap(), program);
    }
}

#[test]
fn an_edit_or_another_version_is_refused() {
    let ir = compile_source(SOURCE).unwrap().to_json();
    let edited = |old: &str, new: &str| Program::from_json(&ir.replace(old, new));
    assert!(matches!(edited("twice", "thrice"), Err(LoadError::Damaged)));
    assert!(matches!(edited("a b", "ab"), Err(LoadError::Damaged)));
    assert!(matches!(edited("\"flowIr\":2", "\"flowIr\":0"), Err(LoadError::Damaged)));
    assert!(matches!(edited("\"flowIr\":2", "\"flowIr\":3"), Err(LoadError::Newer(3))));
    assert!(matches!(Program::from_json(&ir[..ir.len() / 2]), Err(LoadError::Malformed(_))));
}

#[test]
fn a_right_checksum_does_not_pass_an_unsound_program() {
    let json = serde_json::to_string(&compile_source(SOURCE).unwrap()).unwrap();
    for (old, new, found) in [
        (r#""entries":["main.flow#inner""#, r#""entries":["x""#, "the unknown flow `x`"),
        (r#""flow":"main.flow#inner","input""#, r#""flow":"x","input""#, "the unknown flow `x`"),
        (r#""kind":"now""#, r#""kind":"x""#, "the unknown kind `x` in `main.flow#main`"),
        (r#"{"constant":"main.flow#first"}"#, r#"{"constant":"x"}"#, "the unknown constant `x`"),
        (r#"{"apply":["main.flow#twice""#, r#"{"apply":["x""#, "the unknown function `x`"),
        (r#"{"named":"main.flow#Leaf"}"#, r#"{"named":"x"}"#, "the unknown type `x`"),
        (r#""arity":1"#, r#""arity":2"#, "a wrong number of arguments"),
        (r#"{"param":1}"#, r#"{"param":2}"#, "an unknown parameter"),
        (r#"{"local":0}"#, r#"{"local":1}"#, "an unknown variable"),
        (r#"{"item":{"up":0}}"#, r#"{"item":{"up":1}}"#, "an item outside any body"),
        (r#"{"let":{"up":0,"index":0}}"#, r#"{"let":{"up":0,"index":1}}"#, "an unknown or later `let`"),
        (r#"{"node":{"up":0,"index":0}}"#, r#"{"node":{"up":0,"index":3}}"#, "an unknown node"),
        (r#"{"node":{"up":0,"index":0}}"#, r#"{"node":{"up":1,"index":0}}"#, "an unknown node"),
        (r#""waitsFor":[0]"#, r#""waitsFor":[0,3]"#, "a wait for an unknown node"),
        (r#""waitsFor":[0]"#, r#""waitsFor":[0,0]"#, "waits that are out of order"),
        (r#""waitsFor":[0]"#, r#""waitsFor":[2]"#, "an edge from a node that is not waited for"),
        (r#""waitsFor":[0]"#, r#""waitsFor":[0,1]"#, "a cycle of nodes"),
        (r#"{"name":"b""#, r#"{"name":"a""#, "two nodes of one name"),
        (r#"{"name":"go""#, r#"{"name":"tree""#, "two parameters of one name"),
        (r#"{"constant":"main.flow#first"}"#, r#"{"constant":"main.flow#second"}"#, "a cycle of items"),
        (r#"{"flow":"main.flow#inner","type"#, r#"{"flow":"main.flow#main","type"#, "a cycle of items"),
        (r#"{"stringLiteral":"c"}"#, r#"{"optional":{"named":"main.flow#Leaf"}}"#, "a cycle of types"),
        (r#"{"list":{"named":"main.flow#Tree"}}"#, r#"{"named":"main.flow#Tree"}"#, "a cycle of types"),
        (r#"{"stringLiteral":"c"}"#, r#""param""#, "a type parameter"),
        (r#"{"stringLiteral":"c"}"#, r#"{"union":[]}"#, "an empty union"),
        (r#"{"int":2}"#, r#"{"duration":-1}"#, "a literal that no source can hold"),
    ] {
        assert!(json.contains(old), "{old} is not in {json}");
        let edited: Program = serde_json::from_str(&json.replace(old, new)).unwrap();
        let refusal = Program::from_json(&edited.to_json()).expect_err(new).to_string();
        assert!(refusal.starts_with(&format!("this compiled flow holds {found}")), "{new}: {refusal}");
    }
    let misspelt = serde_json::from_str::<Program>(&json.replace("\"when\"", "\"wen\""));
    assert!(misspelt.unwrap_err().to_string().starts_with("unknown field `wen`"));
}

#[test]
fn nesting_that_no_source_gives_is_refused() {
    let deep = (0..5000).fold(Type::Null, |item, _| Type::List(Arc::new(item)));
    let program = Program { types: [("deep".into(), deep)].into(), ..Program::default() };
    assert!(matches!(Program::from_json(&program.to_json()), Err(LoadError::Damaged)));
}
