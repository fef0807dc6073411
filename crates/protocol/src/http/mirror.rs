//! The `Mcp-*` headers that repeat parts of a request's body, from 2026-07-28 on.

use std::collections::HashMap;

use serde_json::Value;
use toolcanary_http::headers::{Headers, MAX_HEADERS, is_token};

use crate::reader::exact;
use crate::tool::Tool;

const KEYWORD: &str = "x-mcp-header";
/// Without a limit, long keys above many properties would take quadratic time.
const MAX_POINTER_BYTES: usize = 1024;

/// An argument that its schema wants repeated as `Mcp-Param-NAME`.
struct Mirrored {
    pointer: String,
    name: String,
}

/// The mirrored arguments of each tool that has any.
#[derive(Default)]
pub(super) struct Mirrors(HashMap<String, Vec<Mirrored>>);

impl Mirrors {
    pub(super) fn learn(&mut self, tool: &Tool) -> Result<(), &'static str> {
        self.0.remove(&tool.name);
        let mut found = Vec::new();
        collect(&tool.input_schema, Some(""), &mut found)?;
        if !found.is_empty() {
            self.0.insert(tool.name.clone(), found);
        }
        Ok(())
    }

    pub(super) fn headers(&self, message: &Value) -> Headers {
        let Some(method) = message["method"].as_str() else { return Vec::new() };
        let params = &message["params"];
        let mut headers = vec![("Mcp-Method".to_owned(), encode(method))];
        let name = match method {
            "tools/call" | "prompts/get" => params["name"].as_str(),
            "resources/read" => params["uri"].as_str(),
            "tasks/get" | "tasks/update" | "tasks/cancel" => params["taskId"].as_str(),
            _ => None,
        };
        headers.extend(name.map(|name| ("Mcp-Name".to_owned(), encode(name))));
        let ("tools/call", Some(tool)) = (method, name) else { return headers };
        for argument in self.0.get(tool).into_iter().flatten() {
            let value = match params["arguments"].pointer(&argument.pointer) {
                Some(value @ Value::String(text)) => encode(exact::wrapped(value).unwrap_or(text)),
                Some(scalar @ (Value::Bool(_) | Value::Number(_))) => scalar.to_string(),
                _ => continue,
            };
            headers.push((format!("Mcp-Param-{}", argument.name), value));
        }
        headers
    }
}

/// The headers that repeat parts of the message. `tool` is the definition of the tool that it calls.
pub fn mirrored_headers(message: &Value, tool: Option<&Tool>) -> Headers {
    let mut mirrors = Mirrors::default();
    if let Some(tool) = tool {
        // A tool with an invalid mark has no argument repeated.
        let _ = mirrors.learn(tool);
    }
    mirrors.headers(message)
}

/// `pointer` is where the schema applies in the arguments, while `properties` alone lead to it.
fn collect(schema: &Value, pointer: Option<&str>, found: &mut Vec<Mirrored>) -> Result<(), &'static str> {
    if let Some(name) = schema.get(KEYWORD) {
        found.push(mirrored(schema, name, pointer, found)?);
    }
    for (keyword, value) in schema.as_object().into_iter().flatten() {
        match (keyword.as_str(), value) {
            ("default" | "examples" | "const" | "enum", _) => {}
            ("properties", Value::Object(properties)) => {
                for (key, property) in properties {
                    let step = |pointer| format!("{pointer}/{}", key.replace('~', "~0").replace('/', "~1"));
                    let pointer = pointer.filter(|it| it.len() + key.len() <= MAX_POINTER_BYTES).map(step);
                    collect(property, pointer.as_deref(), found)?;
                }
            }
            ("patternProperties" | "dependentSchemas" | "$defs" | "definitions", Value::Object(named)) => {
                for schema in named.values() {
                    collect(schema, None, found)?;
                }
            }
            (_, Value::Array(list)) => {
                for schema in list {
                    collect(schema, None, found)?;
                }
            }
            _ => collect(value, None, found)?,
        }
    }
    Ok(())
}

fn mirrored(
    schema: &Value,
    name: &Value,
    pointer: Option<&str>,
    others: &[Mirrored],
) -> Result<Mirrored, &'static str> {
    let pointer =
        pointer.filter(|it| !it.is_empty()).ok_or("an `x-mcp-header` is not on a plain property")?;
    let name = name.as_str().filter(|it| is_token(it)).ok_or("an `x-mcp-header` is not a header's name")?;
    if !matches!(schema["type"].as_str(), Some("string" | "integer" | "boolean")) {
        return Err("an `x-mcp-header` is on something other than a string, an integer or a boolean");
    }
    if others.iter().any(|other| other.name.eq_ignore_ascii_case(name)) {
        return Err("two properties have the same `x-mcp-header`");
    }
    if others.len() >= MAX_HEADERS {
        return Err("more properties have an `x-mcp-header` than a request can carry");
    }
    Ok(Mirrored { pointer: pointer.to_owned(), name: name.to_owned() })
}

/// `text` itself if a header carries it unchanged, else in the specification's Base64 form.
pub(super) fn encode(text: &str) -> String {
    let is_plain = text.bytes().all(|byte| matches!(byte, b' '..=b'~'))
        && text.trim() == text
        && !(text.starts_with("=?base64?") && text.ends_with("?="));
    if is_plain {
        text.to_owned()
    } else {
        format!("=?base64?{}?=", data_encoding::BASE64.encode(text.as_bytes()))
    }
}
