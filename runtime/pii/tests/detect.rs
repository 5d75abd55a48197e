//! What counts as personal data, and what does not.

use flow_pii::{Kind, detect};

fn found(text: &str) -> Vec<(Kind, &str)> {
    detect(text).into_iter().map(|detection| (detection.kind, &text[detection.span])).collect()
}

#[test]
fn values_are_found_with_their_exact_spans() {
    let cases = [
        (Kind::Email, "Write to ", "ada.l+flow@mail.example.co.uk", "."),
        (Kind::Email, "to='", "o'brien@example.com", "'"),
        (Kind::Email, "<", "josé@exämple.de", ">"),
        (Kind::Email, "请联系", "bob@example.com", "谢谢"),
        (Kind::Email, r"hello\n", "bob@example.com", r"\nbye"),
        (Kind::Email, "", "4155550132@sms.example.com", ""),
        (Kind::Phone, "", "(415) 555-0132", ", thanks"),
        (Kind::Phone, "(", "415.555.0132", ")"),
        (Kind::Phone, "", "1-800-555-0199", "x12"),
        (Kind::Phone, "", "415\u{2011}555\u{2011}0132", ""),
        (Kind::Phone, "in 2024 ", "+44 (0)20 7946 0958", "."),
        (Kind::Phone, "", "+14155550132", ""),
        (Kind::Phone, "", "(+49) 30 901820", ""),
        (Kind::Phone, "", "020 7946 0958", ""),
        (Kind::Phone, "", "06 12 34 56 78", ""),
        (Kind::Phone, r#"{"homePhone":"#, "4155550132", "}"),
        (Kind::Phone, "Call me on ", "555-0132", " about order 12345678"),
        (Kind::Card, "", "4111 1111 1111 1111", " 12/28"),
        (Kind::Card, "12 ", "5555-5555-5555-4444", ""),
        (Kind::Card, "", "3782 822463 10005", ""),
        (Kind::Card, r"card:\n", "4111111111111111", ""),
        (Kind::Card, "(", "4111111111111111", ")"),
        (Kind::Card, "is ", "4242  4242  4242  4242", "  ok"),
        (Kind::Card, "", "4000 - 0566 - 5566 - 5556", " - 12/28"),
        (Kind::Card, "", "5555 5555\r\n5555 4444", "\n"),
        (Kind::Card, "\u{feff}", "4111\u{200b}1111\u{200b}1111\u{200b}1111", ""),
        (Kind::Phone, "call \u{202a}", "+1 415\u{200e} 555 0132\u{202c}", "."),
        (Kind::Email, "to ", "jo\u{ad}hn@exam\u{ad}ple.com", ""),
        (Kind::Ssn, "", "078-05-1120", "."),
        (Kind::Ssn, "My SSN is ", "078051120", ""),
        (Kind::Card, "番号", "４１１１　１１１１　１１１１　１１１１", "です"),
        (Kind::Card, "", "٤١١١ ١١١١ ١١١١ ١١١١", ""),
        (Kind::Phone, "", "（４１５）５５５－０１３２", "，"),
        (Kind::Email, "", "ａｄａ＠ｅｘａｍｐｌｅ．ｃｏｍ", "。"),
        (Kind::Iban, "to ", "GB82 WEST 1234 5698 7654 32", " today"),
        (Kind::Iban, "", "DE89370400440532013001", ""),
        (Kind::ApiKey, "KEY=", "ghp_aB3aB3aB3aB3aB3aB3aB3", "\n"),
        (Kind::Crypto, "", "1A1zP1eP5QGefi2DMPTfTL5SLmv7DivfNa", "."),
        (Kind::Passport, "Passport no. ", "C01X00T47", ","),
        (Kind::DateOfBirth, "born on ", "December 10, 1815", "."),
    ];
    for (kind, before, value, after) in cases {
        assert_eq!(found(&format!("{before}{value}{after}")), [(kind, value)]);
    }
}

#[test]
fn neighbours_are_told_apart() {
    assert_eq!(
        found("415-555-0132 415-555-0133 078-05-1120 a@b.co,c@d.org"),
        [
            (Kind::Phone, "415-555-0132"),
            (Kind::Phone, "415-555-0133"),
            (Kind::Ssn, "078-05-1120"),
            (Kind::Email, "a@b.co"),
            (Kind::Email, "c@d.org")
        ]
    );
}

#[test]
fn other_numbers_and_handles_are_left_alone() {
    for text in [
        "4111 1111 1111 1112",
        "4111  1111  1111  1112",
        "4111\n1111\n1111\n1111",
        "0.4111111111111111",
        "ab4111111111111111cd",
        "order 4155550132",
        "1735689600000",
        "call on 2026-01-31 09:30",
        "01.02.2026 10:30",
        "192.168.100.200",
        "550e8400-e29b-41d4-a716-446655440000",
        "ISBN 0-306-40615-2",
        "Boston 02134-1234",
        "+1234567.89",
        "000-12-3456",
        "@ada, react@18.2.0 and root@localhost",
    ] {
        assert_eq!(found(text), [], "{text}");
    }
}

#[test]
fn long_runs_of_near_misses_finish() {
    for unit in ["1 ", "1-", "a@", "@a.", "(1", "a"] {
        assert!(detect(&unit.repeat(20_000)).iter().all(|found| found.kind == Kind::Email), "{unit}");
    }
}
