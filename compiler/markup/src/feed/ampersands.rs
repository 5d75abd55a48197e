//! Feeds are often made from HTML templates, and have `&nbsp;` or a bare `&`, which XML does not allow.

use std::borrow::Cow;
use std::fmt::Write;

use html5ever::data::NAMED_ENTITIES;

use crate::{Meter, Res};

/// The same text in XML. A feed that declares entities is taken at its word.
pub(super) fn as_xml<'t>(text: &'t str, meter: Meter) -> Res<Cow<'t, str>> {
    if !text.contains('&') || text.contains("<!ENTITY") {
        return Ok(Cow::Borrowed(text));
    }
    let (mut xml, mut rest) = (String::with_capacity(text.len()), text);
    while let Some(at) = rest.find(['&', '<']) {
        meter(1)?;
        xml.push_str(&rest[..=at]);
        let is_tag = rest[at..].starts_with('<');
        rest = &rest[at + 1..];
        if is_tag {
            let verbatim = [("![CDATA[", "]]>"), ("!--", "-->")].into_iter().find(|(open, _)| rest.starts_with(open));
            let end = verbatim.map_or(0, |(_, close)| rest.find(close).unwrap_or(rest.len()));
            xml.push_str(&rest[..end]);
            rest = &rest[end..];
            continue;
        }
        let length = rest.bytes().take_while(|byte| byte.is_ascii_alphanumeric() || *byte == b'#').count();
        let name = rest.get(..=length).filter(|name| name.ends_with(';')).unwrap_or_default();
        match NAMED_ENTITIES.get(name) {
            _ if name.starts_with('#') || matches!(name, "amp;" | "lt;" | "gt;" | "quot;" | "apos;") => {}
            Some(&(first, second)) if first != 0 => {
                let _ = if second == 0 { write!(xml, "#{first};") } else { write!(xml, "#{first};&#{second};") };
                rest = &rest[name.len()..];
            }
            _ => xml.push_str("amp;"),
        }
    }
    Ok(Cow::Owned(xml + rest))
}
