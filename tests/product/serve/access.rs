//! The token, `Host` and `Origin`, and secrets.

use std::io::{BufRead, BufReader};

use serde_json::json;

use super::client::{JSON, Served};
use super::request_of;
use crate::server::Server;
use crate::support::{FLOW, Process, Project, assert_has};

const ASK: &str = r#"flow main() { node gate: approval { message: "?" } }"#;
const TOKEN: &str = "0123456789abcdef";

#[test]
fn it_listens_beyond_loopback_only_with_a_good_token() {
    let project = Project::new(ASK);
    let refusal = |address: &str, token: Option<&str>| {
        let mut command = project.command(FLOW);
        command.args(["serve", "--listen", address]).env_remove("FLOW_TOKEN").envs(token.map(|it| ("FLOW_TOKEN", it)));
        Process::start(&mut command).wait().with_code(2).stderr
    };
    for address in ["0.0.0.0:0", "[::]:0"] {
        assert_has(&refusal(address, None), "needs a token");
    }
    for weak in ["", "short", "a token with some spaces"] {
        assert_has(&refusal("127.0.0.1:0", Some(weak)), "at least 16");
    }
    assert!(!project.path().join(".flow").exists());
    let served = Served::start(&project, &[]);
    assert_has(&refusal(served.address(), None), "cannot listen on");
    assert_has(&project.flow(&["serve", "--help"]).stdout, "127.0.0.1:8080]");
}

#[test]
fn it_is_served_through_a_proxy_only_with_a_token() {
    let project = Project::new(ASK);
    let mut process = Process::start(Served::command(&project).args(["--allow-host", "flows.example.com"]));
    let mut url = String::new();
    BufReader::new(process.child().stdout.as_mut().unwrap()).read_line(&mut url).unwrap();
    assert_eq!(url, "");
    assert_has(&process.wait().with_code(2).stderr, "--allow-host needs a token");

    let (open, proxied) = (Served::start(&project, &[]), ("X-Forwarded-For", "192.0.2.1"));
    assert_has(&open.request("POST", "/flows/main/runs", &[proxied], b"").error(403, "FORBIDDEN"), "FLOW_TOKEN");
    assert_eq!(open.request("GET", "/health", &[proxied], b"").status, 200);
    let (closed, bearer) = (Served::of(Served::command(&project).env("FLOW_TOKEN", TOKEN)), format!("Bearer {TOKEN}"));
    assert_eq!(closed.request("POST", "/flows/main/runs", &[proxied, ("Authorization", &bearer)], b"").status, 202);
}

#[test]
fn every_operation_but_health_needs_the_token() {
    let project = Project::new(ASK);
    project.write("token", format!("\u{feff}{TOKEN}\r\n"));
    let served = Served::start(&project, &["--token-file", "token"]);
    let bearer = format!("bearer {TOKEN}");
    let document = served.request("GET", "/openapi.json", &[("Authorization", &bearer)], b"").with(200);
    let described = document["paths"].as_object().unwrap().iter().map(|(path, methods)| {
        (methods.as_object().unwrap().keys().next().unwrap().to_uppercase(), path.replace(['{', '}'], ""))
    });
    let others =
        [("GET", "/openapi.json"), ("POST", "/mcp")].map(|(method, path)| (method.to_owned(), path.to_owned()));
    for (method, path) in described.chain(others).filter(|(_, path)| path != "/health") {
        for header in [("Cookie", TOKEN), ("Authorization", TOKEN), ("Authorization", "Bearer 0123456789abcdeg")] {
            let refused = served.request(&method, &format!("{path}?token={TOKEN}"), &[header], b"");
            refused.error(401, "UNAUTHORIZED");
            assert_eq!(refused.header("www-authenticate"), Some("Bearer"));
        }
    }
    assert_eq!((served.get("/health").with(200), served.get("/").status), (json!({ "status": "ok" }), 200));
    assert_eq!(served.request("POST", "/flows/main/runs", &[("Authorization", &bearer)], b"").status, 202);
    assert_eq!(served.request("GET", "/health", &[("Host", "192.0.2.1:8080")], b"").status, 200);
    assert!(!served.log().contains(TOKEN));
}

#[test]
fn another_web_page_can_neither_start_nor_approve_nor_read() {
    let project = Project::new(ASK);
    let served =
        Served::of(Served::command(&project).args(["--allow-host", "flows.example.com"]).env("FLOW_TOKEN", TOKEN));
    let (open, bearer) = (Served::start(&project, &[]), format!("Bearer {TOKEN}"));
    let approve = request_of(&open.post("/flows/main/runs", json!({})).with(202)) + "/approve";
    let token = ("Authorization", &*bearer);
    let foreign = [
        ("Origin", "https://other.example"),
        ("Origin", "null"),
        ("Origin", "http://127.0.0.1:1"),
        ("Origin", "https://flows.example.com:8443"),
        ("Origin", "https://flows.example.com.other.example"),
        ("Host", "other.example"),
        ("Host", "localhost.other.example"),
        ("Host", "other.example@localhost"),
        ("Host", "0.0.0.0"),
        ("Host", ""),
    ];
    for header in foreign {
        for (method, path) in
            [("POST", "/flows/main/runs"), ("POST", &approve), ("POST", "/mcp"), ("GET", "/runs"), ("GET", "/")]
        {
            // With a token, any address is a host.
            for server in [&open, &served].into_iter().take(if header.1 == "0.0.0.0" { 1 } else { 2 }) {
                assert_has(
                    &server.request(method, path, &[JSON, token, header], b"{}").error(403, "FORBIDDEN"),
                    header.0,
                );
            }
        }
    }
    let own: [&[_]; 5] = [
        &[("Origin", &*served.url)],
        &[("Host", "LOCALHOST:9"), ("Origin", "http://localhost:9")],
        &[("Host", "[::1]:9")],
        &[("Host", "flows.example.com"), ("Origin", "https://flows.example.com")],
        &[("Origin", "https://flows.example.com")],
    ];
    for headers in own {
        let runs = served.request("GET", "/runs", &[headers, &[token]].concat(), b"").with(200)["runs"].take();
        assert_eq!((runs.as_array().unwrap().len(), &runs[0]["status"]), (1, &json!("waiting")));
    }
    assert_eq!(served.get("/").header("x-frame-options"), Some("DENY"));
}

#[test]
fn no_request_names_a_secret_or_reads_a_variable() {
    let web = Server::echo();
    let project = web.project(
        r#"flow needs(key: secret) { node get: http { url: "URL/", headers: { key: key } } }
        flow main(key: secret = secret("KEY"), more: { key: secret? }? = null, region: string? = env("REGION")) -> json {
          node get: http { url: "URL/", headers: { key: more.key ?? key } }
          output: len(region ?? "")
        }"#,
    );
    let variables = [("KEY", "the flow's own"), ("OTHER", "another's"), ("REGION", "somewhere")];
    let served = Served::of(Served::command(&project).envs(variables));
    served.post("/flows/needs/runs", json!({ "key": { "env": "OTHER" } })).error(404, "NOT_FOUND");
    for key in [json!({ "env": "OTHER" }), json!("OTHER")] {
        assert_has(&served.post("/flows/main/runs", json!({ "key": key })).error(422, "VALIDATION_ERROR"), "unknown");
        let inside = served.post("/flows/main/runs", json!({ "more": { "key": key } }));
        assert_has(&inside.error(422, "VALIDATION_ERROR"), "`more.key`: a request cannot give a secret");
    }
    assert_eq!(served.post("/flows/main/runs", json!({})).with(200)["output"], 9);
    assert_eq!(Vec::from_iter(web.seen().iter().map(|seen| seen.header("key").to_owned())), ["the flow's own"]);
    let described = served.get("/flows").text();
    assert!(!described.contains("somewhere") && !described.contains("KEY"), "{described}");
    assert_has(&served.log(), "`needs` in main.flow is not served");
}
