//! A request's URL, as far as the document gives it: the server, and the path with its values.

use flow_ir::ApiPlace;
use url::Url;

use super::text::Text;
use super::{Operation, styles};
use crate::declared::*;

/// With no slash at its end.
pub(super) fn server(operation: &Operation, service: &args::Openapi) -> Res<Text> {
    let resource = &operation.service.name;
    if let Some(base) = service.base_url.map(Text::from) {
        if base.contains("?") || base.contains("#") {
            let message = format!("the `baseUrl` of `{resource}` has a `?` or a `#`; give its parameters as `query`");
            return Err(FlowError::configuration(message));
        }
        return Ok(base.without_final_slashes());
    }
    let written = operation.locked.operation.server.as_ref().unwrap_or(&operation.api.server);
    let relative = || Url::parse(service.spec)?.join(if written.is_empty() { "/" } else { written });
    match Url::parse(written).or_else(|_| relative()) {
        Ok(mut url) if matches!(url.scheme(), "http" | "https") => {
            url.set_query(None);
            url.set_fragment(None);
            Ok(url.as_str().trim_end_matches('/').into())
        }
        _ => Err(FlowError::configuration(format!(
            "the document of `{resource}` does not give its server's whole URL; give the resource a `baseUrl`"
        ))),
    }
}

/// The path, and the query that some documents write after it.
pub(super) fn path(operation: &Operation, arguments: &Record) -> Res<(Text, Option<Text>)> {
    // A fragment only tells two operations of one path apart.
    let written = operation.locked.operation.path.split('#').next().unwrap_or_default();
    let (path, query) = written.split_once('?').unwrap_or((written, ""));
    let mut segments = Vec::new();
    for template in segments_of(path) {
        let (segment, field) = fill(operation, template, arguments)?;
        // No encoding helps, since `%2E%2E` means `..` too.
        if let (Some(dots @ ("." | "..")), Some(field)) = (segment.plain(), field) {
            let reason = format!("`{dots}` in a path leads to something else");
            return Err(operation.blame(field, FlowError::validation(reason)));
        }
        segments.push(segment);
    }
    let query = if query.is_empty() { None } else { Some(fill(operation, query, arguments)?.0) };
    Ok((Text::join(segments, "/"), query))
}

/// A parameter's name may hold a slash.
fn segments_of(path: &str) -> impl Iterator<Item = &str> {
    let mut in_name = false;
    path.split(move |character: char| {
        in_name = character == '{' || (in_name && character != '}');
        character == '/' && !in_name
    })
}

/// The text with a value for each `{name}`, and the last field that gave one.
fn fill<'a>(operation: &'a Operation, template: &str, arguments: &Record) -> Res<(Text, Option<&'a str>)> {
    let (mut text, mut rest, mut last) = (Text::default(), template, None);
    while let Some((before, (name, after))) = rest.split_once('{').and_then(|(a, b)| Some((a, b.split_once('}')?))) {
        let mut parameters = operation.locked.operation.parameters.iter();
        let parameter = parameters.find(|it| it.place == ApiPlace::Path && it.name == name);
        let parameter = parameter.ok_or_else(|| damaged(&format!("a path with the unknown parameter `{name}`")))?;
        let written = match arguments.get(parameter.field()).filter(|value| !value.is_null()) {
            Some(value) => styles::in_path(name, value, parameter.style, parameter.explode),
            None => Err(FlowError::validation("it is null, and the path needs it")),
        };
        text.push_str(before);
        text.push(written.map_err(|error| operation.blame(parameter.field(), error))?);
        (rest, last) = (after, Some(parameter.field()));
    }
    text.push_str(rest);
    Ok((text, last))
}
