//! The stand-in MCP server as a program.
//!
//! It is this test binary, because `cargo install --git` refuses a repository in which two packages have a program.

use serde_json::{Value as Json, json};

use super::mcp;

/// `style` is one of [`mcp::answer`]'s, or one of the bad habits below.
pub fn command(style: &str) -> Vec<String> {
    let binary = std::env::current_exe().unwrap().display().to_string();
    [&binary, "--ignored", "--exact", "--quiet", "--nocapture", "stand_in::program::serve", style]
        .map(str::to_owned)
        .into()
}

#[test]
#[ignore = "not a test: the MCP tests start it as their server"]
fn serve() {
    let style = std::env::args().next_back().unwrap_or_default();
    match style.as_str() {
        "broken" => exit_saying(&format!("Bad token {}", std::env::var("TOKEN").unwrap_or_default())),
        "chatty" => println!("Server listening on stdio"),
        _ => {}
    }
    let mut cancelled = 0;
    for line in std::io::stdin().lines().map_while(Result::ok) {
        let mut request: Json = serde_json::from_str(&line).expect("a line of JSON");
        match (request["method"].as_str(), request["params"]["name"].as_str()) {
            (Some("server/discover"), _) if style == "brittle" => exit_saying("Unknown request"),
            (Some("notifications/cancelled"), _) => cancelled += 1,
            (_, Some("die")) => exit_saying("Out of memory"),
            (_, Some("hang")) => continue,
            (_, Some("flood")) => {
                println!(
                    r#"{{"jsonrpc":"2.0","id":{},"result":{{"text":"{}"}}}}"#,
                    request["id"],
                    "x".repeat(65 << 20)
                );
                continue;
            }
            (_, Some("cancelled")) => {
                request["params"] = json!({ "name": "echo", "arguments": { "count": cancelled } })
            }
            _ => {}
        }
        if let Some(answer) = mcp::answer(&style, &request) {
            println!("{}", mcp::carelessly(&answer));
        }
    }
    if style == "stubborn" {
        std::thread::sleep(std::time::Duration::from_secs(120));
    }
    std::process::exit(0)
}

fn exit_saying(words: &str) -> ! {
    eprintln!("{words}");
    std::process::exit(3)
}
