//! OpenAPI's ways to write a value as text.

use flow_ir::{ApiStyle, with_stack};

use super::text::Text;
use crate::declared::*;

/// One `name=value` of a query, a cookie or a form. Nothing in it is encoded yet.
pub(super) struct Pair {
    pub name: String,
    items: Vec<Text>,
    delimiter: &'static str,
}

impl Pair {
    pub fn new(name: &str, text: Text) -> Pair {
        Pair { name: name.to_owned(), items: vec![text], delimiter: "" }
    }

    pub fn holds_secret(&self) -> bool {
        self.items.iter().any(|item| item.plain().is_none())
    }

    /// The value alone, for a place that does its own encoding.
    pub fn value(self) -> Res<Text> {
        join(self.items, self.delimiter)
    }

    pub fn encoded(self) -> Res<Text> {
        let name = Text::from(self.name.as_str()).encoded();
        Ok(Text::join([name, join_encoded(self.items, self.delimiter)?], "="))
    }
}

fn delimiter(style: ApiStyle) -> &'static str {
    match style {
        ApiStyle::SpaceDelimited => " ",
        ApiStyle::PipeDelimited => "|",
        ApiStyle::TabDelimited => "\t",
        _ => ",",
    }
}

/// Refuses an item that would be read as two.
fn join(items: Vec<Text>, delimiter: &str) -> Res<Text> {
    if !delimiter.is_empty() && items.iter().any(|item| item.contains(delimiter)) {
        return Err(FlowError::validation(format!("an item holds {delimiter:?}, which separates the items")));
    }
    Ok(Text::join(items, delimiter))
}

/// A comma is the only delimiter that encoding tells from the same character in an item.
fn join_encoded(items: Vec<Text>, delimiter: &str) -> Res<Text> {
    match delimiter {
        "," => Ok(Text::join(items.iter().map(Text::encoded), ",")),
        _ => Ok(join(items, delimiter)?.encoded()),
    }
}

/// A list's items, or a record's names and values in turn. Any other value is one item.
fn items(value: &Value) -> Res<Vec<Text>> {
    match value {
        Value::List(items) => items.iter().filter(|item| !item.is_null()).map(Text::of).collect(),
        Value::Record(fields) => {
            present(fields).flat_map(|(name, value)| [Ok((&**name).into()), Text::of(value)]).collect()
        }
        scalar => Ok(vec![Text::of(scalar)?]),
    }
}

pub(super) fn present(fields: &Record) -> impl Iterator<Item = (&Name, &Value)> {
    fields.iter().filter(|(_, value)| !value.is_null())
}

pub(super) fn pairs(name: &str, value: &Value, style: ApiStyle, explode: bool) -> Res<Vec<Pair>> {
    let repeated = |name: &str, value: &Value| -> Res<Vec<Pair>> {
        let texts = if let Value::List(_) = value { items(value)? } else { vec![Text::of(value)?] };
        Ok(texts.into_iter().map(|text| Pair::new(name, text)).collect())
    };
    let mut pairs = Vec::new();
    match (style, value) {
        (ApiStyle::Json, _) => pairs.push(Pair::new(name, Text::json(value)?)),
        (ApiStyle::DeepObject, _) => add_deep(name, value, &mut pairs)?,
        (_, Value::Record(fields)) if explode => {
            for (name, value) in present(fields) {
                pairs.extend(repeated(name, value)?);
            }
        }
        (_, Value::List(_) | Value::Record(_)) if !explode => {
            let pair = Pair { name: name.to_owned(), items: items(value)?, delimiter: delimiter(style) };
            pairs.extend(Some(pair).filter(|pair| !pair.items.is_empty()));
        }
        _ => pairs = repeated(name, value)?,
    }
    Ok(pairs)
}

/// OpenAPI defines one level. The rest is as Stripe, Rails and PHP read it: `items[0][price]`.
fn add_deep(name: &str, value: &Value, pairs: &mut Vec<Pair>) -> Res<()> {
    with_stack(|| match value {
        Value::Null => Ok(()),
        Value::List(items) => {
            items.iter().enumerate().try_for_each(|(index, item)| add_deep(&format!("{name}[{index}]"), item, pairs))
        }
        Value::Record(fields) => fields.iter().try_for_each(|(key, item)| match key.contains(['[', ']']) {
            true => Err(FlowError::validation(format!("the key {key:?} holds a bracket, which nests the keys"))),
            false => add_deep(&format!("{name}[{key}]"), item, pairs),
        }),
        scalar => Text::of(scalar).map(|text| pairs.push(Pair::new(name, text))),
    })
}

pub(super) fn in_header(value: &Value, style: ApiStyle, explode: bool) -> Res<Text> {
    match value {
        _ if style == ApiStyle::Json => Text::json(value),
        Value::Record(fields) if explode => {
            let each = present(fields).map(|(name, value)| Ok(Text::join([(&**name).into(), Text::of(value)?], "=")));
            join(each.collect::<Res<_>>()?, delimiter(style))
        }
        Value::List(_) | Value::Record(_) => join(items(value)?, delimiter(style)),
        scalar => Text::of(scalar),
    }
}

/// It is encoded, so it has no `/`, `?` or `#`.
pub(super) fn in_path(name: &str, value: &Value, style: ApiStyle, explode: bool) -> Res<Text> {
    if items(value)?.iter().all(|item| item.plain() == Some("")) {
        return Err(FlowError::validation("it is empty, so the path would be that of something else"));
    }
    let encoded_pairs = || pairs(name, value, style, explode)?.into_iter().map(Pair::encoded).collect::<Res<Vec<_>>>();
    let separator = if style == ApiStyle::Label && explode { "." } else { delimiter(style) };
    let (start, rest) = match (style, value) {
        (ApiStyle::Json, _) => ("", Text::json(value)?.encoded()),
        (ApiStyle::Matrix, _) => (";", Text::join(encoded_pairs()?, ";")),
        (_, Value::Record(_)) if explode => ("", Text::join(encoded_pairs()?, separator)),
        (_, Value::List(_) | Value::Record(_)) => ("", join_encoded(items(value)?, separator)?),
        (_, scalar) => ("", Text::of(scalar)?.encoded()),
    };
    Ok(Text::join([if style == ApiStyle::Label { "." } else { start }.into(), rest], ""))
}
