//! Any text gets diagnostics that lie in it, and what checks loads and runs without a type error.
#![no_main]

mod machine;

use std::cell::RefCell;
use std::sync::Arc;

use flow_compiler::{Compiler, Span, Style};
use flow_ir::Program;
use flow_protocol::ErrorType;

const MAIN: &str = "main.flow";
/// A compiler is kept, so that the standard library is not checked for each input, and is renewed to free its names.
const INPUTS_PER_COMPILER: usize = 2000;

thread_local! {
    static KEPT: RefCell<(Compiler, usize)> = RefCell::new((new_compiler(), 0));
}

fn new_compiler() -> Compiler {
    Compiler::new(|_: &str| Err("there is no such file".to_owned()))
}

libfuzzer_sys::fuzz_target!(|text: &str| {
    KEPT.with_borrow_mut(|(compiler, inputs)| {
        *inputs += 1;
        if inputs.is_multiple_of(INPUTS_PER_COMPILER) {
            *compiler = new_compiler();
        }
        compiler.set_contents(MAIN, Ok(text.into()));
        let choice = text.bytes().map(usize::from).sum();
        check_diagnostics(compiler, text, choice);
        check_program(compiler, choice);
        if choice.is_multiple_of(4) {
            check_editor(compiler, text, (choice / 4 % (text.len() + 1)) as u32);
        }
        check_safe_fixes(compiler, text);
    });
});

fn check_diagnostics(compiler: &Compiler, text: &str, choice: usize) {
    let diagnostics = compiler.diagnostics(MAIN);
    for found in diagnostics {
        let edits = found.fixes.iter().flat_map(|fix| &fix.edits).map(|(span, _)| *span);
        assert!(edits.chain([found.span]).all(|span| text.get(span.range()).is_some()), "{found:?}");
    }
    // Rendering is slower than checking, so each input renders one.
    if let Some(found) = diagnostics.get(choice % diagnostics.len().max(1)) {
        assert!(compiler.render(MAIN, found, Style::PLAIN, &str::to_owned).contains(found.code.name()));
    }
}

fn check_program(compiler: &Compiler, choice: usize) {
    let costs = compiler.costs(MAIN);
    let Some(program) = compiler.program(MAIN) else { return drop(compiler.partial_program(MAIN)) };
    assert_eq!(costs.len(), program.entries.len());
    assert_eq!(Program::from_json(&program.to_json()).expect("what checks loads"), program);
    compiler.suite(MAIN).expect("what checks has a suite");
    for error in machine::run_flows(&Arc::new(program), choice) {
        assert_ne!(error.error_type, ErrorType::Internal, "{error}");
    }
}

fn check_editor(compiler: &Compiler, text: &str, offset: u32) {
    let is_in_text = |span: Span| text.get(span.range()).is_some();
    let completions = compiler.completions(MAIN, offset, &[]);
    assert!(completions.items.is_empty() || is_in_text(completions.span));
    assert!(compiler.hover(MAIN, offset).is_none_or(|hover| hover.span.touches(offset) && is_in_text(hover.span)));
    assert!(compiler.highlights(MAIN).iter().all(|name| is_in_text(name.span)));
    assert!(compiler.outline(MAIN).iter().all(|heading| is_in_text(heading.span)));
    compiler.signature_help(MAIN, offset);
}

fn check_safe_fixes(compiler: &Compiler, text: &str) {
    let Some(fixed) = compiler.with_safe_fixes(MAIN) else { return };
    assert_ne!(fixed, text, "a safe fix changes nothing");
    let parses = |text: &str| flow_grammar::parse(text).errors.is_empty();
    assert!(parses(&fixed) || !parses(text), "a safe fix breaks the syntax:\n{fixed}");
}
