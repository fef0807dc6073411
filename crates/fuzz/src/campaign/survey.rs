//! Learns each tool's contract from its definition and from benign calls.

use std::sync::Arc;

use toolcanary_contract::ToolContract;
use toolcanary_sandbox::SandboxSpec;

use super::fuzz::Campaign;
use super::options::Options;
use crate::checks::CHECKS;
use crate::error::Error;
use crate::search::{SearchOptions, ToolState};

/// What benign calls have shown of one tool.
pub struct Surveyed {
    pub tool: String,
    pub contract: ToolContract,
    /// The checks that its capabilities leave nothing to find for.
    pub skipped: Vec<&'static str>,
    pub was_reached: bool,
}

pub fn survey(sandbox_spec: &Arc<SandboxSpec>, options: &Options) -> Result<Vec<Surveyed>, Error> {
    let launcher = options.launcher(sandbox_spec);
    let time = options.time.or(Some(Options::BENIGN_TIME));
    let search = SearchOptions { is_survey: true, time, stops_when_done: false, ..options.for_search() };
    let searched = Campaign::new(options, &launcher, &|_| {}).search(&search)?;
    if launcher.control.is_interrupted() {
        return Err(Error::Stopped);
    }
    Ok(searched.into_iter().flat_map(|it| it.targets.tools).map(surveyed).collect())
}

fn surveyed(tool: ToolState) -> Surveyed {
    let excused = CHECKS.iter().filter(|check| check.is_excused(&tool.spec.contract));
    Surveyed {
        skipped: excused.map(|check| check.info.id).collect(),
        was_reached: tool.has_succeeded() && tool.is_reached(),
        tool: tool.spec.tool.name,
        contract: tool.spec.contract,
    }
}
