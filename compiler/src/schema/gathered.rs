//! All that a value must satisfy, once `$ref` and `allOf` are followed.

use flow_ir::schema_reference;
use indexmap::IndexMap;
use rustc_hash::FxHashSet;
use serde_json::Value as Json;

use super::FindSchema;

const MAX_SCHEMAS: usize = 256;

#[derive(Clone, Default)]
pub(super) struct Gathered<'a> {
    /// Each after those that it extends.
    pub schemas: Vec<&'a Json>,
    /// The lists of `anyOf` from which no case is picked yet.
    pub choices: Vec<&'a [Json]>,
    /// The shared schemas among them.
    pub names: Vec<&'a str>,
    added: usize,
}

impl<'a> Gathered<'a> {
    pub fn add(&mut self, schema: &'a Json, find: FindSchema<'a>) {
        self.added += 1;
        if self.is_too_large() {
            return;
        }
        if let Some(name) = schema_reference(schema).filter(|name| !self.names.contains(name)) {
            self.names.push(name);
            if let Some(target) = find(name) {
                self.add(target, find);
            }
        }
        for part in list(schema, "allOf").iter().take(MAX_SCHEMAS) {
            self.add(part, find);
        }
        self.choices.extend(Some(list(schema, "anyOf")).filter(|cases| !cases.is_empty()));
        self.schemas.push(schema);
    }

    pub fn is_too_large(&self) -> bool {
        self.added > MAX_SCHEMAS
    }

    /// What the schemas give for a keyword.
    pub fn each(&self, keyword: &'static str) -> impl DoubleEndedIterator<Item = &'a Json> {
        self.schemas.iter().copied().filter_map(move |schema| schema.get(keyword))
    }

    /// The values of `type` that all allow. Where they contradict each other, the more specific schema is believed.
    pub fn types(&self) -> Vec<&'a str> {
        let names = |written: &'a Json| {
            let all = written.as_array().map_or(std::slice::from_ref(written), Vec::as_slice);
            all.iter().filter_map(Json::as_str).take(7).collect::<Vec<_>>()
        };
        let both = |earlier: Vec<&'a str>, later: Vec<&'a str>| {
            let is_within =
                |name: &str, all: &[&str]| all.contains(&name) || name == "integer" && all.contains(&"number");
            let mut common: Vec<_> = earlier.iter().copied().filter(|name| is_within(name, &later)).collect();
            common.extend(later.iter().copied().filter(|name| !earlier.contains(name) && is_within(name, &earlier)));
            if common.is_empty() { later } else { common }
        };
        self.each("type").map(names).reduce(both).unwrap_or_default()
    }

    /// The values of `enum` that all allow. A schema's own are believed before those that a discriminator implies.
    pub fn values(&self, most: usize) -> Option<Vec<&'a Json>> {
        let lists = self.each("enum").filter_map(Json::as_array).filter(|all| all.len() <= most);
        lists.map(Vec::from_iter).reduce(|earlier: Vec<&'a Json>, later| {
            let common: Vec<_> = later.into_iter().filter(|value| earlier.contains(value)).collect();
            if common.is_empty() { earlier } else { common }
        })
    }

    /// Each field, with all the schemas that describe it.
    pub fn properties(&self) -> IndexMap<&'a str, Vec<&'a Json>> {
        let mut properties: IndexMap<&str, Vec<&Json>> = IndexMap::new();
        for (name, schema) in self.each("properties").filter_map(Json::as_object).flatten() {
            properties.entry(name.as_str()).or_default().push(schema);
        }
        if !properties.is_empty() {
            for name in self.each("required").filter_map(Json::as_array).flatten().filter_map(Json::as_str) {
                properties.entry(name).or_default();
            }
        }
        properties
    }

    pub fn required(&self) -> FxHashSet<&'a str> {
        self.each("required").filter_map(Json::as_array).flatten().filter_map(Json::as_str).collect()
    }

    /// The same for every use of one list's or one object's schema.
    pub fn identity(&self) -> Vec<*const Json> {
        let inner = self.each("properties").chain(self.each("items")).chain(self.each("additionalProperties"));
        inner.map(std::ptr::from_ref).collect()
    }
}

fn list<'a>(schema: &'a Json, keyword: &str) -> &'a [Json] {
    schema[keyword].as_array().map_or(&[], Vec::as_slice)
}
