//! The OpenAPI document: the fixed part of the API, and one operation for each flow.

mod components;
mod operation;
mod paths;

use serde_json::{Map, Value as Json, json};

use self::components::schema_ref;
use self::operation::Operation;
use crate::catalog::{Catalog, Served};
use crate::limits::MAX_KEY_BYTES;
use crate::schema::{Side, Writer, plain_name};
use crate::shapes::segment;

pub(crate) fn document(catalog: &Catalog, has_token: bool) -> Json {
    let mut schemas = components::schemas();
    let starts: Vec<Operation> = catalog.flows.iter().map(|served| start(served, &mut schemas)).collect();
    let operations = starts.into_iter().chain(paths::fixed(catalog));
    let paths: Map<_, _> = operations.map(|operation| operation.into_path(has_token)).collect();
    let mut document = json!({
        "openapi": "3.1.0",
        "info": { "title": "Flow", "version": env!("CARGO_PKG_VERSION") },
        "paths": paths,
        "components": { "schemas": schemas },
    });
    if has_token {
        document["components"]["securitySchemes"] = json!({ "token": { "type": "http", "scheme": "bearer" } });
        document["security"] = json!([{ "token": [] }]);
    }
    document
}

/// Adds the flow's input or output to `schemas`, with the types that it names, and refers to it.
fn add_side(served: &Served, side: Side, schemas: &mut Map<String, Json>) -> Json {
    let name = format!("{}.{}", plain_name(&served.name), if side == Side::Input { "Input" } else { "Output" });
    let mut writer = Writer::new(served, side, format!("#/components/schemas/{name}."));
    schemas.insert(name.clone(), writer.root());
    schemas.extend(writer.definitions().into_iter().map(|(own, schema)| (format!("{name}.{own}"), schema)));
    schema_ref(&name)
}

fn start(served: &Served, schemas: &mut Map<String, Json>) -> Operation {
    let (input, output) = (add_side(served, Side::Input, schemas), add_side(served, Side::Output, schemas));
    let run = format!("{}.Run", plain_name(&served.name));
    schemas.insert(run.clone(), components::run(components::or_null(output)));
    let key = json!({ "type": "string", "minLength": 1, "maxLength": MAX_KEY_BYTES });
    let (id, path) = (format!("run_{}", plain_name(&served.name)), format!("/flows/{}/runs", segment(&served.name)));
    Operation::new("post", &path, &id, &format!("Run `{}`", served.name))
        .described(served.flow.signature.doc.as_deref())
        .parameter("header", "Idempotency-Key", key, "A repeated request gives the first one's run.")
        .body("application/json", input, served.params.iter().any(|param| param.default.is_none()))
        .gives_run(&run, true)
        .leads_to(200, &["getRun", "getSteps", "getRunGraph", "getEvents", "resumeRun"], &[("run", "/id")])
        .leads_to(202, &["getRun", "getSteps", "cancelRun"], &[("run", "/id")])
        .leads_to(202, &["approve", "reject"], &[("run", "/id"), ("request", "/approvals/0/id")])
        .refuses(&[404, 409, 429, 503])
}
