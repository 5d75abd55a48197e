//! No offset of any text makes a query fail, or give a place that is not in the text.

use flow_compiler::ide::Kind;
use flow_compiler::{Compiler, STANDARD_LIBRARY, Span};
use rand::rngs::StdRng;
use rand::{Rng, SeedableRng};

use crate::support::{MAIN, compiler, files_in};

fn ask_at(compiler: &Compiler, path: &str, offset: usize) -> usize {
    let (text, offset) = (compiler.contents(path).as_ref().unwrap(), offset as u32);
    let completions = compiler.completions(path, offset, &[]);
    assert!(
        completions.items.is_empty() || text.get(completions.span.range()).is_some() && completions.span.end == offset
    );
    if let Some(hover) = compiler.hover(path, offset) {
        assert!(hover.span.touches(offset) && text.get(hover.span.range()).is_some());
    }
    if let Some(place) = compiler.definition(path, offset) {
        assert!(compiler.contents(&place.path).as_ref().unwrap().get(place.span.range()).is_some());
    }
    compiler.signature_help(path, offset);
    completions.items.len()
}

fn ask_of_whole(compiler: &Compiler, path: &str) {
    let text = compiler.contents(path).as_ref().unwrap();
    assert!(compiler.highlights(path).iter().all(|name| text.get(name.span.range()).is_some()));
    assert!(
        compiler.hints(path, Span::new(0, text.len())).iter().all(|hint| text.is_char_boundary(hint.offset as usize))
    );
    assert!(
        compiler
            .outline(path)
            .iter()
            .all(|own| own.span.start <= own.name_span.start && own.name_span.end <= own.span.end)
    );
    compiler.folds(path);
}

#[test]
fn every_offset_of_every_example() {
    let compiler = Compiler::new(|path: &str| std::fs::read_to_string(path).map(Into::into).map_err(|e| e.to_string()));
    for (path, text) in files_in("examples", "flow") {
        let path = path.to_str().unwrap();
        let offered: usize = (0..text.len() + 2).map(|offset| ask_at(&compiler, path, offset)).sum();
        assert!(offered > 0, "nothing is offered in {path}");
        ask_of_whole(&compiler, path);
    }
    STANDARD_LIBRARY.iter().for_each(|(path, _)| ask_of_whole(&compiler, path));
}

/// A rename that was accepted leaves the file as it checked before, so each name must have all its uses found.
#[test]
fn every_declared_name_of_every_example_can_be_renamed() {
    let compiler = Compiler::new(|path: &str| std::fs::read_to_string(path).map(Into::into).map_err(|e| e.to_string()));
    for (path, text) in files_in("examples", "flow") {
        let path = path.to_str().unwrap();
        // A whole record can carry these to another type, which rightly stops a rename.
        let is_structural = |kind| kind == Kind::Field || kind == Kind::Parameter && text.contains("{ ...");
        let names = compiler.highlights(path).into_iter();
        for name in names.filter(|name| name.is_declaration && !is_structural(name.kind)) {
            if let Err(refusal) = compiler.rename(path, name.span.start, "anotherName", &[]) {
                panic!("`{}` in {path}: {refusal}", &text[name.span.range()]);
            }
        }
    }
}

#[test]
fn spoilt_sources() {
    const PIECES: [&str; 22] = [
        "",
        ".",
        "\"",
        "\"\"\"",
        "{{ ",
        "{% if ",
        "{% for x in ",
        "(",
        ")",
        "{",
        "}",
        "[",
        "]",
        "\r\n",
        "é😀",
        "\\",
        " -> ",
        " <- ",
        ":",
        "node ",
        "mock ",
        "\0",
    ];
    let mut random = StdRng::seed_from_u64(7);
    let sources = [files_in("examples", "flow"), files_in("compiler/tests/rules", "flow")].concat();
    let mut compiler = compiler("");
    for _ in 0..400 {
        let mut text = sources[random.random_range(..sources.len())].1.clone();
        let mut at = random.random_range(..text.len());
        for _ in 0..random.random_range(1..4) {
            let start = text.floor_char_boundary(at);
            let end = text.floor_char_boundary(start + [0, 0, 3, 40, usize::MAX / 2][random.random_range(..5usize)]);
            let piece = PIECES[random.random_range(..PIECES.len())];
            text.replace_range(start..end, piece);
            at = start + piece.len();
        }
        compiler.set_contents(MAIN, Ok(text.into()));
        for offset in at.saturating_sub(2)..at + 3 {
            ask_at(&compiler, MAIN, offset);
        }
        ask_of_whole(&compiler, MAIN);
    }
}
