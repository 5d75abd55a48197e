//! What people write when they come from another language gets one message, and its fix leaves the file clean.

use flow_compiler::{Compiler, Diagnostic};

use crate::support::{MAIN, host, rendered};

const PARAMS: &str = "s: string, n: int, c: bool, o: string?, xs: [string], r: { id: int, name: string }, m: map<int>";

struct Session(Compiler);

impl Session {
    fn new() -> Session {
        Session(Compiler::new(host(&[("other.flow", "const shared = 1")])))
    }

    fn check(&mut self, text: &str) -> Vec<Diagnostic> {
        self.0.set_contents(MAIN, Ok(text.into()));
        self.0.diagnostics(MAIN).to_vec()
    }

    /// The one message and the text after its first fix, or else what is wrong.
    fn mend(&mut self, text: &str) -> Result<(Diagnostic, Option<String>), String> {
        let found = self.check(text);
        let [only @ Diagnostic { help: Some(_), .. }] = &found[..] else {
            return Err(format!("{text}\n{}", rendered(&self.0, MAIN)));
        };
        let mended = only.fixes.first().map(|fix| fix.applied_to(text));
        match &mended {
            Some(mended) if !self.check(mended).is_empty() => Err(format!("{mended}\n{}", rendered(&self.0, MAIN))),
            _ => Ok((only.clone(), mended)),
        }
    }
}

/// Puts each mistake in place of the `§` of each of `places`. It must read the same in all of them, and with CRLF.
fn snapshot<'a>(name: &str, mistakes: impl Iterator<Item = &'a str>, places: &[String]) {
    let (mut session, mut shown, mut problems) = (Session::new(), String::new(), Vec::new());
    for mistake in mistakes.map(str::trim_end) {
        let texts = places.iter().map(|place| place.replace('§', mistake));
        let saved = format!("\u{feff}{}", places[0].replace('§', mistake).replace('\n', "\r\n"));
        let all: Result<Vec<_>, String> = texts.chain([saved]).map(|text| session.mend(&text)).collect();
        let Ok(all) = all.map_err(|problem| problems.push(problem)) else { continue };
        let (first, mended) = &all[0];
        if all.iter().any(|(other, fixed)| other.help != first.help || fixed.is_some() != mended.is_some()) {
            problems.push(format!("{mistake}\nreads differently by its place: {all:?}"));
        }
        shown += &format!("{mistake}\n  × {}\n  help: {}\n", first.message, first.help.as_deref().unwrap());
        let (before, after) = places[0].split_once('§').unwrap();
        if let Some(mended) = mended {
            let mended = mended.strip_prefix(before).and_then(|rest| rest.strip_suffix(after)).unwrap();
            shown += &format!("  fix: {}\n", mended.replace('\n', "\n       "));
        }
        shown += "\n";
    }
    assert!(problems.is_empty(), "{}", problems.join("\n====\n"));
    insta::assert_snapshot!(name, shown, name);
}

fn flow(body: &str) -> String {
    format!("flow main(ai: model, {PARAMS}) -> json {{\n{body}\n}}\n\nconst after = 1\n")
}

#[test]
fn in_an_expression() {
    let places = [
        flow("output: §"),
        flow("let v = §\nlet w = toJson(v)\noutput: w"),
        flow("output: { a: [toJson(§)], b: 1 }"),
        flow("node a: http {\n  url: \"https://example.com\"\n  body: §\n  method: \"POST\"\n}\noutput: a.status"),
        format!("fn f({PARAMS}) -> json = §\n"),
    ];
    snapshot("expressions", include_str!("habits/expressions.txt").lines(), &places);
}

#[test]
fn in_a_type() {
    let places = [
        "type T = §\n",
        "type T = {\n  a: §\n  b: int\n}\n",
        "flow main(a: §, b: int) -> json { output: [a, b] }\n",
        "flow main(ai: model) {\n  node a: llm<{ v: § }> { ai <- ai, prompt: \"Hi\" }\n}\n",
    ];
    snapshot("types", include_str!("habits/types.txt").lines(), &places.map(str::to_owned));
}

#[test]
fn in_a_body() {
    let places = [flow("§"), flow("node each: for item in xs {\n§\n}\noutput: each")];
    snapshot("statements", include_str!("habits/statements.txt").split("\n\n"), &places);
}

#[test]
fn at_the_top_of_a_file() {
    let places = ["§\n", "const before = 1\n\n§\n\nflow after() {}\n"];
    snapshot("files", include_str!("habits/files.txt").split("\n\n"), &places.map(str::to_owned));
}

#[test]
fn each_foreign_call_is_rewritten_to_one_that_checks() {
    let params = "text: string, prefix: string, suffix: string, old: string, new: string, separator: string, start: int, \
                  end: int, width: int, regex: string, value: int, number: float, decimals: int, a: int, b: int, \
                  items: [int], item: int, index: int, others: [int], lists: [[int]], rows: [{ id: int }], map: map<string>, \
                  key: string, fallback: string, optional: string?, moment: time, format: string";
    let mut session = Session::new();
    for row in include_str!("../src/habits/calls.txt").lines() {
        let [names, given, _] = row.split('|').map(str::trim).collect::<Vec<_>>()[..] else { panic!("{row}") };
        let given = given.replace("field", "\"id\"").replace("name", "\"STAGE\"");
        for name in names.split(' ') {
            let (value, rest) = given.split_once(", ").unwrap_or((&given, ""));
            let call = if name.contains('.') { format!("{name}({given})") } else { format!("{value}.{name}({rest})") };
            let (_, mended) =
                session.mend(&format!("fn f({params}) = {call}")).unwrap_or_else(|problem| panic!("{problem}"));
            assert!(mended.is_some(), "{call}");
        }
    }
}

#[test]
fn advice_names_only_functions_that_exist() {
    let mut session = Session::new();
    let mistakes = include_str!("habits/expressions.txt").lines();
    let found = mistakes.flat_map(|mistake| session.check(&format!("fn f({PARAMS}) = {mistake}")));
    let helps: Vec<String> = found.filter_map(|found| found.help).collect();
    let table = include_str!("../src/habits/calls.rs").lines().take_while(|line| !line.starts_with("fn "));
    for line in table.chain(helps.iter().map(String::as_str)) {
        let before_brackets = line.rmatch_indices('(').map(|(at, _)| &line[..at]);
        let called = before_brackets.filter_map(|before| before.rsplit(|c: char| !c.is_alphanumeric()).next());
        for name in called.filter(|name| !matches!(*name, "" | "pub" | "double" | "part")) {
            let found = session.check(&format!("const a = {name}()"));
            assert!(found.iter().all(|found| !found.message.contains("no function named")), "{line}");
        }
    }
}

#[test]
fn only_another_spelling_is_mended_unseen() {
    let mut session = Session::new();
    session
        .check("# Why\nconst a = True\nconst b = a && !a;\nconst c = ['x']\nconst d = a || b\nconst e = c.join('')\n");
    let mended = session.0.with_safe_fixes(MAIN).unwrap();
    assert_eq!(
        mended,
        "// Why\nconst a = true\nconst b = a and not a;\nconst c = [\"x\"]\nconst d = a || b\nconst e = c.join('')\n"
    );
}

#[test]
fn a_habit_hides_no_other_mistake_and_a_file_s_own_names_are_no_habit() {
    let mut session = Session::new();
    let found = session.check(&flow("let a = xs[0:2]\nlet b = r.nothing\nlet d = 'a'\noutput: [a, b, d]"));
    assert_eq!(Vec::from_iter(found.iter().map(|found| found.code.name())), ["syntax", "unknown-field", "syntax"]);
    let own = r#"const process = { env: { A: 1 } }
        fn str(loop: { index: int, length: int }) = "{{ loop.index + loop.length + process.env.A }} ${#a} {#id} \{# b #}" + r"{# c #}""#;
    assert_eq!(session.check(own), []);
}

#[test]
fn no_prefix_of_a_habit_stops_the_checker() {
    let mut session = Session::new();
    let lines = include_str!("habits/expressions.txt").lines().map(|line| format!("const a = {line}"));
    let bodies = include_str!("habits/statements.txt").split("\n\n").map(|body| format!("flow f() {{\n{body}"));
    for text in lines.chain(bodies).chain(include_str!("habits/files.txt").split("\n\n").map(str::to_owned)) {
        for cut in text.char_indices().skip(10).map(|(end, _)| &text[..end]) {
            for found in session.check(cut) {
                let edits = found.fixes.iter().flat_map(|fix| &fix.edits).map(|(span, _)| *span);
                assert!(edits.chain([found.span]).all(|span| cut.get(span.range()).is_some()), "{cut}");
            }
        }
    }
}

#[test]
fn a_hash_that_may_be_a_value_is_not_made_a_comment_unseen() {
    let mut session = Session::new();
    for text in ["const a = { color: #ff0000, size: 3 }\n", "const a = [\n  \"x\", #1, \"y\"\n]\n"] {
        assert!(!session.check(text).is_empty(), "{text}");
        assert_eq!(session.0.with_safe_fixes(MAIN), None, "{text}");
    }
}

#[test]
fn no_rewrite_drops_a_comment() {
    let text = "fn f(a: int, b: bool) = b && max(a, // keep me\n  3) > 2\n";
    let found = Session::new().check(text);
    assert!(!found.is_empty());
    for fix in found.iter().flat_map(|found| &found.fixes) {
        assert!(fix.applied_to(text).contains("// keep me\n"), "{}", fix.title);
    }
}

#[test]
fn a_string_of_several_lines_is_not_rewritten_unseen() {
    let mut session = Session::new();
    assert!(!session.check("const a = '''\n  one\n  two\n'''\n").is_empty());
    assert_eq!(session.0.with_safe_fixes(MAIN), None);
}

#[test]
fn a_credential_from_the_environment_is_read_as_a_secret() {
    let mut session = Session::new();
    for (call, ours) in [
        (r#"os.getenv("OPENAI_API_KEY")"#, r#"secret("OPENAI_API_KEY")"#),
        (r#"os.environ.get("OPENAI_API_KEY", "")"#, r#"secret("OPENAI_API_KEY") ?? """#),
        (r#"os.getenv("STAGE")"#, r#"env("STAGE")"#),
    ] {
        let text = format!("fn f() = {call}");
        assert_eq!(session.check(&text)[0].fixes[0].applied_to(&text), format!("fn f() = {ours}"));
    }
}

#[test]
fn an_optional_field_of_several_lines_is_not_rewritten_unseen() {
    let mut session = Session::new();
    for text in ["type A = {\n  a?:\n  b: int\n}\n", "type A = {\n  a?: [ // keep\n int]\n}\n"] {
        assert!(!session.check(text).is_empty(), "{text}");
        assert_eq!(session.0.with_safe_fixes(MAIN), None, "{text}");
    }
}
