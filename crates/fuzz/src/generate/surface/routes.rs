//! One route of an HTTP server, as a tool.

use std::collections::BTreeSet;

use regex::Captures;
use serde_json::{Map, Value, json};
use toolcanary_protocol::Tool;
use toolcanary_text::pattern;
use url::form_urlencoded;

/// The argument that says how the body is written.
const ENCODING: &str = "$encoding";
const MAX_FIELDS: usize = 16;

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct HttpRoute {
    pub method: String,
    /// With each parameter in braces.
    pub path: String,
    /// What it may read from the query or the body.
    pub fields: BTreeSet<String>,
}

impl HttpRoute {
    /// `path` is as any web framework writes it. `None` if it is a pattern.
    pub fn new(method: &str, path: &str, fields: impl IntoIterator<Item = String>) -> Option<Self> {
        let parameter = pattern!(r"[:*](\w+)(?:\([^)]*\))?\??|<(?:\w+:)?(\w+)>|\{\*?(\w+)[^}]*\}");
        let path = parameter.replace_all(path, "{$1$2$3}").into_owned();
        let fields = fields.into_iter().filter(|name| pattern!(r"^[A-Za-z][\w.-]{0,39}$").is_match(name));
        let route = Self { method: method.to_uppercase(), path, fields: fields.take(MAX_FIELDS).collect() };
        pattern!(r"^/[\w./{}~@-]{0,200}$").is_match(&route.path).then_some(route)
    }

    fn has_a_body(&self) -> bool {
        !["GET", "DELETE"].contains(&self.method.as_str())
    }

    pub fn as_tool(&self) -> Option<Tool> {
        let in_path: Vec<&str> =
            parameters().captures_iter(&self.path).map(|it| it.extract::<1>().1[0]).collect();
        let names = in_path.iter().copied().chain(self.fields.iter().map(String::as_str));
        let mut properties: Map<String, Value> =
            names.map(|name| (name.to_owned(), json!({"type": "string"}))).collect();
        if self.has_a_body() {
            properties.insert(ENCODING.to_owned(), json!({"enum": ["json", "form"], "default": "json"}));
        }
        let schema = json!({"type": "object", "properties": properties, "required": in_path, "additionalProperties": false});
        Tool::parse(json!({"name": format!("route:{} {}", self.method, self.path), "inputSchema": schema}))
            .ok()
    }

    /// The path with its query, the body's type, and the body. A field goes in both, since either may be read.
    pub fn request(&self, arguments: &Value) -> (String, &'static str, String) {
        let encoded = |found: &Captures| {
            let text = arguments[&found[1]].as_str().unwrap_or("1");
            form_urlencoded::byte_serialize(text.as_bytes()).collect::<String>().replace('+', "%20")
        };
        let path = parameters().replace_all(&self.path, encoded);
        let given = || self.fields.iter().filter_map(|name| Some((name, arguments[name].as_str()?)));
        let form = form_urlencoded::Serializer::new(String::new()).extend_pairs(given()).finish();
        let target = if form.is_empty() { path.into_owned() } else { format!("{path}?{form}") };
        match arguments[ENCODING].as_str() {
            _ if !self.has_a_body() => (target, "text/plain", String::new()),
            Some("form") => (target, "application/x-www-form-urlencoded", form),
            _ => (target, "application/json", Value::from_iter(given()).to_string()),
        }
    }
}

fn parameters() -> &'static regex::Regex {
    pattern!(r"\{(\w+)\}")
}
