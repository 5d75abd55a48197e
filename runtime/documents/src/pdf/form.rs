//! What was typed onto a page: the values of a form's fields, and text boxes.

use lopdf::{Dictionary, Document, Object, decode_text_string};

/// Of an annotation's `F`: hidden, or not shown on a screen.
const UNSEEN: i64 = 1 << 1 | 1 << 5;
/// Of a field's `Ff`.
const PASSWORD: i64 = 1 << 13;

/// A field is `name: value`, since it is read apart from the label that is printed beside it.
pub(super) fn typed(pdf: &Document, annotation: &Dictionary) -> Option<String> {
    let own = |key: &str| annotation.get_deref(key.as_bytes(), pdf).ok();
    let inherited = |key: &str| super::inherited(pdf, annotation, key);
    let has =
        |flags: Option<&Object>, flag: i64| flags.and_then(|it| it.as_i64().ok()).is_some_and(|it| it & flag != 0);
    if has(own("F"), UNSEEN) || has(inherited("Ff"), PASSWORD) {
        return None;
    }
    match own("Subtype")?.as_name().ok()? {
        b"FreeText" => text(own("Contents")?),
        b"Widget" => {
            // Each button of a group has the group's value, and a state of its own.
            let value = match inherited("V") {
                Some(Object::Name(_)) | None => own("AS").or(inherited("V"))?,
                Some(value) => value,
            };
            let value = text(value)?;
            let name = inherited("TU").and_then(text).or_else(|| text(inherited("T")?));
            Some(name.map_or(value.clone(), |name| format!("{}: {value}", name.trim_end_matches(':'))))
        }
        _ => None,
    }
}

fn text(value: &Object) -> Option<String> {
    let text = match value {
        Object::Name(state) if state != b"Off" => String::from_utf8_lossy(state).into_owned(),
        Object::Array(choices) => {
            Vec::from_iter(choices.iter().filter_map(|it| decode_text_string(it).ok())).join(", ")
        }
        _ => decode_text_string(value).ok()?,
    };
    let words = text.split(|it: char| it.is_whitespace() || it.is_control()).filter(|word| !word.is_empty());
    Some(Vec::from_iter(words).join(" ")).filter(|text| !text.is_empty())
}
