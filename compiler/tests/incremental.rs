//! An edit re-checks only what it can affect.

use std::sync::{Arc, Mutex};

use flow_compiler::Compiler;

use crate::support::{MAIN, found, host};

const LIBRARY: &str = "flow double(n: int) -> int { output: n * 2 }\nflow other() -> int { output: 1 }";
const USER: &str = "use { double } from \"./lib.flow\"
flow first() -> int { output: 1 }
flow second() -> int { node a: first {}, node b: double { n: a }, output: b }
flow third() -> string { output: 3 }";

/// How many items are checked again after `old` becomes `new` in one file.
fn rechecked(path: &str, old: &str, new: &str) -> usize {
    let log = Arc::new(Mutex::new(Vec::new()));
    let written = log.clone();
    let files = [(MAIN, USER), ("lib.flow", LIBRARY)];
    let mut compiler = Compiler::with_query_log(host(&files), move |query| written.lock().unwrap().push(query));
    let check = |compiler: &Compiler| [MAIN, "lib.flow"].map(|path| found(compiler, path));
    check(&compiler);
    log.lock().unwrap().clear();

    let edited = compiler.contents(path).clone().unwrap().replace(old, new);
    compiler.set_contents(path, Ok(edited.as_str().into()));
    let fresh = Compiler::new(host(&files.map(|file| if file.0 == path { (path, edited.as_str()) } else { file })));
    assert_eq!(check(&compiler), check(&fresh));
    log.lock().unwrap().iter().filter(|query| query.starts_with("checked(")).count()
}

#[test]
fn an_edit_in_one_body_rechecks_no_other() {
    assert_eq!(rechecked(MAIN, "{ output: 1 }", "{\n  let one = 1\n  output: one\n}"), 1);
    assert_eq!(rechecked("lib.flow", "n * 2", "n + n + 0"), 1);
}

#[test]
fn a_new_line_between_items_rechecks_nothing() {
    assert_eq!(rechecked(MAIN, "flow first", "\n\n// A note.\nflow first"), 0);
}

#[test]
fn a_changed_signature_rechecks_its_callers() {
    assert_eq!(rechecked("lib.flow", "n: int", "n: float"), 2);
}
