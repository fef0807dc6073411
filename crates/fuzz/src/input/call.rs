//! One step of an input: a call of a tool, or a test of the server as a whole.

use serde::{Deserialize, Serialize, Serializer};
use serde_json::Value;

use super::caller::Caller;

const MALFORMED_PREFIX: &str = "protocol:";

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Call {
    #[serde(rename = "tool")]
    pub action: Action,
    pub arguments: Value,
    #[serde(default, skip_serializing_if = "Caller::is_own")]
    pub caller: Caller,
}

/// What a call does. Reports and stored files give it by its [name](Self::name).
#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(from = "String")]
pub(crate) enum Action {
    /// Calls the tool, prompt or resource template that has this name in the catalog.
    Tool(String),
    /// Sends a message that no sound client would. It holds the action's whole name.
    Malformed(String),
    /// Looks at what the server did while it started.
    StartUp,
    /// Lists the tools again, to see whether they have changed.
    ListTools,
    /// Greets an HTTP server as a page of another site would.
    ForeignOrigin,
}

impl Call {
    pub fn new(action: Action, arguments: Value) -> Self {
        Self { action, arguments, caller: Caller::Own }
    }

    /// The tool that it calls, if any.
    pub fn tool(&self) -> Option<&str> {
        match &self.action {
            Action::Tool(name) => Some(name),
            _ => None,
        }
    }

    pub fn name(&self) -> &str {
        self.action.name()
    }

    pub fn to_report(&self) -> toolcanary_report::Call {
        toolcanary_report::Call { tool: self.name().to_owned(), arguments: self.arguments.clone() }
    }
}

impl Action {
    pub fn malformed(message: &str) -> Self {
        Self::Malformed(format!("{MALFORMED_PREFIX}{message}"))
    }

    pub fn name(&self) -> &str {
        match self {
            Self::Tool(name) | Self::Malformed(name) => name,
            Self::StartUp => "server:start-up",
            Self::ListTools => "server:tool-list",
            Self::ForeignOrigin => "server:foreign-origin",
        }
    }
}

impl From<String> for Action {
    fn from(name: String) -> Self {
        match [Self::StartUp, Self::ListTools, Self::ForeignOrigin].into_iter().find(|it| it.name() == name) {
            Some(action) => action,
            None if name.starts_with(MALFORMED_PREFIX) => Self::Malformed(name),
            None => Self::Tool(name),
        }
    }
}

impl Serialize for Action {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(self.name())
    }
}
