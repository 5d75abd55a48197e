//! Seeded properties: overlaps, neighbours and chunk boundaries leak nothing.

use std::collections::HashMap;

use flow_pii::{Action, Finder, Finding, Folding, Options, Redactor, chunks, rewrite};
use rand::prelude::*;

use crate::finder::{claim, options};

const ACTIONS: [Action; 5] =
    [Action::Redact, Action::Mask { visible: 0 }, Action::Label, Action::Pseudonymize, Action::Keep];

/// Characters that all differ, so that each can be traced.
fn traceable(length: u32) -> String {
    (0..length).filter_map(|at| char::from_u32(0x4e00 + at)).collect()
}

#[test]
fn however_findings_overlap_exactly_their_characters_go() {
    let (text, mut random) = (traceable(30), StdRng::seed_from_u64(1));
    for _ in 0..3000 {
        let mut finding = || {
            let start = random.random_range(0..30);
            let span = start * 3..random.random_range(start + 1..=30.min(start + 9)) * 3;
            (Finding { name: "secret", span, confidence: 1.0 }, *ACTIONS.choose(&mut random).unwrap())
        };
        let findings = [(); 5].map(|()| finding());
        let is_hidden = |at| findings.iter().any(|(found, action)| *action != Action::Keep && found.span.contains(&at));
        let expected: String = text.char_indices().filter(|(at, _)| !is_hidden(*at)).map(|(_, c)| c).collect();
        let result = rewrite(&text, &findings, Folding::default()).text;
        assert_eq!(result.replace(|c: char| c.is_ascii(), ""), expected, "{findings:?}");
    }
}

#[test]
fn a_mask_shows_no_character_of_another_finding_and_no_more_than_half() {
    let finding = |span, action| (Finding { name: "card", span, confidence: 1.0 }, action);
    let mask = finding(0..9, Action::Mask { visible: 8 });
    let result = |findings: &[_]| rewrite("1234 5678", findings, Folding::default()).text;
    assert_eq!(result(std::slice::from_ref(&mask)), "**** 5678");
    assert_eq!(result(&[mask, finding(7..9, Action::Redact)]), "**** ****");
}

#[test]
fn pseudonyms_are_equal_exactly_where_values_are() {
    let mut random = StdRng::seed_from_u64(2);
    for _ in 0..300 {
        let values: Vec<_> = (0..20).map(|_| format!("v{:02}", random.random_range(0..12))).collect();
        let mut finding = |at: usize| {
            let name = ["person", "Person", "person_1"].choose(&mut random).unwrap();
            (Finding { name, span: at * 4..at * 4 + 3, confidence: 1.0 }, Action::Pseudonymize)
        };
        let findings: Vec<_> = (0..20).map(&mut finding).collect();
        let result = rewrite(&(values.join(" ") + " [PERSON_2]"), &findings, Folding::default()).text;
        let (mut forward, mut back) = (HashMap::new(), HashMap::new());
        for (value, pseudonym) in values.iter().map(String::as_str).chain(["as it was"]).zip(result.split(' ')) {
            assert_eq!(*forward.entry(value).or_insert(pseudonym), pseudonym, "{result}");
            assert_eq!(*back.entry(pseudonym).or_insert(value), value, "{result}");
        }
    }
}

#[test]
fn each_short_stretch_is_whole_in_some_chunk() {
    let mut random = StdRng::seed_from_u64(3);
    for _ in 0..200 {
        let (size, spaces) = (random.random_range(100..1000), random.random_range(0.0..0.3));
        let mut character =
            || if random.random_bool(spaces) { ' ' } else { *['a', 'é', '語'].choose(&mut random).unwrap() };
        let text: String = (0..3000).map(|_| character()).collect();
        let mut reached = 0;
        for chunk in chunks(&text, size) {
            let start = text[..chunk.as_ptr().addr() - text.as_ptr().addr()].chars().count();
            assert!(chunk.chars().count() <= size && (reached == 0 || start + (size / 4).min(200) <= reached));
            assert_eq!(reached == 0, start == 0);
            reached = start + chunk.chars().count();
        }
        assert_eq!(reached, 3000);
    }
}

#[test]
fn a_name_that_a_model_sees_whole_in_any_chunk_is_hidden_everywhere() {
    let finder = Finder::new(Options { uses_patterns: false, ..options() }).unwrap();
    let mut random = StdRng::seed_from_u64(4);
    for _ in 0..200 {
        let names: Vec<_> = (0..15).map(|at| format!("Ñ{at} Q{at} Z{at}")).collect();
        let mut placed = || "wörd ".repeat(random.random_range(0..9)) + names.choose(&mut random).unwrap() + ". ";
        let text: String = (0..20).map(|_| placed()).collect();
        let seen = chunks(&text, 100).flat_map(|chunk| names.iter().filter(move |name| chunk.contains(*name)));
        let found = finder.find(&text, &Vec::from_iter(seen.map(|name| claim("person", name)))).unwrap();
        let findings: Vec<_> = found.findings.into_iter().map(|finding| (finding, Action::Label)).collect();
        let result = rewrite(&text, &findings, Folding::default()).text;
        assert_eq!(result.replace("wörd ", ""), "[PERSON]. ".repeat(20), "{text}");
    }
}

#[test]
fn values_side_by_side_leave_no_digit() {
    let values = "4111 1111 1111 1111|5555-5555-5555-4444|3782 822463 10005|4012 8888 8888 1881|(415) 555-0132|\
        415 555 0132|020 7946 0958|020 3946 0958|+44 20 7946 0958|+49 30 901820|06 12 34 56 78|078-05-1120|a1@example.com";
    let hidden_from_models: Vec<_> = values.split('|').collect();
    let all = [&hidden_from_models[..], &["DE89 3704 0044 0532 0130 00", "203.0.113.7", "2001:db8::1"]].concat();
    let (finder, mut random) = (Finder::new(options()).unwrap(), StdRng::seed_from_u64(5));
    for _ in 0..2000 {
        let mut line = |values: &[&str]| {
            let mut next =
                || [*values.choose(&mut random).unwrap(), [" ", " ", ",", "\n"].choose(&mut random).unwrap()];
            [(); 4].map(|()| next().concat()).concat()
        };
        let text = line(&hidden_from_models);
        let result = Redactor::default().redact(&text);
        assert!(!result.contains(|c: char| c.is_ascii_digit()), "{text:?} gave {result:?}");

        let text = line(&all);
        let findings = finder.find(&text, &[]).unwrap().findings.into_iter().map(|finding| (finding, Action::Label));
        let result = rewrite(&text, &Vec::from_iter(findings), Folding::default()).text;
        assert!(!result.contains(|c: char| c.is_ascii_digit()), "{text:?} gave {result:?}");
    }
}

#[test]
fn wide_gaps_and_invisible_characters_shelter_no_value() {
    let text = "4242  4242  4242  4242, 4000 - 0566 - 5566 - 5556, 078-05-\u{200b}1120, Ann\u{ad}ika Lind";
    let finder = Finder::new(options()).unwrap();
    let found = finder.find(text, &[claim("person", "Annika Lind")]).unwrap();
    let findings = Vec::from_iter(found.findings.into_iter().map(|finding| (finding, Action::Label)));
    assert_eq!(rewrite(text, &findings, Folding::default()).text, "[CARD], [CARD], [SSN], [PERSON]");
}

#[test]
fn any_text_gives_spans_that_fit_it() {
    let parts: Vec<_> =
        "DE89|3704|0|00|1|+|+44|.|:|::|-|/|(|)| |\u{a0}|\n|\\n|é|İ|ß|語|@|a|fe80|ff|bc1|0x|www.|http://|\
        passport|born|phone|card|4111111111111111|415 555 0132|example.com"
            .split('|')
            .collect();
    let types = Some(flow_pii::Kind::ALL.iter().map(|kind| kind.name().into()).collect());
    let folding = Folding { case: true, whitespace: true };
    let finder = Finder::new(Options { types, folding, threshold: 0.0, ..options() }).unwrap();
    let (mut random, mut count) = (StdRng::seed_from_u64(6), 0);
    for _ in 0..5000 {
        let text: String = (0..14).filter_map(|_| parts.choose(&mut random).copied()).collect();
        for finding in finder.find(&text, &[claim("email", "i"), claim("ip", "É ß")]).unwrap().findings {
            assert!(text.get(finding.span).is_some_and(|value| !value.is_empty()), "{text:?}");
            count += 1;
        }
    }
    assert!(count > 2000, "the texts held only {count} values");
}
