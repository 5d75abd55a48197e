//! `flow lsp`, through the protocol. What each query answers is tested in the compiler.

mod bad_input;
mod client;
mod diagnostics;
mod extraction;
mod moves;
mod rename;
mod requests;
mod typing;

use serde_json::{Value as Json, json};

use crate::support::{FLOW, Project};
use client::{Client, position};

/// A project whose `main.flow` is open with `text`.
fn editing(text: &str) -> (Project, Client) {
    let project = Project::new("const onDisk = 1");
    let mut client = Client::start(FLOW, project.path());
    client.open("main.flow", text);
    (project, client)
}

/// The range of the first `part` in `text`.
fn range_of(text: &str, part: &str) -> Json {
    let start = text.find(part).unwrap();
    json!({ "start": position(text, start), "end": position(text, start + part.len()) })
}

/// Makes edits in ASCII text with LF.
fn edited(text: &str, edits: &Json) -> String {
    let offset = |position: &Json| {
        let number = |part: &str| position[part].as_u64().unwrap() as usize;
        text.split_inclusive('\n').take(number("line")).map(str::len).sum::<usize>() + number("character")
    };
    let span = |edit: &Json| (offset(&edit["range"]["start"]), offset(&edit["range"]["end"]));
    let mut edits = Vec::from_iter(edits.as_array().unwrap());
    edits.sort_by_key(|edit| span(edit));
    let mut text = text.to_owned();
    edits
        .iter()
        .rev()
        .for_each(|edit| text.replace_range(span(edit).0..span(edit).1, edit["newText"].as_str().unwrap()));
    text
}

/// A project on disk and its server. `source` is `main.flow`, until a line such as `//- lib.flow` starts another file.
/// Also gives the request for the place of `$0`, whose `range` goes on to a `$1`.
fn marked(source: &str, capabilities: Json) -> (Project, Client, Json) {
    let project = Project::new("");
    let source = format!("main.flow\n{source}");
    let files: Vec<(&str, &str)> = source.split("//- ").map(|file| file.split_once('\n').unwrap()).collect();
    files.iter().for_each(|(name, text)| project.write(name, text.replace("$0", "").replace("$1", "")));
    let mut client = Client::spawn(FLOW, project.path());
    client.initialize(json!({ "capabilities": capabilities }));
    let (name, text) = files.iter().find(|(_, text)| text.contains("$0")).unwrap_or(&files[0]);
    let (start, text) = (text.find("$0").unwrap_or(0), text.replace("$0", ""));
    let mut params = client.at(name, position(&text, start));
    params["range"] = json!({ "start": params["position"], "end": position(&text, text.find("$1").unwrap_or(start)) });
    (project, client, params)
}

/// Does on disk what an editor does with a `WorkspaceEdit`.
fn apply(project: &Project, edit: &Json) {
    let file = |uri: &Json| uri.as_str().unwrap().strip_prefix("file://").unwrap().to_owned();
    let change = |file: &str, edits: &Json| project.write(file, edited(&project.read(file), edits));
    for (uri, edits) in edit["changes"].as_object().into_iter().flatten() {
        change(&file(&json!(uri)), edits);
    }
    for step in edit["documentChanges"].as_array().into_iter().flatten() {
        match step["kind"].as_str() {
            Some("create") => project.write(&file(&step["uri"]), ""),
            Some(_) => move_file(project, &file(&step["oldUri"]), &file(&step["newUri"])),
            None => change(&file(&step["textDocument"]["uri"]), &step["edits"]),
        }
    }
}

fn move_file(project: &Project, from: &str, to: &str) {
    let to = project.path().join(to);
    std::fs::create_dir_all(to.parent().unwrap()).unwrap();
    std::fs::rename(project.path().join(from), to).unwrap();
}

impl Client {
    /// Waits until a file has just these diagnostics.
    #[track_caller]
    fn wait_for(&mut self, name: &str, codes: &[&str]) -> Vec<Json> {
        self.published(name, |params| params["diagnostics"].as_array().unwrap().iter().map(|d| &d["code"]).eq(codes))
    }
}
