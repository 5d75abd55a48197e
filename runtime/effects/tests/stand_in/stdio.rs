//! The stand-in MCP server as a program. Its argument is a style, or one of the bad habits below.

mod mcp;

use serde_json::{Value as Json, json};

fn main() {
    let style = std::env::args().nth(1).unwrap_or_default();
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
            println!("{answer}");
        }
    }
    if style == "stubborn" {
        std::thread::sleep(std::time::Duration::from_secs(120));
    }
}

fn exit_saying(words: &str) -> ! {
    eprintln!("{words}");
    std::process::exit(3)
}
