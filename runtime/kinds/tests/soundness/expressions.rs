//! Random expressions. Most have the type that is asked for, and the rest just miss it, as a hole in the checker needs.

use std::sync::Arc;

use flow_ir::{Field, Sort, Type, Value, format_duration};
use rand::Rng;
use rand::rngs::StdRng;

use super::values::{FIELDS, any_type, data_type, one_of, record_of, shape, union, value_of};

pub struct Writer {
    pub random: StdRng,
    /// What can be read, each with the type that it was meant to have.
    pub names: Vec<(String, Type)>,
    /// Each with the types of its parameter and its result.
    pub functions: Vec<(String, Type, Type)>,
}

/// Whether one type is likely to serve as another. The checker has the last word.
fn is_like(found: &Type, wanted: &Type) -> bool {
    match (shape(found), shape(wanted)) {
        _ if found == wanted => true,
        (Type::File | Type::Secret | Type::Resource(_), Type::Json) => false,
        (_, Type::Json) | (Type::Null, Type::Optional(_)) => true,
        (_, Type::Optional(inner)) => is_like(found.required(), inner),
        (Type::Union(cases), _) => cases.iter().all(|case| is_like(case, wanted)),
        (_, Type::Union(cases)) => cases.iter().any(|case| is_like(found, case)),
        (Type::Int(_) | Type::IntLiteral(_), Type::Int(_) | Type::Float(_))
        | (Type::Float(_), Type::Float(_))
        | (Type::StringLiteral(_), Type::String)
        | (Type::BoolLiteral(_), Type::Bool) => true,
        (Type::List(a), Type::List(b)) | (Type::Map(a), Type::Map(b)) => is_like(a, b),
        (Type::Record(have), Type::Record(want)) => want.iter().all(|field| {
            let own = have.iter().find(|own| own.name == field.name);
            is_like(own.map_or(&Type::Null, |own| &own.ty), &field.ty)
        }),
        _ => false,
    }
}

impl Writer {
    pub fn chance(&mut self, percent: u32) -> bool {
        self.random.random_ratio(percent, 100)
    }

    pub fn pick<T: Clone>(&mut self, choices: &[T]) -> T {
        one_of(&mut self.random, choices)
    }

    pub fn expression(&mut self, ty: &Type, depth: u32) -> String {
        if self.chance(3) {
            return self.near_miss(ty, depth);
        }
        if self.chance(if depth == 0 { 60 } else { 25 })
            && let Some(name) = self.name_like(ty)
        {
            return name;
        }
        match depth {
            0 => self.literal(ty, 0),
            _ if self.chance(40) => self.choice(ty, depth - 1),
            _ => self.operation(ty, depth - 1),
        }
    }

    /// Writes `body` with one more name in scope.
    pub fn with_name<T>(&mut self, name: &str, ty: &Type, body: impl FnOnce(&mut Self) -> T) -> T {
        self.names.push((name.to_owned(), ty.clone()));
        let written = body(self);
        self.names.pop();
        written
    }

    /// A list, a map or a record of items, and the type of its keys.
    pub fn walkable(&mut self, item: &Type, depth: u32) -> (String, Type) {
        let record = Type::record(["a", "b"].map(|name| Field::new(name, item.clone())));
        let names = union(Type::StringLiteral("a".into()), Type::StringLiteral("b".into()));
        let map = Type::Map(Arc::new(item.clone()));
        let (whole, key) = self.pick(&[(Type::list(item.clone()), Type::INT), (map, Type::String), (record, names)]);
        (self.expression(&whole, depth), key)
    }

    /// Puts an expression of the next type in place of each `$`.
    fn fill(&mut self, pattern: &str, types: &[&Type], depth: u32) -> String {
        let mut holes = types.iter().cycle();
        let mut pieces = pattern.split('$');
        let first = pieces.next().unwrap().to_owned();
        pieces.fold(first, |text, piece| text + &self.expression(holes.next().unwrap(), depth) + piece)
    }

    fn one(&mut self, patterns: &[(&str, &[&Type])], depth: u32) -> String {
        let (pattern, types) = self.pick(patterns);
        self.fill(pattern, types, depth)
    }

    fn name_like(&mut self, ty: &Type) -> Option<String> {
        let mut paths = Vec::new();
        for (name, own) in &self.names {
            paths.extend(is_like(own, ty).then(|| name.clone()));
            if let Type::Record(fields) = shape(own) {
                let fitting = fields.iter().filter(|field| is_like(&field.ty, ty));
                paths.extend(fitting.map(|field| format!("{name}.{}", field.name)));
            }
        }
        (!paths.is_empty()).then(|| self.pick(&paths))
    }

    fn near_miss(&mut self, ty: &Type, depth: u32) -> String {
        let other = match (shape(ty), self.random.random_range(0..4)) {
            (_, 0) if !self.names.is_empty() => return one_of(&mut self.random, &self.names).0,
            (Type::Int(_), 1) => Type::FLOAT,
            (_, 1) => union(ty.required().clone(), any_type(&mut self.random)),
            (_, 2) => ty.clone().optional(),
            _ => any_type(&mut self.random),
        };
        self.expression(&other, depth)
    }

    /// What can give a value of any type.
    fn choice(&mut self, ty: &Type, depth: u32) -> String {
        let (optional, other) = (ty.clone().optional(), data_type(&mut self.random, 0));
        let calls: Vec<_> = self.functions.iter().filter(|(.., result)| is_like(result, ty)).cloned().collect();
        if !calls.is_empty() && self.chance(30) {
            let (name, param, _) = self.pick(&calls);
            return self.fill(&format!("{name}($)"), &[&param], depth);
        }
        if self.chance(10)
            && let Some(name) = self.name_like(&optional)
        {
            return self.fill(&format!("(if {name} != null then {name} else $)"), &[ty], depth);
        }
        let (cast, cast_default) = (format!("([$, $][0] as {ty})"), format!("($ as {ty} ?? $)"));
        let parsed = format!("(parseJson(toJson($)) as {ty})");
        let tag = union(Type::StringLiteral("x".into()), Type::StringLiteral("y".into()));
        let rival = if matches!(ty, Type::Resource(_)) { &Type::Resource(Sort::Model) } else { &other };
        self.one(
            &[
                ("(if $ then $ else $)", &[&Type::Bool, ty, ty]),
                ("(if $ then $ else $)", &[&Type::Bool, ty, ty]),
                ("($ ?? $)", &[&optional, ty]),
                ("($ ?? $)", &[&optional, ty]),
                ("({ a: $, b: $ }).a", &[ty, &other]),
                ("({ a: $, ...$ }).a", &[&other, &record_of("a", ty.clone())]),
                (
                    "({ a: $, ...(if $ then $ else { b: $ }) }).a",
                    &[ty, &Type::Bool, &record_of("a", ty.clone()), &other],
                ),
                ("([$, $][1] ?? $)", &[ty]),
                ("{ x: $, y: $ }[$]", &[ty, ty, &tag]),
                ("({ x: $, y: $ }[$] ?? $)", &[ty, ty, &Type::String, ty]),
                (&cast, &[ty, rival]),
                (&cast, &[rival, ty]),
                (&cast_default, &[&optional, ty]),
                (&parsed, &[ty]),
            ],
            depth,
        )
    }

    fn operation(&mut self, ty: &Type, depth: u32) -> String {
        let (int, float, text, truth) = (&Type::INT, &Type::FLOAT, &Type::String, &Type::Bool);
        let (duration, time) = (&Type::Duration, &Type::Time);
        let (small, other) = (&Type::Int(Some((1, 5))), &data_type(&mut self.random, 1));
        let list = |item: &Type| Type::list(item.clone());
        match shape(ty) {
            Type::Int(None) | Type::IntLiteral(_) => self.one(
                &[
                    ("($ + $)", &[int]),
                    ("($ - $)", &[int]),
                    ("($ * $)", &[int, small]),
                    ("($ % $)", &[int, small]),
                    ("(-($))", &[int]),
                    ("len($)", &[&list(other)]),
                    ("len($)", &[text]),
                    ("sum($)", &[&list(int)]),
                    ("abs($)", &[int]),
                    ("max($, $)", &[int]),
                    ("round($)", &[float]),
                    ("floor($)", &[float]),
                    ("(indexOf($, $) ?? 0)", &[&list(other), other]),
                    ("(parseInt($) ?? 0)", &[text]),
                ],
                depth,
            ),
            Type::Float(None) => self.one(
                &[
                    ("($ + $)", &[float]),
                    ("($ * $)", &[float]),
                    ("($ / $)", &[float, small]),
                    ("($ % $)", &[float, small]),
                    ("(-($))", &[float]),
                    ("sum($)", &[&list(float)]),
                    ("abs($)", &[float]),
                    ("min($, $)", &[float]),
                    ("(max($) ?? $)", &[&list(float), float]),
                    ("round($, $)", &[float, small]),
                ],
                depth,
            ),
            Type::String => self.one(
                &[
                    ("($ + $)", &[text]),
                    ("upper($)", &[text]),
                    ("slice($, $)", &[text, int]),
                    ("replace($, $, $)", &[text]),
                    ("join($, $)", &[&list(other), text]),
                    ("toJson($)", &[other]),
                    ("\"<{{ $ }}>\"", &[other]),
                    ("\"{% if $ %}{{ $ }}{% endif %}\"", &[truth, float]),
                    ("\"{% for each in $ %}{{ each }},{% endfor %}\"", &[&list(other)]),
                    ("\"{% for at, each in $ %}{{ at + 1 }}{{ each }}{% endfor %}\"", &[&list(other)]),
                    ("\"{% for at, each in $ %}{{ upper(at) }}{% endfor %}\"", &[&Type::Map(Arc::new(other.clone()))]),
                    ("formatTime($, \"%F %R\", \"Europe/Paris\")", &[time]),
                ],
                depth,
            ),
            Type::Secret => {
                let beside = self.pick(&[Type::String, Type::File, list(&Type::Secret)]);
                self.fill("\"<{{ if $ then $ else $ }}>\"", &[truth, ty, &beside], depth)
            }
            Type::Bool | Type::BoolLiteral(_) => self.one(
                &[
                    ("($ == $)", &[other]),
                    ("($ == $)", &[int]),
                    ("($ != $)", &[float]),
                    ("($ != null)", &[&other.clone().optional()]),
                    ("($ < $)", &[float]),
                    ("($ >= $)", &[int]),
                    ("($ <= $)", &[text]),
                    ("($ > $)", &[duration]),
                    ("($ < $)", &[time]),
                    ("($ not in $)", &[other, &list(other)]),
                    (&format!("($ is {other})"), &[&Type::Json]),
                    ("($ in $)", &[other, &list(other)]),
                    ("($ in $)", &[text, &Type::Map(Arc::new(other.clone()))]),
                    ("($ and $)", &[truth]),
                    ("($ or $)", &[truth]),
                    ("(not $)", &[truth]),
                    ("startsWith($, $)", &[text]),
                ],
                depth,
            ),
            Type::Duration => self.one(
                &[
                    ("($ + $)", &[duration]),
                    ("($ * $)", &[duration, small]),
                    ("max($, $)", &[duration]),
                    ("($ - $)", &[time]),
                ],
                depth,
            ),
            Type::Time => self.one(
                &[
                    ("($ + $)", &[time, duration]),
                    ("($ - $)", &[time, duration]),
                    ("min($, $)", &[time]),
                    ("startOf($, \"week\")", &[time]),
                    ("addTime($, $, \"month\", \"Europe/Paris\")", &[time, small]),
                    ("(parseTime($) ?? $)", &[text, time]),
                ],
                depth,
            ),
            Type::Json if self.chance(20) => {
                self.one(&[("parseJson(toJson($))", &[ty]), ("pick($, [\"a\"])", &[ty])], depth)
            }
            Type::Optional(inner) if self.chance(70) => {
                let (map, record) = (Type::Map(inner.clone()), record_of("a", (**inner).clone()));
                self.one(
                    &[
                        ("($)[$]", &[&list(inner).optional(), int]),
                        ("($)[0]", &[&list(ty)]),
                        ("($)[$]", &[&map.optional(), text]),
                        ("($).a", &[&record.optional()]),
                        ("({ a: null }).a[0]", &[ty]),
                    ],
                    depth,
                )
            }
            Type::List(item) if self.chance(15) => {
                let [key, name] = ["key", "x"].map(|name| format!("{name}{}", self.names.len()));
                let (source, key_type) = self.walkable(other, depth);
                let pattern = format!("[$ for {key}, {name} in {source} if $]");
                self.with_name(&key, &key_type, |this| {
                    this.with_name(&name, other, |this| this.fill(&pattern, &[item, truth], depth))
                })
            }
            Type::List(item) if self.chance(25) => {
                let (name, source) = (format!("x{}", self.names.len()), self.expression(&list(other), depth));
                let pattern = if self.chance(50) {
                    format!("[$ for {name} in {source} if $]")
                } else {
                    format!("[$ for {name} in {source}]")
                };
                self.with_name(&name, other, |this| this.fill(&pattern, &[item, truth], depth))
            }
            Type::List(item) if self.chance(20) && matches!(**item, Type::Int(_) | Type::Float(_) | Type::String) => {
                let own: (&str, &[&Type]) = if **item == Type::String {
                    ("keys($)", &[&record_of("a", Type::INT)])
                } else {
                    ("range($ % 4)", &[int])
                };
                self.one(&[("sort($)", &[ty]), own], depth)
            }
            Type::List(item) if self.chance(70) => self.one(
                &[
                    ("($ + $)", &[ty]),
                    ("[...$, $]", &[ty, item]),
                    ("slice($, $)", &[ty, int]),
                    ("reverse($)", &[ty]),
                    ("unique($)", &[ty]),
                    ("flatten($)", &[&list(ty)]),
                    ("values($)", &[&Type::Map(item.clone())]),
                    ("[e.a for e in sortBy([{ a: $, n: $ }, { a: $, n: $ }], \"n\")]", &[item, float]),
                ],
                depth,
            ),
            Type::Map(item) => self.one(
                &[
                    ("toMap([{ key: $, value: $ }])", &[text, item]),
                    ("{ ...$, a: $ }", &[ty, item]),
                    ("toMap([])", &[ty]),
                ],
                depth,
            ),
            Type::Record(fields) if self.chance(50) => {
                let field = self.pick(fields);
                let last = format!("{{ ...$, {}: $ }}", field.name);
                let either = format!("{{ ...$, ...(if $ then {{ {}: $ }} else {{ extra: $ }}) }}", field.name);
                self.one(
                    &[
                        (&either, &[ty, truth, &field.ty, other]),
                        (&last, &[ty, &field.ty]),
                        ("{ extra: $, ...$ }", &[other, ty]),
                        ("{ ...$ }", &[ty]),
                    ],
                    depth,
                )
            }
            _ => self.literal(ty, depth + 1),
        }
    }

    fn literal(&mut self, ty: &Type, depth: u32) -> String {
        let below = depth.saturating_sub(1);
        match shape(ty) {
            Type::Optional(_) if self.chance(40) => "null".to_owned(),
            Type::Optional(inner) => self.expression(inner, depth),
            Type::Union(cases) => {
                let case = self.pick(cases);
                self.expression(&case, depth)
            }
            Type::Json => {
                let ty = data_type(&mut self.random, 1);
                self.expression(&ty, below)
            }
            Type::Float(None) if self.chance(40) => self.literal(&Type::INT, 0),
            Type::List(item) => {
                let items: Vec<String> = (0..self.pick(&[0, 0, 1, 2])).map(|_| self.expression(item, below)).collect();
                format!("[{}]", items.join(", "))
            }
            Type::Map(item) => {
                let key = self.pick(&FIELDS);
                self.one(&[(&format!("{{ {key}: $ }}"), &[item]), ("{}", &[item])], below)
            }
            Type::Record(fields) => {
                let mut entries = Vec::new();
                for field in fields.iter() {
                    if !matches!(field.ty, Type::Optional(_)) || self.chance(50) {
                        entries.push(format!("{}: {}", field.name, self.expression(&field.ty, below)));
                    }
                }
                format!("{{ {} }}", entries.join(", "))
            }
            Type::Secret => "secret(\"KEY\")".to_owned(),
            Type::File => "attached".to_owned(),
            Type::Resource(Sort::Model) => "chat".to_owned(),
            Type::Resource(_) => "quiet".to_owned(),
            _ => match value_of(&mut self.random, ty) {
                Value::Duration(millis) => format_duration(millis),
                Value::Time(time) => format!("(\"{time}\" as time)"),
                scalar => scalar.to_json().to_string(),
            },
        }
    }
}
