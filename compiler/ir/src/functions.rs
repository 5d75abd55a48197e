//! The built-in functions, each in one definition.
//!
//! Three crates need a part of each definition, so the table is a macro that hands its rows to a macro of the caller's:
//!
//! | part | is compiled in | and is |
//! |---|---|---|
//! | name, signature, `[properties]`, `doc` | this file | the name is what the IR stores, so it never changes |
//! | `check` | `compiler/src/check/builtins.rs` | the typing of a call; without it, the signature is the typing |
//! | `run` | `compiler/eval/src/functions.rs` | the implementation; its parameters give the number of arguments |
//!
//! `check` and `run` use the names that are in scope in those files. Stored runs replay by their step counts, so a
//! released function never changes the steps that it takes.

use serde::{Deserialize, Serialize};

/// Calls the macro `$reader` with the definition of every built-in function.
#[macro_export]
macro_rules! with_functions { ($reader:ident) => { $reader! {
    Len "len" "(value: string | [T] | map<T>) -> int" [ReadsNoItems] {
        doc: "The number of characters, items or keys.",
        check: |call| call.generic(&[], |call| {
            matches!(call.class, Class::String | Class::List(_) | Class::Map(_)).then_some(Type::INT)
        }),
        run: |_, value: &Value| Ok(int(match value {
            Value::String(text) => text.chars().count(),
            Value::Record(fields) => fields.len(),
            list => items(list)?.len(),
        })),
    }
    Join "join" "(items: [T], separator: string = \"\") -> string" [ReadsDeeply, KeepsPieces] {
        doc: "Renders each item as a template would.",
        check: |call| call.generic(&[Type::String], |call| {
            call.first = call.checker.renderable(call.first.clone(), &call.arguments[0]);
            (!matches!(call.item()?, Type::Optional(_) | Type::Null)).then_some(Type::String)
        }),
        run: |eval, items: &[Value], separator: Option<&str>| eval.join(items, separator.unwrap_or("")),
    }
    Split "split" "(text: string, separator: string) -> [string]" [KeepsPieces] {
        doc: "An empty separator gives the characters.",
        run: |eval, text: &str, separator: &str| eval.split(text, separator),
    }
    Trim "trim" "(text: string) -> string" [KeepsText] {
        doc: "Removes white space at both ends.",
        run: |_, text: &str| string(text.trim()),
    }
    Lower "lower" "(text: string) -> string" [KeepsPieces] {
        doc: "In lower case.",
        run: |_, text: &str| string(&text.to_lowercase()),
    }
    Upper "upper" "(text: string) -> string" [KeepsPieces] {
        doc: "In upper case.",
        run: |_, text: &str| string(&text.to_uppercase()),
    }
    Replace "replace" "(text: string, old: string, new: string) -> string" [KeepsPieces] {
        doc: "Replaces every occurrence of plain text.",
        run: |eval, text: &str, old: &str, new: &str| eval.replace(text, old, new),
    }
    StartsWith "startsWith" "(text: string, prefix: string) -> bool" {
        doc: "Whether the text begins so.",
        run: |_, text: &str, prefix: &str| Ok(Value::Bool(text.starts_with(prefix))),
    }
    EndsWith "endsWith" "(text: string, suffix: string) -> bool" {
        doc: "Whether the text ends so.",
        run: |_, text: &str, suffix: &str| Ok(Value::Bool(text.ends_with(suffix))),
    }
    Matches "matches" "(text: string, regex: string) -> bool" {
        doc: "Whether the regex matches anywhere in the text.",
        check: |call| call.with_regex(1),
        run: |eval, text: &str, regex: &str| eval.matches(text, regex),
    }
    Capture "capture" "(text: string, regex: string) -> { group: string }?" [KeepsPieces] {
        doc: "The named groups of the first match, as fields. A group that a match can lack is a `string?`. A computed regex gives a map.",
        check: |call| call.capture(Type::optional),
        run: |eval, text: &str, regex: &str| eval.capture(text, regex),
    }
    CaptureAll "captureAll" "(text: string, regex: string) -> [{ group: string }]" [KeepsPieces] {
        doc: "As `capture`, for every match.",
        check: |call| call.capture(Type::list),
        run: |eval, text: &str, regex: &str| eval.capture_all(text, regex),
    }
    ReplaceMatches "replaceMatches" "(text: string, regex: string, with: string) -> string" [KeepsPieces] {
        doc: "Replaces every match. In `with`, `$name`, `${name}` and `$1` stand for a group, `$0` for the match, and `$$` for `$`.",
        check: |call| call.replace_matches(),
        run: |eval, text: &str, regex: &str, with: &str| eval.replace_matches(text, regex, with),
    }
    Lines "lines" "(text: string) -> [string]" [KeepsText] {
        doc: "Divides at `\\n`, `\\r\\n` and `\\r`. One at the end adds no empty line.",
        run: |eval, text: &str| eval.lines(text),
    }
    PadStart "padStart" "(text: string, width: int, fill: string = \" \") -> string" [KeepsText] {
        doc: "Repeats `fill` before the text, until it has `width` characters.",
        run: |eval, text: &str, width: i64, fill: Option<&str>| eval.pad_start(text, width, fill.unwrap_or(" ")),
    }
    Words "words" "(text: string) -> [string]" {
        doc: "Its runs of letters and digits in lower case, with `camelCase` split too.",
        run: |eval, text: &str| eval.words(text),
    }
    IndexOf "indexOf" "(items: [T], item: T) -> int?" {
        doc: "The position of the first equal item.",
        check: |call| call.checker.index_of(&call.arguments[0], &call.arguments[1]),
        run: |eval, items: &[Value], item: &Value| eval.index_of(items, item),
    }
    Slice "slice" "(value: string | [T], start: int, end: int?) -> string | [T]" [ReadsNoItems, KeepsPieces, NoLonger] {
        doc: "From `start` up to but not including `end`. Negative positions count from the end; others are clamped.",
        check: |call| call.generic(&[Type::INT, Type::INT.optional()], |call| {
            if call.class == Class::String { Some(Type::String) } else { call.item().map(Type::list) }
        }),
        run: |eval, value: &Value, start: i64, end: Option<i64>| eval.slice(value, start, end.unwrap_or(i64::MAX)),
    }
    Range "range" "(start: int = 0, end: int) -> [int]" {
        doc: "From `start` up to but not including `end`.",
        run: |eval, first: i64, second: Option<i64>| match second {
            Some(end) => eval.range(first, end),
            None => eval.range(0, first),
        },
    }
    Sum "sum" "(numbers: [T]) -> T" {
        doc: "Of ints or floats; 0 for an empty list.",
        check: |call| call.sum(),
        run: |_, numbers: &[Value]| match numbers {
            [] => Ok(Value::Int(0)),
            [first, rest @ ..] => rest.iter().try_fold(first.clone(), |sum, it| arithmetic(BinaryOp::Add, &sum, it)),
        },
    }
    Min "min" "(items: [T]) -> T?" [ReadsDeeply] {
        doc: "The least number, string, duration or time. `min(a, b, …)` gives a `T`.",
        check: |call| call.extreme(),
        run: |_, values: ListOrSeveral| extreme(values.0, Ordering::Less),
    }
    Max "max" "(items: [T]) -> T?" [ReadsDeeply] {
        doc: "The greatest number, string, duration or time. `max(a, b, …)` gives a `T`.",
        check: |call| call.extreme(),
        run: |_, values: ListOrSeveral| extreme(values.0, Ordering::Greater),
    }
    Round "round" "(number: float) -> int" {
        doc: "Halves round away from zero. `round(number, digits)` gives a `float`: `round(1.005, 2)` is 1.01.",
        check: |call| call.generic(&[Type::INT], |call| {
            call.class.is_number().then_some(if call.arguments.len() == 2 { Type::FLOAT } else { Type::INT })
        }),
        run: |eval, value: &Value, digits: Option<i64>| match digits {
            None => rounded(value, f64::round),
            Some(digits) if eval.program.edition.is_first() => round_scaled(number(value)?, digits),
            Some(digits) => round_to(number(value)?, digits),
        },
    }
    Floor "floor" "(number: float) -> int" {
        doc: "Rounds down.",
        check: |call| call.generic(&[], |call| call.class.is_number().then_some(Type::INT)),
        run: |_, value: &Value| rounded(value, f64::floor),
    }
    Ceil "ceil" "(number: float) -> int" {
        doc: "Rounds up.",
        check: |call| call.generic(&[], |call| call.class.is_number().then_some(Type::INT)),
        run: |_, value: &Value| rounded(value, f64::ceil),
    }
    Abs "abs" "(number: T) -> T" {
        doc: "Without its sign.",
        check: |call| call.generic(&[], |call| {
            call.first.expr = call.checker.number_of(call.first.clone());
            call.class.is_number().then_some(if call.class == Class::Int { Type::INT } else { Type::FLOAT })
        }),
        run: |_, value: &Value| match value {
            Value::Int(number) => checked_int(number.checked_abs()),
            Value::Duration(_) => Ok(value.clone()),
            _ => float(number(value)?.abs()),
        },
    }
    FormatNumber "formatNumber" "(x: float, decimals: int, thousands: string = \",\", point: string = \".\") -> string" {
        doc: "Such as `1,234.50`. It rounds as `round` does, to between 0 and 100 decimals.",
        check: |call| call.generic(&[Type::Int(Some((0, flow_eval::MAX_DECIMALS))), Type::String, Type::String], |call| {
            call.class.is_number().then_some(Type::String)
        }),
        run: |eval, value: &Value, decimals: i64, thousands: Option<&str>, point: Option<&str>| {
            eval.format_number(value, decimals, thousands.unwrap_or(","), point.unwrap_or("."))
        },
    }
    ParseTime "parseTime" "(text: string, format: string? = null, zone: string = \"UTC\") -> time?" {
        doc: "By a `strftime` pattern, or else RFC 3339, RFC 2822 or an ISO date. `zone` is for text with no offset. `null` if the text does not fit, or if the zone's clocks skip or repeat that time.",
        check: |call| call.with_settings(&[Setting::Format(flow_eval::FormatUse::Reading), Setting::Zone]),
        run: |eval, text: &str, format: Option<&str>, zone: Option<&str>| eval.read_time(text, format, zone),
    }
    FormatTime "formatTime" "(t: time, format: string, zone: string = \"UTC\") -> string" {
        doc: "By a `strftime` pattern, such as `%Y-%m-%d %H:%M`. Names are in English.",
        check: |call| call.with_settings(&[Setting::Format(flow_eval::FormatUse::Writing), Setting::Zone]),
        run: |eval, time: Time, format: &str, zone: Option<&str>| eval.write_time(time, format, zone),
    }
    StartOf "startOf" "(t: time, unit: string, zone: string = \"UTC\") -> time" {
        doc: "The first instant of its `\"day\"`, `\"week\"`, `\"month\"` or `\"year\"`. A week starts on Monday.",
        check: |call| call.with_settings(&[Setting::Unit, Setting::Zone]),
        run: |eval, time: Time, unit: &str, zone: Option<&str>| eval.start_of(time, unit, zone),
    }
    AddTime "addTime" "(t: time, amount: int, unit: string, zone: string = \"UTC\") -> time" {
        doc: "The same time of day, a number of `\"day\"`, `\"week\"`, `\"month\"` or `\"year\"` later, or earlier if negative. A day that the month lacks becomes its last.",
        check: |call| call.with_settings(&[Setting::Unit, Setting::Zone]),
        run: |eval, time: Time, amount: i64, unit: &str, zone: Option<&str>| eval.add_time(time, amount, unit, zone),
    }
    Sort "sort" "(items: [T]) -> [T]" [NoLonger] {
        doc: "Numbers, strings, durations or times, ascending.",
        check: |call| call.generic(&[], |call| call.item().filter(|_| call.item_class().is_ordered()).map(Type::list)),
        run: |eval, items: &[Value]| eval.sort_by(items, None),
    }
    SortBy "sortBy" "(items: [T], field: string) -> [T]" [NoLonger] {
        doc: "Ascending and stable, by a constant field name or dotted path.",
        check: |call| call.generic(&[Type::String], |call| {
            let item = call.item()?;
            call.checker.check_sort_key(&item, &call.further[0], &call.arguments[1]);
            Some(Type::list(item))
        }),
        run: |eval, items: &[Value], path: &str| eval.sort_by(items, Some(path)),
    }
    Reverse "reverse" "(items: [T]) -> [T]" [NoLonger] {
        doc: "Last item first.",
        check: |call| call.generic(&[], |call| call.item().map(Type::list)),
        run: |_, items: &[Value]| Ok(Value::list(items.iter().rev().cloned())),
    }
    Unique "unique" "(items: [T]) -> [T]" [ReadsDeeply, NoLonger] {
        doc: "Keeps the first of equal items.",
        check: |call| call.generic(&[], |call| call.compared_items()),
        run: |eval, items: &[Value]| eval.unique(items),
    }
    Flatten "flatten" "(lists: [[T]]) -> [T]" {
        doc: "Joins one level of lists.",
        check: |call| call.generic(&[], |call| match call.item_class() {
            Class::List(inner) | Class::Vague(inner) => Some(Type::list(inner)),
            _ => None,
        }),
        run: |eval, lists: &[Value]| {
            let mut flat = eval.new_list();
            lists.iter().try_for_each(|list| flat.extend(list)).map(|()| flat.finish())
        },
    }
    GroupBy "groupBy" "(items: [T], field: string) -> [{ key: K, items: [T] }]" [NoLonger] {
        doc: "By a constant field name or dotted path, in order of first appearance. Items that lack it have the key `null`.",
        check: |call| call.generic(&[Type::String], |call| call.groups()),
        run: |eval, items: &[Value], path: &str| eval.group_by(items, path),
    }
    Chunks "chunks" "(items: [T], size: int) -> [[T]]" [NoLonger] {
        doc: "Lists of `size` items, in order. The last may be shorter.",
        check: |call| call.generic(&[Type::Int(Some((1, i64::MAX)))], |call| call.item().map(Type::list).map(Type::list)),
        run: |eval, items: &[Value], size: i64| eval.chunks(items, size),
    }
    Zip "zip" "(first: [A], second: [B]) -> [{ first: A, second: B }]" [NoLonger] {
        doc: "Pairs the items by position, up to the end of the shorter list.",
        check: |call| call.zip(),
        run: |eval, first: &[Value], second: &[Value]| eval.zip(first, second),
    }
    Any "any" "(conditions: [bool]) -> bool" {
        doc: "Whether one is true, as in `any([row.late for row in rows])`. Of none, it is `false`.",
        run: |_, all: &[Value]| Ok(Value::Bool(all.iter().any(|one| matches!(one, Value::Bool(true))))),
    }
    All "all" "(conditions: [bool]) -> bool" {
        doc: "Whether each is true. Of none, it is `true`.",
        run: |_, all: &[Value]| Ok(Value::Bool(all.iter().all(|one| matches!(one, Value::Bool(true))))),
    }
    Keys "keys" "(value: map<T>) -> [string]" [NoLonger] {
        doc: "Of a map or a record, in order.",
        check: |call| call.generic(&[], |call| call.entry_types().map(|_| Type::list(Type::String))),
        run: |_, map: &Record| Ok(Value::list(map.keys().cloned().map(Value::String))),
    }
    Values "values" "(value: map<T>) -> [T]" [NoLonger] {
        doc: "Of a map or a record, in order.",
        check: |call| call.generic(&[], |call| match call.class.clone() {
            Class::Map(item) => call.entry_types().map(|_| Type::list(item)),
            _ => call.entry_types().map(|all| Type::list(types::join(call.checker.db, all))),
        }),
        run: |_, map: &Record| Ok(Value::list(map.values().cloned())),
    }
    ToMap "toMap" "(entries: [{ key: string, value: T }]) -> map<T>" {
        doc: "A later entry replaces an earlier one.",
        check: |call| call.generic(&[], |call| {
            let (db, item) = (call.checker.db, call.item().filter(|item| item.required() == item)?);
            let has_key = matches!(class_of(db, &field_type(db, &item, "key")?), Class::String | Class::Vague(_));
            field_type(db, &item, "value").filter(|_| has_key).map(|value| Type::Map(value.into()))
        }),
        run: |eval, entries: &[Value]| eval.map_of(entries),
    }
    Pick "pick" "(value: json, paths: [string]) -> json" [ReadsDeeply] {
        doc: "A record with only the fields at these dotted paths, nested as they were. A path that leads nowhere is left out.",
        run: |_, value: &Value, paths: &[Value]| {
            let paths = paths.iter().map(|path| Ok(text(path)?.split('.').collect()));
            Ok(pick(value, paths.collect::<Res<_>>()?).unwrap_or_else(|| Value::Record(Arc::default())))
        },
    }
    ToJson "toJson" "(value: json) -> string" [ReadsDeeply] {
        doc: "Compact JSON text.",
        run: |_, value: &Value| string(&value.to_json().to_string()),
    }
    ParseJson "parseJson" "(text: string) -> json" {
        doc: "Fails with `VALIDATION_ERROR` if the text is not JSON.",
        run: |eval, text: &str| eval.sizes.check(parse_json(text)?),
    }
    ToCsv "toCsv" "(rows: [T]) -> string" [ReadsDeeply] {
        doc: "Records or maps under a header of their keys, or lists with no header. Text that a spreadsheet would run as a formula gets a `'` before it.",
        check: |call| call.generic(&[], |call| call.csv()),
        run: |eval, rows: &[Value]| eval.write_csv(rows),
    }
    ToBase64 "toBase64" "(text: string) -> string" [KeepsPieces] {
        doc: "Of the text's UTF-8, with padding.",
        run: |eval, text: &str| eval.encode_base64(text),
    }
    FromBase64 "fromBase64" "(text: string) -> string" [KeepsPieces] {
        doc: "Takes the URL-safe alphabet too, and ignores padding and white space. Fails with `VALIDATION_ERROR` unless it holds UTF-8 text.",
        run: |eval, text: &str| eval.decode_base64(text),
    }
    Sha256 "sha256" "(text: string) -> string" {
        doc: "The hash of the text's UTF-8, as 64 hex digits in lower case.",
        run: |eval, text: &str| eval.sha256(text),
    }
    UrlEncode "urlEncode" "(text: string) -> string" [KeepsText] {
        doc: "Percent-encodes all but ASCII letters, digits and `-_.~`. The template of an `http` node's `url` does so by itself.",
        run: |eval, text: &str| eval.url_encode(text),
    }
    Raw "raw" "(text: string) -> string" [KeepsText] {
        doc: "The same text, which a URL's template does not percent-encode and a mail's `html` does not escape: for a path, a host with its port, or trusted markup.",
        run: |eval, text: &str| eval.raw(text),
    }
    EscapeHtml "escapeHtml" "(text: string) -> string" [KeepsText] {
        doc: "Escapes `&`, `<`, `>` and both quotes, for use between tags or in a quoted attribute.",
        run: |eval, text: &str| eval.escape_html(text),
    }
    HtmlToMarkdown "htmlToMarkdown" "(html: string) -> string" {
        doc: "What a reader sees of a page, with its headings, lists, tables, links and code.",
        run: |eval, html: &str| eval.convert_markup(html, flow_markup::html_to_markdown),
    }
    MarkdownToHtml "markdownToHtml" "(markdown: string) -> string" {
        doc: "Lets no script through: raw HTML is shown as text, and a link or an image must be relative, `http`, `https`, `mailto` or `tel`.",
        run: |eval, markdown: &str| eval.convert_markup(markdown, flow_markup::markdown_to_html),
    }
    SelectHtml "selectHtml" "(html: string, css: string) -> [HtmlElement]" {
        doc: "The elements that a CSS selector matches, in the order of the page.",
        check: |call| call.select_html(),
        run: |eval, html: &str, css: &str| eval.select_html(html, css),
    }
    ParseXml "parseXml" "(text: string) -> XmlElement" {
        doc: "The root element. Fails with `VALIDATION_ERROR` if the text is not XML, and reads no outside entity.",
        run: |eval, text: &str| eval.parse_xml(text),
    }
    ParseFeed "parseFeed" "(text: string) -> Feed" {
        doc: "Reads RSS, Atom or JSON Feed. Fails with `VALIDATION_ERROR` if the text is none of them.",
        run: |eval, text: &str| eval.parse_feed(text),
    }
    ParseInt "parseInt" "(text: string) -> int?" {
        doc: "`null` unless the trimmed text is a whole number.",
        run: |_, text: &str| Ok(text.trim().parse().map(Value::Int).unwrap_or_default()),
    }
    ParseFloat "parseFloat" "(text: string) -> float?" {
        doc: "`null` unless the trimmed text is a finite number.",
        run: |_, text: &str| Ok(text.trim().parse().ok().and_then(|it| float(it).ok()).unwrap_or_default()),
    }
} } }

/// What the checker and the evaluator may assume of a function.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Property {
    /// A call takes steps for its arguments at every depth. The default is a step for each item of a list or a map.
    ReadsDeeply,
    /// A call takes no steps for the items of its arguments.
    ReadsNoItems,
    /// If the result is a credential, so is the first argument.
    KeepsText,
    /// If the result is a credential, the first argument may hold a piece of it.
    KeepsPieces,
    /// The result has no more items than the first argument, which bounds the cost of a `for` over it.
    NoLonger,
}

macro_rules! declare {
    ($($variant:ident $name:literal $signature:literal $([$($property:ident),*])? {
        doc: $doc:literal, $($code:tt)*
    })*) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
        pub enum Function {
            $(#[doc = $doc] #[serde(rename = $name)] $variant,)*
        }

        impl Function {
            pub const ALL: &'static [Function] = &[$(Function::$variant),*];

            pub fn named(name: &str) -> Option<Function> {
                match name { $($name => Some(Function::$variant),)* _ => None }
            }

            pub fn name(self) -> &'static str {
                match self { $(Function::$variant => $name,)* }
            }

            /// How the manual and error messages show a call.
            pub fn signature(self) -> &'static str {
                match self { $(Function::$variant => concat!($name, $signature),)* }
            }

            pub fn doc(self) -> &'static str {
                match self { $(Function::$variant => $doc,)* }
            }

            pub fn has(self, property: Property) -> bool {
                let all: &[Property] = match self { $(Function::$variant => &[$($(Property::$property),*)?],)* };
                all.contains(&property)
            }
        }
    };
}

with_functions!(declare);
