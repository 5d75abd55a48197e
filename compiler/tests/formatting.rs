//! The formatter: its style by example, and what it must never change. It is tested here, where there is IR to compare.

use std::path::Path;

use flow_compiler::Compiler;
use flow_grammar::{Rule, format, is_word_char, parse};
use flow_ir::Program;
use rand::prelude::*;

use crate::support::{MAIN, compiler, files_in, rendered};

/// Constructs that the repository's other files seldom have.
const RARITIES: &str = r#"
@destructive flow a(x: int(-1..5)? = -1, y: (| "a" | "b")? = null, z: map<[int]> = {}) -> json {
  let p = if x == null then 0 else if not (x > 1) then - -x else x - 1, let q: [int] = [...[1, 2], p * 2 % 3]
  node s: switch { on: p in q and true or false }, node t: now {}, node u: now {}, node v: now {}
  s.true -> t, s."false" -> u, t | u -> v
  node w: loop n: int = 0 { max: 2, output: n + 1 }
  output: { in: [i for i in q if i > 0], as: z["k"][0], "a b": parseJson("1") as int? ?? w, ...{ y: y }, r: r"\" }
}
fn tested(j: json, is: int?) = [j is { a: int } | [string], (j ?? 1) is "a"? or j is not int(1..), is is int]
const long = """first
      {% if true %}
	  {{ 1 +
  2 }}{% endif %}
"""
const kept = r"""
      a  

        	b
          
      c"""
const blank = """
     
  """
fn ranked(prices: { a: int, b: int }, plan: "a" | "b") -> [string] {
  let rows = ["{{ at }}{{ key }}" for at, key in keys(prices) if key not in ["c"]]
  output: rows + ["{% for key, cents in prices %}{{ key }}{{ cents - prices[plan] }}{% endfor %}"]
}
type Shape = { kind: "dot" } | { kind: "box", side: float(0..) }
"#;

#[track_caller]
fn assert_formats(input: &str, expected: &str) {
    assert_eq!(format(input).as_deref(), Some(expected));
    assert_eq!(format(expected).as_deref(), Some(expected));
}

#[test]
fn spaces_and_separators() {
    assert_formats("use{a,b,}from\"./x.flow\"", "use { a, b } from \"./x.flow\"\n");
    assert_formats(
        "const a:map<int( 1 .. 2 )?>={k:- 1,},const b=f( a .k ,[ ] )[ 0 ]",
        "const a: map<int(1..2)?> = { k: -1 }\nconst b = f(a.k, [])[0]\n",
    );
    assert_formats(
        "\n\n@destructive flow f (a:int=1)\n->int\n{\n\n\tnode n : llm <T>{ai<-m}\n\n\n a|b.error->n,output:not(a)\n\n}\n\n",
        "@destructive\nflow f(a: int = 1) -> int {\n  node n: llm<T> { ai <- m }\n\n  a | b.error -> n\n  output: not (a)\n}\n",
    );
    assert_formats("use{a  as  b,c}from\"./x.flow\"", "use { a as b, c } from \"./x.flow\"\n");
    assert_formats("use{a as b\nc}from\"./x.flow\"", "use {\n  a as b\n  c\n} from \"./x.flow\"\n");
    assert_formats("const a=[i for i ,x in b if x  not \t in c]", "const a = [i for i, x in b if x not in c]\n");
    assert_formats("const a = b\nnot in c", "const a = b\n  not in c\n");
    assert_formats("fn f(a:int)->int\n{let b=a\noutput:b}", "fn f(a: int) -> int {\n  let b = a\n  output: b\n}\n");
    assert_formats("type A =\n  B | C", "type A = B | C\n");
    assert_formats(" \n", "");
}

#[test]
fn brackets_that_span_lines_get_an_entry_on_each() {
    assert_formats(
        "const a = { x: 1, y: [2,\n3], z: {\n} }",
        "const a = {\n  x: 1\n  y: [\n    2\n    3\n  ]\n  z: {}\n}\n",
    );
    assert_formats("const a = b // c\nis int |\nbool", "const a = b // c\n  is int\n    | bool\n");
    assert_formats("type A = [\n{ a: int }\n]", "type A = [\n  { a: int }\n]\n");
    assert_formats("type A = (\n| int | bool)", "type A = (\n  int | bool\n)\n");
    assert_formats("const a = join([\n1], \"\")", "const a = join([\n  1\n], \"\")\n");
    assert_formats("resource a: b { x: y, in <- z\n}", "resource a: b {\n  x: y,\n  in <- z\n}\n");
}

#[test]
fn a_line_holds_120_columns() {
    let record = |width: usize| format!("const a = {{ b: \"{}\" }}", "é".repeat(width - 19));
    assert_formats(
        &(record(120) + " // A comment is not counted."),
        &(record(120) + " // A comment is not counted.\n"),
    );
    assert_formats(&record(121), &format!("const a = {{\n  b: \"{}\"\n}}\n", "é".repeat(102)));
}

#[test]
fn a_long_line_breaks_at_its_loosest_joint() {
    let x = "x".repeat(60);
    let cases = [
        ("const a = f(X) > 1 and f(X)", "const a = f(X) > 1\n  and f(X)\n"),
        ("const a = b == { c: X, d: X }", "const a = b == {\n  c: X\n  d: X\n}\n"),
        ("const a = f([X, X])", "const a = f([\n  X\n  X\n])\n"),
        ("const a = if b then X else X", "const a = if b\n  then X\n  else X\n"),
        ("const a = if b then X else if c then X else d", "const a = if b then X\n  else if c then X\n  else d\n"),
        ("const a = [b for b in X if X]", "const a = [\n  b for b in X\n  if X\n]\n"),
        ("fn f(X: int) -> string = \"X\"", "fn f(X: int) -> string =\n  \"X\"\n"),
        ("type A = \"X\" | \"X\"", "type A =\n  | \"X\"\n  | \"X\"\n"),
        ("flow f(X: int, X: int) -> int {\n}", "flow f(\n  X: int\n  X: int\n) -> int {}\n"),
    ];
    for (input, expected) in cases {
        assert_formats(&input.replace('X', &x), &expected.replace('X', &x));
    }
}

#[test]
fn an_operator_leads_its_line_unless_it_is_a_minus() {
    assert_formats("const a = b +\nc -\nd", "const a = b\n  + c -\n  d\n");
    assert_formats("flow f() {\na ->\nb\n}", "flow f() {\n  a\n    -> b\n}\n");
}

#[test]
fn comments_stay_in_their_place() {
    assert_formats("type T = { a: int // x\n, /// y\nb: int }", "type T = {\n  a: int // x\n  // y\n  b: int\n}\n");
    assert_formats(
        "// top  \n\n\n/// Doc.\nflow f( /// First.\na: int) {   // opens\n\nx: 1,   //~ mark\n      // own\ny: a + // why\nb\n\n// last\n} // end",
        "// top\n\n/// Doc.\nflow f( /// First.\n  a: int\n) { // opens\n  x: 1 //~ mark\n  // own\n  y: a // why\n    + b\n\n  // last\n} // end\n",
    );
}

#[test]
fn a_doc_comment_after_a_stray_carriage_return_is_one_before_and_after() {
    let text = "flow main(\n \r /// How many.\n  a: int\n) {}\n";
    assert!(meaning(MAIN, text).0.to_json().contains("How many."));
    assert_harmless(MAIN, text);
}

#[test]
fn a_long_string_moves_with_its_code() {
    assert_formats(
        "const a = {\nb: \"\"\"\nOne  \n\n  {{two}}\n        \"\"\"}",
        "const a = {\n  b: \"\"\"\n    One  \n\n      {{two}}\n  \"\"\"\n}\n",
    );
}

#[test]
fn a_syntax_error_stops_it() {
    for text in
        ["const a = ", "flow f( {", "const a = \"\\q\"", "const a = 1\0", &format!("const a = {}", "[".repeat(100_000))]
    {
        assert_eq!(format(text), None);
    }
}

#[test]
fn deep_and_long_input_is_formatted() {
    let deep = format!("const a = {}1{}", "[".repeat(200), "]".repeat(200));
    let long = format!("const a = [{}]", "f(1), ".repeat(20_000));
    assert_eq!(format(&deep).unwrap().matches('[').count(), 200);
    assert_eq!(format(&long).unwrap().lines().count(), 20_002);
}

#[test]
fn examples_and_the_standard_library_are_formatted() {
    for (path, text) in ["examples", "compiler/std", "cli/src"].into_iter().flat_map(|folder| files_in(folder, "flow"))
    {
        assert!(format(&text).as_ref() == Some(&text), "run `flow fmt {}`", path.display());
    }
}

fn corpus() -> Vec<(String, String)> {
    assert_eq!(rendered(&compiler(RARITIES), MAIN), "");
    let folders = ["examples", "compiler", "cli", "benches", "graph", "tests"];
    let files = folders.into_iter().flat_map(|folder| files_in(folder, "flow"));
    let files = files.map(|(path, text)| (path.display().to_string(), text));
    files.chain([(MAIN.to_owned(), RARITIES.to_owned())]).filter(|(_, text)| parse(&**text).errors.is_empty()).collect()
}

/// The IR, even of a file with errors, and the names of the diagnostics.
fn meaning(path: &str, text: &str) -> (Program, Vec<&'static str>) {
    let path = Path::new(path);
    let folder = path.parent().unwrap().to_owned();
    let read = move |name: &str| std::fs::read_to_string(folder.join(name)).map(Into::into).map_err(|e| e.to_string());
    let (mut compiler, name) = (Compiler::new(read), path.file_name().unwrap().to_str().unwrap());
    compiler.set_contents(name, Ok(text.into()));
    let errors = compiler.diagnostics(name).iter().filter(|found| found.is_error()).map(|found| found.code.name());
    (compiler.partial_program(name), errors.collect())
}

/// The comments, and the tree without them: each rule, and the text of each leaf but a long string's.
fn parts(text: &str) -> (Vec<String>, Vec<(Rule, String)>) {
    let (parsed, mut comments, mut code) = (parse(text), Vec::new(), Vec::new());
    for node in parsed.tree.root().descendants() {
        match node.rule() {
            Rule::comment => comments.push(node.text().trim_start_matches('/').trim_end().to_owned()),
            Rule::long_text | Rule::long_raw_text => {}
            rule @ (Rule::word | Rule::name | Rule::number | Rule::quoted | Rule::text | Rule::infix) => {
                code.push((rule, node.text().to_owned()))
            }
            rule => code.push((rule, String::new())),
        }
    }
    (comments, code)
}

#[track_caller]
fn assert_harmless(path: &str, text: &str) {
    let formatted = format(text).unwrap_or_else(|| panic!("not formatted:\n{text}"));
    assert_eq!(format(&formatted).as_ref(), Some(&formatted), "not idempotent:\n{text}");
    assert!(parts(&formatted) == parts(text), "the comments or the tree changed:\n{text}\n{formatted}");
    assert!(meaning(path, &formatted) == meaning(path, text), "the IR changed:\n{text}\n{formatted}");
}

#[test]
fn every_file_keeps_its_meaning_comments_and_marks() {
    for (path, text) in corpus() {
        assert_harmless(&path, &text);
        let marked = |text: &str| {
            let words = |line: &str| line.chars().filter(|&c| is_word_char(c)).collect::<String>();
            text.lines().filter(|line| line.contains("//~") && line.len() <= 120).map(words).collect::<Vec<_>>()
        };
        let formatted = format(&text).unwrap();
        assert!(marked(&text).iter().all(|line| marked(&formatted).contains(line)), "a mark moved in {path}");
    }
}

#[test]
fn crlf_and_a_byte_order_mark_are_kept() {
    let as_windows = |text: &str| format!("\u{feff}{}", text.replace('\n', "\r\n"));
    for (path, text) in corpus() {
        assert_eq!(format(&as_windows(&text)), format(&text).as_deref().map(as_windows), "{path}");
    }
}

/// Changes the white space at a few places between tokens, and may add comments and commas there.
fn perturb(text: &str, random: &mut StdRng) -> String {
    let parsed = parse(text);
    let tokens = parsed.tree.tokens();
    let long_comment = format!(" // {}\n", "w".repeat(130));
    let fillers = [
        "",
        " ",
        "\t  ",
        "\n",
        "\n\n\n   ",
        "\r\n",
        " // c\n",
        "\n// own\n\n",
        "\n/// doc\n",
        " /// late\n",
        ",",
        &long_comment,
    ];
    let mut text = text.to_owned();
    let mut chosen: Vec<_> =
        tokens.choose_multiple(random, 3).filter(|token| token.owner.rule() != Rule::comment).collect();
    chosen.sort_by_key(|token| std::cmp::Reverse(token.span.start));
    for token in chosen {
        let (start, filler) = (token.span.start as usize, fillers.choose(random).unwrap());
        let blank = token.text().len() - token.text().trim_start().len();
        text.replace_range(start..start + blank, filler);
    }
    text
}

#[test]
fn perturbed_layouts_keep_their_meaning_and_comments() {
    let mut random = StdRng::seed_from_u64(5);
    let mut accepted = 0;
    for (path, original) in corpus() {
        let mut text = original;
        for _ in 0..if path == MAIN { 12 } else { 1 } {
            for _ in 0..40 {
                let next = perturb(&text, &mut random);
                if parse(&*next).errors.is_empty() {
                    (text, accepted) = (next, accepted + 1);
                }
            }
            assert_harmless(&path, &text);
        }
    }
    assert!(accepted > 500, "only {accepted} changes left the syntax whole");
}
