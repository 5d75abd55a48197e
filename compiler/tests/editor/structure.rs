use flow_compiler::ide::Heading;

use super::editor;

const SOURCE: &str = "// One,
// two.
type T = { a: int }
flow f(m: model, t: T) {
  let n = len([t.a])
  node each: for x in [n] {
    node ask: llm { ai <- m, prompt: \"\"\"
      {{ x }}
    \"\"\" }
  }
}
test \"works\": f {}";

#[test]
fn the_outline_nests_bodies() {
    fn shown(headings: &[Heading]) -> String {
        let one = |own: &Heading| format!("{:?} {} [{}]", own.kind, own.name, shown(&own.children));
        headings.iter().map(one).collect::<Vec<_>>().join(", ")
    }
    let editor = editor(SOURCE);
    assert_eq!(
        shown(&editor.compiler.outline(&editor.path)),
        "Type T [Field a []], Flow f [Variable n [], Node each [Node ask []]], Test works []"
    );
}

#[test]
fn brackets_strings_and_comments_fold() {
    let editor = editor(SOURCE);
    let folds: Vec<_> = editor.compiler.folds(&editor.path).iter().map(|fold| (fold.first, fold.last)).collect();
    assert_eq!(folds, [(0, 1), (3, 9), (5, 8), (6, 7)]);
}

#[test]
fn each_name_has_its_kind() {
    let editor = editor(SOURCE);
    let found = editor.compiler.highlights(&editor.path);
    let mark = |is_set: bool, mark: &'static str| if is_set { mark } else { "" };
    let shown = found.iter().map(|own| {
        format!("{}:{:?}{}{}", editor.at(own.span), own.kind, mark(own.is_declaration, "!"), mark(own.is_standard, "*"))
    });
    assert_eq!(
        shown.collect::<Vec<_>>().join(" "),
        "T:Type! a:Field! int:Type* f:Flow! m:Parameter! model:Type* t:Parameter! T:Type n:Variable! len:Function* \
         t:Parameter a:Field each:Node! x:Variable! n:Variable ask:Node! llm:Kind* ai:Field* m:Parameter prompt:Field* \
         x:Variable f:Flow"
    );
}
