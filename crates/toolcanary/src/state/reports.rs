//! Reads back a report that a run wrote with `--format json`.

use std::path::Path;

use serde_json::Value;
use toolcanary_report::Report;

use super::runs::Run;
use crate::exit::Failure;
use crate::files::user_file::{checked_text, logged, problem};
use crate::output::tell;

/// The verbs that a report names. Each format chooses its summary by them.
const VERBS: [&str; 6] = ["fuzz", "scan", "replay", "audit", "agent", "skills"];

/// Reads a report of any verb and of any size, or the one inside a saved run.
pub fn read(file: &Path) -> Result<Report, Failure> {
    let text = checked_text(file, &logged(file, std::fs::read(file))?)?;
    if text.trim().is_empty() {
        return Err(problem(file, "it is empty, as the report of a run that was killed is"));
    }
    let unfit = |error| problem(file, format!("it is not a report in --format json: {error}"));
    let document: Value = serde_json::from_str(&text).map_err(unfit)?;
    if document["format_version"].as_u64() > Some(Report::FORMAT_VERSION.into()) {
        return Err(problem(file, "it needs a later toolcanary"));
    }
    if document["finding"].is_object() {
        return Err(problem(file, "it is one saved finding, which `toolcanary replay` takes, and no report"));
    }
    if document["report"].is_object() {
        let Run { report, .. } = serde_json::from_str(&text).map_err(unfit)?;
        tell("note", "a saved run holds the search alone, without the baseline or the verdict on its reach");
        return Ok(Report { verb: "fuzz".to_owned(), ..report });
    }
    // Unlike the value, the text gives an error its line.
    let report: Report = serde_json::from_str(&text).map_err(unfit)?;
    if !VERBS.contains(&report.verb.as_str()) {
        let warning = format!("its verb {:?} is not known, so a part of it may not be shown", report.verb);
        tell("warning", &warning);
    }
    Ok(report)
}
