use serde::{Deserialize, Serialize};

use crate::{Finding, Severity};

const FORMAT_VERSION: u32 = 1;

#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Report {
    pub format_version: u32,
    /// False when the run was interrupted or cut short.
    pub complete: bool,
    pub target: Target,
    pub findings: Vec<Finding>,
    pub tools: Vec<ToolReport>,
    pub warnings: Vec<String>,
    /// Why the target could not be tested.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub error: Option<String>,
    pub stats: Stats,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Target {
    pub command: Vec<String>,
    pub name: String,
    pub version: String,
    /// The protocol revision that was spoken.
    pub revision: String,
    /// Where it answered, if over HTTP.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub url: Option<String>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[non_exhaustive]
pub struct ToolReport {
    pub name: String,
    pub calls: u64,
    pub succeeded: u64,
    pub probes_sent: u64,
    pub probes_planned: u64,
    /// For a tool that never succeeded, its commonest error.
    pub error: Option<String>,
    pub hint: Option<String>,
}

/// Covers the search alone.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Stats {
    pub calls: u64,
    pub seconds: f64,
    pub seed: u64,
    pub workers: usize,
    /// Slots of the coverage map that were hit.
    pub coverage: usize,
    /// Pairs of tools of which the second succeeded right after the first.
    pub transitions: usize,
    /// Malformed and out-of-order messages, which are not among the calls.
    pub odd_messages: u64,
    pub restarts: u64,
}

impl Report {
    pub fn new(command: Vec<String>) -> Self {
        Self {
            format_version: FORMAT_VERSION,
            complete: true,
            target: Target { command, ..Target::default() },
            findings: Vec::new(),
            tools: Vec::new(),
            warnings: Vec::new(),
            error: None,
            stats: Stats::default(),
        }
    }

    pub fn has_findings_from(&self, level: Severity) -> bool {
        self.findings.iter().any(|finding| finding.severity >= level)
    }

    pub fn tools_reached(&self) -> usize {
        self.tools.iter().filter(|tool| tool.succeeded > 0).count()
    }
}
