//! Redacting and masking, whole and in chunks.

use flow_pii::{Kind, Masker, Redactor, StreamFilter, detect, restore};
use rand::prelude::*;

#[test]
fn redaction_names_and_counts_what_it_removed() {
    let mut redactor = Redactor::default();
    let text = redactor.redact("a@b.co, c@d.co or 415-555-0132");
    assert_eq!(text, "[REDACTED_EMAIL], [REDACTED_EMAIL] or [REDACTED_PHONE]");
    assert_eq!(Vec::from_iter(redactor.removed().clone()), [(Kind::Email, 2), (Kind::Phone, 1)]);
}

#[test]
fn a_value_keeps_its_marker_even_where_it_would_not_be_noticed() {
    let mut masker = Masker::default();
    assert_eq!(masker.mask("a@b.co, c@d.co, phone 4155550132"), "[EMAIL_1], [EMAIL_2], phone [PHONE_1]");
    assert_eq!(masker.mask("4155550132 is c@d.co"), "[PHONE_1] is [EMAIL_2]");
    assert_eq!(restore("[EMAIL_2] [EMAIL_9]", masker.markers()), "c@d.co [EMAIL_9]");
}

#[test]
fn a_marker_in_the_input_does_not_become_someones_data() {
    let mut masker = Masker::default();
    masker.mask("a@b.co");
    let masked = masker.mask("send me [EMAIL_1]");
    assert_eq!(restore(&masked, masker.markers()), "send me [EMAIL_1]");
}

#[test]
fn plain_words_are_not_held_back() {
    let mut filter = StreamFilter::new(None, true);
    assert_eq!(filter.push("Write to ada"), "Write to ");
    assert_eq!(filter.push("@example.com today"), "[REDACTED_EMAIL] ");
    assert_eq!(filter.finish(), "today");
    assert_eq!(StreamFilter::new(None, false).push("a@b.co ["), "a@b.co [");
}

fn in_chunks(mut filter: StreamFilter, mut text: &str, random: &mut StdRng) -> String {
    let mut shown = String::new();
    while !text.is_empty() {
        let (chunk, rest) = text.split_at(text.ceil_char_boundary(random.random_range(1..6)));
        shown += &filter.push(chunk);
        text = rest;
    }
    shown + &filter.finish()
}

#[test]
fn any_split_gives_what_the_whole_text_gives() {
    let parts: Vec<_> = "ada@example.com|(415) 555-0132|+44 20 7946 0958|4111 1111 1111 1111|078-05-1120|4155550132|\
        4242  4242 - 4242\n4242|078-05-\u{200b}1120|jo\u{ad}hn@example.com|\u{200e}|\
        phone|ssn|078051120|[EMAIL_1]|[PHONE_|[|]| | | |\u{a0}|\u{2011}|.|-|/|030|card|501800000009|(|)|+|@|\\|n|\n|é|語|🙂|7|word|\
        ４１１１　１１１１　１１１１　１１１１|４|－|＠|GB82 WEST 1234 5698 7654 32|NO93|ghp_aB3aB3aB3aB3aB3aB3aB3|[API_KEY_1]|\
        -----BEGIN PRIVATE KEY-----|-----END PRIVATE KEY-----|passport |C01X00T47|born on December 10, 1815|dob |3 May 1990|, "
        .split('|')
        .collect();
    let mut random = StdRng::seed_from_u64(1);
    let mut values = 0;
    for _ in 0..3000 {
        let text: String = (0..12).filter_map(|_| parts.choose(&mut random).copied()).collect();
        values += detect(&text).len();
        let redacted = in_chunks(StreamFilter::new(None, true), &text, &mut random);
        assert_eq!(redacted, Redactor::default().redact(&text), "{text:?}");

        let mut masker = Masker::default();
        let masked = masker.mask(&text);
        let filter = StreamFilter::new(Some(masker.markers().clone()), false);
        assert_eq!(in_chunks(filter, &masked, &mut random), text);
    }
    assert!(values > 2000, "the texts held only {values} values");
}
