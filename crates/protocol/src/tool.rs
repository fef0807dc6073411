//! A parsed view of a tool's definition.

use serde_json::{Value, json};

use crate::limits::MAX_TOOL_DEPTH;

/// What the name of a tool starts with if it stands for a resource template, or for a prompt.
pub(crate) const RESOURCE: &str = "resource:";
pub(crate) const PROMPT: &str = "prompt:";

/// A tool as its server describes it.
#[derive(Clone, Debug, PartialEq)]
pub struct Tool {
    pub name: String,
    pub description: String,
    /// Always an object. A missing or unusable schema is read as `{"type": "object"}`.
    pub input_schema: Value,
    pub output_schema: Option<Value>,
    pub annotations: Annotations,
    /// The whole definition, unknown fields included.
    pub raw: Value,
}

/// What a server claims about a tool. `None` means that it made no claim.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Annotations {
    pub read_only: Option<bool>,
    pub destructive: Option<bool>,
    pub idempotent: Option<bool>,
    pub open_world: Option<bool>,
}

/// Why a definition cannot be used.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum ToolError {
    #[error("its definition is not a JSON object")]
    NotAnObject,
    #[error("it has no name")]
    NoName,
    #[error("its definition is nested deeper than the limit of {limit} levels")]
    TooDeep { limit: usize },
}

impl Tool {
    /// Reads one entry of a tool list. Only a name is required, since that is enough to call the tool.
    pub fn parse(raw: Value) -> Result<Tool, ToolError> {
        if !raw.is_object() {
            return Err(ToolError::NotAnObject);
        }
        let name = raw["name"].as_str().filter(|name| !name.is_empty()).ok_or(ToolError::NoName)?;
        if is_deeper_than(&raw, MAX_TOOL_DEPTH) {
            return Err(ToolError::TooDeep { limit: MAX_TOOL_DEPTH });
        }
        let schema = |key: &str| raw.get(key).filter(|schema| schema.is_object()).cloned();
        let hint = |key: &str| raw["annotations"][key].as_bool();
        Ok(Tool {
            name: name.to_owned(),
            description: raw["description"].as_str().unwrap_or_default().to_owned(),
            input_schema: schema("inputSchema").unwrap_or_else(|| json!({"type": "object"})),
            output_schema: schema("outputSchema"),
            annotations: Annotations {
                read_only: hint("readOnlyHint"),
                destructive: hint("destructiveHint"),
                idempotent: hint("idempotentHint"),
                open_world: hint("openWorldHint"),
            },
            raw,
        })
    }

    /// Whether it is named as one that stands for a prompt.
    pub fn is_prompt(&self) -> bool {
        self.name.starts_with(PROMPT)
    }

    /// Whether it is named as one that stands for a resource or a resource template.
    pub fn is_resource(&self) -> bool {
        self.name.starts_with(RESOURCE)
    }

    pub(crate) fn requires_task(&self) -> bool {
        self.raw["execution"]["taskSupport"] == "required"
    }
}

fn is_deeper_than(value: &Value, levels: usize) -> bool {
    match value {
        Value::Array(items) => levels == 0 || items.iter().any(|item| is_deeper_than(item, levels - 1)),
        Value::Object(fields) => {
            levels == 0 || fields.values().any(|field| is_deeper_than(field, levels - 1))
        }
        _ => false,
    }
}
