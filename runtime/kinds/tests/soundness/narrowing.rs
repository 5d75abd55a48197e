//! Statements that rely on a [`Guard`] in each place where one can stand, and on literal types that were not written.

use flow_ir::{Field, Type};

use super::guards::Guard;
use super::programs::Draft;
use super::values::union;

pub const PLACES: [&str; 14] = [
    "then",
    "else",
    "and",
    "when",
    "template",
    "filter",
    "filtered list",
    "let",
    "let in a fn",
    "for body",
    "loop body",
    "switch on a bool",
    "switch port",
    "switch ports after |",
];

pub const LITERALS: [&str; 4] = ["literal in let", "literal in if", "literal in for", "literal in loop"];

/// One use of a narrowed value.
pub struct Attempt {
    /// The node that takes the value.
    pub node: String,
    pub forms: Vec<&'static str>,
    /// Nothing was done to make it wrong.
    pub is_sound: bool,
}

impl Draft {
    /// `node s: g { fields }`, where `g` takes an `x` of type `ty`. The `sources` of its edge may be empty.
    fn rely(&mut self, ty: &Type, fields: &str, sources: &str) -> String {
        let flow = self.add('g', true, |name| format!("flow {name}(x: {ty}) {{}}"));
        self.add('s', false, |name| {
            let edge = if sources.is_empty() { String::new() } else { format!(", {sources} -> {name}") };
            format!("node {name}: {flow} {{ {fields} }}{edge}")
        })
    }

    fn named(&mut self, definition: &str) -> String {
        self.add('v', false, |name| format!("let {name}{definition}"))
    }

    fn helper(&mut self, action: &str) -> String {
        self.add('w', false, |name| format!("node {name}: {action}"))
    }

    /// One of the ways in which the parameter `subject` can reach its test.
    fn route(&mut self, guard: &Guard) -> String {
        match self.writer.pick(&["", "", "", "let", "field", "node"]) {
            _ if guard.as_json => self.named(": json = subject"),
            "let" => self.named(" = subject"),
            "field" => self.named(" = { inner: subject }") + ".inner",
            "node" => self.helper(&format!("same<{}> {{ x: subject }}", guard.subject)),
            _ => "subject".to_owned(),
        }
    }

    pub fn narrowing(&mut self) {
        let mut guard = self.writer.guard();
        let fault = self.writer.pick(&["", "", "", "", "spoilt", "spoilt", "blurred"]);
        match fault {
            "spoilt" => self.writer.spoil(&mut guard, "rival"),
            "blurred" => self.writer.blur(&mut guard),
            _ => {}
        }
        let key = union(Type::StringLiteral("a".into()), Type::String);
        let params = [("subject", guard.subject.clone()), ("rival", guard.subject.clone()), ("key", key)];
        self.params.extend(params.map(|(name, ty)| (name.to_owned(), ty)));

        let subject = self.route(&guard);
        let ports = guard.ports.as_ref().map_or(0, |(_, ports)| ports.len());
        let place = match self.writer.pick(&PLACES) {
            _ if ports > 1 && self.writer.chance(25) => "switch ports after |",
            _ if ports == 1 && self.writer.chance(10) => "switch port",
            "switch port" | "switch ports after |" => "switch on a bool",
            // That a key is there is no part of a type.
            "filtered list" if guard.form == "key in" => "filter",
            other => other,
        };
        let node = self.place(place, &guard, &subject);
        self.attempts.push(Attempt { node, forms: vec![guard.form, place], is_sound: fault.is_empty() });
        if self.writer.chance(40) {
            self.compute_with(&guard, &subject);
        }
    }

    /// Any expression over the narrowed value, which may fail as any other may.
    fn compute_with(&mut self, guard: &Guard, subject: &str) {
        let ty = self.writer.pick(&[guard.ty.clone(), guard.ty.clone(), Type::list(guard.ty.clone()), Type::Json]);
        let (test, read) = (guard.test.replace('@', subject), guard.read.replace('@', subject));
        let value = self.writer.with_name(&read, &guard.ty, |writer| writer.expression(&ty, 2));
        self.take_as(&Type::list(ty), &format!("if {test} then [{value}] else []"));
    }

    fn place(&mut self, place: &str, guard: &Guard, subject: &str) -> String {
        let on = |name: &str| (guard.test.replace('@', name), guard.read.replace('@', name));
        let ((test, read), (each_test, each_read)) = (on(subject), on("each"));
        let (ty, list) = (&guard.ty, Type::list(guard.ty.clone()));
        let declared = if guard.as_json { &Type::Json } else { &guard.subject };
        let kept = format!("if {each_test} then [{each_read}] else []");
        let items = match place {
            "then" => format!("if {test} then [{read}] else []"),
            "else" => format!("if not flag or not ({test}) then [] else [{read}]"),
            "filter" => format!("[{each_read} for at, each in [{subject}, {subject}] if {each_test}]"),
            "filtered list" => format!("[{each_read} for each in [each for each in [{subject}] if {each_test}]]"),
            "let" => {
                let (holds, value) = (self.named(&format!(" = {test}")), self.named(&format!(" = {read}")));
                self.named(&format!(" = if {holds} then [{value}] else []"))
            }
            "let in a fn" => {
                let header = format!("(each: {declared}, rival: {declared}, flag: bool, key: string)");
                let function =
                    self.add('f', true, |name| format!("fn {name}{header} {{ let own = {kept}, output: own }}"));
                format!("{function}({subject}, rival, flag, key)")
            }
            "for body" => format!("flatten({})", self.helper(&format!("for each in [{subject}] {{ output: {kept} }}"))),
            "loop body" => {
                // The state changes, so what one pass finds says nothing of the next.
                let ((test, read), state) = (on("state.each"), format!("{{ each: {declared}, got: {list} }}"));
                let output = format!("{{ each: rival, got: state.got + (if {test} then [{read}] else []) }}");
                let first = format!("{{ each: {subject}, got: [] }}");
                self.helper(&format!("loop state: {state} = {first} {{ max: 2, output: {output} }}")) + ".got"
            }
            "and" | "template" => {
                let shown = self.add('f', true, |name| format!("fn {name}(x: {ty}) = toJson(x)"));
                let text = match place {
                    "and" => format!("toJson({test} and {shown}({read}) != \"\")"),
                    _ => format!("\"{{% if {test} %}}{{{{ {shown}({read}) }}}}{{% endif %}}\""),
                };
                return self.rely(&Type::String, &format!("x: {text}"), "");
            }
            "when" => return self.rely(ty, &format!("when: {test}, x: {read}"), ""),
            _ => {
                let (on, ports) = match guard.ports.clone().filter(|_| place != "switch on a bool") {
                    Some((on, ports)) => (on.replace('@', subject), ports),
                    None => (test, vec!["true"]),
                };
                // A switch passes on the `data` that it got.
                let passes_data = place != "switch on a bool" && self.writer.chance(30);
                let (switch, read) = if passes_data {
                    let source = self.helper(&format!("same<{declared}> {{ x: {subject} }}"));
                    let action = format!("switch {{ on: {} }}", on.replace(subject, "data"));
                    let switch = self.add('w', false, |name| format!("node {name}: {action}, {source} -> {name}"));
                    (switch, guard.read.replace('@', "data"))
                } else {
                    (self.helper(&format!("switch {{ on: {on} }}")), read)
                };
                let sources: Vec<String> = ports.iter().map(|port| format!("{switch}.{port}")).collect();
                return self.rely(ty, &format!("x: {read}"), &sources.join(" | "));
            }
        };
        self.rely(&list, &format!("x: {items}"), "")
    }

    /// A value of `"x" | "y"`, or a union with those tags, whose type is not written.
    pub fn literal_types(&mut self) {
        let (form, is_sound) = (self.writer.pick(&LITERALS), self.writer.chance(65));
        let [x, y] = ["x", "y"].map(|text| Type::StringLiteral(text.into()));
        let tagged = |tag: &Type, ty| Type::record([Field::new("kind", tag.clone()), Field::new("a", ty)]);
        let stray = if is_sound { "\"y\"" } else { self.writer.pick(&["\"z\"", "lower(\"Z\")", "toJson(flag)"]) };
        let (first, second, ty) = match form != "literal in loop" && self.writer.chance(50) {
            true => {
                // With the tags swapped, each field still has a type that some case has.
                let (one, two) = if is_sound || self.writer.chance(50) { ("\"x\"", stray) } else { ("\"y\"", "\"x\"") };
                let ty = union(tagged(&x, Type::INT), tagged(&y, Type::String));
                (format!("{{ kind: {one}, a: 1 }}"), format!("{{ kind: {two}, a: \"b\" }}"), ty)
            }
            false => ("\"x\"".to_owned(), stray.to_owned(), union(x, y)),
        };
        let (value, ty) = match form {
            "literal in let" => {
                let name = self.named(&format!(" = {second}"));
                (self.named(&format!(" = [{first}, {name}]")), Type::list(ty))
            }
            "literal in if" => (self.named(&format!(" = if flag then {first} else {second}")), ty),
            "literal in for" => {
                let body = format!("output: if each then {first} else {second}");
                (self.helper(&format!("for each in [flag, not flag] {{ {body} }}")), Type::list(ty))
            }
            _ => {
                let next = format!("{{ now: if flag then {second} else state.now, was: state.now }}");
                let state =
                    self.helper(&format!("loop state = {{ now: {first}, was: {first} }} {{ max: 2, output: {next} }}"));
                (format!("{state}.{}", self.writer.pick(&["now", "was"])), ty)
            }
        };
        let node = self.rely(&ty, &format!("x: {value}"), "");
        self.attempts.push(Attempt { node, forms: vec![form], is_sound });
    }
}
