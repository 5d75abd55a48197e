//! The agent patterns are written in Flow, and so are their tests.

use crate::support::{Project, assert_has};

#[test]
fn each_mode_of_each_pattern_sends_and_gives_what_its_script_expects() {
    let scripts = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/product/patterns");
    assert_has(&Project::new("").flow(&["test", scripts]).with_code(0).stdout, " passed, 0 failed");
}

#[test]
fn the_library_s_helpers_are_not_in_scope() {
    let project = Project::new("flow main() -> json { node a: inStages {}, output: spent([attempts]) }");
    assert_has(&project.flow(&["check"]).with_code(1).stderr, "3 errors");
}
