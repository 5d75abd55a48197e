//! Any text parses to a tree that holds exactly that text.
#![no_main]

use flow_grammar::{LineIndex, Span, parse};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let text = &*String::from_utf8_lossy(bytes);
    let parsed = parse(text);
    assert_eq!(parsed.tree.tokens().iter().map(|token| token.text()).collect::<String>(), text);

    let is_in_text = |span: Span| text.get(span.range()).is_some();
    for node in parsed.tree.root().descendants() {
        let mut reached = node.span().start;
        for child in node.children() {
            assert!(reached <= child.span().start, "{:?} overlaps what is before it", child.rule());
            reached = child.span().end;
        }
        assert!(is_in_text(node.span()) && reached <= node.span().end, "{:?} is out of bounds", node.rule());
    }
    for placed in &parsed.items {
        assert!([placed.item.span, placed.item.name.span].iter().all(|span| is_in_text(span.shifted(placed.offset))));
    }

    let lines = LineIndex::new(text);
    assert!(parsed.errors.iter().map(|error| error.span).chain(parsed.unread.iter().copied()).all(is_in_text));
    assert!(parsed.errors.is_sorted_by(|a, b| lines.line_of(a.span.start) < lines.line_of(b.span.start)));
    assert!(parsed.unread.is_empty() || !parsed.errors.is_empty(), "text was skipped with no error");

    // A mark or a `\r` that is there already would be doubled.
    if !text.contains(['\r', '\u{feff}']) {
        let saved = parse(format!("\u{feff}{}", text.replace('\n', "\r\n")));
        assert_eq!(saved.errors.is_empty(), parsed.errors.is_empty(), "CRLF and a BOM change whether it parses");
    }
});
