//! The `Link` header of RFC 8288, as `http`'s `links`.

use url::Url;

use crate::declared::*;

/// Each field with the relations that fill it.
const FIELDS: [(&str, &[&str]); 4] =
    [("next", &["next"]), ("prev", &["prev", "previous"]), ("first", &["first"]), ("last", &["last"])];
/// How a secret starts once it is hidden.
const HIDDEN: &str = "[secret ";

/// `base` is the URL that answered.
pub(super) fn links(header: &str, base: &str) -> Value {
    Value::record(FIELDS.map(|(field, names)| {
        let is_named = |relation: &str| names.iter().any(|name| name.eq_ignore_ascii_case(relation));
        let found = outside_quotes(header, ',').filter_map(link).find(|(_, rel)| rel.split_whitespace().any(is_named));
        (field, found.map_or(Value::Null, |(target, _)| Value::string(resolved(target, base))))
    }))
}

/// The target and the relations of `<target>; rel="next last"`.
fn link(text: &str) -> Option<(&str, &str)> {
    let (target, parameters) = text.trim_start().strip_prefix('<')?.split_once('>')?;
    let mut parameters = outside_quotes(parameters, ';').filter_map(|parameter| parameter.split_once('='));
    let (_, relations) = parameters.find(|(name, _)| name.trim().eq_ignore_ascii_case("rel"))?;
    Some((target.trim(), relations.trim().trim_matches('"')))
}

/// Splits at each `separator` that is in no quotes and no angle brackets.
fn outside_quotes(text: &str, separator: char) -> impl Iterator<Item = &str> {
    let (mut closer, mut is_escaped) = (None, false);
    text.split(move |character: char| {
        match (closer, character) {
            _ if is_escaped => is_escaped = false,
            (Some('"'), '\\') => is_escaped = true,
            (Some(awaited), _) if awaited == character => closer = None,
            (None, '"') => closer = Some('"'),
            (None, '<') => closer = Some('>'),
            (None, _) => return character == separator,
            (Some(_), _) => {}
        }
        false
    })
}

/// A key that the server echoes in the query is hidden by now. It is left out, since the flow sends the real one again.
fn resolved(target: &str, base: &str) -> String {
    let target = match target.split_once('?') {
        Some((path, query)) if query.contains(HIDDEN) => {
            format!("{path}?{}", Vec::from_iter(query.split('&').filter(|pair| !pair.contains(HIDDEN))).join("&"))
        }
        _ => target.to_owned(),
    };
    if Url::parse(&target).is_ok() {
        return target;
    }
    Url::parse(base).and_then(|base| base.join(&target)).map_or(target, String::from)
}
