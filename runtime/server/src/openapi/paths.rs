//! The operations that are the same whatever flows are served.

use serde_json::{Value as Json, json};

use super::components::{list_of, object, or_null, schema_ref, status, text};
use super::operation::Operation;
use crate::catalog::Catalog;
use crate::limits::{DEFAULT_APPROVALS, DEFAULT_RUNS, MAX_LISTED};

pub(super) fn fixed(catalog: &Catalog) -> impl Iterator<Item = Operation> {
    let examples: Vec<&str> = catalog.flows.iter().map(|flow| &*flow.name).take(1).collect();
    let name = json!({ "type": "string", "examples": examples });
    flows(&name).into_iter().chain(runs(name)).chain(actions()).chain(files()).chain(monitoring())
}

fn get(path: &str, id: &str, summary: &str) -> Operation {
    Operation::new("get", path, id, summary)
}

fn on_run(method: &'static str, rest: &str, id: &str, summary: &str) -> Operation {
    Operation::new(method, &format!("/runs/{{run}}{rest}"), id, summary).path("run", text(), "The run's id.")
}

fn gives_graph(operation: Operation) -> Operation {
    operation.gives(200, "The graph.", Some(("image/svg+xml", text())))
}

fn limited(operation: Operation, default: usize) -> Operation {
    let schema = json!({ "type": "integer", "minimum": 1, "maximum": MAX_LISTED, "default": default });
    operation.query("limit", schema, "The most to list.")
}

fn flows(name: &Json) -> [Operation; 3] {
    let named = |operation: Operation| operation.path("flow", name.clone(), "The flow's name.");
    [
        get("/flows", "listFlows", "List the flows").gives_json("The flows.", object([("flows", list_of("Flow"))])),
        named(get("/flows/{flow}", "getFlow", "Describe a flow")).gives_json("The flow.", schema_ref("Flow")),
        gives_graph(named(get("/flows/{flow}/graph", "getFlowGraph", "Draw a flow"))),
    ]
}

fn runs(flow_name: Json) -> [Operation; 7] {
    let statuses = json!({ "type": "array", "items": status(), "minItems": 1 });
    let tree = [("steps", list_of("Step")), ("usage", schema_ref("Usage")), ("complete", json!({ "type": "boolean" }))];
    let position = json!({ "type": "string", "pattern": r"^[0-9]{1,18}-[0-9]{1,18}(\.[0-9]{1,18})?$" });
    [
        limited(get("/runs", "listRuns", "List runs, newest first"), DEFAULT_RUNS)
            .query("status", statuses, "Only runs with one of these.")
            .query("flow", flow_name, "Only runs of this flow.")
            .query("before", text(), "The `next` of the page before.")
            .gives_json("A page of runs.", object([("runs", list_of("Summary")), ("next", or_null(text()))]))
            .refuses(&[404]),
        on_run("get", "", "getRun", "Read a run").waits(false).gives_json("The run.", schema_ref("Run")),
        on_run("get", "/steps", "getSteps", "Read the tree of all that a run did")
            .query("values", json!({ "type": "boolean", "default": true }), "Whether with inputs and results.")
            .gives_json("The steps.", object(tree)),
        on_run("get", "/steps/{index}", "getStep", "Read one step, with its input and result")
            .path("index", json!({ "type": "integer", "minimum": 1 }), "The step's `index`.")
            .gives_json("The step, without those inside it.", schema_ref("Step")),
        gives_graph(on_run("get", "/graph", "getRunGraph", "Draw the flow as the run started it")),
        on_run("get", "/events", "getEvents", "Follow a run's events")
            .described(Some(
                "All so far, and then each as it happens. The `data` of each is a JSON object with a `type`.",
            ))
            .query("after", position, "The id of the last event seen. The header Last-Event-ID wins over it.")
            .gives(200, "Server-sent events, until the run ends.", Some(("text/event-stream", json!({}))))
            .gives(204, "The run has ended, and there are no more.", None),
        limited(get("/approvals", "listApprovals", "List the approvals that wait"), DEFAULT_APPROVALS)
            .gives_json("Soonest deadline first.", object([("approvals", list_of("Approval"))])),
    ]
}

fn actions() -> [Operation; 4] {
    let decide = |verb: &str, summary: &str| {
        on_run("post", &format!("/approvals/{{request}}/{verb}"), verb, summary)
            .path("request", text(), "The approval's id.")
            .body("application/json", schema_ref("Decision"), false)
            .gives_run("Run", true)
            .refuses(&[409])
    };
    [
        decide("approve", "Approve what a run waits for"),
        decide("reject", "Reject what a run waits for"),
        on_run("post", "/cancel", "cancelRun", "End a run for good").gives_run("Run", false).refuses(&[409]),
        on_run("post", "/resume", "resumeRun", "Continue a failed or interrupted run")
            .gives_run("Run", true)
            .refuses(&[409, 429, 503]),
    ]
}

fn files() -> [Operation; 2] {
    let bytes = json!({ "type": "string", "format": "binary" });
    let mut form = object([("file", bytes.clone())]);
    form["additionalProperties"] = json!(false);
    [
        Operation::new("post", "/files", "uploadFile", "Store a file, to give it to a run")
            .body("multipart/form-data", form, true)
            .gives(201, "The stored file.", Some(("application/json", schema_ref("File"))))
            .leads_to(201, &["downloadFile"], &[("id", "/id"), ("name", "/name")]),
        get("/files/{id}/{name}", "downloadFile", "Download a file")
            .path("id", text(), "The file's id.")
            .path("name", text(), "The file's name.")
            .gives(200, "The bytes, as an attachment.", Some(("*/*", bytes))),
    ]
}

fn monitoring() -> [Operation; 2] {
    [
        get("/health", "getHealth", "Ask whether the server takes runs")
            .public()
            .gives_json("It does.", object([("status", json!({ "type": "string", "enum": ["ok"] }))]))
            .refuses(&[503]),
        get("/metrics", "getMetrics", "Read the metrics").gives(
            200,
            "For Prometheus.",
            Some(("application/openmetrics-text", text())),
        ),
    ]
}
