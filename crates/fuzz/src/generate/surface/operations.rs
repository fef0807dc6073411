//! Reads a dispatcher's operations out of other tools' replies, and makes a tool of each.
//!
//! A *dispatcher* takes the name of an operation, and an object whose fields its schema does not give.

use std::collections::{BTreeMap, VecDeque};

use serde_json::{Map, Value, json};
use toolcanary_contract::schema::Schema;
use toolcanary_contract::{Role, ToolContract};
use toolcanary_protocol::Tool;
use toolcanary_text::pattern;

/// Bounds on the calls that finding the operations takes.
const MAX_LISTING_TOOLS: usize = 12;
const MAX_PAGES: usize = 160;
const MAX_NAMES: usize = 800;
/// Each operation gets a tool's first round, so only this many are tested.
pub(crate) const MAX_OPERATIONS: usize = 64;

/// Calls a tool, and gives its reply if that is JSON.
pub(crate) type Ask<'a> = &'a mut dyn FnMut(&str, Value) -> Option<Value>;

pub(crate) struct Dispatcher<'a> {
    pub tool: &'a Tool,
    /// The argument that names the operation, and the one that holds its parameters.
    selector: &'a str,
    parameters: &'a str,
}

impl<'a> Dispatcher<'a> {
    pub fn of(tool: &'a Tool) -> Option<Self> {
        let properties = tool.input_schema["properties"].as_object()?;
        let is_open = |schema: &Value| {
            let mut branches = [schema].into_iter().chain(schema["anyOf"].as_array().into_iter().flatten());
            branches
                .any(|it| it["type"] == "object" && it["properties"].as_object().is_none_or(Map::is_empty))
        };
        let (parameters, _) = properties.iter().find(|(_, schema)| is_open(schema))?;
        match required(tool).into_iter().filter(|name| name != parameters).collect::<Vec<_>>()[..] {
            [selector] if properties.get(selector)?["type"] == "string" => {
                Some(Self { tool, selector, parameters })
            }
            _ => None,
        }
    }

    /// Whether it only looks at the operations that `other` carries out.
    pub fn is_a_dry_run_of(&self, other: &Self) -> bool {
        let only_reads = |it: &Self| it.tool.annotations.read_only == Some(true);
        self.selector == other.selector && only_reads(self) && !only_reads(other)
    }

    /// A tool for each operation that the server's other `tools` describe.
    pub fn operations(&self, tools: &[Tool], ask: Ask) -> Vec<Tool> {
        let others: Vec<&Tool> =
            tools.iter().filter(|it| Dispatcher::of(it).is_none() && !it.is_prompt()).collect();
        let mut entries = self.listed(&others, ask);
        // Where some are named just as the dispatcher wants them, the others are lists of something else.
        if entries.values().any(|entry| entry[self.selector].is_string()) {
            entries.retain(|_, entry| entry[self.selector].is_string());
        }
        let choices =
            self.tool.input_schema["properties"][self.selector]["enum"].as_array().into_iter().flatten();
        for name in choices.filter_map(Value::as_str) {
            entries.entry(name.to_owned()).or_default();
        }
        let describers: Vec<_> = others.iter().filter(|it| required(it) == [self.selector]).take(2).collect();
        let operation = |(name, entry): (String, Value)| {
            let described = || {
                describers
                    .iter()
                    .find_map(|it| self.as_tool(&name, &ask(&it.name, json!({self.selector: name}))?))
            };
            self.as_tool(&name, &entry).or_else(described)
        };
        entries.into_iter().take(MAX_NAMES).filter_map(operation).collect()
    }

    /// What the tools that need no argument list, by its name. A value under the name of such a tool's own argument,
    /// such as a category, leads to a further page.
    fn listed(&self, tools: &[&Tool], ask: Ask) -> BTreeMap<String, Value> {
        let listings = tools.iter().filter(|it| required(it).is_empty()).take(MAX_LISTING_TOOLS);
        let mut pages: Vec<(&Tool, Value)> = listings.map(|tool| (*tool, json!({}))).collect();
        let (mut entries, mut next) = (BTreeMap::new(), 0);
        while let Some((tool, arguments)) = pages.get(next).cloned() {
            next += 1;
            let reply = ask(&tool.name, arguments).unwrap_or_default();
            for (key, item) in items_in(&reply) {
                let names = [&item[self.selector], &item["id"], &item["name"], item];
                let name = names.into_iter().find_map(Value::as_str).or(key);
                entries.extend(name.map(|name| (name.to_owned(), item.clone())));
                for argument in tool.input_schema["properties"].as_object().into_iter().flat_map(Map::keys) {
                    let page = (tool, json!({argument: item[argument]}));
                    if item[argument].is_string() && pages.len() < MAX_PAGES && !pages.contains(&page) {
                        pages.push(page);
                    }
                }
            }
        }
        entries
    }

    fn as_tool(&self, name: &str, entry: &Value) -> Option<Tool> {
        let is_named_so =
            |key: &str| pattern!(r"(?i)param|arg|schema|input").is_match(key) && !key.contains("out");
        let fields = entry.as_object()?.iter().filter(|(key, _)| is_named_so(key));
        let parameters = fields
            .map(|(_, value)| value)
            .chain(entry.get("properties").map(|_| entry))
            .find_map(as_schema)?;
        let properties = json!({self.selector: {"const": name}, self.parameters: parameters});
        let schema =
            json!({"type": "object", "properties": properties, "required": [self.selector, self.parameters]});
        let name = format!("{}[{name}]", self.tool.name);
        Tool::parse(json!({"name": name, "description": entry["description"], "inputSchema": schema})).ok()
    }
}

fn required(tool: &Tool) -> Vec<&str> {
    tool.input_schema["required"].as_array().into_iter().flatten().filter_map(Value::as_str).collect()
}

/// The items of the lists near the top of a reply, and the records of its maps with their keys.
fn items_in(reply: &Value) -> Vec<(Option<&str>, &Value)> {
    let mut items = Vec::new();
    for part in [reply].into_iter().chain(reply.as_object().into_iter().flat_map(Map::values)) {
        match part {
            Value::Array(list) => items.extend(list.iter().map(|item| (None, item))),
            Value::Object(map) if map.values().all(Value::is_object) => {
                items.extend(map.iter().map(|(key, item)| (Some(key.as_str()), item)));
            }
            _ => {}
        }
    }
    items
}

/// From a JSON Schema, a map of parameters by name, or a list of them.
fn as_schema(description: &Value) -> Option<Value> {
    if description["properties"].is_object() {
        return Some(description.clone());
    }
    let parameters: Vec<(&str, &Value)> = match description {
        Value::Object(map) => map.iter().map(|(name, it)| (name.as_str(), it)).collect(),
        Value::Array(list) => {
            list.iter().filter_map(|it| Some((it["name"].as_str().or(it.as_str())?, it))).collect()
        }
        _ => return None,
    };
    let (mut properties, mut required) = (Map::new(), Vec::new());
    for (name, parameter) in parameters {
        let kind = match parameter["type"].as_str().or(parameter.as_str()).unwrap_or_default() {
            "number" | "float" | "integer" | "int" => "integer",
            "boolean" | "bool" => "boolean",
            "array" | "list" => "array",
            "object" | "dict" => "object",
            _ => "string",
        };
        let mut property = json!({"type": kind});
        for key in ["description", "default", "enum"].into_iter().filter(|key| !parameter[key].is_null()) {
            property[key] = parameter[key].clone();
        }
        properties.insert(name.to_owned(), property);
        if parameter["required"] == true || parameter.is_string() {
            required.push(name);
        }
    }
    (!properties.is_empty())
        .then(|| json!({"type": "object", "properties": properties, "required": required}))
}

/// The operations that are most worth testing. Those with a URL, a path, a command and so on take turns, and among
/// them the families that the first words of their names make.
pub(crate) fn most_promising(operations: Vec<Tool>) -> Vec<Tool> {
    const SINKS: [Role; 7] =
        [Role::Url, Role::File, Role::Folder, Role::Command, Role::Sql, Role::Code, Role::Template];
    let mut groups: BTreeMap<(usize, String), VecDeque<Tool>> = BTreeMap::new();
    for tool in operations {
        let Ok(schema) = Schema::compile(&tool.input_schema) else { continue };
        let contract = ToolContract::infer(&tool, &schema, None);
        let needs = |role: &Role| {
            schema.arguments().iter().any(|it| it.required && contract.role(&it.position) == *role)
        };
        let family =
            pattern!(r"\[([[:alnum:]]*)").captures(&tool.name).map(|it| it[1].to_owned()).unwrap_or_default();
        groups
            .entry((SINKS.iter().position(needs).unwrap_or(SINKS.len()), family))
            .or_default()
            .push_back(tool);
    }
    let mut ranked = Vec::new();
    for ((sink, _), group) in groups {
        ranked.extend(
            group.into_iter().enumerate().map(|(turn, tool)| ((sink == SINKS.len(), turn, sink), tool)),
        );
    }
    ranked.sort_by_key(|(rank, _)| *rank);
    ranked.into_iter().map(|(_, tool)| tool).take(MAX_OPERATIONS).collect()
}
