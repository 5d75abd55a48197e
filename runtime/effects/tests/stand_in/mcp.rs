//! The answers of a stand-in MCP server, on either transport.

use serde_json::{Value as Json, json};

/// `style` is `modern`, which has no handshake, or anything else for the older one. A notification gets no answer.
pub fn answer(style: &str, request: &Json) -> Option<Json> {
    let id = request.get("id")?;
    let (method, params) = (request["method"].as_str()?, &request["params"]);
    let is_modern = style == "modern";
    let names_version = params["_meta"]["io.modelcontextprotocol/protocolVersion"] == "2026-07-28";
    let (info, capabilities) = (json!({ "name": "stand-in", "version": "1" }), json!({ "tools": {} }));
    let result = match method {
        _ if is_modern && !names_version => Err((-32602, "The request names no protocol version".into())),
        "server/discover" if is_modern => {
            Ok(json!({ "supportedVersions": ["2026-07-28"], "capabilities": capabilities, "serverInfo": info }))
        }
        "initialize" if !is_modern => {
            Ok(json!({ "protocolVersion": "2025-06-18", "capabilities": capabilities, "serverInfo": info }))
        }
        "tools/list" => Ok(page(params["cursor"].as_str())),
        "tools/call" => call(params["name"].as_str()?, &params["arguments"]),
        _ => Err((-32601, "Method not found".into())),
    };
    Some(match result {
        Ok(mut result) => {
            if is_modern && result["resultType"].is_null() {
                result["resultType"] = json!("complete");
                (result["ttlMs"], result["cacheScope"]) = (json!(0), json!("private"));
            }
            json!({ "jsonrpc": "2.0", "id": id, "result": result })
        }
        Err((code, message)) => json!({ "jsonrpc": "2.0", "id": id, "error": { "code": code, "message": message } }),
    })
}

/// An answer with what only a careless server writes in place of `HALF` and `OTHER`, the halves of an emoji, and `NAN`.
pub fn carelessly(answer: &Json) -> String {
    answer.to_string().replace("HALF", "\\ud83d").replace("OTHER", "\\uDE00").replace("\"NAN\"", "NaN")
}

/// Four pages, of which the last leads back to the second.
fn page(cursor: Option<&str>) -> Json {
    let (name, hints, next) = match cursor {
        None => ("echo", json!({ "readOnlyHint": true }), "second"),
        Some("second") => ("append", json!({ "destructiveHint": false }), "third"),
        Some("third") => ("drop", json!({ "destructiveHint": true }), "fourth"),
        Some(_) => ("erase", json!({}), "second"),
    };
    let schema =
        json!({ "type": "object", "properties": { "region": { "type": "string", "x-mcp-header": "Region" } } });
    let tool =
        json!({ "name": name, "description": format!("Does {name}."), "inputSchema": schema, "annotations": hints });
    json!({ "tools": [tool], "nextCursor": next })
}

fn call(tool: &str, arguments: &Json) -> Result<Json, (i64, String)> {
    let text = |text: String| json!([{ "type": "text", "text": text }]);
    Ok(match tool {
        "echo" => json!({ "content": text(arguments.to_string()), "structuredContent": arguments }),
        "pid" => json!({ "content": text(std::process::id().to_string()) }),
        "environment" => {
            let variables: Json = std::env::vars().collect();
            json!({ "content": [], "structuredContent": variables })
        }
        "shaped" => arguments.clone(),
        "nonsense" => json!({ "content": 7 }),
        "fail" => json!({ "content": text("No such order".into()), "isError": true }),
        "blocks" => json!({ "content": [
            { "type": "text", "text": "A chart:" },
            { "type": "image", "data": "AAAA", "mimeType": "image/png" },
            { "type": "resource", "resource": { "uri": "file:///notes.txt", "text": "Notes" } },
        ] }),
        "ask" => {
            let form = json!({ "message": "Sure?", "requestedSchema": { "type": "object", "properties": {} } });
            let question = json!({ "method": "elicitation/create", "params": form });
            json!({ "resultType": "input_required", "inputRequests": { "sure": question } })
        }
        _ => return Err((-32602, format!("Unknown tool: {tool}"))),
    })
}
