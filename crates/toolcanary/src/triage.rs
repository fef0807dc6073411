//! What the user has already said about findings: the baseline and the suppressions.

use std::path::PathBuf;
use std::time::SystemTime;

use toolcanary_report::{Baseline, Report, Suppression, suppress};

use crate::cli::ReportArguments;
use crate::exit::Failure;
use crate::output;
use crate::user_file::{self, problem};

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
            Some(path) => {
                Some(Baseline::parse(&user_file::text_of(path)?).map_err(|error| problem(path, error))?)
            }
        };
        let to_update = arguments.baseline.clone().filter(|_| arguments.update_baseline);
        Ok(Self { baseline, to_update, suppressions: arguments.suppressions.clone() })
    }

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
        let Some(path) = &self.to_update else {
            return self.baseline.iter().for_each(|baseline| baseline.apply(report));
        };
        let updated = Baseline::updated(self.baseline.as_ref(), report);
        match user_file::replace(path, updated.to_text()) {
            Ok(()) => {
                output::tell("wrote", &path.display().to_string());
                updated.apply(report);
            }
            Err(error) => report.errors.push(problem(path, error).message),
        }
    }
}
