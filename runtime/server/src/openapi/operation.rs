//! Building one operation of the document.

use serde_json::{Value as Json, json};

use super::components::schema_ref;

pub(super) struct Operation {
    method: &'static str,
    path: String,
    json: Json,
    is_public: bool,
}

fn meaning(status: u16) -> &'static str {
    match status {
        400 => "A body, a query or a header cannot be read.",
        401 => "The token is missing or wrong.",
        403 => "The Host or the Origin is not allowed.",
        404 => "There is no such flow, run, request or file.",
        408 => "The body stopped arriving.",
        409 => "The run's state does not allow this, or the key was used with another input.",
        413 => "The body is too large.",
        415 => "The body's media type is not accepted.",
        422 => "The input does not fit. `details.path` says where.",
        429 => "The server is at its limit of runs. See Retry-After.",
        503 => "The server is stopping, or cannot read its runs.",
        _ => "The server is not set up for this, or cannot use its journal.",
    }
}

impl Operation {
    pub fn new(method: &'static str, path: &str, id: &str, summary: &str) -> Operation {
        let json = json!({ "operationId": id, "summary": summary, "parameters": [], "responses": {} });
        Operation { method, path: path.to_owned(), json, is_public: false }.refuses(&[400, 403, 500])
    }

    pub fn described(mut self, description: Option<&str>) -> Operation {
        description.into_iter().for_each(|text| self.json["description"] = json!(text));
        self
    }

    /// It needs no token.
    pub fn public(self) -> Operation {
        Operation { is_public: true, ..self }
    }

    pub fn parameter(mut self, place: &str, name: &str, schema: Json, description: &str) -> Operation {
        let mut parameter =
            json!({ "in": place, "name": name, "description": description, "required": place == "path" });
        if schema["type"] == "array" {
            parameter["explode"] = json!(false);
        }
        parameter["schema"] = schema;
        self.json["parameters"].as_array_mut().into_iter().for_each(|list| list.push(parameter.take()));
        self
    }

    pub fn path(self, name: &str, schema: Json, description: &str) -> Operation {
        self.parameter("path", name, schema, description).refuses(&[404])
    }

    pub fn query(self, name: &str, schema: Json, description: &str) -> Operation {
        self.parameter("query", name, schema, description)
    }

    pub fn waits(self, default: bool) -> Operation {
        let pattern = r"^(true|false|[0-9]{1,9}(\.[0-9]+)?(ms|s|m|h|d))$";
        let schema = json!({ "type": "string", "pattern": pattern, "default": default.to_string() });
        let description =
            "Whether to answer only when the run has ended or waits for a person, or for how long, such as `30s`.";
        self.query("wait", schema, description)
    }

    pub fn body(mut self, media_type: &str, schema: Json, required: bool) -> Operation {
        self.json["requestBody"] = json!({ "required": required, "content": { media_type: { "schema": schema } } });
        self.refuses(&[408, 413, 415, 422])
    }

    pub fn gives(mut self, status: u16, description: &str, content: Option<(&str, Json)>) -> Operation {
        let mut response = json!({ "description": description });
        if let Some((media_type, schema)) = content {
            response["content"] = json!({ media_type: { "schema": schema } });
        }
        self.json["responses"][status.to_string()] = response;
        self
    }

    pub fn gives_json(self, description: &str, schema: Json) -> Operation {
        self.gives(200, description, Some(("application/json", schema)))
    }

    /// As each `POST` on a run does.
    pub fn gives_run(mut self, schema: &str, may_go_on: bool) -> Operation {
        self = self.gives_json("The run has ended. Its `status` says how.", schema_ref(schema));
        if may_go_on {
            let description = "The run is at work, or waits for a person.";
            self = self.waits(true).gives(202, description, Some(("application/json", schema_ref(schema))));
        }
        self
    }

    /// Says which operations can follow the answer with this status, and where their parameters are in its body.
    pub fn leads_to(mut self, status: u16, operations: &[&str], parameters: &[(&str, &str)]) -> Operation {
        let parameters: Json = parameters.iter().map(|(name, at)| (*name, format!("$response.body#{at}"))).collect();
        for operation in operations {
            self.json["responses"][status.to_string()]["links"][operation] =
                json!({ "operationId": operation, "parameters": parameters });
        }
        self
    }

    pub fn refuses(self, statuses: &[u16]) -> Operation {
        let error = || Some(("application/json", schema_ref("Error")));
        statuses.iter().fold(self, |operation, status| operation.gives(*status, meaning(*status), error()))
    }

    pub fn into_path(mut self, has_token: bool) -> (String, Json) {
        match (has_token, self.is_public) {
            (true, true) => self.json["security"] = json!([]),
            (true, false) => self = self.refuses(&[401]),
            (false, _) => {}
        }
        self.json["responses"].as_object_mut().into_iter().for_each(|responses| responses.sort_keys());
        (self.path, json!({ self.method: self.json }))
    }
}
