//! JSON-RPC messages, told apart from other JSON that servers print.

use serde_json::{Value, json};

pub(crate) const PARSE_ERROR: i64 = -32700;
pub(crate) const METHOD_NOT_FOUND: i64 = -32601;
const INTERNAL_ERROR: i64 = -32603;

pub(crate) const INITIALIZED: &str = "notifications/initialized";

/// The key in `_meta` under which a request names its revision.
pub(crate) const VERSION_KEY: &str = "io.modelcontextprotocol/protocolVersion";

/// One JSON-RPC message. A missing `id` or `params` is null.
#[derive(Clone, Debug, PartialEq)]
pub enum Message {
    Request {
        id: Value,
        method: String,
        params: Value,
    },
    Notification {
        method: String,
        params: Value,
    },
    /// `outcome` holds the `result` or the whole `error` member.
    Response {
        id: Value,
        outcome: Result<Value, Value>,
    },
}

impl Message {
    /// Reads a message, or gives `None` for other JSON, such as a structured log line.
    pub fn from_json(value: Value) -> Option<Message> {
        let Value::Object(mut fields) = value else { return None };
        let is_bare_response = fields.contains_key("id")
            && fields.keys().all(|key| matches!(key.as_str(), "id" | "result" | "error"));
        if !fields.contains_key("jsonrpc") && !is_bare_response {
            return None;
        }
        let mut take = |key| fields.get_mut(key).map(Value::take);
        let id = take("id").unwrap_or_default();
        let outcome = match (take("error"), take("result")) {
            (Some(error), _) if !error.is_null() => Err(error),
            (_, Some(result)) => Ok(result),
            _ => {
                let Some(Value::String(method)) = take("method") else { return None };
                let params = take("params").unwrap_or_default();
                return Some(match id {
                    Value::Null => Message::Notification { method, params },
                    id => Message::Request { id, method, params },
                });
            }
        };
        Some(Message::Response { id, outcome })
    }

    pub(crate) fn to_json(&self) -> Value {
        match self {
            Message::Request { id, method, params } => {
                json!({"jsonrpc": "2.0", "id": id, "method": method, "params": params})
            }
            Message::Notification { method, params } => {
                json!({"jsonrpc": "2.0", "method": method, "params": params})
            }
            Message::Response { id, outcome: Ok(result) } => {
                json!({"jsonrpc": "2.0", "id": id, "result": result})
            }
            Message::Response { id, outcome: Err(error) } => {
                json!({"jsonrpc": "2.0", "id": id, "error": error})
            }
        }
    }
}

/// The error with which a server answered a request.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{message} (code {code})")]
pub struct RpcError {
    pub code: i64,
    pub message: String,
}

impl RpcError {
    /// Reads an `error` member of any shape.
    pub(crate) fn from_json(error: &Value) -> RpcError {
        let message = error["message"].as_str().or(error.as_str());
        RpcError {
            code: integer(&error["code"]).unwrap_or(INTERNAL_ERROR),
            message: message.map_or_else(|| error.to_string(), str::to_owned),
        }
    }
}

/// An integer, also when it comes as a string or as `7.0`.
pub(crate) fn integer(value: &Value) -> Option<i64> {
    match value {
        Value::String(text) => text.parse().ok(),
        _ => value.as_i64().or_else(|| value.as_f64().filter(|n| n.fract() == 0.0).map(|n| n as i64)),
    }
}
