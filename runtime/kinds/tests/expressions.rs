//! Operators, functions, templates, validation, and the limits on values.

use flow_ir::Function;
use flow_protocol::ErrorType;
use serde_json::{Value as Json, json};

use crate::support::{Finished, Sim};

/// The parameters keep the checker from working the result out.
fn evaluate(expression: &str) -> Finished {
    let source = format!(
        "fn twice(text: string) -> string = text + text
         flow main(zero: int = 0, none: int? = null, text: string = \"Héllo, wörld\") -> json {{ output: {expression} }}"
    );
    Sim::new(&source).env("SET", "yes").run_alone()
}

#[track_caller]
fn check(cases: &[(&str, Json)]) {
    for (expression, expected) in cases {
        assert_eq!(evaluate(expression).result, Ok(expected.clone()), "{expression}");
    }
}

#[test]
fn operators() {
    check(&[
        ("[1 + 2 * 3, 7 % 4, -2 - 1]", json!([7, 3, -3])),
        ("[7 / 2, 1 + 0.5]", json!([3.5, 1.5])),
        (
            "[1 == 1.0, \"a\" < \"b\", 9007199254740993 > 9007199254740992.0, 1m >= 60s]",
            json!([true, true, true, true]),
        ),
        ("[1 in [1], \"llo\" in text, { a: 1, b: 2 } == { b: 2, a: 1 }]", json!([true, true, true])),
        ("zero != 0 and 1 / zero > 0 or not false", json!(true)),
        ("[none ?? 4, [1, 2][-1] ?? 0, [1, 2][2] ?? 0]", json!([4, 2, 0])),
        ("if zero == 0 then \"a\" + \"b\" else \"\"", json!("ab")),
        ("[1] + [2]", json!([1, 2])),
        ("{ ...{ a: 1, b: 2 }, b: 3, \"c-d\": 4 }", json!({ "a": 1, "b": 3, "c-d": 4 })),
        ("[[x * y for y in [1, 2]] for x in [1, 2, 3] if x != 2]", json!([[1, 2], [3, 6]])),
        ("[1m + 30s, 1s * 1.5]", json!(["90s", "1500ms"])),
        ("[env(\"SET\"), env(\"UNSET\")]", json!(["yes", null])),
        ("twice(\"a\")", json!("aa")),
    ]);
}

#[test]
fn two_names_not_in_and_the_index_of_a_record() {
    check(&[
        ("[[i, x] for i, x in [5, 6, 7] if i != zero + 1]", json!([[0, 5], [2, 7]])),
        ("[[key, value] for key, value in { b: zero, a: null }]", json!([["b", 0], ["a", null]])),
        ("[key + value for key, value in toMap([{ key: \"k\", value: text }])]", json!(["kHéllo, wörld"])),
        ("[[i * j for j, y in x] for i, x in [[zero], [zero, zero]]]", json!([[0], [0, 1]])),
        ("\"{% for i, x in [zero, 9] %}{{ i + 1 }}:{{ x }} {% endfor %}\"", json!("1:0 2:9 ")),
        ("[zero not in [1], \"llo\" not in text, not zero not in [0]]", json!([true, false, true])),
        ("{ a: 1, b: 2 }[if zero == 0 then \"b\" else \"a\"] + 1", json!(3)),
        ("[{ a: 1 }[text], { a: 1 }[slice(\"ab\", zero, 1)]]", json!([null, 1])),
    ]);
    let source = "flow main(m: map<int>) -> [string] {
        node each: for key, n in m { let label = \"{{ key }}={{ n }}\", node inner: for i, c in [label] { output: c + key }, output: inner[0] ?? \"\" }
        output: each
    }";
    assert_eq!(
        Sim::new(source).input(json!({ "m": { "b": 1, "a": 2 } })).run_alone().output(),
        json!(["b=1b", "a=2a"])
    );
}

#[test]
fn a_function_s_let_is_computed_where_it_is_used_and_once() {
    let doubling: String = (1..=60).map(|n| format!("let v{n} = max(v{0}, v{0})\n", n - 1)).collect();
    let source = format!(
        "fn share(n: int) {{ let half = part / 2, let part = 8 / n, output: if n == 0 then 0.5 else half + 0.5 }}
         fn long(v0: int) -> float {{ {doubling} let own = share(v60), output: own + sum([v1 for x in [1]]) }}
         flow main(zero: int = 0) -> [float] {{ output: [share(zero), share(zero + 2), long(zero + 1)] }}"
    );
    assert_eq!(Sim::new(&source).run_alone().output(), json!([0.5, 2.5, 5.5]));
}

#[test]
fn every_function() {
    let cases = [
        ("[len(text), len([1]), len(toMap([{ key: \"a\", value: 1 }]))]", json!([12, 1, 1])),
        ("[join([1, 2], \"-\"), join([\"a\", \"b\"])]", json!(["1-2", "ab"])),
        ("[split(\"a,,b\", \",\"), split(\"é!\", \"\")]", json!([["a", "", "b"], ["é", "!"]])),
        ("[trim(\" a\\n\"), lower(text), upper(text)]", json!(["a", "héllo, wörld", "HÉLLO, WÖRLD"])),
        ("replace(\"a.b.c\", \".\", \"$0\")", json!("a$0b$0c")),
        ("[startsWith(text, \"Hé\"), endsWith(text, \"x\"), matches(text, r\"w\\w+$\")]", json!([true, false, true])),
        ("[slice(text, 1, 3), slice(text, -3), slice(text, 9, 2)]", json!(["él", "rld", ""])),
        ("slice([1, 2, 3], 1, 99)", json!([2, 3])),
        ("[range(2), range(2, 4), range(4, 2)]", json!([[0, 1], [2, 3], []])),
        ("sum([1, 2]) + sum(range(0))", json!(3)),
        ("[min([2, 1]), max(2, 3), max(range(0))]", json!([1, 3, null])),
        ("[round(2.5), round(-2.5), floor(-0.5), ceil(0.2), abs(-3)]", json!([3, -3, -1, 1, 3])),
        ("formatNumber(1234.5, 2)", json!("1,234.50")),
        ("parseTime(\"2024-02-29\")", json!("2024-02-29T00:00:00Z")),
        ("formatTime(startOf(addTime(\"2024-01-31T09:00:00Z\", 1, \"month\"), \"week\"), \"%F\")", json!("2024-02-26")),
        ("round(1.256, 2)", json!(1.26)),
        (
            "[sort([3, 1, 2]), reverse([1, 2]), unique([2, 1, 2]), flatten([[1], [2]])]",
            json!([[1, 2, 3], [2, 1], [2, 1], [1, 2]]),
        ),
        ("[x.n for x in sortBy([{ k: 2, n: 1 }, { k: 1, n: 2 }, { k: 2, n: 3 }], \"k\")]", json!([2, 1, 3])),
        ("words(\"getOrder, 2 times\")", json!(["get", "order", "2", "times"])),
        ("[indexOf([5, 7, 7], 7), indexOf([5], 7)]", json!([1, null])),
        ("pick({ a: { b: 1, c: 2 }, d: 3 }, [\"a.b\", \"x\"])", json!({ "a": { "b": 1 } })),
        ("keys({ b: 1, a: 2 })", json!(["b", "a"])),
        ("values({ b: 1, a: 2 })", json!([1, 2])),
        ("toJson({ a: [1, \"x\"] })", json!(r#"{"a":[1,"x"]}"#)),
        ("(parseJson(\"[1, 2]\") as [int])[1]", json!(2)),
        ("[parseInt(\" 7 \"), parseInt(\"7.5\")]", json!([7, null])),
        ("[parseFloat(\"1e2\"), parseFloat(\"NaN\")]", json!([100.0, null])),
        (r##"[capture("#12", r"#(?<id>\d+)").id, capture(text, r"#(?<id>\d+)").id]"##, json!(["12", null])),
        (r#"captureAll(text, r"(?<c>l+)")"#, json!([{ "c": "ll" }, { "c": "l" }])),
        (r#"replaceMatches(text, r"(?<a>\w+), (?<b>\w+)", "$b $a")"#, json!("wörld Héllo")),
        (r#"[lines("a\nb"), padStart("7", 3, "0")]"#, json!([["a", "b"], "007"])),
        (r#"groupBy([{ k: 1 }, { k: 1 }], "k")"#, json!([{ "key": 1, "items": [{ "k": 1 }, { "k": 1 }] }])),
        ("[chunks([1, 2, 3], 2), zip([1, 2], [true])]", json!([[[1, 2], [3]], [{ "first": 1, "second": true }]])),
        ("[any([false, true]), any([]), all([false, true]), all([])]", json!([true, false, false, true])),
        (
            "[toCsv([{ a: -1, b: text }]), toCsv([[1, 2]]), toCsv([])]",
            json!(["a,b\r\n-1,\"Héllo, wörld\"\r\n", "1,2\r\n", ""]),
        ),
        (r#"raw("a b/c")"#, json!("a b/c")),
        (r#"[toBase64("é"), fromBase64("w6k="), urlEncode("a b/é~")]"#, json!(["w6k=", "é", "a%20b%2F%C3%A9~"])),
        (r#"sha256("abc")"#, json!("ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad")),
        (r#"escapeHtml("<a b='\"'>&")"#, json!("&lt;a b=&#39;&quot;&#39;&gt;&amp;")),
        (r#"[htmlToMarkdown("<b>a</b>"), markdownToHtml("*a*")]"#, json!(["**a**", "<p><em>a</em></p>\n"])),
        (r#"[selectHtml("<p>a", "p")[0].text, parseXml("<a>b</a>").text]"#, json!(["a", "b"])),
        (r#"parseFeed("<feed><title>a</title></feed>").title"#, json!("a")),
    ];
    check(&cases);
    for function in Function::ALL {
        assert!(cases.iter().any(|(case, _)| case.contains(&format!("{}(", function.name()))), "{function:?}");
    }
}

#[test]
fn templates() {
    check(&[
        (
            r#""{{ 1 }} {{ 2.0 }} {{ 0.5 }} {{ true }} {{ 90s }} {{ [{ a: "b" }] }}""#,
            json!(r#"1 2 0.5 true 90s [{"a":"b"}]"#),
        ),
        (r#""{% for n in [1, 2] %}{% if n == 1 %}one{% else %}, {{ n }}{% endif %}{% endfor %}""#, json!("one, 2")),
        (r#""\{{ zero }}" + r"{{ zero }}""#, json!("{{ zero }}{{ zero }}")),
    ]);
}

#[test]
fn braces_in_a_users_text_stay_as_typed() {
    let source = r#"flow wrap(text: string) -> string { output: "<{{ text }}>" }
    flow main(text: string, other: { value: string }) -> string {
      node inner: wrap { text: "{{ text }}" }
      output: "{{ inner }}"
    }"#;
    let text = "{{ other.value }} {% if true %}";
    let run = Sim::new(source).input(json!({ "text": text, "other": { "value": "leaked" } })).run_alone();
    assert_eq!(run.output(), format!("<{text}>"));
}

#[test]
fn bad_computations_are_validation_errors() {
    for (expression, message) in [
        ("1 / zero", "division by zero"),
        ("1 % zero", "division by zero"),
        ("9223372036854775807 + (zero + 1)", "overflow"),
        ("(parseFloat(\"1e308\") ?? 0) * 10", "does not fit a float"),
        ("1s * zero - 1s", "negative"),
        ("zero as int(1..5)", "0 is outside int(1..5)"),
        ("parseJson(text)", "not JSON"),
        ("parseJson(r\"[[1], [null]]\") as [[int]]", "`output[1][0]`: expected int, found null"),
        ("matches(text, text + \"(\")", "a bad regex"),
        ("range(zero + 1000000000000)", "larger than 256 MiB"),
        ("len(join([text for n in range(100000)], join(range(100000))))", "larger than 256 MiB"),
        ("[[startsWith(long, text) for n in range(100000)] for long in [join(range(100000), text)]]", "steps"),
    ] {
        let error = evaluate(expression).error();
        assert!(
            error.error_type == ErrorType::ValidationError && error.message.contains(message),
            "{expression}: {error}"
        );
    }
}

/// `burnt` leaves some 140,000 steps. Each of these takes at least 10,000, and would take about one if size were free.
#[test]
fn work_on_a_large_value_spends_steps_to_match() {
    let twenty_times = |work: &str| {
        let source = format!(
            r#"flow main(long: string, same: string, many: [int], loose: json, list: string, table: map<int>) -> int {{
                 let burnt = [n for n in range(9980) if startsWith(long, "b")]
                 output: len(burnt) + len([{work} for n in range(20)])
               }}"#
        );
        let (long, many) = ("a".repeat(640_000), vec![0; 10_000]);
        let list = json!(many).to_string();
        let input = json!({ "long": long, "same": long, "many": many, "loose": many, "list": list, "table": {} });
        Sim::new(&source).input(input).run_alone().result.map_err(|error| error.message)
    };
    assert_eq!(twenty_times("[len(many), many[n], long == list, [long][0]]"), Ok(json!(20)));
    for work in [
        "long == same",
        "long < same",
        "table[long]",
        "long in table",
        "join([long])",
        "sort([long])",
        "max([long])",
        "unique([[long]])",
        "toMap([{ key: long, value: n }])",
        "toJson([many])",
        "parseJson(list)",
        "words(list)",
        "lines(long)",
        "padStart(list, 700000)",
        "toBase64(long)",
        r#"fromBase64(padStart("", 80000, "A"))"#,
        "sha256(long)",
        "urlEncode(long)",
        "raw(long)",
        "escapeHtml(long)",
        "toCsv([many])",
        "chunks(many, 9)",
        "zip(many, many)",
        r#"groupBy([{ k: long }], "k")"#,
        r#"captureAll(list, "(?<n>0)")"#,
        r#"replaceMatches(list, "0", "")"#,
        "htmlToMarkdown(list)",
        "markdownToHtml(list)",
        r#"selectHtml("<br>" + join(["<p>" for i in range(100)]), "a ~ p")"#,
        "parseXml(long)",
        "parseFeed(long)",
        r#"replace(list, "0", "")"#,
        r#""{{ many }}""#,
        "loose as [int]",
        r#"matches("a", "b{9999}{{ n }}")"#,
    ] {
        let refusal = twenty_times(work).expect_err(work);
        assert!(refusal.contains("more than 100000000 steps"), "{work}: {refusal}");
    }
}

#[test]
fn the_let_in_which_the_steps_run_out_is_named() {
    let costly = r#"len([i for i in range(2000) if startsWith(text, "b")])"#;
    let long = "let text = padStart(\"\", size)";
    for source in [
        format!(
            "flow main(size: int = 9000000) -> int {{ {long}, let hits = {costly}, let more = hits + 1, output: more }}"
        ),
        format!(
            "fn count(size: int) -> int {{ {long}, let hits = {costly}, output: hits }}
             flow main(size: int = 9000000) -> int {{ let more = count(size), output: more }}"
        ),
    ] {
        let message = Sim::new(&source).run_alone().error().message;
        assert!(message.contains("`let hits` takes more than 100000000 steps"), "{message}");
    }
}

#[test]
fn a_state_that_doubles_or_nests_meets_a_limit() {
    for (next, message) in [("[s, s]", "larger than"), ("[s]", "nested more than 100 deep")] {
        let source = format!(
            "flow main() -> json {{ node n: loop s: json = join(range(100000)) {{ max: 1000, output: {next} }}, output: n }}"
        );
        let error = Sim::new(&source).run_alone().error();
        assert!(error.message.contains(message), "{error}");
    }
}

#[test]
fn input_is_validated_and_converted() {
    let source = r#"type Tree = { kind: "leaf", n: int(0..9) } | { kind: "pair", parts: [Tree] }
    flow main(tree: Tree, wait: duration = 1s, tags: map<float>?) -> json { output: [tree, wait, tags] }"#;
    let run = |input| Sim::new(source).input(input).run_alone();
    let leaf = json!({ "kind": "leaf", "n": 1 });
    let output =
        run(json!({ "tree": { "n": 1, "kind": "leaf", "x": 0 }, "wait": "1.5h", "tags": { "a": 1 } })).output();
    assert_eq!(output, json!([leaf, "90m", { "a": 1.0 }]));
    for (input, message) in [
        (
            json!({ "tree": { "kind": "pair", "parts": [leaf, { "kind": "leaf", "n": 10 }] } }),
            "`tree.parts[1].n`: 10 is outside int(0..9)",
        ),
        (json!({ "tree": { "kind": "leaf" } }), "`tree.n`: missing; expected int(0..9)"),
        (json!({ "tree": leaf, "wait": 5 }), "`wait`: expected duration, as text such as \"30s\", found 5"),
        (json!({ "tree": leaf, "tags": { "a b": "1" } }), "`tags[\"a b\"]`: expected float, found \"1\""),
    ] {
        assert_eq!(run(input).error().message, message);
    }
}

#[test]
fn a_bad_computed_value_is_named_by_its_path() {
    let ask = r#"resource m: openai { name: "m", MODEL }, node a: llm { ai <- m, prompt: "", FIELD }, output: null"#;
    for (body, message) in [
        (&*ask.replace(", MODEL", "").replace("FIELD", "temperature: n"), "`temperature`: 5.0 is outside float(0..2)"),
        (&ask.replace("MODEL", "topP: n").replace(", FIELD", ""), "`ai`: `m.topP`: 5.0 is outside float(0..1)"),
        ("node a: now { retry: { attempts: n - 5 } }, output: null", "`retry.attempts`: 0 is outside int(1..100)"),
        ("output: { a: [{ b: 1 }, { b: n }] }", "`output.a[1].b`: 5 is outside int(0..3)"),
        ("output: { a: [{ b: i } for i in range(n)] }", "`output.a[4].b`: 4 is outside int(0..3)"),
        ("let items = [{ b: n }], output: { a: items }", "`output.a[0].b`: 5 is outside int(0..3)"),
        ("output: { a: [{ b: 1 % (n - 5) }] }", "`output.a[0].b`: division by zero"),
        ("output: { a: [{ b: len([1 / (n - 5)]) }] }", "`output.a[0].b`: `[0]`: division by zero"),
    ] {
        let source = format!("flow main(n: int = 5) -> {{ a: [{{ b: int(0..3) }}] }}? {{ {body} }}");
        assert_eq!(Sim::new(&source).run_alone().error().message, message);
    }
}
