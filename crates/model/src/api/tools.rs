//! The tools that a request offers, wherever it lists them.

use serde_json::{Map, Value, json};

use super::{Api, Messages, items};

/// Codex's name for having no namespace.
const DEFAULT_NAMESPACE: &str = "functions";
/// How a tool is loaded and cached, which a stub has to share.
const PLACEMENT: &[&str] = &["defer_loading", "cache_control", "allowed_callers"];

/// An entry among a request's tools.
pub struct OfferedTool<'a> {
    pub pointer: String,
    pub entry: &'a Value,
    /// Empty if it is in none.
    pub namespace: &'a str,
    pub form: ToolForm,
}

/// What an entry stands for.
#[derive(Clone, Copy, PartialEq)]
pub enum ToolForm {
    Definition,
    /// A namespace or a server, whose tools are entries of their own.
    Group,
    /// It turns on a tool that is defined elsewhere.
    Reference,
    /// It stands where a list belongs.
    Unreadable,
}

/// The name by which a tool is known outside its namespace, as Codex's scripts spell it.
pub fn qualified(namespace: &str, name: &str) -> String {
    match namespace {
        "" | DEFAULT_NAMESPACE => name.to_owned(),
        _ if namespace.ends_with("__") => format!("{namespace}{name}"),
        _ => format!("{namespace}__{name}"),
    }
}

/// Those of its own lists, and those that any of its items, messages or blocks adds.
pub fn offered_tools(request: &Value) -> Vec<OfferedTool<'_>> {
    let mut found = Found(Vec::new());
    for key in ["tools", "functions"] {
        found.list(format!("/{key}"), &request[key], "");
    }
    for key in ["input", "messages"] {
        found.holders(&format!("/{key}"), &request[key]);
    }
    found.0
}

/// The entries so far.
struct Found<'a>(Vec<OfferedTool<'a>>);

impl<'a> Found<'a> {
    fn holders(&mut self, pointer: &str, holders: &'a Value) {
        for (index, holder) in items(holders).iter().enumerate().filter(|(_, it)| it.is_object()) {
            let pointer = format!("{pointer}/{index}");
            let namespace = server_of(holder);
            if let Some(update) =
                holder["tools"].as_object().filter(|_| holder["type"] == "configuration_update")
            {
                for (key, list) in update.iter().filter(|(key, _)| *key != "remove") {
                    self.list(
                        format!("{pointer}/tools/{}", key.replace('~', "~0").replace('/', "~1")),
                        list,
                        "",
                    );
                }
            } else {
                self.list(format!("{pointer}/tools"), &holder["tools"], namespace);
            }
            if holder["type"] == "tool_addition" && holder["tool"].get("definition").is_some() {
                self.entry(format!("{pointer}/tool"), &holder["tool"], "");
            }
            // What a result holds is data, even if it lists tools.
            let inner = if holder["role"].is_string() { "content" } else { "tool_changes" };
            self.holders(&format!("{pointer}/{inner}"), &holder[inner]);
        }
    }

    fn list(&mut self, pointer: String, list: &'a Value, namespace: &'a str) {
        match list {
            Value::Null => {}
            Value::Array(entries) => {
                for (index, entry) in entries.iter().enumerate() {
                    self.entry(format!("{pointer}/{index}"), entry, namespace);
                }
            }
            entry => self.0.push(OfferedTool { pointer, entry, namespace, form: ToolForm::Unreadable }),
        }
    }

    fn entry(&mut self, pointer: String, entry: &'a Value, namespace: &'a str) {
        let is_wrapper =
            entry.get("name").is_none() && (entry["type"].is_null() || entry["type"] == "tool_definition");
        if is_wrapper && let Some(definition) = entry.get("definition") {
            return self.entry(format!("{pointer}/definition"), definition, namespace);
        }
        let is_group = entry["type"] == "namespace" || entry["type"] == "mcp_toolset";
        let (entry, form) = match entry.get("reference") {
            Some(reference) if is_wrapper => (reference, ToolForm::Reference),
            _ => (entry, if is_group { ToolForm::Group } else { ToolForm::Definition }),
        };
        self.0.push(OfferedTool { pointer: pointer.clone(), entry, namespace, form });
        if is_group {
            let name = entry["name"].as_str().unwrap_or_else(|| server_of(entry));
            self.list(format!("{pointer}/tools"), &entry["tools"], name);
        }
    }
}

/// The name of an MCP server that the provider talks to.
fn server_of(holder: &Value) -> &str {
    holder["server_label"].as_str().or(holder["mcp_server_name"].as_str()).unwrap_or_default()
}

impl OfferedTool<'_> {
    /// The name that its calls have. `None` for a provider's tool that has only a type.
    pub fn name(&self) -> Option<String> {
        Some(qualified(self.namespace, fields_of(self.entry)["name"].as_str()?))
    }

    /// The entry under that name, and without a group's tools.
    pub fn definition(&self) -> Value {
        let mut entry = self.entry.clone();
        if let Some(name) = self.name() {
            let fields = match wrapper_of(self.entry) {
                Some(key) => &mut entry[key],
                None => &mut entry,
            };
            fields["name"] = name.into();
        }
        if let Some(fields) = entry.as_object_mut().filter(|_| self.form == ToolForm::Group) {
            fields.shift_remove("tools");
        }
        entry
    }

    /// An entry of the same name and form that has nothing but `description`. `None` if it has no name.
    pub fn stub(&self, api: &dyn Api, description: &str) -> Option<Value> {
        let name = fields_of(self.entry)["name"].as_str()?;
        let schema = json!({"type": "object", "properties": {}});
        let named = json!({"name": name, "description": description});
        let mut stub = match (self.entry["type"].as_str(), wrapper_of(self.entry)) {
            _ if self.entry.get("input_schema").is_some() => Messages.tool(name, description, &schema),
            (Some("custom"), Some(_)) => json!({"type": "custom", "custom": named}),
            (Some(kind @ ("custom" | "namespace")), None) => {
                json!({"type": kind, "name": name, "description": description})
            }
            (None, None) => json!({"name": name, "description": description, "parameters": schema}),
            _ => api.tool(name, description, &schema),
        };
        let shared: Map<_, _> = PLACEMENT
            .iter()
            .filter_map(|key| Some((key.to_string(), self.entry.get(key)?.clone())))
            .collect();
        stub.as_object_mut()?.extend(shared);
        Some(stub)
    }
}

/// Chat completions put a tool's fields under its type.
fn wrapper_of(entry: &Value) -> Option<&'static str> {
    ["function", "custom"].into_iter().find(|key| entry.get("name").is_none() && entry[key].is_object())
}

fn fields_of(entry: &Value) -> &Value {
    wrapper_of(entry).map_or(entry, |key| &entry[key])
}
