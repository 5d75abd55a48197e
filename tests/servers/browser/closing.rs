//! However a node ends, its browser does. What a resume does without it.

use serde_json::json;

use super::site::{Site, html};
use crate::server::{CHAT, Reply, Seen};
use crate::service::client::Served;
use crate::support::{assert_has, wait_until};

fn pages(seen: &Seen) -> Reply {
    match (seen.path.as_str(), seen.earlier) {
        ("/pay", 0) => Reply::never(),
        ("/", _) => html("<a href=/basket>Basket</a><script>document.cookie = 'user=ann'</script>"),
        _ => html("<form method=post action=/pay><button>Pay</button></form>"),
    }
}

#[test]
fn a_server_that_lives_on_closes_each_browser() {
    let site = Site::new(pages, json!([]), "screenshots: false");
    let served = Served::of(Served::command(&site.project).env("TMPDIR", site.project.path().join("temp")));
    let ends_as = |id: &str, status| {
        let run = served.until(id, status);
        wait_until(|| site.is_closed());
        run
    };
    let id = served.begin("main", json!({ "task": "hang" }));
    site.server.wait_for(CHAT);
    assert!(site.processes().iter().any(|line| line.contains("--headless")), "{:?}", site.processes());
    site.project.flow(&["cancel", &id]).with_code(0);
    ends_as(&id, "cancelled");
    ends_as(&served.begin("main", json!({})), "succeeded");
    ends_as(&served.begin("main", json!({ "task": "fail" })), "failed");
    let late = ends_as(&served.begin("main", json!({ "task": "hang", "limit": "6s" })), "failed");
    assert_has(&late.to_string(), "RUN_TIMEOUT");
    // Each run had a profile of its own.
    assert!(site.server.seen().iter().filter(|seen| seen.path == "/").all(|seen| seen.header("cookie").is_empty()));
}

#[test]
fn ctrl_c_closes_it() {
    let site = Site::new(pages, json!([]), "screenshots: false");
    let mut process = site.flow(&["run", "main.flow", "--set", "task=hang"]);
    site.server.wait_for(CHAT);
    process.signal("INT");
    process.wait().with_code(130);
    site.assert_closed();
}

#[test]
fn after_a_kill_it_ends_by_itself_and_a_resume_repeats_no_action() {
    let rounds = json!([
        [["click", { "ref": "link \"Basket\"" }]],
        [["click", { "ref": "button \"Pay\"" }], ["press", { "key": "Enter" }]],
        [["navigate", { "url": "http://127.0.0.1:PORT/orders" }]],
    ]);
    let site = Site::new(pages, rounds, "");
    let process = site.flow(&["run", "main.flow", "--id", "r"]);
    site.server.wait_for("/pay");
    process.kill();
    wait_until(|| site.processes().is_empty());

    let output = site.flow(&["resume", "r"]).wait().output();
    let visits = site.server.seen().into_iter().filter(|seen| seen.path != CHAT && seen.path != "/favicon.ico");
    let visits = Vec::from_iter(visits.map(|seen| format!("{} {}", seen.path, seen.header("cookie"))));
    assert_eq!(visits, ["/ ", "/basket user=ann", "/pay user=ann", "/basket ", "/orders "]);
    assert_has(&site.told(), "may or may not have taken effect");
    assert_has(&output["warnings"].to_string(), "The browser was lost");
    assert_eq!((site.server.count(CHAT), &output["stepCount"]), (4, &json!(4)));
    assert!(std::path::Path::new(output["screenshots"][0]["path"].as_str().unwrap()).is_file());
}
