//! Finds the function that a call names, and checks the calls of users' functions and of the special ones.

use flow_grammar::Span;
use flow_grammar::ast::{self, Ident};
use flow_ir::{Expr, Function, Key, Secret, Type, Value};

use super::coerce::{Wanted, Why};
use super::{Checker, Typed, header};
use crate::diagnostic::{Code, Diagnostic};
use crate::logic::Condition;
use crate::reference;
use crate::resolve::{self, Binding, Role};

/// The functions that read something other than values: each name, with its call and what it gives.
pub(crate) const SPECIAL: [(&str, &str, &str); 7] = [
    ("secret", "secret(\"NAME\") -> secret", "An environment variable that only the process making a call reads."),
    ("env", "env(\"NAME\") -> string?", "An environment variable, read once when the run starts."),
    ("errorOf", "errorOf(node) -> Error?", "The node's error. Reading it handles the node's failure."),
    ("usageOf", "usageOf(node) -> Spend", "The tokens and cost of everything inside the node."),
    ("callId", "callId() -> string", "A key for this call of this node, the same across retries and resumes."),
    ("runId", "runId() -> string", "The run's id, as `flow show` takes it. In a test it is `\"test\"`."),
    ("callsOf", "callsOf(nodeOrTool) -> [inputs]", "In a test's `expect`: the inputs of each call."),
];

impl<'a> Checker<'a> {
    pub(super) fn call(&mut self, name: &Ident, arguments: &'a [ast::Expr], span: Span) -> Typed {
        self.note_function(name);
        let binding = resolve::lookup(self.db, self.file, &name.text);
        if let Some(Binding::Item(Role::Function, key)) = binding {
            return self.apply(key, arguments, span);
        }
        let problem = if binding == Some(Binding::Broken) {
            None
        } else if let Some(function) = Function::named(&name.text) {
            if flow_eval::arity(function).contains(&arguments.len()) {
                return self.built_in(function, arguments);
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
        let unknown = Code::UnknownName.at(name.span, format!("there is no function named `{}`", name.text));
        if let Some(Binding::Item(Role::Flow | Role::Kind, key)) = binding {
            if super::sort_of(header(self.db, self.item_at(&key))).is_some() {
                return unknown.help(format!("Declare it as a resource: `resource name: {} {{ … }}`.", name.text));
            }
            return unknown.help(format!("Run it as a node: `node result: {} {{ … }}`.", name.text));
        }
        let built_in = reference::functions().map(|(name, ..)| name as &str);
        let choices = resolve::candidates(self.db, self.file, &[Role::Function]).into_iter().chain(built_in);
        let help = "Declare it with `fn`, or import it with `use`.";
        unknown.help(help).or_nearest(&name.text, choices, str::to_owned)
    }

    fn special(&mut self, name: &Ident, arguments: &'a [ast::Expr], span: Span) -> Option<Typed> {
        Some(match (&*name.text, arguments) {
            ("errorOf" | "usageOf", [node]) => self.about_node(&name.text, node),
            ("callsOf", [target]) => self.calls_of(name, target),
            ("runId", []) => Typed::sure(Expr::RunId, Type::String),
            ("callId", []) if self.site.data.is_some() => Typed::sure(Expr::CallId, Type::String),
            ("callId", []) => self.report(Code::UnknownName.at(span, "`callId()` exists only in a node's own fields")),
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
                        self.report(Code::InvalidConfig.at(variable.span, message))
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
            false => self.type_of_item(&key),
        };
        self.declared(Expr::Apply(key, lowered), result, Condition::ALWAYS)
    }
}

fn wrong_count(usage: &str, span: Span) -> Diagnostic {
    Code::TypeMismatch
        .at(span, "this call has the wrong number of arguments")
        .help(format!("The function is `{usage}`."))
}
