//! Every built-in pattern, a user's patterns, and the places of what a model names.

use flow_pii::{Claim, Finder, Folding, Kind, Options};

pub fn options() -> Options {
    let regions = ["US", "GB", "DE", "FR", "ES", "IN", "BR"].map(String::from).to_vec();
    Options { uses_patterns: true, regions, threshold: 0.5, ..Options::default() }
}

pub fn claim(label: &str, value: &str) -> Claim {
    Claim { label: label.into(), value: value.into(), confidence: None }
}

/// Each as `type:value`.
fn found(options: Options, text: &str, claims: &[Claim]) -> Vec<String> {
    let finder = Finder::new(options).unwrap();
    let findings = finder.find(text, claims).unwrap().findings;
    findings.into_iter().map(|finding| format!("{}:{}", finding.name, &text[finding.span])).collect()
}

fn of_every_kind(text: &str) -> Vec<String> {
    found(Options { types: Some(Kind::ALL.iter().map(|kind| kind.name().into()).collect()), ..options() }, text, &[])
}

#[test]
fn each_kind_is_found_with_its_exact_span() {
    let key = format!("sk-proj-{}", "aB3".repeat(12));
    let private_key = ["BEGIN", "END"].map(|word| format!("-----{word} PRIVATE KEY-----")).join("\nMIIB+/=\n");
    let cases = [
        ("iban", "IBAN ", "DE89 3704 0044 0532 0130 00", " 12 times"),
        ("iban", "(", "gb82west12345698765432", ")"),
        ("iban", "", "NO93 8601 1117 947", " AND"),
        ("ip", "from ", "203.0.113.7", ":8080."),
        ("ip", "", "192.168.001.010", ""),
        ("ip", "", "203.0.113.7", ".51234 >"),
        ("ip", "source:", "2001:db8::8a2e:370:7334", ": refused"),
        ("ip", "[", "::ffff:203.0.113.7", "]"),
        ("mac", "MAC:", "00:1A:2b:3c:4d:5e", "."),
        ("mac", "", "00-1A-2B-3C-4D-5E", ""),
        ("mac", "", "001a.2b3c.4d5e", ""),
        ("crypto", "", "1A1zP1eP5QGefi2DMPTfTL5SLmv7DivfNa", "."),
        ("crypto", "", "bc1qw508d6qejxtdg4y5r3zarvary0c5xw7kv8f3t4", ""),
        ("crypto", "", "0x52908400098527886E0F7030069857D2E4169EE7", ""),
        ("apiKey", "KEY=", key.as_str(), "\n"),
        ("apiKey", "", private_key.as_str(), " and"),
        ("passport", "Passport no. ", "C01X00T47", ","),
        ("passport", "my passport is ", "123456789", ""),
        ("dateOfBirth", "DOB: ", "04/12/1985", ""),
        ("dateOfBirth", "born on ", "December 10, 1815", "."),
        ("dateOfBirth", "\"birthDate\": \"", "1815-12-10", "\""),
        ("url", "(see ", "https://example.com/~ada?x=1", ")."),
        ("card", "card ", "501800000009", ""),
        ("card", "", "1800 347240 22307", ""),
        ("phone", "", "+44 20 7946 0958", " 12 times"),
        ("phone", "", "0044 20 7946 0958", ""),
        ("phone", "", "555-123-4567", ""),
        ("phone", "", "030/12345678", ""),
        ("phone", "", "612 34 56 78", ""),
        ("phone", "", "(11) 91234-5678", ""),
        ("phone", "", "98765 43210", ""),
        ("phone", "", "9876543210", ""),
        ("phone", "Ada,", "4155550132", ",paid"),
        ("phone", "Tel. ", "123-456-7890", ""),
    ];
    for (name, before, value, after) in cases {
        assert_eq!(of_every_kind(&format!("{before}{value}{after}")), [format!("{name}:{value}")]);
    }
}

#[test]
fn what_fails_its_check_is_left_alone() {
    for text in [
        "DE89 3704 0044 0532 0130 01",
        "DE00370400440532013050",
        "IMEI 356938035643809",
        "+999 1234 5678",
        "+44 20 7946",
        "123-456-7890",
        "order 4155550132",
        "call about order 12345678",
        "1735689600",
        "612 345 678",
        "9406 0160 3206 0029 3082",
        "Chrome/121.0.5703.174",
        "256.1.1.1, 1.2.3.4.5, version 1.2.3.4, v1.2.3.4 and 127.0.0.1",
        "x[1::2], Face::add, std::vec and 12:30:45",
        "ff:ff:ff:ff:ff:ff aa:bb:cc:dd:ee:ff:00",
        "1A1zP1eP5QGefi2DMPTfTL5SLmv7DivfNb bc1qw508d6qejxtdg4y5r3zarvary0c5xw7kv8f3t5",
        "sk-learn-model-selection-guide logo@2x.png git@example.com:ada/flow",
        "a passport photo, sent 2026-01-31",
    ] {
        assert_eq!(of_every_kind(text), [""; 0], "{text}");
    }
}

#[test]
fn confidence_says_what_was_checked() {
    let finder = Finder::new(Options { threshold: 0.0, ..options() }).unwrap();
    let cases = [("415-555-0132", 1.0), ("phone 555-0132", 0.8), ("555-123-4567", 0.6), ("123-456-7890", 0.3)];
    for (text, confidence) in cases {
        assert_eq!(finder.find(text, &[]).unwrap().findings[0].confidence, confidence, "{text}");
    }
}

#[test]
fn regions_say_which_national_numbers_count() {
    let within = |region: &str| found(Options { regions: vec![region.into()], ..options() }, "8 (912) 345-67-89", &[]);
    assert_eq!((within("ru"), within("GB")), (vec!["phone:8 (912) 345-67-89".to_owned()], vec![]));
    assert!(Finder::new(Options { regions: vec!["UK".into()], ..options() }).err().unwrap().contains("`UK`"));
}

#[test]
fn a_value_is_also_found_where_nothing_says_what_it_is() {
    assert_eq!(found(options(), "078051120, ssn 078051120, 1078051120", &[]), ["ssn:078051120"; 2]);
}

#[test]
fn a_models_value_is_found_as_a_whole_word_unless_it_never_is_one() {
    let claims = [claim("PERSON", "Ann"), claim("name", "mith"), claim("per", "王伟"), claim("person", "ua")];
    let text = r"Ann's annual Annual\nAnn, maryAnn_1, Smith, 请问王伟吗";
    assert_eq!(found(options(), text, &claims), ["Ann", "Ann", "Ann", "mith", "王伟"].map(|it| format!("person:{it}")));
}

#[test]
fn folding_finds_other_spellings_at_their_own_positions() {
    let (text, claims) = ("İ ΟΔΥΣΣΕΑΣ \r\n\u{a0}Ⱥb 4111 1111\n1111 1111", [claim("person", "οδυσσεας ⱥb")]);
    let folded =
        |case, whitespace| found(Options { folding: Folding { case, whitespace }, ..options() }, text, &claims);
    assert_eq!(folded(true, true), ["person:ΟΔΥΣΣΕΑΣ \r\n\u{a0}Ⱥb", "card:4111 1111\n1111 1111"]);
    assert_eq!(folded(false, true), ["card:4111 1111\n1111 1111"]);
    assert_eq!(folded(true, false), [""; 0]);
}

#[test]
fn a_pattern_that_matches_nothing_or_its_own_repeats_ends() {
    let with = |regex: &str| Options { patterns: vec![("id".into(), regex.into())], ..options() };
    assert_eq!(found(with("x*"), "a xx b", &[]), ["id:xx"]);
    let nested: String = (1..400).map(|length| "a".repeat(length) + " ").collect();
    assert!(Finder::new(with("a+")).unwrap().find(&nested, &[]).unwrap_err().contains("narrow `patterns`"));
}

#[test]
fn a_search_stops_at_a_million_places_even_if_they_lie_within_one_another() {
    let claims = Vec::from_iter((1..=20).map(|words| claim("person", &"x ".repeat(words))));
    let finder = Finder::new(Options::default()).unwrap();
    assert!(finder.find(&"x ".repeat(60_000), &claims).unwrap_err().contains("more than 500000 detections"));
    assert_eq!(finder.find(&"x ".repeat(21), &claims).unwrap().findings.len(), 2);
}

#[test]
fn long_runs_of_near_misses_finish() {
    for unit in ["1 ", "01 ", "1.", "a:", "DE11", "DE11 ", "3", "passport ", "born 1", "eyJ", "www.", "sk-", "+1 "] {
        assert!(of_every_kind(&unit.repeat(5_000)).len() < 5_000, "{unit}");
    }
}

#[test]
fn a_pattern_that_rereads_the_text_is_refused() {
    let finder = Finder::new(Options { patterns: vec![("id".into(), ".*b|a".into())], ..options() }).unwrap();
    assert!(finder.find(&"a".repeat(100_000), &[]).unwrap_err().contains("`id` reads too far"));
}
