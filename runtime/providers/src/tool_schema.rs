//! Rewrites a tool's parameters into what providers take: a plain object at the top, with references inlined.
//!
//! The result may admit more than the original. Arguments are checked against the original when the tool is called.

use flow_protocol::{FlowError, ToolSpec};
use serde_json::{Value as Json, json};

use crate::dialect::Provider;
use crate::json::items_of;
use crate::schema::{self, Keywords};

const NESTING_LIMIT: usize = 8;

pub(crate) fn rewrite(tool: &ToolSpec, provider: Provider) -> Result<Json, FlowError> {
    let refuse = |problem: &str| {
        let name = &tool.name;
        FlowError::configuration(format!("The tool {name} cannot be offered: {problem}. Leave it out with `allow`."))
    };
    let original = &tool.parameters;
    let inlined = schema::inlined(original);
    let has_references = inlined.is_none();
    let Json::Object(mut top) = inlined.unwrap_or_else(|| original.clone()) else {
        return Err(refuse("its schema is not an object"));
    };
    flatten(&mut top, original, 0).ok_or_else(|| refuse("its schema does not describe named arguments"))?;
    top.retain(|keyword, _| !matches!(keyword.as_str(), "enum" | "const" | "not"));
    top.insert("type".into(), "object".into());
    top.entry("properties").or_insert_with(|| json!({}));

    let (mut rewritten, mut broken) = (Json::Object(top), None);
    schema::visit(&mut rewritten, &mut |keywords| {
        keywords.retain(|keyword, _| !matches!(keyword.as_str(), "$schema" | "$id" | "$comment"));
        if keywords.get("type").is_some_and(|name| name == "array") {
            keywords.entry("items").or_insert_with(|| json!({}));
        }
        if let Some(reference) = keywords.get("$ref").filter(|_| has_references)
            && schema::target(original, reference).is_none()
        {
            broken = Some(format!("its schema refers to {reference}, which is not in it"));
        }
        if provider == Provider::Gemini {
            schema::for_gemini(keywords);
        }
    });
    broken.map_or(Ok(rewritten), |problem| Err(refuse(&problem)))
}

/// Merges the cases of a union or intersection into one object. Fails if no case is an object.
fn flatten(top: &mut Keywords, root: &Json, depth: usize) -> Option<()> {
    schema::resolve(top, root).filter(|()| depth < NESTING_LIMIT)?;
    if top.get("type").is_some_and(|names| names != "object" && !items_of(names).contains(&json!("object"))) {
        return None;
    }
    for keyword in ["allOf", "anyOf", "oneOf"] {
        let Some(Json::Array(cases)) = top.shift_remove(keyword) else { continue };
        let cases: Vec<Json> = cases
            .into_iter()
            .filter_map(|mut case| flatten(case.as_object_mut()?, root, depth + 1).map(|()| case))
            .collect();
        cases.first()?;
        for (name, property) in cases.iter().flat_map(|case| case["properties"].as_object()).flatten() {
            let properties = top.entry("properties").or_insert_with(|| json!({})).as_object_mut()?;
            widen(properties.entry(name).or_insert_with(|| property.clone()), property);
        }
        for name in cases.iter().flat_map(|case| items_of(&case["required"])) {
            if keyword == "allOf" || cases.iter().all(|case| items_of(&case["required"]).contains(name)) {
                let required = top.entry("required").or_insert_with(|| json!([])).as_array_mut()?;
                required.extend((!required.contains(name)).then(|| name.clone()));
            }
        }
    }
    Some(())
}

/// Makes `known` admit `other` too.
fn widen(known: &mut Json, other: &Json) {
    if known == other || items_of(&known["anyOf"]).contains(other) {
        return;
    }
    match known.get_mut("anyOf") {
        Some(Json::Array(cases)) => cases.push(other.clone()),
        _ => *known = json!({ "anyOf": [known, other] }),
    }
}
