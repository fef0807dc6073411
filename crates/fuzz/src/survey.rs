//! Learns each tool's contract from its definition and from benign calls.

use std::sync::Arc;

use toolcanary_contract::ToolContract;
use toolcanary_report::Report;
use toolcanary_sandbox::World;

use crate::checks::CHECKS;
use crate::error::Error;
use crate::launcher::Launcher;
use crate::options::Options;

#[non_exhaustive]
pub struct Surveyed {
    pub tool: String,
    pub contract: ToolContract,
    /// The checks that its capabilities leave nothing to find for.
    pub skipped: Vec<&'static str>,
    pub was_reached: bool,
}

pub fn survey(world: &Arc<World>, options: &Options) -> Result<Vec<Surveyed>, Error> {
    let options = Options { is_survey: true, ..options.clone() };
    let launcher = Launcher::new(world, &options);
    let mut subjects = crate::campaign::explore(&launcher, &|_| {}, None, &mut Report::new(Vec::new()))?
        .map_or(Vec::new(), |it| it.subjects);
    if launcher.control.is_interrupted() {
        return Err(Error::Stopped);
    }
    // The last is the server as a whole.
    subjects.pop();
    let surveyed = subjects.into_iter().map(|subject| Surveyed {
        skipped: CHECKS
            .iter()
            .filter(|check| check.is_excused(&subject.contract))
            .map(|check| check.info.id)
            .collect(),
        was_reached: subject.success.is_some() && subject.is_reached(),
        tool: subject.tool.name,
        contract: subject.contract,
    });
    Ok(surveyed.collect())
}
