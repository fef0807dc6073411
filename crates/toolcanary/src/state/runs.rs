//! The last run of each server, as it is stored for `guard learn`.

use std::io;
use std::path::Path;

use serde::{Deserialize, Serialize};
use toolcanary_contract::TestedTool;
use toolcanary_report::Report;

use crate::files::state_dir::{FOLDER_NAME, StateDir};
use crate::redaction;
use crate::state::launch::Launch;

pub const FORMAT_VERSION: u64 = 1;
const SUBFOLDER: &str = "runs";
const MAX_RUNS: usize = 64;

/// A file in `.toolcanary/runs/`: the report of a search, and what it learnt of each tool.
#[derive(Serialize, Deserialize)]
pub struct Run {
    format_version: u64,
    pub report: Report,
    pub tools: Vec<TestedTool>,
}

/// Saves a run that tested any tool. Returns a warning if it could not.
pub fn save(report: &Report, tools: Vec<TestedTool>, launch: &Launch, project: &Path) -> Option<String> {
    if tools.is_empty() {
        return None;
    }
    let mut run = Run { format_version: FORMAT_VERSION, report: report.clone(), tools };
    redaction::report(&mut run.report);
    let write = || {
        let mut document = serde_json::to_value(&run)?;
        redaction::inputs(&mut document["tools"]);
        let dir = StateDir::create(project, SUBFOLDER)?;
        dir.write(&launch.file_name(&launch.command), &serde_json::to_vec(&document)?)?;
        dir.keep_newest(MAX_RUNS)
    };
    write().err().map(|error: io::Error| {
        format!("The run could not be saved in {FOLDER_NAME}/{SUBFOLDER} for `guard learn`: {error}")
    })
}

/// The path and the content of each saved run.
pub fn all(project: &Path) -> io::Result<Vec<(String, Vec<u8>)>> {
    let dir = StateDir::open(project, SUBFOLDER)?;
    let names = dir.names()?.into_iter().filter(|name| name.ends_with(".json"));
    names.map(|name| Ok((format!("{FOLDER_NAME}/{SUBFOLDER}/{name}"), dir.read(&name)?))).collect()
}
