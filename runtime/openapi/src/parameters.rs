//! An operation's parameters, and the path that holds some of them.

use std::collections::{HashMap, HashSet};

use flow_ir::{ApiParameter, ApiPlace, ApiStyle};
use serde_json::{Value as Json, json};

use crate::files::Node;
use crate::operations::Written;
use crate::{Reader, content, text};

/// The request itself or the resource's credentials give these.
const OWN_HEADERS: [&str; 6] =
    ["accept", "authorization", "content-length", "content-type", "host", "transfer-encoding"];

/// A parameter's `in` and its name, which for a header is in lower case.
type Identity = (String, String);

/// The parameters that security schemes name.
pub(crate) type ApiKeys = HashSet<Identity>;

fn identity(parameter: Node<'_>) -> Option<Identity> {
    let (place, name) = (parameter.text("in")?, text::scalar(&parameter.json["name"])?);
    Some((place.to_owned(), if place == "header" { name.to_ascii_lowercase() } else { name }))
}

impl<'a> Reader<'a> {
    pub(crate) fn api_keys(&mut self) -> ApiKeys {
        let mut schemes = self.entries(self.root.get("securityDefinitions"));
        schemes.extend(self.entries(self.root.get("components").get("securitySchemes")));
        schemes.into_iter().filter_map(|(_, scheme)| identity(self.follow(scheme)?)).collect()
    }

    /// Those of its path, and its own, which replace them.
    pub(crate) fn declared(&mut self, written: Written<'a>) -> Vec<Node<'a>> {
        let mut listed = self.items(written.item.get("parameters"));
        listed.extend(self.items(written.node.get("parameters")));
        let (mut all, mut positions) = (Vec::new(), HashMap::new());
        for parameter in listed {
            let Some(parameter) = self.follow(parameter) else { continue };
            match identity(parameter) {
                Some(identity) if self.spend(identity.0.len() + identity.1.len()) => {
                    match *positions.entry(identity).or_insert(all.len()) {
                        position if position < all.len() => all[position] = parameter,
                        _ => all.push(parameter),
                    }
                }
                _ => self.warn(format!("a parameter of {} has no `name` or no `in`", text::quoted(&written.route()))),
            }
        }
        all
    }

    /// The path, and the parameters with those of the path first.
    pub(crate) fn parameters(
        &mut self,
        written: Written<'a>,
        declared: &[Node<'a>],
        keys: &ApiKeys,
        has_body: bool,
    ) -> Result<(String, Vec<ApiParameter>), &'static str> {
        let all = declared.iter().filter_map(|node| self.parameter(written, *node, keys));
        let (in_path, mut others): (Vec<_>, Vec<_>) = all.partition(|it| it.place == ApiPlace::Path);
        let mut in_path: HashMap<String, ApiParameter> = in_path.into_iter().map(|it| (it.name.clone(), it)).collect();
        let (path, holes) = template(written.path, &|name| in_path.contains_key(name))?;
        let undeclared = |name| ApiParameter {
            name,
            alias: None,
            place: ApiPlace::Path,
            style: ApiStyle::Simple,
            explode: false,
            required: true,
            description: String::new(),
            schema: json!({ "type": ["string", "integer"] }),
        };
        let mut all: Vec<_> =
            holes.into_iter().map(|name| in_path.remove(&name).unwrap_or_else(|| undeclared(name))).collect();
        others.sort_by_key(|parameter| parameter.place as u8);
        all.extend(others);
        give_aliases(&mut all, has_body);
        Ok((path, all))
    }

    fn parameter(&mut self, written: Written<'a>, node: Node<'a>, keys: &ApiKeys) -> Option<ApiParameter> {
        let (identity, name) = (identity(node)?, text::scalar(&node.json["name"])?);
        let place = match identity.0.as_str() {
            "body" | "formData" if self.is_swagger => return None,
            "header" if OWN_HEADERS.contains(&identity.1.as_str()) => return None,
            "path" => ApiPlace::Path,
            "query" if !name.is_empty() => ApiPlace::Query,
            "header" if text::is_token(&name) => ApiPlace::Header,
            "cookie" if text::is_token(&name) => ApiPlace::Cookie,
            place => {
                let [name, route, place] = [name.as_str(), written.route().as_str(), place].map(text::quoted);
                self.warn(format!("the parameter {name} of {route} is left out: it cannot be sent in {place}"));
                return None;
            }
        };
        let usual = if matches!(place, ApiPlace::Query | ApiPlace::Cookie) { ApiStyle::Form } else { ApiStyle::Simple };
        let (mut style, explode) = if self.is_swagger { collection_format(node, usual) } else { style(node, usual) };
        let mut schema = if node.has("schema") { node.get("schema") } else { node };
        if let Some((media_type, content)) = self.entries(node.get("content")).first() {
            schema = content.get("schema");
            if content::is_json(media_type) {
                style = ApiStyle::Json;
            }
        }
        let (description, schema) = self.described(node, schema);
        // A key is given once, on the resource, where it can be a secret.
        let required = place == ApiPlace::Path || node.flag("required") && !keys.contains(&identity);
        Some(ApiParameter { name, alias: None, place, style, explode, required, description, schema })
    }

    /// The description of `holder`, or else of its schema, and the schema without one.
    pub(crate) fn described(&mut self, holder: Node<'a>, schema: Node<'a>) -> (String, Json) {
        let description = text::description(holder.text("description").or(schema.text("description")));
        self.spend(description.len());
        let mut schema = self.schema(schema);
        if let Some(fields) = schema.as_object_mut() {
            fields.shift_remove("description");
        }
        (description, schema)
    }
}

/// OpenAPI 3's `style` and `explode`.
pub(crate) fn style(node: Node<'_>, usual: ApiStyle) -> (ApiStyle, bool) {
    let style = match (node.text("style"), usual) {
        (Some("label"), ApiStyle::Simple) if node.json["in"] == "path" => ApiStyle::Label,
        (Some("matrix"), ApiStyle::Simple) if node.json["in"] == "path" => ApiStyle::Matrix,
        (Some("spaceDelimited"), ApiStyle::Form) => ApiStyle::SpaceDelimited,
        (Some("pipeDelimited"), ApiStyle::Form) => ApiStyle::PipeDelimited,
        (Some("deepObject"), ApiStyle::Form) => return (ApiStyle::DeepObject, true),
        // Not allowed in a query, but some write it for a list with commas.
        (Some("simple"), _) => return (usual, node.flag("explode")),
        _ => usual,
    };
    (style, node.json["explode"].as_bool().unwrap_or(style == ApiStyle::Form))
}

/// Swagger's `collectionFormat`, as a style and whether it is exploded.
pub(crate) fn collection_format(node: Node<'_>, usual: ApiStyle) -> (ApiStyle, bool) {
    match node.text("collectionFormat") {
        _ if node.json["type"] != "array" => (usual, usual == ApiStyle::Form),
        Some("multi") => (usual, usual == ApiStyle::Form),
        Some("ssv") => (ApiStyle::SpaceDelimited, false),
        Some("tsv") => (ApiStyle::TabDelimited, false),
        Some("pipes") => (ApiStyle::PipeDelimited, false),
        _ => (usual, false),
    }
}

/// The path as it is requested, and the distinct names in its braces.
fn template(written: &str, is_declared: &dyn Fn(&str) -> bool) -> Result<(String, Vec<String>), &'static str> {
    if written.contains(char::is_control) {
        return Err("its path has a control character");
    }
    // A fragment only tells operations of one path apart, and `{?a,b}` only repeats the query's parameters.
    let written = written.split('#').next().unwrap_or_default().trim();
    let written = written.split_once("{?").map_or(written, |(path, _)| path);
    let (path, query) = written.split_once('?').unwrap_or((written, ""));
    let is_kept = |pair: &&str| match pair.split_once('{') {
        Some((_, hole)) => is_declared(hole.trim_end_matches('}')),
        None => !pair.is_empty(),
    };
    let query = query.split('&').filter(is_kept).collect::<Vec<_>>().join("&");
    let whole =
        format!("/{}{}{query}", path.strip_prefix('/').unwrap_or(path), if query.is_empty() { "" } else { "?" });

    let (mut path, mut holes, mut seen) = (String::new(), Vec::new(), HashSet::new());
    for (index, piece) in whole.split('{').enumerate() {
        match piece.split_once('}') {
            None if index == 0 => path.push_str(piece),
            Some((name, after)) if index > 0 && !name.is_empty() && !after.contains('}') => {
                let bare = name.trim_matches(['+', '*']);
                let name = if is_declared(name) || bare.is_empty() { name } else { bare };
                path.extend(["{", name, "}", after]);
                if seen.insert(name) {
                    holes.push(name.to_owned());
                }
            }
            _ => return Err("the braces in its path do not pair up around names"),
        }
    }
    Ok((path, holes))
}

/// Of parameters with one name, the first keeps it and the others add their place, as in `idQuery`.
fn give_aliases(parameters: &mut [ApiParameter], has_body: bool) {
    let mut used: HashSet<String> = parameters.iter().map(|parameter| parameter.name.clone()).collect();
    let mut taken: HashSet<String> = has_body.then(|| "body".to_owned()).into_iter().collect();
    for parameter in parameters.iter_mut().filter(|parameter| !taken.insert(parameter.name.clone())) {
        let mut alias = format!("{}{:?}", parameter.name, parameter.place);
        while !used.insert(alias.clone()) {
            alias.push('_');
        }
        parameter.alias = Some(alias);
    }
}
