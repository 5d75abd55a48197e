use super::editor;
use crate::support::{MAIN, rendered};

fn definition(source: &str) -> String {
    let editor = editor(source);
    editor.compiler.definition(&editor.path, editor.offset).map(|place| editor.shown(&place)).unwrap_or_default()
}

#[test]
fn names_lead_to_the_innermost_declaration() {
    assert_eq!(definition("const n = 1\nfn f(n: int) = n$0"), "main.flow: fn f(«n»: int) = n");
    assert_eq!(definition("fn f(n: int) = [n$0 for n in [n]]"), "main.flow: fn f(n: int) = [n for «n» in [n]]");
    let nested = "flow f() {\n node a: for x in [1] {\n node b: for y in [2] { output: x$0 } } }";
    assert_eq!(definition(nested), "main.flow: node a: for «x» in [1] {");
    assert_eq!(
        definition("flow f() {\n node t: now {}\n t -> s, node s: fail { message: da$0ta } }"),
        "main.flow: node «t»: now {}"
    );
}

#[test]
fn into_other_files_and_the_standard_library() {
    let lib = "\n//- lib.flow\n\nflow g(n: int) {}";
    assert_eq!(definition(&format!("use {{ g$0 }} from \"./lib.flow\"{lib}")), "lib.flow: flow «g»(n: int) {}");
    assert_eq!(definition(&format!("use {{ g }} from \"./li$0b.flow\"{lib}")), "lib.flow: «»");
    let call = format!("use {{ g }} from \"./lib.flow\"\nflow f() {{ node x: g {{ n$0: 1 }} }}{lib}");
    assert_eq!(definition(&call), "lib.flow: flow g(«n»: int) {}");
    assert_eq!(definition("flow f() { node x: ht$0tp {} }"), "<std>/control.flow: kind «http»<T>(");
    assert_eq!(definition("flow f() { node x: http { u$0rl: \"\" } }"), "<std>/control.flow: «url»: string | secret");
    assert_eq!(definition("flow f() { node x: http {}, let s = x.stat$0us }"), "<std>/control.flow: «status»: int");
    assert_eq!(definition("type T = Err$0or"), "<std>/control.flow: type «Error» = {");
}

#[test]
fn a_field_leads_to_its_own_record_among_alike_ones() {
    let alike =
        "flow a() -> { n: int } {}\nflow b() -> { n: int } {}\nflow f(p: { n: int }) {\n node x: a {}, node y: b {}\n";
    assert_eq!(definition(&format!("{alike} let v = y.n + x.n$0 }}")), "main.flow: flow a() -> { «n»: int } {}");
    assert_eq!(definition(&format!("{alike} let v = x.n + p.n$0 }}")), "main.flow: flow f(p: { «n»: int }) {");
    let nested = "type A = { in: [{ n: int }] }\ntype B = A\nfn f(b: B) = b.in[0].n$0";
    assert_eq!(definition(nested), "main.flow: type A = { in: [{ «n»: int }] }");
}

#[test]
fn references_reach_files_that_import_this_one() {
    let editor = editor(
        "const li$0mit = 1\n//- a.flow\nuse { limit } from \"./main.flow\"\nconst c = \"{{ limit }} limit\"\n//- b.flow\nconst limit = 2",
    );
    let found = editor.compiler.references(&editor.path, editor.offset, &editor.files);
    let found: Vec<_> = found.iter().map(|found| (editor.shown(&found.place), found.is_declaration)).collect();
    let expected = [
        ("a.flow: use { «limit» } from \"./main.flow\"", false),
        ("a.flow: const c = \"{{ «limit» }} limit\"", false),
        ("main.flow: const «limit» = 1", true),
    ];
    assert_eq!(found, expected.map(|(place, is_declaration)| (place.to_owned(), is_declaration)));
}

/// The text after each fix that imports the first unknown name.
fn imported(source: &str) -> Vec<String> {
    let lib = "//- lib/a.flow\nconst one = 1\ntype Two = int\nflow three() {}\n//- user.flow\nuse { one } from \"./main.flow\"\ntype Two = int";
    let mut editor = editor(&format!("{source}{lib}"));
    let fixes = editor.compiler.import_fixes(MAIN, &editor.compiler.diagnostics(MAIN)[0], &editor.files);
    let texts: Vec<String> = fixes.iter().map(|fix| fix.applied_to(source)).collect();
    for text in &texts {
        editor.compiler.set_contents(MAIN, Ok(text.as_str().into()));
        assert_eq!(rendered(&editor.compiler, MAIN), "");
    }
    texts
}

#[test]
fn a_missing_use_is_added() {
    assert_eq!(imported("/// Doc.\ntype T = Two"), ["use { Two } from \"./lib/a.flow\"\n\n/// Doc.\ntype T = Two"]);
    assert_eq!(
        imported("// About.\r\n\r\nflow f() { node n: three {} }"),
        ["// About.\r\n\r\nuse { three } from \"./lib/a.flow\"\r\n\r\nflow f() { node n: three {} }"]
    );
    assert_eq!(
        imported("use { one } from \"lib/a.flow\"\nconst c: Two = one"),
        ["use { one, Two } from \"lib/a.flow\"\nconst c: Two = one"]
    );
    assert_eq!(imported("type T = one"), [""; 0]);
}
