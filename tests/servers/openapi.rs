//! `openapi` against Gitea and its own document.

use crate::{address, gitea};

#[test]
fn a_flow_locks_gitea_and_works_with_its_issues() {
    let project = gitea::project("by-token", r#"headers: { authorization: "token {{ secret("GITEA_TOKEN") }}" }"#, "");
    project.flow(&["lock"]).with_code(0);
    gitea::opens_an_issue_attaches_a_file_and_reads_all_pages(&project, "by-token");
    assert!(!project.read("flow.lock").contains(&address("GITEA_TOKEN")));
}
