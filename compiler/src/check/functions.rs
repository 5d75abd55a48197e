//! Calls of functions: the user's own and the built-in ones.

use std::ops::RangeInclusive;
use std::sync::Arc;

use flow_grammar::Span;
use flow_grammar::ast::{self, Ident};
use flow_ir::{Expr, Function, Key, ListItem, Secret, Type, Value};

use super::access::field_type;
use super::coerce::{Wanted, Why};
use super::{Checker, Typed, header, summary};
use crate::diagnostic::{Code, Diagnostic};
use crate::logic::Condition;
use crate::resolve::{self, Binding, Role};
use crate::types::{self, Class};

/// The functions that read something other than values: each name, with its call and what it gives.
pub(crate) const SPECIAL: [(&str, &str, &str); 6] = [
    ("secret", "secret(\"NAME\") -> secret", "An environment variable that only the process making a call reads."),
    ("env", "env(\"NAME\") -> string?", "An environment variable, read once when the run starts."),
    ("errorOf", "errorOf(node) -> Error?", "The node's error. Reading it handles the node's failure."),
    ("usageOf", "usageOf(node) -> Spend", "The tokens and cost of everything inside the node."),
    ("callId", "callId() -> string", "A key for this call of this node, the same across retries and resumes."),
    ("callsOf", "callsOf(nodeOrTool) -> [inputs]", "In a test's `expect`: the inputs of each call."),
];

fn arity(function: Function) -> RangeInclusive<usize> {
    use Function::*;
    match function {
        Join | Range | Round => 1..=2,
        Split | StartsWith | EndsWith | Matches | SortBy | IndexOf | Pick => 2..=2,
        Slice => 2..=3,
        Replace => 3..=3,
        Min | Max => 1..=usize::MAX,
        _ => 1..=1,
    }
}

impl<'a> Checker<'a> {
    pub(super) fn call(&mut self, name: &Ident, arguments: &'a [ast::Expr], span: Span) -> Typed {
        self.note_function(name);
        let binding = resolve::lookup(self.db, self.file, &name.text);
        if let Some(Binding::Item(Role::Function, key)) = binding {
            return self.apply(key, arguments, span);
        }
        let problem = if binding == Some(Binding::Broken) {
            None
        } else if let Some(function) = Function::ALL.iter().find(|function| function.name() == &*name.text) {
            if arity(*function).contains(&arguments.len()) {
                return self.built_in(*function, arguments);
            }
            Some(wrong_count(function.signature(), span))
        } else if let Some((_, usage, _)) = SPECIAL.iter().find(|(special, ..)| *special == &*name.text) {
            return self.special(name, arguments, span).unwrap_or_else(|| self.report(wrong_count(usage, span)));
        } else {
            (!self.may_be_unread(&name.text)).then(|| self.unknown_function(name, binding))
        };
        arguments.iter().for_each(|argument| drop(self.infer(argument)));
        self.diagnostics.extend(problem);
        Typed::error()
    }

    fn unknown_function(&self, name: &Ident, binding: Option<Binding>) -> Diagnostic {
        let unknown =
            Diagnostic::new(Code::UnknownName, name.span, format!("there is no function named `{}`", name.text));
        if let Some(Binding::Item(Role::Flow | Role::Kind, _)) = binding {
            return unknown.help(format!("Run it as a node: `node result: {} {{ … }}`.", name.text));
        }
        let built_in = Function::ALL.iter().map(|function| function.name()).chain(SPECIAL.map(|(name, ..)| name));
        let choices = resolve::candidates(self.db, self.file, &[Role::Function])
            .into_iter()
            .chain(built_in.map(|name| name as &str));
        let help = match &*name.text {
            "length" | "size" | "count" => return unknown.help("Write `len`."),
            "contains" | "includes" => return unknown.help("Write `part in whole`."),
            "str" | "string" | "toString" => {
                return unknown.help("A template makes a string of any value: `\"{{ value }}\"`.");
            }
            "map" | "filter" => return unknown.help("Write `[item.text for item in items if item.score > 0.5]`."),
            _ => "Declare it with `fn`, or import it with `use`.",
        };
        unknown.or_nearest(&name.text, choices, str::to_owned).unwrap_or_else(|unknown| unknown.help(help))
    }

    fn special(&mut self, name: &Ident, arguments: &'a [ast::Expr], span: Span) -> Option<Typed> {
        Some(match (&*name.text, arguments) {
            ("errorOf" | "usageOf", [node]) => self.about_node(&name.text, node),
            ("callsOf", [target]) => self.calls_of(name, target),
            ("callId", []) if self.site.data.is_some() => Typed::sure(Expr::CallId, Type::String),
            ("callId", []) => {
                self.report(Diagnostic::new(Code::UnknownName, span, "`callId()` exists only in a node's own fields"))
            }
            ("env" | "secret", [variable]) => {
                let value = self.infer(variable);
                match self.known(&value.expr).text().filter(|text| !text.is_empty() && !text.contains(['=', '\0'])) {
                    Some(text) if &*name.text == "env" => {
                        self.declared(Expr::Env(text.into()), &Type::String.optional(), Condition::ALWAYS)
                    }
                    Some(text) => Typed::sure(Expr::Literal(Value::Secret(Secret::variable(text))), Type::Secret),
                    None if value.is_error() => value,
                    None => {
                        let message = format!("`{}` takes the constant name of an environment variable", name.text);
                        self.report(Diagnostic::new(Code::InvalidConfig, variable.span, message))
                    }
                }
            }
            _ => return None,
        })
    }

    fn apply(&mut self, key: Key, arguments: &'a [ast::Expr], span: Span) -> Typed {
        let header = header(self.db, self.item_at(&key));
        let signature = &header.signature;
        let mut lowered = Vec::new();
        for (position, param) in signature.params.iter().enumerate() {
            let why = Why::Param { owner: &signature.name, name: &param.name, ty: &param.ty, declared_in: &key };
            let given = arguments.get(position).map(|argument| self.expect(argument, Wanted::new(&param.ty, why)));
            lowered.extend(given.or_else(|| param.default.clone()));
        }
        if !header.broken && (lowered.len() < signature.params.len() || arguments.len() > signature.params.len()) {
            let params: Vec<String> =
                signature.params.iter().map(|param| format!("{}: {}", param.name, param.ty)).collect();
            self.report(wrong_count(&format!("{}({})", signature.name, params.join(", ")), span));
        }
        let result = match header.has_result {
            true => &signature.result,
            false => &flow_ir::with_stack(|| summary(self.db, self.item_at(&key))).ty,
        };
        self.declared(Expr::Apply(key, lowered), result, Condition::ALWAYS)
    }

    fn built_in(&mut self, function: Function, arguments: &'a [ast::Expr]) -> Typed {
        use Function::*;
        let (text, texts, optional_int) = (Type::String, Type::list(Type::String), Type::INT.optional());
        let (params, result): (&[&Type], Type) = match function {
            Trim | Lower | Upper | Replace => (&[&text, &text, &text], Type::String),
            Split | Words => (&[&text, &text], texts.clone()),
            Pick => (&[&Type::Json, &texts], Type::Json),
            IndexOf => return self.index_of(&arguments[0], &arguments[1]),
            StartsWith | EndsWith | Matches => (&[&text, &text], Type::Bool),
            Range => (&[&Type::INT, &Type::INT], Type::list(Type::INT)),
            ToJson => (&[&Type::Json], Type::String),
            ParseJson => (&[&text], Type::Json),
            ParseInt => (&[&text], Type::INT.optional()),
            ParseFloat => (&[&text], Type::FLOAT.optional()),
            Min | Max if arguments.len() > 1 => return self.extreme(function, arguments),
            _ => return self.generic(function, arguments, [&Type::INT, &optional_int]),
        };
        let lowered: Vec<Expr> =
            arguments.iter().zip(params).map(|(given, ty)| self.expect(given, Wanted::new(ty, Why::Plain))).collect();
        if function == Matches {
            self.check_regex(&self.known(&lowered[1]), &arguments[1]);
        }
        self.declared(Expr::Call(function, lowered), &result, Condition::ALWAYS)
    }

    /// A function whose result depends on the type of its first argument. Any further ones are `numbers`.
    fn generic(&mut self, function: Function, arguments: &'a [ast::Expr], numbers: [&Type; 2]) -> Typed {
        use Function::*;
        let (first, class) = self.operand(&arguments[0]);
        let first = if function == Join { self.renderable(first, &arguments[0]) } else { first };
        let further = if matches!(function, Join | SortBy) { [&Type::String; 2] } else { numbers };
        let mut lowered = vec![first.expr.clone()];
        lowered.extend(
            arguments[1..].iter().zip(further).map(|(given, ty)| self.expect(given, Wanted::new(ty, Why::Plain))),
        );
        if matches!(function, Unique | Keys | Values) {
            self.note_use(&first.ty);
        }
        let db = self.db;
        let class_of = |item: &Type| {
            if matches!(item, Type::Optional(_) | Type::Null) { Class::Other } else { types::class(db, item) }
        };
        let cases = types::cases(db, &first.ty);
        let is_record = cases.iter().all(|case| matches!(case, Type::Record(_)));
        let result = match (function, &class) {
            (_, Class::Vague(ty)) => Some(ty.clone()),
            (Len, Class::String | Class::List(_) | Class::Map(_)) => Some(Type::INT),
            (Join, Class::List(item)) => (!matches!(item, Type::Optional(_) | Type::Null)).then_some(Type::String),
            (Slice, Class::String) => Some(Type::String),
            (Slice | Reverse | Unique, Class::List(item)) => Some(Type::list(item.clone())),
            (Sort, Class::List(item)) => class_of(item).is_ordered().then(|| Type::list(item.clone())),
            (SortBy, Class::List(item)) => {
                self.check_sort_key(item, &lowered[1], &arguments[1]);
                Some(Type::list(item.clone()))
            }
            (Sum, Class::List(item)) => match class_of(item) {
                Class::Int | Class::Vague(Type::Never) => Some(Type::INT),
                Class::Vague(any) => Some(any),
                other => other.is_number().then_some(Type::FLOAT),
            },
            (Min | Max, Class::List(item)) => {
                let has_item = matches!(&first.expr, Expr::List(items) if items.iter().any(|item| matches!(item, ListItem::One(_))));
                class_of(item).is_ordered().then(|| if has_item { item.clone() } else { item.clone().optional() })
            }
            (Round, Class::Int | Class::Float) if arguments.len() == 2 => Some(Type::FLOAT),
            (Round | Floor | Ceil, Class::Int | Class::Float) | (Abs, Class::Int) => Some(Type::INT),
            (Abs, Class::Float) => Some(Type::FLOAT),
            (Flatten, Class::List(item)) => match class_of(item) {
                Class::List(inner) | Class::Vague(inner) => Some(Type::list(inner)),
                _ => None,
            },
            (Keys, Class::Map(_)) => Some(Type::list(Type::String)),
            (Values, Class::Map(item)) => Some(Type::list(item.clone())),
            (Keys, _) if is_record => Some(Type::list(Type::String)),
            (Values, _) if is_record => {
                Some(Type::list(types::join(db, cases.iter().copied().flat_map(Type::parts).cloned())))
            }
            (ToMap, Class::List(item)) if item.required() == item => {
                let has_key = field_type(db, item, "key")
                    .is_some_and(|key| matches!(class_of(&key), Class::String | Class::Vague(_)));
                field_type(db, item, "value").filter(|_| has_key).map(|value| Type::Map(Arc::new(value)))
            }
            _ => None,
        };
        match result {
            // Its items may be ints, and the sum of none is one.
            Some(Type::Float(_)) if function == Sum => {
                let floats = Expr::Convert(Box::new(first.expr), Type::list(Type::FLOAT));
                Typed::sure(Expr::Convert(Box::new(Expr::Call(Sum, vec![floats])), Type::FLOAT), Type::FLOAT)
            }
            // As for `==`, an optional field that is left out counts as `null`.
            Some(ty)
                if function == Unique
                    && let Some(filled) = types::filled(db, &ty, &[&ty]) =>
            {
                let items = Expr::Convert(Box::new(first.expr), filled.clone());
                self.declared(Expr::Call(Unique, vec![items]), &filled, Condition::ALWAYS)
            }
            Some(ty) if function == Abs => Typed::sure(Expr::Call(Abs, vec![self.number_of(first)]), ty),
            Some(ty) => self.declared(Expr::Call(function, lowered), &ty, Condition::ALWAYS),
            None if matches!(&class, Class::List(Type::Optional(_))) => {
                let message = format!("the items of this list may be absent, and `{}` needs them all", function.name());
                let help = "Keep those that are there: `[item for item in … if item != null]`.";
                self.report(Diagnostic::new(Code::MayBeAbsent, arguments[0].span, message).help(help))
            }
            None => self.refuse(&arguments[0], &first, &format!("the function is `{}`", function.signature())),
        }
    }

    fn extreme(&mut self, function: Function, arguments: &'a [ast::Expr]) -> Typed {
        let values: Vec<Typed> = arguments.iter().map(|argument| self.operand(argument).0).collect();
        let ty = types::join(self.db, values.iter().map(|value| value.ty.clone()));
        if !types::class(self.db, &ty).is_ordered() {
            let rule = format!("`{}` takes all numbers, all strings or all durations", function.name());
            return self.refuse(&arguments[0], &Typed::sure(Expr::NULL, ty), &rule);
        }
        Typed::sure(Expr::Call(function, values.into_iter().map(|value| value.expr).collect()), ty)
    }

    fn check_sort_key(&mut self, item: &Type, key: &Expr, at: &ast::Expr) {
        let known = self.known(key);
        let Some(path) = known.text() else {
            if *key != Expr::NULL {
                self.report(Diagnostic::new(
                    Code::TypeMismatch,
                    at.span,
                    "`sortBy` takes a constant field name, such as `\"score\"`",
                ));
            }
            return;
        };
        let start = self.declared(Expr::NULL, item, Condition::ALWAYS);
        let reported = self.diagnostics.len();
        let key = path
            .split('.')
            .fold(start, |of, step| self.field(of, &Ident { text: step.into(), span: at.span, quoted: true }));
        if path.contains('.') {
            // A fix would put one step in place of the whole path.
            self.diagnostics[reported..].iter_mut().for_each(|unknown| unknown.fixes.clear());
        }
        if !types::class(self.db, &key.ty).is_ordered() {
            self.refuse(at, &key, "`sortBy` sorts by a number, a string or a duration");
        } else if !key.is_error() && !self.is_sure(key.present) {
            self.report(Diagnostic::new(
                Code::MayBeAbsent,
                at.span,
                format!("`{path}` may be absent, so the list cannot be sorted by it"),
            ));
        }
    }
}

fn wrong_count(usage: &str, span: Span) -> Diagnostic {
    Diagnostic::new(Code::TypeMismatch, span, "this call has the wrong number of arguments")
        .help(format!("The function is `{usage}`."))
}
