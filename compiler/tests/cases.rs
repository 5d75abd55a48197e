//! Files with their diagnostics marked, and snapshots of how those read.

use flow_compiler::{Code, STANDARD_LIBRARY};

use crate::support::{MAIN, against_marks, compiler, files_in, found, rendered};

#[test]
fn each_case_gives_exactly_its_marks() {
    let mut differences = String::new();
    for (folder, strict) in [("compiler/tests/cases", false), ("compiler/tests/rules", true)] {
        for (path, text) in files_in(folder, "flow") {
            if let Err(difference) = against_marks(&compiler(&text), MAIN, strict) {
                differences += &format!("\n== {}\n{difference}\n", path.display());
            }
        }
    }
    assert!(differences.is_empty(), "{differences}");
}

#[test]
fn each_diagnostic_reads_as_its_snapshot() {
    for code in Code::ALL {
        let compiler = compiler(code.example());
        assert_eq!(found(&compiler, MAIN).into_iter().map(|(_, name)| name).collect::<Vec<_>>(), [code.name()]);
        insta::assert_snapshot!(code.name(), format!("{}\n{}", code.example(), rendered(&compiler, MAIN)), code.name());
    }
}

#[test]
fn the_messages_of_every_case_read_as_their_snapshots() {
    for (path, text) in files_in("compiler/tests", "flow") {
        let name = format!("case-{}", path.file_stem().unwrap().to_string_lossy());
        insta::assert_snapshot!(name.as_str(), rendered(&compiler(&text), MAIN), &name);
    }
}

#[test]
fn crlf_and_a_byte_order_mark_change_nothing() {
    for (path, text) in files_in("compiler/tests", "flow") {
        let (clean, saved) = (compiler(&text), compiler(&format!("\u{feff}{}", text.replace('\n', "\r\n"))));
        let places = |compiler: &flow_compiler::Compiler| {
            let text = compiler.contents(MAIN).clone().unwrap();
            let place = |offset| compiler.lines(MAIN).position(&text, offset);
            let all = compiler.diagnostics(MAIN).iter();
            all.map(|found| (place(found.span.start), place(found.span.end), found.message.clone())).collect::<Vec<_>>()
        };
        assert_eq!(places(&saved), places(&clean), "{}", path.display());
        assert_eq!(saved.partial_program(MAIN), clean.partial_program(MAIN), "{}", path.display());
    }
}

#[test]
fn the_standard_library_checks() {
    let compiler = compiler("");
    for (path, _) in STANDARD_LIBRARY {
        assert_eq!(rendered(&compiler, path), "");
    }
}

#[test]
fn the_compiler_has_every_file_of_the_standard_library() {
    for entry in std::fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/std")).unwrap() {
        let path = format!("<std>/{}", entry.unwrap().file_name().to_string_lossy());
        let is_listed = STANDARD_LIBRARY.iter().any(|(listed, _)| *listed == path);
        assert!(is_listed || !path.ends_with(".flow"), "list {path} in `stdlib.rs`");
    }
}

#[test]
fn a_cost_rule_needs_the_model_that_it_counts() {
    let (path, text) = STANDARD_LIBRARY[0];
    let mut compiler = compiler("");
    let kind = "/// Judges.\n@cost(\"reply\")\nkind judgeText(judge: model) -> { verdict: string }";
    compiler.set_contents(path, Ok(format!("{text}\n{kind}\n").into()));
    assert!(rendered(&compiler, path).contains("this kind has no field `ai`"));
}

#[test]
fn a_kind_that_can_reach_a_model_must_declare_its_cost() {
    for (path, text) in STANDARD_LIBRARY {
        let is_cost = |line: &&str| line.starts_with("@cost(");
        let declared = text.split("\n\n").filter(|item| item.contains("@cost(") && item.contains("\nkind ")).count();
        if declared > 0 {
            let without: Vec<&str> = text.lines().filter(|line| !is_cost(line)).collect();
            let mut compiler = compiler("");
            compiler.set_contents(path, Ok(without.join("\n").into()));
            assert_eq!(rendered(&compiler, path).matches("this kind has no `@cost`").count(), declared, "{path}");
        }
    }
}
