//! What the user has already said about findings: the baseline and the suppressions.

use std::path::{Path, PathBuf};
use std::time::SystemTime;

use toolcanary_report::{Baseline, Report, Suppression, suppress};

use crate::cli::ReportArguments;
use crate::exit::Failure;
use crate::files::user_file::{self, problem, shown};
use crate::output;

/// The baseline and the suppressions of one run.
pub struct Triage {
    baseline: Option<Baseline>,
    to_update: Option<PathBuf>,
    suppressions: Vec<Suppression>,
}

impl Triage {
    /// Reads the baseline now, so that a bad one does not cost a whole run.
    pub fn load(arguments: &ReportArguments) -> Result<Self, Failure> {
        let baseline = match &arguments.baseline {
            None if arguments.update_baseline => {
                return Err(Failure::bad_input("--update-baseline needs --baseline FILE"));
            }
            None => None,
            Some(path) if !path.exists() && arguments.update_baseline => None,
            Some(path) if !path.exists() => {
                return Err(problem(path, "there is no such baseline. To start one, add --update-baseline."));
            }
            Some(path) => Some(parse(path, &user_file::text_of(path)?)?),
        };
        let to_update = if arguments.update_baseline { arguments.baseline.clone() } else { None };
        Ok(Self { baseline, to_update, suppressions: arguments.suppressions.clone() })
    }

    /// Marks the findings that are suppressed or accepted, after updating the baseline if that was asked for.
    pub fn apply(&self, report: &mut Report) {
        let now = humantime::format_rfc3339(SystemTime::now()).to_string();
        // A rule about the other verb's check says nothing of this run, and must not be called stale.
        let is_scans = |id: &String| toolcanary_scan::all_checks().any(|check| check.id == id);
        let is_found = |id: &String| report.findings.iter().any(|finding| finding.check == *id);
        let applies = |rule: &&Suppression| {
            rule.check.as_ref().is_none_or(|id| is_scans(id) == (report.verb == "scan") || is_found(id))
        };
        let suppressions: Vec<_> = self.suppressions.iter().filter(applies).cloned().collect();
        suppress(report, &suppressions, now.split('T').next().unwrap_or_default());
        if let Some(path) = &self.to_update {
            if Baseline::can_be_updated_by(report) {
                match update(path, report) {
                    Ok(updated) => {
                        output::tell("wrote", &shown(path));
                        updated.apply(report);
                    }
                    Err(failure) => report.errors.push(failure.message),
                }
                return;
            }
            report.warnings.push("The baseline was not updated, since the target was not tested.".to_owned());
        }
        if let Some(baseline) = &self.baseline {
            baseline.apply(report);
        }
    }
}

fn parse(path: &Path, text: &str) -> Result<Baseline, Failure> {
    Baseline::parse(text).map_err(|error| problem(path, error))
}

/// Updates the baseline as it is now, since another run may have written it during this one.
fn update(path: &Path, report: &Report) -> Result<Baseline, Failure> {
    let mut updated = Baseline::updated(None, report);
    user_file::update(path, |old| {
        let old = old.map(|old| parse(path, &user_file::checked_text(path, old)?)).transpose()?;
        updated = Baseline::updated(old.as_ref(), report);
        Ok(Some(updated.to_text().into_bytes()))
    })?;
    Ok(updated)
}
