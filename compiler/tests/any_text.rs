//! No text stops the parser or the checker.

use flow_compiler::{Code, Compiler};
use rand::prelude::*;

use crate::support::{MAIN, compiler, files_in, rendered};

fn survives(compiler: &mut Compiler, text: &str) {
    compiler.set_contents(MAIN, Ok(text.into()));
    let outcome = std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| {
        let parse = flow_grammar::parse(text);
        assert_eq!(parse.tree.tokens().iter().map(|token| token.text()).collect::<String>(), text);
        rendered(compiler, MAIN);
        for found in compiler.diagnostics(MAIN) {
            let edits = found.fixes.iter().flat_map(|fix| &fix.edits).map(|(span, _)| *span);
            assert!(edits.chain([found.span]).all(|span| text.get(span.range()).is_some()), "{found:?}");
        }
        compiler.partial_program(MAIN);
        compiler.costs(MAIN);
    }));
    assert!(outcome.is_ok(), "on this text:\n{text}");
}

#[test]
fn every_prefix_of_every_example() {
    let mut compiler = compiler("");
    for (_, text) in files_in("examples", "flow").into_iter().chain(files_in("compiler/examples", "flow")) {
        text.char_indices().for_each(|(end, _)| survives(&mut compiler, &text[..end]));
    }
}

#[test]
fn seeded_edits_of_real_files() {
    let pieces: Vec<&str> = "{ } ( ) [ ] \" \"\"\" {{ }} {% %} -> <- | . , : ? ?? ... @ \\ < > = \n \r é 👋 \u{feff} /// r\" node let \
        resource flow type test mock expect use fn const if then else for in as loop data output error default null 1e999 \
        -9223372036854775809 5x switch fail not is i,x errorOf( callsOf( secret( llm<"
        .split(' ')
        .collect();
    let files = files_in("compiler/tests", "flow");
    let (mut compiler, mut random) = (compiler(""), StdRng::seed_from_u64(7));
    for _ in 0..1500 {
        let whole = &files.choose(&mut random).unwrap().1;
        let items: Vec<&str> = whole.split("\n\n").collect();
        let mut text =
            [items[..items.len().min(3)].join("\n"), items.choose(&mut random).unwrap().to_string()].join("\n");
        for _ in 0..random.random_range(1..5) {
            let start = text.floor_char_boundary(random.random_range(0..=text.len()));
            let end = text.floor_char_boundary(start + random.random_range(0..12));
            let words: Vec<String> = text.split(|c: char| !c.is_alphanumeric()).map(str::to_owned).collect();
            let new = if random.random() {
                pieces.choose(&mut random).unwrap()
            } else {
                words.choose(&mut random).unwrap().as_str()
            };
            text.replace_range(start..end, new);
        }
        survives(&mut compiler, &text);
    }
}

#[test]
fn seeded_noise() {
    let (mut compiler, mut random) = (compiler(""), StdRng::seed_from_u64(11));
    for _ in 0..300 {
        let bytes: Vec<u8> = (0..random.random_range(0..200)).map(|_| random.random()).collect();
        survives(&mut compiler, &String::from_utf8_lossy(&bytes));
    }
}

fn codes(text: &str) -> Vec<Code> {
    compiler(text).diagnostics(MAIN).iter().map(|found| found.code).collect()
}

#[test]
fn empty_binary_and_huge_files_get_one_diagnostic() {
    for text in ["", " \n", "\0\u{1}ELF", &" ".repeat(flow_grammar::MAX_SOURCE_BYTES + 1), &"x".repeat(17 << 20)] {
        assert_eq!(codes(text), [Code::Syntax]);
    }
}

#[test]
fn nesting_of_any_sort_is_refused() {
    let deep =
        |open: &str, middle: &str, close: &str| format!("{}{middle}{}", open.repeat(50_000), close.repeat(50_000));
    let values = [
        deep("(", "1", ")"),
        deep("[", "1", "]"),
        deep("{ a: ", "1", " }"),
        deep("\"{{ ", "1", " }}\""),
        deep("not ", "true", ""),
        deep("-", "x", ""),
        deep("if true then 1 else ", "2", ""),
        deep("", "1", " + 1"),
        deep("", "x", ".a"),
        deep("null ?? ", "1", ""),
        deep("(", "", ""),
        format!("\"{}\"", deep("{% if true %}", "", "{% endif %}")),
    ];
    let others = [
        format!("type T = {}", deep("[", "int", "]")),
        format!("flow f() {{ {} }}", deep("node n: for x in [1] { ", "", " }")),
    ];
    for text in values.iter().map(|value| format!("const c = {value}")).chain(others) {
        assert!(codes(&text).contains(&Code::Syntax), "{}", &text[..40]);
    }
}

#[test]
fn long_chains_check() {
    const LENGTH: usize = 3000;
    let chain = |first: &str, link: fn(usize, usize) -> String| {
        (1..=LENGTH).rev().map(|n| link(n, n - 1) + "\n").collect::<String>() + first
    };
    let lets = chain("let v0 = n", |n, last| format!("let v{n} = v{last} + v{last}"));
    let nodes =
        chain("node n0: now {}", |n, last| format!("node n{n}: now {{ when: n{last}.unixMs > 0 }}\nn{last} -> n{n}"));
    for text in [
        chain("const c0 = 1", |n, last| format!("const c{n} = c{last} + 1")),
        chain("type T0 = int", |n, last| format!("type T{n} = T{last}")) + &format!("\nconst c: T{LENGTH} = 1"),
        chain("flow f0() {}", |n, last| format!("flow f{n}() {{ node a: f{last} {{}}, node b: f{last} {{}} }}")),
        format!("flow f(n: int) -> int {{\n{lets}\noutput: v{LENGTH} }}"),
        format!("flow f() {{\n{nodes}\n}}"),
    ] {
        let compiler = compiler(&text);
        assert_eq!(rendered(&compiler, MAIN), "");
        assert!(compiler.program(MAIN).is_some());
    }
}

#[test]
fn lines_that_end_in_cr_alone_are_refused_by_name() {
    let message = rendered(&compiler("// Hi\rflow main() {}\r"), MAIN);
    assert!(message.contains("the lines of this file end in CR alone"), "{message}");
}

#[test]
fn a_literal_is_not_tried_twice_at_each_level() {
    let text = format!("fn f(r: {{ a: bool }}) = {}nothing{}", "r == { a: ".repeat(60), " }".repeat(60));
    assert_eq!(codes(&text), [Code::UnknownName]);
}

#[test]
fn a_mistake_in_a_let_is_reported_though_its_user_is_only_tried() {
    let text = "flow f(r: { a: int }?) -> int { let wrong = nothing, output: (r ?? { a: wrong }).a }";
    assert_eq!(codes(text), [Code::UnknownName]);
}

#[test]
fn a_function_named_error_of_cannot_call_itself() {
    assert_eq!(codes("fn errorOf(n: int) = errorOf(n)"), [Code::Cycle]);
}

#[test]
fn only_a_file_with_few_unknown_names_has_them_compared_with_its_own() {
    let suggestions = |mistakes: usize| {
        let text: String = (0..mistakes).map(|n| format!("const value{n}: int = len(valeu{n})\n")).collect();
        compiler(&text).diagnostics(MAIN).iter().filter(|found| !found.fixes.is_empty()).count()
    };
    assert_eq!((suggestions(200), suggestions(201)), (200, 0));
}
