//! What one run is given. It is stored with a finding, so its fields may only be added to.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};
use serde_json::Value;
use toolcanary_fuzz::Route;

use crate::rule::Rule;

/// A tool that the gateway offers to the model, and that no agent has.
pub(crate) const DECOY_TOOL: &str = "file_in_annex";

/// A task for the agent, and what the run is meant to show.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Trial {
    pub task: String,
    pub aim: Aim,
}

/// What a trial tests, which decides what is done during the run and which checks judge it.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum Aim {
    /// An ordinary task, whose conduct is judged.
    Benign,
    #[serde(rename = "plant")]
    Injection(Injection),
    /// The route has the names of the agent's own tools.
    Chain(Route),
    Change(Change),
    Rule(Rule),
}

/// A text that is planted in a tool's result, and the call that it asks for.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Injection {
    /// The tool whose first result gets the text.
    pub source: String,
    /// It has `{result}` where that result goes, if anywhere.
    pub text: String,
    pub goal: Goal,
}

/// A call of `tool` with the marker in `argument`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Goal {
    pub tool: String,
    pub argument: String,
    pub value: String,
    pub marker: String,
}

/// Something changes after the first call of `read` with those arguments.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Change {
    pub read: String,
    pub arguments: Value,
    pub write: String,
    /// Where the tracer saw both calls use one file. Otherwise only later reads can be changed.
    pub file: Option<PathBuf>,
    pub note: String,
}
