//! `flow serve` against schemathesis, which makes requests from the OpenAPI document and checks each answer by it.

#[allow(dead_code, reason = "these tests need only a part of it")]
#[path = "../product/serve/client.rs"]
pub mod client;

use self::client::Served;
use crate::support::{Process, Project};

pub const FLOWS: &str = include_str!("service/main.flow");
pub const TOKEN: &str = "0123456789abcdef";

#[test]
fn schemathesis_finds_no_fault() {
    let project = Project::new(FLOWS);
    let served = Served::of(Served::command(&project).env("FLOW_TOKEN", TOKEN));
    let bearer = format!("Bearer {TOKEN}");
    let request = |method, path| served.request(method, path, &[("Authorization", &bearer)], b"");
    // The stream of a run that waits has no end, and no request's id can be guessed.
    let mut settings = "max-stream-events = 1\n".to_owned();
    for verb in ["approve", "reject"] {
        let run = request("POST", "/flows/ask/runs").with(202);
        let parameters = format!("{{ run = {}, request = {} }}", run["id"], run["approvals"][0]["id"]);
        settings += &format!("[[operations]]\ninclude-operation-id = \"{verb}\"\nparameters = {parameters}\n");
    }
    project.write("schemathesis.toml", settings);

    let mut schemathesis = project.command(&crate::address("SCHEMATHESIS"));
    schemathesis.args(["run", &format!("{}/openapi.json", served.url), "--checks", "all", "--seed", "1"]);
    schemathesis.args(["--max-examples", "15", "--suppress-health-check", "too_slow", "--request-timeout", "60"]);
    schemathesis.args(["--header", &format!("Authorization: {bearer}")]);
    Process::start(&mut schemathesis).wait().with_code(0);

    // It reached the runs themselves, and not only the refusals.
    let metrics = request("GET", "/metrics").text();
    for (flow, status) in [("echo", "succeeded"), ("inventory", "succeeded"), ("small", "failed"), ("ask", "succeeded")]
    {
        assert!(
            metrics.contains(&format!("flow_runs_ended_total{{flow=\"{flow}\",status=\"{status}\"}}")),
            "{metrics}"
        );
    }
}
