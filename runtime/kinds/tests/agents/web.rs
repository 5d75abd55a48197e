//! `webAgent`, with a scripted model and a scripted browser. tests/servers drives a real one.

use flow_machine::{Request, Res};
use flow_protocol::{Answer, BrowserAction, BrowserReply, BrowserStep, Call, ErrorType, FlowError};
use serde_json::json;

use super::script::{assert_has, call, calls, cut_off, overloaded, says, sim, with};
use crate::support::{Finished, Sim};

const START: &str = "https://shop.test/";

fn web(fields: &str) -> Sim {
    let node = format!("node w: webAgent {{\nai <- m\ntask: \"Buy\"\nstartUrl: \"{START}\"\n{fields}\n}}");
    let result = "result: string, success: bool, stepCount: int, trajectory: [WebStep], generatedScript: string";
    sim(&format!(
        "flow main() -> {{ {result}, warnings: [string], usage: Usage, costUsd: float? }} {{\n{node}\noutput: w\n}}"
    ))
}

fn page(lines: impl IntoIterator<Item = String>) -> BrowserReply {
    let code = vec!["await page.getByText('Go').click();".to_owned()];
    BrowserReply { url: Some(START.into()), page: lines.into_iter().collect(), code, ..BrowserReply::default() }
}

fn browser(mut answer: impl FnMut(&BrowserStep) -> Res<BrowserReply>) -> impl FnMut(&Call) -> Res<Answer> {
    move |call| match call {
        Call::Browser(call) => Ok(Answer::Browser(Box::new(answer(call.step.as_ref().unwrap())?))),
        other => panic!("an unexpected call: {other:?}"),
    }
}

fn numbered(step: &BrowserStep) -> Res<BrowserReply> {
    Ok(page([format!("page {}", step.number)]))
}

fn steps(run: &Finished) -> Vec<&BrowserStep> {
    let calls = run.calls().into_iter();
    calls.filter_map(|call| if let Call::Browser(call) = call { call.step.as_ref() } else { None }).collect()
}

const CLICK: (&str, &str) = ("click", r#"{"ref":"e1"}"#);

#[test]
fn the_model_gets_the_task_the_page_and_only_harmless_tools() {
    let fields = "allowedHosts: [\"shop.test\"], systemPrompt: \"Be quick.\", temperature: 0.3";
    let thinks = with(call("type", r#"{"ref":"e2","text":"x"}"#), |reply| reply.message.content = "First type.".into());
    let run = web(fields).script_in([thinks, says("Bought.")], browser(numbered));
    assert_eq!(run.said(0), ["Task: Buy\n\nThe browser shows:\npage 0"]);
    assert_has(run.system(0), "only these hosts: shop.test.\n\nBe quick.");
    assert_eq!(run.asked()[0].sampling.temperature, Some(0.3));
    let tools = "navigate click type select hover press back read wait switchTab answerDialog";
    assert_eq!(run.offered(0).join(" "), tools);
    assert_eq!(run.last_said(1), "page 1");
    assert_eq!(steps(&run)[1].allowed_hosts, Some(vec!["shop.test".to_owned()]));
    let output = run.output();
    let step = json!({
        "step": 1, "thought": "First type.", "action": "type", "arguments": { "ref": "e2", "text": "x" },
        "error": null, "url": START, "screenshot": null,
    });
    assert_eq!(output["trajectory"], json!([step]));
    assert_eq!(json!([output["result"], output["success"], output["stepCount"]]), json!(["Bought.", true, 1]));
    assert_eq!(json!([output["usage"]["totalTokens"], output["costUsd"]]), json!([30, 0.04]));
}

#[test]
fn nothing_is_done_after_an_action_that_failed() {
    let fails = |step: &BrowserStep| {
        Ok(BrowserReply { error: (step.number == 2).then(|| "It is hidden.".into()), ..numbered(step)? })
    };
    let replies = [calls(&[CLICK, CLICK, CLICK]), calls(&[("evaluate", "{}"), CLICK]), says("No.")];
    let run = web("").script_in(replies, browser(fails));
    assert_eq!(steps(&run).len(), 3);
    let skipped = "The call was not run, because an action before it failed.";
    assert_eq!(run.said(1)[2..], ["page 1", "Error: It is hidden.\npage 2", &format!("Error: {skipped}")]);
    let errors = run.column("trajectory", "error");
    assert_eq!(json!([errors[0], errors[1], errors[2], errors[4]]), json!([null, "It is hidden.", skipped, skipped]));
    assert_has(&errors[3], "There is no tool");
    assert_eq!(run.output()["generatedScript"].as_str().unwrap().matches(".click();").count(), 1);
}

#[test]
fn it_is_no_success_to_be_cut_off_to_reach_max_steps_or_to_give_up() {
    assert_eq!(web("").script_in([cut_off(says("It cos"))], browser(numbered)).output()["success"], false);
    let run = web("maxSteps: 2").script_in([calls(&[CLICK, CLICK, CLICK]), says("Half done.")], browser(numbered));
    assert!(run.asked()[1].tools_withdrawn && steps(&run).len() == 3);
    assert_eq!(json!([run.output()["success"], run.output()["stepCount"]]), json!([false, 2]));
    let run = web("").script_in([says("TASK FAILED: It is sold out.")], browser(numbered));
    assert_eq!(json!([run.output()["success"], run.output()["result"]]), json!([false, "It is sold out."]));
}

#[test]
fn screenshots_and_the_script_can_be_turned_off_and_tools_can_be_text() {
    let replies = [says("Action: click\nAction Input: {\"ref\": \"e1\"}"), says("FINAL ANSWER: Done.")];
    let run = web("screenshots: false, script: false, toolMode: \"text\"").script_in(replies, browser(numbered));
    assert_eq!(Vec::from_iter(steps(&run).iter().map(|step| step.screenshot)), [false, false]);
    assert_eq!(run.last_said(1), "Observation: page 1");
    assert_eq!(json!([run.output()["generatedScript"], run.output()["result"]]), json!(["", "Done."]));
}

#[test]
fn a_long_page_comes_in_parts_and_then_as_changes() {
    let long = |step: &BrowserStep| {
        let last = if step.number < 3 { "empty" } else { "full" };
        Ok(page((0..300).map(|line| format!("é line {line:03}")).chain([format!("basket {last}")])))
    };
    let replies = [calls(&[("read", r#"{"part":4}"#), CLICK, CLICK, ("read", r#"{"part":9}"#)]), says("")];
    let run = web("maxPageChars: 1000").script_in(replies, browser(long));
    let said = run.said(1);
    assert!(said[0].ends_with("é line 089\n\n[Part 1 of 4. `read` shows the others.]"), "{}", said[0]);
    assert!(said[2].starts_with("é line 270\n") && said[2].contains("basket empty\n[Part 4 of 4."), "{}", said[2]);
    let changed = "The page changed in part.\nThese lines are gone:\nbasket empty\nThese lines are new:\nbasket full";
    assert_eq!(said[3..], ["The page did not change.", changed, "The page has no part 9. Its last is part 4."]);
}

#[test]
fn a_browser_that_fails_ends_the_node_unless_it_may_retry() {
    let crashes_once = || {
        let mut crashed = false;
        browser(move |step| match step.number == 1 && !std::mem::replace(&mut crashed, true) {
            true => Err(FlowError::new(ErrorType::UpstreamToolError, "it stopped")),
            false => Ok(BrowserReply { restarted: step.number == 1, ..numbered(step)? }),
        })
    };
    assert_eq!(web("").script_in([calls(&[CLICK])], crashes_once()).error().message, "it stopped");
    let run = web("retry: { attempts: 2 }").script_in([calls(&[CLICK]), says("Done.")], crashes_once());
    assert_has(run.last_said(1), "The browser was lost");
    assert_eq!(steps(&run)[2].last_url.as_deref(), Some(START));
    assert_has(&run.output()["warnings"], "went on in a new one");
    assert!(!run.output()["generatedScript"].to_string().contains(".click()"));

    let always = browser(|step| Ok(BrowserReply { restarted: step.number > 0, ..numbered(step)? }));
    let run = web("").script_in([calls(&[CLICK]), calls(&[CLICK]), calls(&[CLICK])], always);
    assert_has(run.error(), "lost 3 times in a row");
}

#[test]
fn a_step_without_code_stops_the_script_and_says_so() {
    let nameless = browser(|step| Ok(BrowserReply { code: Vec::new(), ..numbered(step)? }));
    let output = web("").script_in([calls(&[CLICK]), says("")], nameless).output();
    assert_has(&output["generatedScript"], "throw new Error");
    assert_has(&output["warnings"], "`generatedScript` stops");
}

#[test]
fn the_browser_is_let_go_while_the_run_goes_on() {
    let flow = r#"flow main() {
      node w: webAgent { ai <- m, task: "Buy" }
      node later: sleep { duration: 1s }
      w | w.error -> later
    }"#;
    for reply in [says("Done."), overloaded()] {
        let run = sim(flow).script_in([reply], browser(numbered));
        assert_eq!(steps(&run)[0].action, BrowserAction::Read);
        let mut cancelled = run.cancelled.iter().map(|command| &command.request);
        assert!(cancelled.any(|request| matches!(request, Request::Call { call, .. } if call.is_hold())));
    }
}

#[test]
fn the_guardrails_of_an_agent_around_it_hold() {
    let flow = r#"
    resource careful: guardrail { allowedTools: ["shop"], rules: [{ text: "No.", argumentsMatch: "4111" }] }
    /// Shops.
    flow shop() -> string { node w: webAgent { ai <- m, task: "Buy" }, output: w.result }
    flow main() -> json { node a: agent { ai <- m, tools <- [shop], guardrails <- [careful], prompt: "Go" }, output: a }"#;
    let replies =
        [call("shop", "{}"), calls(&[CLICK, ("type", r#"{"ref":"e1","text":"4111"}"#)]), says("No."), says("")];
    let run = sim(flow).script_in(replies, browser(numbered));
    assert_eq!((steps(&run).len(), run.column("violations", "tool")), (2, json!(["type"])));
}

#[test]
fn an_answer_with_no_page_opened_is_no_success() {
    let flow = r#"flow main() -> json { node w: webAgent { ai <- m, task: "Buy" }, output: [w.success, w.warnings] }"#;
    let blank = || {
        browser(|step| match &step.action {
            BrowserAction::Navigate { .. } => numbered(step),
            _ => Ok(BrowserReply { url: Some("about:blank".into()), ..numbered(step)? }),
        })
    };
    let output = sim(flow).script_in([call("read", "{}"), says("It costs $5.")], blank()).output();
    assert_eq!(output, json!([false, ["The model answered without opening a page."]]));
    let replies = [call("navigate", r#"{"url":"https://shop.test/"}"#), says("It costs $5.")];
    assert_eq!(sim(flow).script_in(replies, blank()).output(), json!([true, []]));
}
