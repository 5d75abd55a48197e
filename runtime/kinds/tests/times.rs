//! The type `time`, the calendar's functions and `formatNumber`.

use serde_json::{Value as Json, json};

use crate::support::{Finished, Sim};

fn evaluate(expression: &str) -> Finished {
    let source = format!(
        r#"flow main(t: time = "2024-01-31T09:05:07.25Z", none: string = "") -> json {{ output: {expression} }}"#
    );
    Sim::new(&source).run_alone()
}

#[track_caller]
fn check(cases: &[(&str, Json)]) {
    for (expression, expected) in cases {
        assert_eq!(evaluate(expression).result, Ok(expected.clone()), "{expression}");
    }
}

#[test]
fn times_compare_sort_and_take_durations() {
    check(&[
        (
            "[t + 1h, 750ms + t, t - 31d]",
            json!(["2024-01-31T10:05:07.250Z", "2024-01-31T09:05:08Z", "2023-12-31T09:05:07.250Z"]),
        ),
        ("(t + 90m) - t", json!("90m")),
        (
            r#"[t == "2024-01-31T10:05:07.25+01:00", t < "2024-01-31T09:00:00-01:00", t in [t + 0s]]"#,
            json!([true, true, true]),
        ),
        ("[t - (t + 1d) > 1h, t - (t + 1d) < 0s, 1h <= (t + 1h) - t]", json!([false, true, true])),
        ("[x - t for x in sort(unique([t + 2s, t, t + 1s, t]))]", json!(["0s", "1s", "2s"])),
        (r#"[x.n for x in sortBy([{ at: t + 1s, n: 1 }, { at: t, n: 2 }], "at")]"#, json!([2, 1])),
        ("max(t, t + 1s) - min([t, t + 1s])", json!("1s")),
        (r#""{{ t }} {{ [t] }}""#, json!(r#"2024-01-31T09:05:07.250Z ["2024-01-31T09:05:07.250Z"]"#)),
        ("(parseJson(toJson({ at: t })) as { at: time }).at == t", json!(true)),
        (r#"(none + "9999-12-31 23:59:59.9999999z") as time"#, json!("9999-12-31T23:59:59.999999Z")),
        (r#"(none + "1969-12-31T23:59:59.9999999Z") as time"#, json!("1969-12-31T23:59:59.999999Z")),
    ]);
}

#[test]
fn text_is_read_or_is_null() {
    let read = [
        (r#"" 2024-03-01 ""#, Some("2024-03-01T00:00:00Z")),
        (r#""2024-03-01 10:30", null, "Asia/Kolkata""#, Some("2024-03-01T05:00:00Z")),
        (r#""2024-03-01T10:30:00-02:00", null, "Asia/Kolkata""#, Some("2024-03-01T12:30:00Z")),
        (r#""Fri, 01 Mar 2024 10:30:00 +0100 (CET)""#, Some("2024-03-01T09:30:00Z")),
        (r#""1 Mar 2024 10:30 EST""#, Some("2024-03-01T15:30:00Z")),
        (r#""Fri, 01 Mar 2024 10:30:00 CET""#, None),
        (r#""Mon, 01 Mar 2024 10:30:00 GMT""#, None),
        (r#""2023-02-29""#, None),
        (r#""01/02/2024""#, None),
        (r#""""#, None),
        (r#""2024-03-31T02:30", null, "Europe/Paris""#, None),
        (r#""2024-10-27T02:30", null, "Europe/Paris""#, None),
        (r#""2024-10-27T02:30[Europe/Paris]""#, None),
        (r#""2018-11-04", null, "America/Sao_Paulo""#, Some("2018-11-04T03:00:00Z")),
        (r#""2011-12-30", null, "Pacific/Apia""#, None),
        (r#""1/2/2024", "%d/%m/%Y""#, Some("2024-02-01T00:00:00Z")),
        (r#""1/2/24", "%d/%m/%Y""#, None),
        (r#""1/2/2024 and more", "%d/%m/%Y""#, None),
        (r#""march 2024", "%B %Y""#, Some("2024-03-01T00:00:00Z")),
        (r#""2024-03-01 12:10 am", "%F %I:%M %p""#, Some("2024-03-01T00:10:00Z")),
        (r#""2024-03-01 10:00+01:00", "%F %R%z""#, Some("2024-03-01T09:00:00Z")),
        (r#""2024-03-01 10:00+0130", "%F %R%z""#, Some("2024-03-01T08:30:00Z")),
        (r#""2024-03-01 10:00Z", "%F %R%z", "Asia/Tokyo""#, Some("2024-03-01T10:00:00Z")),
        (r#""2024-03-01 10:00 Asia/Tokyo", "%F %R %Q""#, Some("2024-03-01T01:00:00Z")),
        (r#""1700000000.5", "%s%.f""#, Some("2023-11-14T22:13:20.500Z")),
    ];
    for (arguments, expected) in read {
        check(&[(&format!("parseTime({arguments})"), json!(expected))]);
    }
}

#[test]
fn no_part_of_a_time_is_dropped_or_overruled() {
    let read = [
        (r#""2026-03-01 15:00 AM", "%F %H:%M %p""#, None),
        (r#""2026-03-01 00:30 PM", "%F %R %p""#, None),
        (r#""2026-03-01 15:00 PM", "%F %R %p""#, Some("2026-03-01T15:00:00Z")),
        (r#""2026-03-01 00:30 AM", "%F %R %p""#, Some("2026-03-01T00:30:00Z")),
        (r#""2026-03-01 09:30:05 AM", "%F %T %p""#, Some("2026-03-01T09:30:05Z")),
        (r#""2026-03-01 070", "%F %j""#, None),
        (r#""2026-04 060", "%Y-%m %j""#, None),
        (r#""2026-03-01 2026-W10-7", "%F %G-W%V-%u""#, None),
        (r#""2026-03-01 060 2026-W09-7 09 08", "%F %j %G-W%V-%u %U %W""#, Some("2026-03-01T00:00:00Z")),
        (r#""26-W09-1", "%G-W%V-%u""#, None),
        (r#""2026-W01-1", "%G-W%V-%u""#, Some("2025-12-29T00:00:00Z")),
        (r#""2026111", "%Y%m%d""#, None),
        (r#""20261101 0930", "%Y%m%d %H%M""#, Some("2026-11-01T09:30:00Z")),
        (r#""-0.5", "%s%.f""#, Some("1969-12-31T23:59:59.500Z")),
    ];
    for (arguments, expected) in read {
        check(&[(&format!("parseTime({arguments})"), json!(expected))]);
    }
}

#[test]
fn the_calendar_and_formats() {
    check(&[
        (
            r#"formatTime(t, "%-d %B %Y, %-I:%M %P é %3f %s %:z %Q", "Asia/Kolkata")"#,
            json!("31 January 2024, 2:35 pm é 250 1706691907 +05:30 Asia/Kolkata"),
        ),
        (r#"formatTime("9999-12-31T23:59:59Z", "%F %T %Z")"#, json!("9999-12-31 23:59:59 UTC")),
        (
            r#"[addTime(t, 1, "month"), addTime(t, 13, "month")]"#,
            json!(["2024-02-29T09:05:07.250Z", "2025-02-28T09:05:07.250Z"]),
        ),
        (r#"addTime("2024-10-27T01:30:00Z", 0, "day", "Europe/Paris")"#, json!("2024-10-27T01:30:00Z")),
        (r#"startOf(t, "week")"#, json!("2024-01-29T00:00:00Z")),
        // The clocks went from 23:30 to 00:30.
        (r#"startOf("1919-03-31T12:00:00Z", "day", "America/Toronto")"#, json!("1919-03-31T04:30:00Z")),
    ]);
}

#[test]
fn numbers_are_grouped_and_rounded_as_written() {
    check(&[
        (
            "[formatNumber(1234.5, 2), formatNumber(-999999.995, 2), formatNumber(1.005, 2)]",
            json!(["1,234.50", "-1,000,000.00", "1.01"]),
        ),
        (
            "[formatNumber(-0.004, 2), formatNumber(2.5, 0), formatNumber(0, 1), formatNumber(123, 0)]",
            json!(["0.00", "3", "0.0", "123"]),
        ),
        ("formatNumber(9007199254740993, 0)", json!("9,007,199,254,740,993")),
        (r#"[formatNumber(1234567.891, 2, ".", ","), formatNumber(1234, 0, "")]"#, json!(["1.234.567,89", "1234"])),
    ]);
}

#[test]
fn the_point_differs_from_the_mark_for_thousands() {
    let error = evaluate(r#"formatNumber(1234.5, 2, none + ".")"#).error();
    assert!(error.message.contains("the same mark"), "{error}");
    check(&[(r#"formatNumber(1234.5, 0, ".")"#, json!("1.235"))]);
}

#[test]
fn what_is_computed_and_wrong_fails_and_says_why() {
    for (expression, message) in [
        (r#"formatTime(t, none + "%E")"#, "`%E` is no directive"),
        (r#"formatTime(t, none + "%Y%.3")"#, "`%.3` is no directive"),
        (r#"formatTime(t, none + join(["%Y" for n in range(501)]))"#, "longer than 1000 bytes"),
        (r#"parseTime("1 May", none + "%d %B")"#, "no year"),
        (r#"formatTime(t, "%Y", none + "Mars/Base")"#, "\"Mars/Base\" is not a time zone"),
        (r#"startOf(t, none + "hour")"#, "not a unit"),
        (r#"addTime(t, 9223372036854775807, "week")"#, "years 1 to 9999"),
        (r#"addTime(t, -2024, "year")"#, "years 1 to 9999"),
        ("t + 100000000000d", "years 1 to 9999"),
        ("t - (t + 1s)", "cannot be negative"),
        (r#"(none + "2024-01-31T09:05:07") as time"#, "with an offset"),
        ("formatNumber(1, len(none) - 1)", "outside int(0..100)"),
        ("formatNumber(parseFloat(\"1e300\") ?? 0, 0, none + join(range(600000)))", "larger than 256 MiB"),
    ] {
        let error = evaluate(expression).error();
        assert!(error.message.contains(message), "{expression}: {error}");
    }
}

#[test]
fn a_files_own_names_hide_the_new_ones() {
    let source = r#"type time = int
        fn formatTime(t: time) -> time = t + 1
        fn runId() -> int = 1
        flow main() -> time { output: formatTime(runId()) }"#;
    assert_eq!(Sim::new(source).run_alone().output(), json!(2));
    let source = r#"const time = 1h
        flow main(t: time = "2024-01-01T00:00:00Z") -> time { output: t + time }"#;
    assert_eq!(Sim::new(source).run_alone().output(), json!("2024-01-01T01:00:00Z"));
}
