//! `webAgent` in a real Chromium, with a scripted model and pages on loopback.

mod closing;
mod hosts;
mod site;

use serde_json::json;

use self::site::{Site, html};
use crate::server::{Reply, Seen};
use crate::support::assert_has;

/// It would end a string, a template, a comment or a block of code, if it were ever taken for code.
const ODD: &str = "O'Neil \"x\" \\ `${a}` */ '); process.exit(7); // \u{2028}é";

fn shop(seen: &Seen) -> Reply {
    html(&match seen.path.as_str() {
        "/" => "<title>Shop</title><p onmouseover=\"more.hidden = false\">Menu</p>
            <a id=more hidden href=/order target=_blank>Order</a><a href=/terms>Terms</a>"
            .to_owned(),
        "/order" => format!(
            "<form method=post action=/sent onsubmit=\"code.value = prompt('Code?')\"><input type=hidden name=code>
            <label>Name <input name=name></label><label>Note <textarea name=note></textarea></label>
            <label>Gift {ODD} <input type=checkbox name=gift></label>
            <select name=size aria-label=Size><option>S<option>M</select>
            <input type=file aria-label=Photo><input name=last aria-label=Last></form>
            <script>document.forms[0].append(Object.assign(document.createElement('button'), {{ innerText: 'Send' }}))</script>"
        ),
        "/sent" => "<script>setTimeout(() => document.write('<h1>Order 7 is placed</h1>'), 1500)</script>".to_owned(),
        _ => "<h1>No returns</h1>".to_owned(),
    })
}

#[test]
fn a_form_is_filled_in_and_the_script_fills_it_in_again() {
    let rounds = json!([
        [["click", { "ref": "link \"Terms\"" }], ["back", {}]],
        [["hover", { "ref": "Menu" }]],
        [["click", { "ref": "link \"Order\"" }], ["switchTab", { "index": 1 }]],
        [["click", { "ref": "button \"Photo\"" }]],
        [
            ["type", { "ref": "textbox \"Name\"", "text": ODD }],
            ["type", { "ref": "textbox \"Note\"", "text": "a\n```\n### Error" }],
            ["click", { "ref": "checkbox \"Gift" }],
            ["select", { "ref": "combobox \"Size\"", "options": ["M"] }],
            ["click", { "ref": "textbox \"Last\"" }],
            ["press", { "key": "'" }],
            ["click", { "ref": "button \"Send\"" }],
        ],
        [["answerDialog", { "accept": true, "text": ODD }], ["wait", { "text": "is placed" }]],
    ]);
    let site = Site::new(shop, rounds, "allowedHosts: [\"127.0.0.1\"]");
    let output = site.flow(&["run", "main.flow"]).wait().output();
    site.assert_closed();

    let steps = output["trajectory"].as_array().unwrap();
    let errors = Vec::from_iter(steps.iter().filter_map(|step| step["error"].as_str()));
    assert_eq!(errors, ["The page asked for a file, and you cannot upload any."], "{steps:#?}");
    assert_eq!(json!([output["success"], output["stepCount"], output["warnings"]]), json!([true, 15, []]));
    assert_eq!(output["finalUrl"], format!("{}/sent", site.server.url));
    assert_has(&site.told(), "\"prompt\" dialog with message \"Code?\"");
    assert_has(&site.told(), "Order 7 is placed");
    // There is one of the first page, and none while the dialog is open.
    assert_eq!(output["screenshots"].as_array().unwrap().len(), 15);
    assert_eq!(steps[14]["screenshot"], output["screenshots"][14]);
    assert!(std::fs::read(output["screenshots"][14]["path"].as_str().unwrap()).unwrap().starts_with(b"\x89PNG"));

    site.run_script(&output);
    let sent =
        Vec::from_iter(site.server.seen().into_iter().filter(|seen| seen.path == "/sent").map(|seen| seen.bytes));
    let odd = "O%27Neil+%22x%22+%5C+%60%24%7Ba%7D%60+*%2F+%27%29%3B+process.exit%287%29%3B+%2F%2F+%E2%80%A8%C3%A9";
    let form = format!("code={odd}&name={odd}&note=a%0D%0A%60%60%60%0D%0A%23%23%23+Error&gift=on&size=M&last=%27");
    assert_eq!(sent, [form.clone(), form]);
}

#[test]
fn a_recorded_run_needs_no_browser() {
    let site = Site::new(shop, json!([[["click", { "ref": "link \"Terms\"" }]]]), "");
    let test = "test \"terms\": main { expect w.trajectory[0].error == null and len(w.screenshots) == 2 }";
    site.project.write("main.flow", site.project.read("main.flow") + test);
    assert_has(&site.flow(&["test", "--record"]).wait().with_code(1).stdout, "would click on a page");
    assert_eq!(site.server.count("/terms"), 0);
    site.assert_closed();
    site.flow(&["test", "--record", "--allow-writes"]).wait().with_code(0);
    site.assert_closed();
    assert_has(&site.project.read("main.recording.json"), "No returns");
    let requests = site.server.paths();
    assert!(site.command().arg("test").env("PATH", "").output().unwrap().status.success());
    assert_eq!(site.server.paths(), requests);
}

#[test]
fn a_browser_that_will_not_start_is_named() {
    let site = Site::new(shop, json!([]), "");
    let mut command = site.command();
    let ended = crate::support::Process::start(command.args(["run", "main.flow"]).env("FLOW_BROWSER", "false")).wait();
    assert_has(&ended.error("CONFIGURATION_ERROR"), "The browser did not start. Set FLOW_BROWSER");
    site.assert_closed();
}
