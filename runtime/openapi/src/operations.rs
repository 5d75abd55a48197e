//! A document's operations: their names, routes and servers.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::sync::Arc;

use flow_ir::{Api, ApiOperation};

use crate::files::Node;
use crate::parameters::ApiKeys;
use crate::{Reader, text};

const METHODS: [&str; 9] = ["get", "put", "post", "delete", "options", "head", "patch", "trace", "query"];

/// An operation as it stands in its document.
#[derive(Clone, Copy)]
pub(crate) struct Written<'a> {
    pub method: &'a str,
    pub path: &'a str,
    /// What the operations of its path share.
    pub item: Node<'a>,
    pub node: Node<'a>,
}

impl Written<'_> {
    pub fn route(&self) -> String {
        format!("{} {}", self.method.to_ascii_uppercase(), self.path)
    }

    fn id(&self) -> Option<String> {
        let id = text::scalar(&self.node.json["operationId"])?.trim().to_owned();
        (!id.is_empty() && !id.contains(char::is_control)).then_some(id)
    }
}

impl<'a> Reader<'a> {
    pub(crate) fn api(&mut self) -> Api {
        let server = if self.is_swagger { self.swagger_server() } else { self.server(self.root).unwrap_or_default() };
        let keys = self.api_keys();
        let mut operations = BTreeMap::new();
        for (name, written) in self.named() {
            match self.operation(written, &keys) {
                Ok(mut operation) => {
                    operation.server.take_if(|own| *own == server);
                    operations.insert(name, Arc::new(operation));
                }
                Err(why) => self.warn(format!("{} is left out: {why}", text::quoted(&written.route()))),
            }
        }
        Api { server, operations, schemas: self.shared_schemas() }
    }

    fn written(&mut self) -> Vec<Written<'a>> {
        let mut all = Vec::new();
        for (path, item) in self.entries(self.root.get("paths")) {
            let Some(item) = (!path.starts_with("x-")).then(|| self.follow(item)).flatten() else { continue };
            for (method, node) in self.entries(item) {
                if METHODS.iter().any(|known| known.eq_ignore_ascii_case(method))
                    && let Some(node) = self.follow(node)
                    && self.spend(path.len() + node.text("operationId").map_or(0, str::len))
                {
                    all.push(Written { method, path, item, node });
                }
            }
        }
        all
    }

    /// An id that several operations have names none of them, so that no call reaches one by the document's order.
    fn named(&mut self) -> Vec<(String, Written<'a>)> {
        let all = self.written();
        let routes: HashSet<String> = all.iter().map(Written::route).collect();
        let mut uses: HashMap<String, usize> = HashMap::new();
        for id in all.iter().filter_map(Written::id) {
            *uses.entry(id).or_default() += 1;
        }
        let name = |written: Written<'a>| match written.id() {
            Some(id) if uses[&id] > 1 => {
                let id = text::quoted(&id);
                self.warn(format!("several operations have the id {id}, so each is named by its method and path"));
                (written.route(), written)
            }
            Some(id) if !routes.contains(&id) => (id, written),
            _ => (written.route(), written),
        };
        all.into_iter().map(name).collect()
    }

    fn operation(&mut self, written: Written<'a>, keys: &ApiKeys) -> Result<ApiOperation, &'static str> {
        let node = written.node;
        if !node.json.is_object() {
            return Err("it is not an object");
        }
        let declared = self.declared(written);
        let body = if self.is_swagger { self.swagger_body(node, &declared) } else { self.body(node) };
        let (path, parameters) = self.parameters(written, &declared, keys, body.is_some())?;
        let [summary, details] = ["summary", "description"].map(|key| text::description(node.text(key)));
        let description = match details.starts_with(summary.trim_end_matches('.')) {
            true if !details.is_empty() => details,
            _ => format!("{summary}\n\n{details}").trim().to_owned(),
        };
        self.spend(description.len());
        let method = written.method.to_ascii_uppercase();
        Ok(ApiOperation {
            result: if method == "HEAD" { None } else { self.result(node) },
            method,
            path,
            server: self.server(node).or_else(|| self.server(written.item)),
            description,
            deprecated: node.flag("deprecated"),
            parameters,
            body,
        })
    }

    /// The first of its `servers`, with the default of each variable.
    fn server(&mut self, holder: Node<'a>) -> Option<String> {
        let server = holder.at(holder.json["servers"].get(0)?);
        let mut rest = server.text("url")?.trim();
        let mut url = String::new();
        self.spend(rest.len());
        while let Some((before, after)) = rest.split_once('{')
            && let Some((name, after)) = after.split_once('}')
        {
            let variable = &server.json["variables"][name];
            let value = text::scalar(&variable["default"]).or_else(|| text::scalar(&variable["enum"][0]));
            let value = value.unwrap_or_else(|| format!("{{{name}}}"));
            if !self.spend(value.len()) {
                return None;
            }
            url.extend([before, &value]);
            rest = after;
        }
        url.push_str(rest);
        if url.starts_with("//") {
            url = format!("{}:{url}", self.default_scheme());
        }
        Some(url.trim_end_matches('/').to_owned())
    }

    fn swagger_server(&self) -> String {
        let base = self.root.text("basePath").unwrap_or_default().trim_matches('/');
        let has =
            |scheme: &str| self.root.json["schemes"].as_array().is_some_and(|all| all.iter().any(|it| it == scheme));
        let scheme = ["https", "http"].into_iter().find(|scheme| has(scheme)).unwrap_or(self.default_scheme());
        let origin = match self.root.text("host").unwrap_or_default().trim_end_matches('/') {
            host if host.is_empty() || host.contains("://") => host.to_owned(),
            host => format!("{scheme}://{host}"),
        };
        if base.is_empty() { origin } else { format!("{origin}/{base}") }
    }

    fn default_scheme(&self) -> &'static str {
        if self.root.file.url.scheme() == "http" { "http" } else { "https" }
    }
}
