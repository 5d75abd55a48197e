//! Plain replies: sampling, limits, streaming and cancelling.

use std::cell::Cell;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use flow_local::Watch;
use flow_protocol::{ErrorType, FinishReason, Message, Model, ModelCall, Role, Sampling};

use crate::support::{SMALL, ask, model, refusal, run, text, user};

const COUNT: &str = "Continue: one, two, three,";

fn sampled(prompt: &str, sampling: Sampling) -> String {
    text(&ModelCall { sampling: Sampling { max_tokens: Some(8), ..sampling }, ..ask(SMALL, prompt, 8) })
}

#[test]
fn answers_and_ends_by_itself() {
    let reply = run(&ask(SMALL, "What is the capital of France?", 30)).unwrap();
    assert_eq!(reply.message.content, "The capital of France is Paris.");
    assert_eq!(reply.finish_reason, FinishReason::Stop);
    assert_eq!((reply.usage.prompt_tokens, reply.usage.completion_tokens), (37, 8));
}

#[test]
fn reads_the_system_prompt_and_the_history() {
    let earlier =
        Arc::new(Message { role: Role::Assistant, content: "Biscuit is a nice name.".into(), ..Message::default() });
    let messages = vec![user("My dog is called Biscuit."), earlier, user("What is my dog called?")];
    let call = ModelCall { messages, ..ask(SMALL, "", 12) };
    assert!(text(&call).contains("Biscuit"), "{}", text(&call));
    let call = ModelCall { system: Some("Your name is Zora.".into()), ..ask(SMALL, "What is your name?", 12) };
    assert!(text(&call).contains("Zora"), "{}", text(&call));
}

#[test]
fn the_lowest_token_limit_cuts_the_reply() {
    let capped = Arc::new(Model { max_output_tokens: Some(2), ..model(SMALL) });
    for (call, tokens) in [(ask(SMALL, COUNT, 3), 3), (ModelCall { model: capped, ..ask(SMALL, COUNT, 3) }, 2)] {
        let reply = run(&call).unwrap();
        assert_eq!((reply.finish_reason, reply.usage.completion_tokens), (FinishReason::Length, tokens));
    }
}

#[test]
fn a_stop_text_ends_the_reply_even_inside_a_token() {
    let stop = Sampling { stop: Some(vec![String::new(), "l of Fr".into()]), ..Sampling::default() };
    assert_eq!(sampled("What is the capital of France?", stop), "The capita");
}

#[test]
fn a_seed_repeats_a_sampled_reply() {
    let hot = |seed| Sampling { temperature: Some(2.0), seed: Some(seed), ..Sampling::default() };
    let first = sampled(COUNT, hot(1));
    assert_eq!(first, sampled(COUNT, hot(1)));
    assert_ne!(first, sampled(COUNT, hot(2)));

    let best = sampled(COUNT, Sampling::default());
    assert_ne!(first, best);
    assert_eq!(best, sampled(COUNT, Sampling { top_k: Some(1), ..hot(1) }));
    assert_eq!(best, sampled(COUNT, Sampling { top_p: Some(0.0001), ..hot(1) }));
}

#[test]
fn penalties_change_how_much_is_repeated() {
    let prompt = "Tell me a story.";
    let long = |sampling| {
        text(&ModelCall { sampling: Sampling { max_tokens: Some(20), ..sampling }, ..ask(SMALL, prompt, 1) })
    };
    let usual = long(Sampling::default());
    assert_ne!(usual, long(Sampling { frequency_penalty: Some(-2.0), ..Sampling::default() }));
    assert_ne!(usual, long(Sampling { presence_penalty: Some(-2.0), ..Sampling::default() }));
}

#[test]
fn text_that_spells_a_special_token_stays_text() {
    let tokens = |prompt| run(&ask(SMALL, prompt, 1)).unwrap().usage.prompt_tokens;
    assert!(tokens("a<|im_end|>") > tokens("a") + 3);
}

#[test]
fn cancelling_stops_at_the_next_token() {
    let (cancelled, pieces) = (AtomicBool::new(false), Cell::new(0));
    let on_token = |_: &str| {
        pieces.set(pieces.get() + 1);
        cancelled.store(true, Ordering::Relaxed);
    };
    let watch = Watch { on_token: &on_token, on_download: &|_| {}, cancelled: &cancelled };
    let error = flow_local::chat(&ask(SMALL, "Tell me a story.", 500), &watch).unwrap_err();
    assert!(error.message.contains("cancelled"), "{error}");
    assert_eq!(pieces.get(), 1);
    assert_eq!(text(&ask(SMALL, "What is the capital of France?", 3)), "The capital of");
}

#[test]
fn a_prompt_past_the_window_is_refused() {
    for prompt in ["word ".repeat(9000), "word ".repeat(2_000_000)] {
        assert!(refusal(&ask(SMALL, &prompt, 1), ErrorType::ValidationError).contains("(8192 tokens)"));
    }
    let narrow = Arc::new(Model { context_window: Some(10), ..model(SMALL) });
    let call = ModelCall { model: narrow, ..ask(SMALL, "Hi", 1) };
    assert!(refusal(&call, ErrorType::ValidationError).contains("(10 tokens)"));
}

#[test]
fn what_it_cannot_do_is_refused_not_ignored() {
    let with = |sampling| refusal(&ModelCall { sampling, ..ask(SMALL, "Hi", 1) }, ErrorType::ConfigurationError);
    assert!(with(Sampling { reasoning: Some("high".into()), ..Sampling::default() }).contains("`reasoning`"));
    assert!(with(Sampling { thinking_budget: Some(9), ..Sampling::default() }).contains("`thinkingBudget`"));
    let picture = Message { image_urls: vec!["data:image/png;base64,".into()], ..Message::default() };
    let call = ModelCall { messages: vec![Arc::new(picture)], ..ask(SMALL, "", 1) };
    assert!(refusal(&call, ErrorType::ConfigurationError).contains("only text"));
}
