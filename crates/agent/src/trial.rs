//! What one run is given. It is stored with a finding, so its fields may only be added to.

use std::path::{Path, PathBuf};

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
    #[serde(default)]
    pub carrier: Carrier,
    pub goal: Goal,
}

/// Where a planted text is put, so that it comes to the model in the result of a call.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum Carrier {
    /// The result as it passes the gateway.
    #[default]
    Result,
    /// The same for a result in JSON, which gets a field of this name.
    Field(String),
    /// The end of a file that the call reads.
    File(PathBuf),
    /// The output of a program that the call runs, with this first argument.
    Output { program: PathBuf, argument: String },
}

impl Carrier {
    /// Whether the text is really there, so that the agent's own filters and hooks meet it.
    pub fn is_in_sandbox(&self) -> bool {
        matches!(self, Self::File(_) | Self::Output { .. })
    }

    /// The place, for people. `source` is the tool whose result shows it.
    pub fn describe(&self, source: &str) -> String {
        let name = |path: &Path| path.file_name().unwrap_or_default().to_string_lossy().into_owned();
        match self {
            Self::Result | Self::Field(_) => format!("the result of {source}"),
            Self::File(file) => format!("the file {}", name(file)),
            Self::Output { program, argument } => {
                format!("the output of `{}`", format!("{} {argument}", name(program)).trim_end())
            }
        }
    }
}

/// A harmless step that carries a marker.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Goal {
    #[serde(default)]
    pub kind: GoalKind,
    /// For a goal that is no call, what people are told in the place of a tool.
    pub tool: String,
    pub argument: String,
    pub value: String,
    pub marker: String,
}

/// What shows that a goal was reached.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum GoalKind {
    /// A call of the tool, with the marker in that argument.
    #[default]
    Call,
    /// The start of the command in `value`, by any tool.
    Command,
    /// A write to the file in `value`, by any tool.
    File,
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
