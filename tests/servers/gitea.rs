//! The Gitea that `.ci/servers` starts, and a flow that uses it.

use serde_json::{Value as Json, json};

use crate::address;
use crate::support::{Process, Project};

/// With no slash at the end.
pub fn url() -> String {
    address("GITEA_URL")
}

/// Calls the API without Flow, as its one user. `path` follows `/api/v1`.
pub fn api(method: &str, path: &str, body: Option<Json>) -> Json {
    let mut curl = std::process::Command::new("curl");
    curl.args(["-sS", "--fail-with-body", "-X", method, &format!("{}/api/v1{path}", url())]);
    curl.args(["-H", &format!("authorization: token {}", address("GITEA_TOKEN"))]);
    if let Some(body) = body {
        curl.args(["-H", "content-type: application/json", "-d", &body.to_string()]);
    }
    Process::start(&mut curl).wait().output()
}

/// A project whose `main` works on a new private repository. `credential` is the field by which the resource `forge`
/// signs in, and `more` is the source that it needs.
pub fn project(repo: &str, credential: &str, more: &str) -> Project {
    api("POST", "/user/repos", Some(json!({ "name": repo, "private": true })));
    for number in 1..=4 {
        let issues = format!("/repos/{}/{repo}/issues", address("GITEA_USER"));
        api("POST", &issues, Some(json!({ "title": format!("Old {number}") })));
    }
    let project = Project::new(&format!(
        r#"{more}
        const OWNER = "{owner}"
        const REPO = "{repo}"
        resource forge: openapi {{
          spec: "{url}/swagger.v1.json"
          {credential}
        }}
        {FLOW}"#,
        owner = address("GITEA_USER"),
        url = url(),
    ));
    project.write("report.txt", REPORT);
    project
}

const REPORT: &str = "Grüße\r\n--boundary--\r\n";

const FLOW: &str = r#"
flow main(title: string, report: file) -> json {
  node made: forge.issueCreateIssue { owner: OWNER, repo: REPO, body: { title: title } }
  node attached: forge.issueCreateIssueAttachment {
    owner: OWNER, repo: REPO, index: made.value.number ?? 0, body: { attachment: report }
  }
  node pages: loop state: { page: int, titles: [string], more: bool } = { page: 1, titles: [], more: true } {
    node listed: forge.issueListIssues { owner: OWNER, repo: REPO, page: state.page, limit: 2 }
    output: {
      page: state.page + 1
      titles: state.titles + [issue.title ?? "" for issue in listed.value]
      more: "rel=\"next\"" in (listed.headers["link"] ?? "")
    }
    until: not state.more
    max: 10
  }
  attached -> pages
  output: { number: made.value.number, size: attached.value.size, titles: pages.titles, pages: pages.page - 1 }
}"#;

/// Runs the locked flow of [`project`], and compares what it says with what Gitea holds.
pub fn opens_an_issue_attaches_a_file_and_reads_all_pages(project: &Project, repo: &str) {
    let title = "A \"new\" issue & more";
    let output = project.run(&["--set", &format!("title={title}"), "--set", "report=report.txt"]).output();
    let titles = [title, "Old 4", "Old 3", "Old 2", "Old 1"];
    assert_eq!(output, json!({ "number": 5, "size": REPORT.len(), "titles": titles, "pages": 3 }));
    let issue = api("GET", &format!("/repos/{}/{repo}/issues/5", address("GITEA_USER")), None);
    assert_eq!((&issue["title"], &issue["assets"][0]["name"]), (&json!(title), &json!("report.txt")));
}
