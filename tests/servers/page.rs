//! The page in a real Chromium, driven by Playwright from `page/page.test.js`.

use std::process::Command;

use crate::support::{FLOW, Process, assert_has};

#[test]
fn works_in_chromium() {
    let mut node = Command::new("node");
    node.args(["--test-reporter=tap", "page.test.js"]).env("FLOW", FLOW).env_remove("PAGE_FILES");
    node.current_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/servers/page"));
    assert_has(&Process::start(&mut node).wait().with_code(0).stdout, "# pass 9");
}
