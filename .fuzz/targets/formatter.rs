//! The formatter changes no meaning, loses no comment, and leaves its own output alone.
#![no_main]

use flow_grammar::{Parse, Rule, format, parse};
use libfuzzer_sys::Corpus;

libfuzzer_sys::fuzz_target!(|text: &str| -> Corpus {
    let parsed = parse(text);
    if !parsed.errors.is_empty() {
        return Corpus::Reject;
    }
    let formatted = format(text).expect("a text with no syntax error is formatted");
    let reparsed = parse(&*formatted);
    assert_eq!(reparsed.errors, [], "in:\n{formatted}");
    assert_eq!(comments(&reparsed), comments(&parsed), "in:\n{formatted}");
    assert_eq!(meaning(&reparsed), meaning(&parsed), "in:\n{formatted}");
    assert_eq!(format(&formatted).as_ref(), Some(&formatted));
    Corpus::Keep
});

/// Without their slashes: a `///` that describes nothing may become a `//`.
fn comments(parsed: &Parse) -> Vec<&str> {
    let comments = parsed.tree.root().descendants().filter(|node| node.rule() == Rule::comment);
    comments.map(|node| node.text().trim_start_matches('/').trim_end()).collect()
}

/// The AST, with its doc comments and the values of its strings, and without its positions.
fn meaning(parsed: &Parse) -> String {
    let written = format!("{:?}", Vec::from_iter(parsed.items.iter().map(|placed| &placed.item)));
    let after_span = |piece| str::trim_start_matches(piece, |c: char| c.is_ascii_digit() || ", end:".contains(c));
    written.split("Span { start: ").map(after_span).collect()
}
