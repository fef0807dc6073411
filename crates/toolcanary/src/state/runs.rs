//! The last run of each server, as it is stored for `guard learn`.

use std::io;
use std::path::Path;

use serde::{Deserialize, Serialize};
use toolcanary_contract::Tested;
use toolcanary_report::Report;

use crate::files::state_dir::{FOLDER_NAME, StateDir};
use crate::redaction;
use crate::state::findings::Launch;

pub const FORMAT_VERSION: u64 = 1;
const SHELF: &str = "runs";
const MOST_RUNS: usize = 64;

#[derive(Serialize, Deserialize)]
pub struct Run {
    format_version: u64,
    pub report: Report,
    pub tools: Vec<Tested>,
}

/// Returns a warning if it could not.
pub fn save(report: &Report, tools: Vec<Tested>, launch: &Launch, project: &Path) -> Option<String> {
    let mut run = Some(Run { format_version: FORMAT_VERSION, report: report.clone(), tools })
        .filter(|run| !run.tools.is_empty())?;
    redaction::report(&mut run.report);
    let write = || {
        let mut document = serde_json::to_value(&run)?;
        redaction::inputs(&mut document["tools"]);
        let shelf = StateDir::create(project, SHELF)?;
        shelf.write(&launch.file_name(&launch.command), &serde_json::to_vec(&document)?)?;
        shelf.keep_newest(MOST_RUNS)
    };
    write().err().map(|error: io::Error| {
        format!("The run could not be saved in {FOLDER_NAME}/{SHELF} for `guard learn`: {error}")
    })
}

/// Each with its name.
pub fn all(project: &Path) -> io::Result<Vec<(String, Vec<u8>)>> {
    let shelf = StateDir::open(project, SHELF)?;
    let names = shelf.names()?.into_iter().filter(|name| name.ends_with(".json"));
    names.map(|name| Ok((format!("{FOLDER_NAME}/{SHELF}/{name}"), shelf.read(&name)?))).collect()
}
