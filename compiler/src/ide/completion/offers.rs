//! Turns what the checker offers into completions: filtered by the type that is wanted, and with their snippets.

use flow_ir::{Name, Param, Signature, Sort, Type};

use super::Completion;
use super::keywords::{EXPRESSIONS, REPEATS, keywords};
use crate::check::header;
use crate::db::{Compiler, ItemId};
use crate::diagnostic::suggest::{as_key, quoted};
use crate::ide::facts::{Kind, Symbol};
use crate::reference;
use crate::types::{self, shortened};

const MAX_DETAIL_CHARS: usize = 120;

fn escaped(text: &str) -> String {
    text.replace('\\', "\\\\").replace('$', "\\$").replace('}', "\\}")
}

fn connects_to(symbol: &Symbol, wanted: &Type) -> bool {
    let Some((own, sort)) = symbol.ty.as_ref().zip(wanted.connector_sort()) else { return false };
    // A list fits where one is wanted, and after `...`, where the checker wants a list too.
    let is_list = |ty: &Type| matches!(ty.required(), Type::List(_));
    own.connector_sort().is_some_and(|own| own.fits(sort)) && (!is_list(own) || is_list(wanted))
}

impl Compiler {
    pub(super) fn named(&self, symbol: &Symbol) -> Completion {
        let detail = match (symbol.kind, &symbol.definition) {
            (Kind::Function | Kind::Flow, Some(definition)) => {
                let (params, result) = self.header_parts(&definition.item);
                Some(format!("({}) -> {}", params.join(", "), shortened(&result, MAX_DETAIL_CHARS)))
            }
            (Kind::Function, None) => {
                reference::function(&symbol.name).map(|(call, _)| call[symbol.name.len()..].into())
            }
            _ => symbol.ty.as_ref().map(|ty| shortened(ty, MAX_DETAIL_CHARS)),
        };
        let doc = symbol.doc.as_deref().map(str::to_owned);
        let item = symbol.definition.as_ref().map(|definition| definition.item.clone());
        Completion { detail, doc, item, ..Completion::plain(&symbol.name, symbol.kind) }
    }

    /// The literals of the wanted type, then the names that fit it, then the rest. A connector takes only what fits.
    pub(super) fn values(&self, symbols: &[Symbol], wanted: Option<&Type>) -> Vec<Completion> {
        if let Some(wanted) = wanted.filter(|wanted| wanted.connector_sort().is_some()) {
            return symbols.iter().filter(|symbol| connects_to(symbol, wanted)).map(|s| self.named(s)).collect();
        }
        let fits = |symbol: &&Symbol| {
            let function = symbol.definition.as_ref().filter(|_| symbol.kind == Kind::Function);
            let header = function.map(|own| header(self, ItemId::from_key(self, &own.item))).filter(|it| it.has_result);
            let types = header.map(|header| &header.signature.result).or(symbol.ty.as_ref()).zip(wanted);
            types.is_some_and(|(own, wanted)| types::fit(self, own.required(), wanted.required()).is_ok())
        };
        let (fitting, others): (Vec<&Symbol>, Vec<&Symbol>) = symbols.iter().partition(fits);
        let names = fitting.into_iter().chain(others).map(|symbol| Completion {
            snippet: (symbol.kind == Kind::Function).then(|| format!("{}($0)", symbol.name)),
            ..self.named(symbol)
        });
        self.literals(wanted).into_iter().chain(names).chain(keywords(EXPRESSIONS)).collect()
    }

    pub(super) fn literals(&self, wanted: Option<&Type>) -> Vec<Completion> {
        let spelt = |case: &Type| match case {
            Type::StringLiteral(text) => vec![quoted(text)],
            Type::IntLiteral(_) | Type::BoolLiteral(_) => vec![case.to_string()],
            Type::Bool => vec!["true".to_owned(), "false".to_owned()],
            _ => Vec::new(),
        };
        let cases = wanted.map(|wanted| types::cases(self, wanted)).unwrap_or_default();
        cases.into_iter().flat_map(spelt).map(|text| Completion::plain(&text, Kind::Literal)).collect()
    }

    /// The required ones first. With `is_bare`, each brings its `:` or `<-`.
    pub(super) fn keys(&self, mut keys: Vec<(Symbol, bool)>, written: &[&str], is_bare: bool) -> Vec<Completion> {
        keys.retain(|(key, _)| !written.contains(&&*key.name));
        keys.sort_by_key(|(_, is_required)| !is_required);
        let completion = |(key, _): &(Symbol, bool)| {
            let plain = self.named(key);
            let ty = key.ty.as_ref().map_or(&Type::Any, Type::required);
            let separator = if ty.connector_sort().is_some() { " <- " } else { ": " };
            let brackets = is_bare && ty.connector_sort().is_some() && matches!(ty, Type::List(_));
            Completion {
                snippet: brackets.then(|| format!("{} <- [$0]", escaped(&key.name))),
                text: format!("{}{}", key.name, if is_bare { separator } else { "" }),
                ..plain
            }
        };
        keys.iter().map(completion).collect()
    }

    /// With `is_bare`, each brings its braces and its required fields.
    pub(super) fn kind(&self, kind: &Symbol, signature: &Signature, in_scope: &[Symbol], is_bare: bool) -> Completion {
        let required: Vec<&Param> = signature.params.iter().filter(|param| param.default.is_none()).collect();
        let field = |(index, param): (usize, &&Param)| {
            let (key, stop) = (escaped(&as_key(&param.name)), index + 1);
            let likely = in_scope.iter().find(|symbol| connects_to(symbol, &param.ty)).map_or("", |s| &*s.name);
            match types::shape(self, &param.ty) {
                Type::List(_) if param.ty.connector_sort().is_some() => format!("\n\t{key} <- [${stop}]"),
                Type::Resource(_) if likely.is_empty() => format!("\n\t{key} <- ${stop}"),
                Type::Resource(_) => format!("\n\t{key} <- ${{{stop}:{likely}}}"),
                Type::String => format!("\n\t{key}: \"${stop}\""),
                Type::Union(cases) if cases.first() == Some(&Type::String) => format!("\n\t{key}: \"${stop}\""),
                Type::Secret => format!("\n\t{key}: secret(\"${stop}\")"),
                _ => format!("\n\t{key}: ${stop}"),
            }
        };
        let fields: String = required.iter().enumerate().map(field).collect();
        let inside = if fields.is_empty() { "$0".to_owned() } else { fields + "\n" };
        let names: Vec<Name> = required.iter().map(|param| param.name.clone()).collect();
        Completion {
            detail: Some(if names.is_empty() { "{}".to_owned() } else { format!("{{ {} }}", names.join(", ")) }),
            snippet: is_bare.then(|| format!("{} {{{inside}}}", escaped(&kind.name))),
            ..self.named(kind)
        }
    }

    /// What else can follow `node name:`.
    pub(super) fn other_actions(&self, in_scope: &[Symbol]) -> Vec<Completion> {
        let has_operations = |symbol: &&Symbol| match symbol.ty.as_ref().map(Type::required) {
            Some(Type::Resource(sort)) if symbol.kind != Kind::Flow => {
                let is_own = |kind: &str| kind.split_once('.').is_some_and(|(owner, _)| owner == sort.name());
                *sort == Sort::Memory || crate::stdlib::names(&["kind"]).any(is_own)
            }
            _ => false,
        };
        keywords(REPEATS).into_iter().chain(in_scope.iter().filter(has_operations).map(|s| self.named(s))).collect()
    }
}
