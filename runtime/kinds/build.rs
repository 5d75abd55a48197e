//! Turns the `kind` declarations of `compiler/std` into Rust, which `src/declared.rs` includes.
//!
//! It writes a struct in `args` for the fields of each kind, a struct in `results` for the result of each node kind,
//! and `dispatch`, which runs the kind `a.bC` of `FILE.flow` by calling `crate::FILE::a_b_c`. So Rust's own checks
//! hold each function to its declaration.

#![allow(clippy::disallowed_methods, reason = "the rules against I/O are for the crate, and not for its build")]

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use flow_grammar::ast::{Header, Item, ItemKind, ParamEntry, Type, TypeKind};

const LIBRARY: &str = "../../compiler/std";
const RESOURCES: [&str; 10] =
    ["model", "store", "memory", "tool", "agent", "skill", "guardrail", "schedule", "oauth", "smtp"];
/// The machine's core runs these itself.
const IN_CORE: [&str; 2] = ["switch", "schedule"];

fn main() -> std::io::Result<()> {
    println!("cargo::rerun-if-changed={LIBRARY}");
    let mut paths = std::fs::read_dir(LIBRARY)?.map(|entry| Ok(entry?.path())).collect::<std::io::Result<Vec<_>>>()?;
    paths.retain(|path| path.extension().is_some_and(|extension| extension == "flow"));
    paths.sort();
    let mut items: Vec<(&Path, Arc<Item>)> = Vec::new();
    for path in &paths {
        let parse = flow_grammar::parse(std::fs::read_to_string(path)?);
        assert!(parse.errors.is_empty(), "{}: {:?}", path.display(), parse.errors);
        items.extend(parse.items.into_iter().map(|placed| (&**path, placed.item)));
    }
    let named = items.iter().map(|(_, item)| (&*item.name.text, &item.kind)).collect();
    let mut generator = Generator { named, ..Generator::default() };
    for (path, item) in &items {
        if let ItemKind::Kind(header) = &item.kind
            && !IN_CORE.contains(&&*item.name.text)
        {
            generator.kind(&path.file_stem().unwrap_or_default().to_string_lossy(), &item.name.text, header);
        }
    }
    let Generator { args, results, arms, .. } = generator;
    let code = format!(
        "pub(crate) mod args {{\nuse super::*;\n{}}}\n\npub(crate) mod results {{\nuse super::*;\n{}}}\n\ndispatch! {{ cx, input, ty;\n{arms}}}\n",
        args.code, results.code
    );
    std::fs::write(PathBuf::from(std::env::var_os("OUT_DIR").unwrap_or_default()).join("declared.rs"), code)
}

#[derive(Default)]
struct Generator<'a> {
    named: BTreeMap<&'a str, &'a ItemKind>,
    args: Module,
    results: Module,
    arms: String,
}

#[derive(Default)]
struct Module {
    code: String,
    /// Each type's body by its name.
    bodies: BTreeMap<String, String>,
}

impl Module {
    /// Calls the macro `how` of `declared.rs`, once for each name. With `shares`, equal bodies are one type.
    fn define(&mut self, how: &str, name: String, body: String, shares: bool) -> String {
        if let Some(known) = self.bodies.get(&name) {
            assert_eq!(*known, body, "two declarations would both be `{name}` in Rust");
            return name;
        }
        self.code += &match self.bodies.iter().find(|(_, known)| shares && **known == body) {
            Some((twin, _)) => format!("#[allow(dead_code)] pub type {name} = {twin};\n"),
            None => format!("{how} {name} {{ {body}}} }}\n"),
        };
        self.bodies.insert(name.clone(), body);
        name
    }
}

impl Generator<'_> {
    fn kind(&mut self, family: &str, kind: &str, header: &Header) {
        let name = pascal(kind);
        let mut fields = self.params(&name, header);
        if kind.contains('.') {
            fields.insert_str(0, "this: &'a Arc<Resource> = \"self\", ");
        }
        let result = header.result.as_ref().unwrap_or_else(|| panic!("`{kind}` has no result"));
        let is_resource = matches!(&result.kind, TypeKind::Named(named) if RESOURCES.contains(&&*named.text));
        let mut call = String::from("cx");
        if !fields.is_empty() {
            let lifetime = if fields.contains("'a") { "<'_>" } else { "" };
            self.arguments("", &name, fields);
            call += &format!(", args::{name}::read(input)?");
            if is_resource {
                self.args.code += &format!(
                    "#[allow(dead_code)] impl {name}{lifetime} {{ pub const KIND: &'static str = {kind:?}; }}\n"
                );
            }
        }
        if header.type_param.is_some() {
            call += ", ty";
        }
        // `lib.rs` calls `http` itself, and says why.
        if !is_resource && kind != "http" {
            let result = self.result(&name, result);
            let module = if result == "()" { "" } else { "results::" };
            self.arms += &format!("{kind:?} => crate::{family}::{}({call}) => {module}{result},\n", snake(kind));
        }
    }

    fn params(&mut self, owner: &str, header: &Header) -> String {
        let each = header.params.iter().map(|entry| match entry {
            ParamEntry::Param(param) => self.field(owner, &param.name.text, &param.ty, Self::argument),
            ParamEntry::Group(group) => {
                let Some(ItemKind::Fields(header)) = self.named.get(&*group.text).copied() else {
                    panic!("`{}` is no group of fields", group.text)
                };
                let fields = self.params(&group.text, header);
                format!("{}: {}, ", snake(&group.text), self.arguments("", &group.text, fields))
            }
        });
        each.collect()
    }

    fn field(&mut self, owner: &str, name: &str, ty: &Type, rust: fn(&mut Self, &str, &Type) -> String) -> String {
        let escape = if ["type", "use", "match", "ref", "where"].contains(&name) { "r#" } else { "" };
        format!("{escape}{}: {} = {name:?}, ", snake(name), rust(self, &(owner.to_owned() + &pascal(name)), ty))
    }

    fn arguments(&mut self, attribute: &str, name: &str, fields: String) -> String {
        let lifetime = if fields.contains("'a") { "<'a>" } else { "" };
        // A file, a resource and a `json` have nothing to stand in for them.
        let has_default = ["Arc", "Secret", "Value"].iter().all(|ty| !fields.contains(&format!(": &'a {ty}")));
        let derive = if has_default { "#[derive(Default)]" } else { "" };
        self.args.define(&format!("arguments! {{ {derive} {attribute}"), format!("{name}{lifetime}"), fields, false)
    }

    /// The Rust type that borrows a value of `ty`. `name` is for the struct or enum that it may need.
    fn argument(&mut self, name: &str, ty: &Type) -> String {
        match &ty.kind {
            TypeKind::Ranged { name, low: Some(low), .. } if &*name.text == "int" && !low.text.starts_with('-') => {
                "u64"
            }
            TypeKind::Named(named) | TypeKind::Ranged { name: named, .. } => match &*named.text {
                "string" => "&'a str",
                "bool" => "bool",
                "int" => "i64",
                "float" => "f64",
                "duration" => "u64",
                "file" => "&'a Arc<FileRef>",
                "secret" => "&'a Secret",
                named if RESOURCES.contains(&named) => "&'a Arc<Resource>",
                named => match self.named.get(named).copied() {
                    Some(ItemKind::Type(ty)) => return self.argument(named, ty),
                    _ => "&'a Value",
                },
            },
            TypeKind::Optional(inner) => return format!("Option<{}>", self.argument(name, inner)),
            TypeKind::List(item) => return format!("List<'a, {}>", self.argument(name, item)),
            TypeKind::Map(item) => return format!("Map<'a, {}>", self.argument(name, item)),
            TypeKind::Record(fields) => {
                let fields = fields.iter().map(|it| self.field(name, &it.name.text, &it.ty, Self::argument)).collect();
                // A kind must read each of its own fields, but may need only a part of a record.
                return self.arguments("#[allow(dead_code)]", name, fields);
            }
            _ => match literals(ty) {
                Some(cases) if cases.iter().all(|case| case.starts_with(char::is_alphabetic)) => {
                    let cases = cases.iter().map(|case| format!("{} = {case:?}, ", pascal(case))).collect();
                    return self.args.define("choice! {", name.to_owned(), cases, true);
                }
                Some(_) => "&'a str",
                None => "&'a Value",
            },
        }
        .to_owned()
    }

    /// The Rust type that becomes a value of `ty`.
    fn result(&mut self, name: &str, ty: &Type) -> String {
        match &ty.kind {
            TypeKind::Named(named) | TypeKind::Ranged { name: named, .. } => match &*named.text {
                "string" => "Arc<str>",
                "bool" => "bool",
                "int" => "i64",
                "float" => "f64",
                "file" => "Arc<FileRef>",
                "never" => "()",
                named => match self.named.get(named).copied() {
                    Some(ItemKind::Type(ty)) => return self.result(named, ty),
                    _ => "Value",
                },
            },
            TypeKind::List(item) => return format!("Vec<{}>", self.result(name, item)),
            TypeKind::Optional(inner) | TypeKind::Map(inner) => match (self.result(name, inner), &ty.kind) {
                (inner, _) if inner == "Value" => "Value",
                (inner, TypeKind::Map(_)) => return format!("Vec<(Arc<str>, {inner})>"),
                (inner, _) => return format!("Option<{inner}>"),
            },
            TypeKind::Record(fields) if fields.is_empty() => "()",
            TypeKind::Record(fields) => {
                let fields = fields.iter().map(|it| self.field(name, &it.name.text, &it.ty, Self::result)).collect();
                return self.results.define("result! {", name.to_owned(), fields, true);
            }
            _ => literals(ty).map_or("Value", |_| "Arc<str>"),
        }
        .to_owned()
    }
}

/// The cases of a type that has only string literals.
fn literals(ty: &Type) -> Option<Vec<&str>> {
    match &ty.kind {
        TypeKind::String(case) => Some(vec![case]),
        TypeKind::Union(cases) => Some(cases.iter().map(literals).collect::<Option<Vec<_>>>()?.concat()),
        _ => None,
    }
}

fn snake(name: &str) -> String {
    let (mut words, mut after_lowercase) = (String::new(), false);
    for letter in name.chars() {
        if letter.is_uppercase() && after_lowercase {
            words.push('_');
        }
        words.push(if letter.is_alphanumeric() { letter.to_ascii_lowercase() } else { '_' });
        after_lowercase = letter.is_lowercase();
    }
    words
}

fn pascal(name: &str) -> String {
    snake(name).split('_').map(|word| word[..1].to_uppercase() + &word[1..]).collect()
}
