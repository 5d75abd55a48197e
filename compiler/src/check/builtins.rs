//! Types the calls of the built-in functions, which [`flow_ir::with_functions`] defines.

use flow_grammar::ast::{self, Ident};
use flow_ir::{Expr, Field, Function, ListItem, Type};

use super::access::field_type;
use super::coerce::{Wanted, Why};
use super::times::Setting;
use super::{Checker, Typed};
use crate::db::Db;
use crate::diagnostic::Code;
use crate::logic::Condition;
use crate::types::{self, Class};

/// What a function's `check` is given. The number of arguments is right.
struct Call<'c, 'a> {
    checker: &'c mut Checker<'a>,
    function: Function,
    arguments: &'a [ast::Expr],
}

/// A call whose result depends on the type of its first argument, with all arguments checked.
struct GenericCall<'c, 'a> {
    checker: &'c mut Checker<'a>,
    arguments: &'a [ast::Expr],
    first: Typed,
    /// Of `first`.
    class: Class,
    further: Vec<Expr>,
}

macro_rules! typings {
    ($($variant:ident $name:literal $signature:literal $([$($property:ident),*])? {
        doc: $doc:literal,
        $(check: $check:expr,)?
        run: $run:expr,
    })*) => {
        fn typing(function: Function) -> Option<fn(&mut Call) -> Typed> {
            match function {
                $($(Function::$variant => Some($check),)?)*
                _ => None,
            }
        }
    };
}

flow_ir::with_functions!(typings);

/// Reads a type of a signature that serves as the function's typing.
fn plain_type(written: &str) -> Type {
    match written {
        "string" => Type::String,
        "int" => Type::INT,
        "float" => Type::FLOAT,
        "bool" => Type::Bool,
        "duration" => Type::Duration,
        "time" => Type::Time,
        "json" => Type::Json,
        _ if let Some(inner) = written.strip_suffix('?') => plain_type(inner).optional(),
        _ if let Some(item) = written.strip_prefix('[') => Type::list(plain_type(&item[..item.len() - 1])),
        _ if let Some(item) = written.strip_prefix("map<") => Type::Map(plain_type(&item[..item.len() - 1]).into()),
        _ if crate::stdlib::keyword_of(written) == Some("type") => crate::stdlib::named(written),
        _ => unreachable!("a function with `{written}` in its signature needs a `check`"),
    }
}

/// What may be absent has no class that a function takes.
fn class_of(db: &dyn Db, ty: &Type) -> Class {
    if matches!(ty, Type::Optional(_) | Type::Null) { Class::Other } else { types::class(db, ty) }
}

impl Call<'_, '_> {
    /// Types the call as the signature says.
    fn plain(&mut self) -> Typed {
        let (params, result) = self.function.signature().split_once(") -> ").unwrap_or_default();
        let params = params.split(": ").skip(1).map(|rest| plain_type(rest.split([',', ' ']).next().unwrap_or(rest)));
        let checker = &mut *self.checker;
        let lowered =
            self.arguments.iter().zip(params).map(|(given, ty)| checker.expect(given, Wanted::new(&ty, Why::Plain)));
        let call = Expr::Call(self.function, lowered.collect());
        checker.declared(call, &plain_type(result), Condition::ALWAYS)
    }

    /// As [`Call::plain`], where the argument at `position` is a regex.
    fn with_regex(&mut self, position: usize) -> Typed {
        let call = self.plain();
        if let Expr::Call(_, lowered) = &call.expr {
            let regex = self.checker.known(&lowered[position]);
            self.checker.check_regex(&regex, &self.arguments[position]);
        }
        call
    }

    /// As [`Call::plain`], where `settings` are the function's last parameters.
    fn with_settings(&mut self, settings: &[Setting]) -> Typed {
        let call = self.plain();
        if let Expr::Call(_, lowered) = &call.expr {
            let given = lowered.iter().zip(self.arguments).skip(flow_eval::arity(self.function).end() - settings.len());
            given.zip(settings).for_each(|((lowered, at), setting)| self.checker.check_setting(*setting, lowered, at));
        }
        call
    }

    /// `of_match` makes the result's type from that of one match.
    fn capture(&mut self, of_match: fn(Type) -> Type) -> Typed {
        let checker = &mut *self.checker;
        let lowered: Vec<Expr> =
            self.arguments.iter().map(|given| checker.expect(given, Wanted::new(&Type::String, Why::Plain))).collect();
        let regex = checker.known(&lowered[1]);
        checker.check_regex(&regex, &self.arguments[1]);
        match checker.match_type(&lowered[1], &self.arguments[1]) {
            Type::Any => Typed::error(),
            one => checker.declared(Expr::Call(self.function, lowered), &of_match(one), Condition::ALWAYS),
        }
    }

    fn replace_matches(&mut self) -> Typed {
        let outer = std::mem::replace(&mut self.checker.site.replacement, self.arguments.get(2).map(|with| with.span));
        let call = self.with_regex(1);
        self.checker.site.replacement = outer;
        if let Expr::Call(_, lowered) = &call.expr {
            self.checker.check_replacement(&lowered[1], &lowered[2], &self.arguments[2]);
        }
        call
    }

    fn select_html(&mut self) -> Typed {
        let call = self.plain();
        if let Expr::Call(_, lowered) = &call.expr {
            self.checker.check_selector(&lowered[1], &self.arguments[1]);
        }
        call
    }

    fn zip(&mut self) -> Typed {
        let (mut lowered, mut fields) = (Vec::new(), Vec::new());
        for (given, name) in self.arguments.iter().zip(["first", "second"]) {
            let (list, class) = self.checker.operand(given);
            let (Class::List(item) | Class::Vague(item)) = class else {
                return self.checker.refuse(given, &list, &format!("the function is `{}`", self.function.signature()));
            };
            lowered.push(list.expr);
            fields.push(Field::new(name, item));
        }
        Typed::sure(Expr::Call(self.function, lowered), Type::list(Type::record(fields)))
    }

    /// `further` has the types of the arguments after the first. `result` gives `None` to refuse the first.
    fn generic(&mut self, further: &[Type], result: fn(&mut GenericCall) -> Option<Type>) -> Typed {
        let (checker, function, arguments) = (&mut *self.checker, self.function, self.arguments);
        let (first, class) = checker.operand(&arguments[0]);
        let further = arguments[1..].iter().zip(further);
        let further = further.map(|(given, ty)| checker.expect(given, Wanted::new(ty, Why::Plain))).collect();
        let mut call = GenericCall { checker, arguments, first, class, further };
        let result = if let Class::Vague(ty) = &call.class { Some(ty.clone()) } else { result(&mut call) };
        let GenericCall { checker, first, class, further, .. } = call;
        match result {
            Some(ty) => {
                let lowered = [first.expr].into_iter().chain(further).collect();
                checker.declared(Expr::Call(function, lowered), &ty, Condition::ALWAYS)
            }
            None if matches!(class, Class::List(Type::Optional(_))) => {
                let message = format!("the items of this list may be absent, and `{}` needs them all", function.name());
                let help = "Keep those that are there: `[item for item in … if item != null]`.";
                checker.report(Code::MayBeAbsent.at(arguments[0].span, message).help(help))
            }
            None => checker.refuse(&arguments[0], &first, &format!("the function is `{}`", function.signature())),
        }
    }

    /// A list of floats may hold ints, and the sum of none is an int, so both the items and the sum are converted.
    fn sum(&mut self) -> Typed {
        let sum = self.generic(&[], |call| match call.item_class() {
            Class::Int | Class::Vague(Type::Never) => Some(Type::INT),
            Class::Vague(any) => Some(any),
            Class::Float => {
                call.convert_first(Type::list(Type::FLOAT));
                Some(Type::FLOAT)
            }
            _ => None,
        });
        if sum.ty == Type::FLOAT { Typed::sure(Expr::Convert(Box::new(sum.expr), Type::FLOAT), sum.ty) } else { sum }
    }

    /// Picks one of the items of a list, or one of several arguments.
    fn extreme(&mut self) -> Typed {
        if self.arguments.len() == 1 {
            return self.generic(&[], |call| {
                let is_one = |item: &ListItem| matches!(item, ListItem::One(_));
                let has_item = matches!(&call.first.expr, Expr::List(items) if items.iter().any(is_one));
                let item = call.item().filter(|_| call.item_class().is_ordered())?;
                Some(if has_item { item } else { item.optional() })
            });
        }
        let checker = &mut *self.checker;
        let values: Vec<Typed> = self.arguments.iter().map(|argument| checker.operand(argument).0).collect();
        let ty = types::join(checker.db, values.iter().map(|value| value.ty.clone()));
        if !types::class(checker.db, &ty).is_ordered() {
            let rule = format!("`{}` takes all numbers, all strings, all durations or all times", self.function.name());
            return checker.refuse(&self.arguments[0], &Typed::sure(Expr::NULL, ty), &rule);
        }
        Typed::sure(Expr::Call(self.function, values.into_iter().map(|value| value.expr).collect()), ty)
    }
}

impl GenericCall<'_, '_> {
    /// The type of the items, if the first argument is a list.
    fn item(&self) -> Option<Type> {
        if let Class::List(item) = &self.class { Some(item.clone()) } else { None }
    }

    fn item_class(&self) -> Class {
        self.item().map_or(Class::Other, |item| class_of(self.checker.db, &item))
    }

    fn convert_first(&mut self, ty: Type) {
        self.first.expr = Expr::Convert(Box::new(std::mem::replace(&mut self.first.expr, Expr::NULL)), ty);
    }

    /// The type of a list whose items are compared. As for `==`, an optional field that is left out counts as `null`.
    fn compared_items(&mut self) -> Option<Type> {
        self.checker.note_use(&self.first.ty);
        let list = Type::list(self.item()?);
        let filled = types::filled(self.checker.db, &list, &[&list]);
        Some(filled.inspect(|filled| self.convert_first(filled.clone())).unwrap_or(list))
    }

    fn groups(&mut self) -> Option<Type> {
        let (db, mut item) = (self.checker.db, self.item()?);
        let Some((path, key)) = self.checker.key_of("groupBy", &item, &self.further[0], &self.arguments[1]) else {
            return Some(Type::Any);
        };
        self.checker.note_use(&key.ty);
        if types::filled(db, &key.ty, &[&key.ty]).is_some() {
            item = self.compared_items()?.parts().next()?.clone();
        }
        let step = |of: Type, name: &str| match of {
            Type::Optional(inner) => field_type(db, &inner, name).map(Type::optional),
            Type::Null => Some(Type::Null),
            sure => field_type(db, &sure, name),
        };
        let key = path.split('.').try_fold(item.clone(), step).unwrap_or(Type::Any);
        Some(Type::list(Type::record([Field::new("key", key), Field::new("items", Type::list(item))])))
    }

    fn csv(&mut self) -> Option<Type> {
        self.first = self.checker.renderable(self.first.clone(), &self.arguments[0]);
        let row = self.item().filter(|row| row.required() == row)?;
        let is_row = |case: &&Type| {
            matches!(case, Type::Record(_) | Type::Map(_) | Type::List(_) | Type::Json | Type::Param | Type::Any)
        };
        types::cases(self.checker.db, &row).iter().all(is_row).then_some(Type::String)
    }

    /// The types of the values, if the first argument is a map or a record.
    fn entry_types(&mut self) -> Option<Vec<Type>> {
        self.checker.note_use(&self.first.ty);
        let cases = types::cases(self.checker.db, &self.first.ty);
        let has_entries = matches!(self.class, Class::Map(_)) || cases.iter().all(|it| matches!(it, Type::Record(_)));
        has_entries.then(|| cases.into_iter().flat_map(Type::parts).cloned().collect())
    }
}

impl<'a> Checker<'a> {
    pub(super) fn built_in(&mut self, function: Function, arguments: &'a [ast::Expr]) -> Typed {
        let mut call = Call { checker: self, function, arguments };
        match typing(function) {
            Some(check) => check(&mut call),
            None => call.plain(),
        }
    }

    /// The constant path that a function is given, and what is at that path in an item.
    fn key_of(&mut self, function: &str, item: &Type, key: &Expr, at: &ast::Expr) -> Option<(String, Typed)> {
        let known = self.known(key);
        let Some(path) = known.text() else {
            if *key != Expr::NULL {
                let message = format!("`{function}` takes a constant field name, such as `\"score\"`");
                self.report(Code::TypeMismatch.at(at.span, message));
            }
            return None;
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
        Some((path.to_owned(), key))
    }

    fn check_sort_key(&mut self, item: &Type, key: &Expr, at: &ast::Expr) {
        let Some((path, key)) = self.key_of("sortBy", item, key, at) else { return };
        if !types::class(self.db, &key.ty).is_ordered() {
            self.refuse(at, &key, "`sortBy` sorts by a number, a string, a duration or a time");
        } else if !key.is_error() && !self.is_sure(key.present) {
            self.report(
                Code::MayBeAbsent.at(at.span, format!("`{path}` may be absent, so the list cannot be sorted by it")),
            );
        }
    }
}
