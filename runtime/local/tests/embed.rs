//! Sentence embeddings.

use std::sync::Arc;

use flow_protocol::{EmbedCall, EmbedReply, FlowError};

use crate::support::{SMALL, model, quietly};

const MINI: &str = "sentence-transformers/all-MiniLM-L6-v2";
const TEXTS: [&str; 3] = ["The weather is lovely today.", "It's so sunny outside!", "He drove to the stadium."];

fn embed(name: &str, texts: &[&str], dimensions: Option<u32>) -> Result<EmbedReply, FlowError> {
    let texts = texts.iter().map(ToString::to_string).collect();
    quietly(|watch| flow_local::embed(&EmbedCall { model: Arc::new(model(name)), texts, dimensions }, watch))
}

fn dot(a: &[f32], b: &[f32]) -> f32 {
    a.iter().zip(b).map(|(a, b)| a * b).sum()
}

#[test]
fn cosines_match_those_of_sentence_transformers() {
    let vectors = embed(MINI, &TEXTS, Some(384)).unwrap().embeddings;
    for (a, b, cosine) in [(0, 0, 1.0), (0, 1, 0.666), (0, 2, 0.105), (1, 2, 0.141)] {
        let found = dot(&vectors[a], &vectors[b]);
        assert!((found - cosine).abs() < 0.001, "texts {a} and {b}: {found}");
    }
}

#[test]
fn a_vector_does_not_depend_on_its_batch() {
    let long = "many words ".repeat(10);
    let texts: Vec<&str> = [&*long, ""].into_iter().cycle().take(18).chain([TEXTS[0]]).collect();
    let (together, alone) = (embed(MINI, &texts, None).unwrap(), embed(MINI, &TEXTS[..1], None).unwrap());
    assert_eq!(together.embeddings.len(), 19);
    assert!(dot(&together.embeddings[18], &alone.embeddings[0]) > 0.9999);
    assert_eq!(alone.usage.prompt_tokens, 8);
}

#[test]
fn what_it_cannot_do_is_refused() {
    let message = |result: Result<EmbedReply, FlowError>| result.unwrap_err().message;
    assert!(message(embed(MINI, &["short", &"word ".repeat(600)], None)).contains("Text [1] is longer than the 512"));
    assert!(message(embed(MINI, &TEXTS, Some(64))).contains("384 dimensions"));
    assert!(message(embed(SMALL, &TEXTS, None)).contains("for embeddings `local` runs only bert"));
}
