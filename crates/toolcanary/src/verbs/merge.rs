//! `merge`: joins the reports of a run's shards.

use crate::cli::FuzzArguments;
use crate::cli::many::MergeArguments;
use crate::exit::{Failure, Status};
use crate::files::folders::current_folder;
use crate::run::reporter::Reporter;
use crate::settings::config::{self, FuzzSettings};
use crate::state;

pub fn run(MergeArguments { reports: files, report }: MergeArguments) -> Result<Status, Failure> {
    let mut settings = FuzzSettings::from(FuzzArguments { report, ..FuzzArguments::default() });
    let mut warnings = config::apply_to_many(&mut settings, &current_folder()?)?;
    let mut reports = Vec::new();
    let mut errors = Vec::new();
    for file in &files {
        match state::reports::read(file) {
            Ok(report) => reports.push((file.display().to_string(), report)),
            Err(failure) => errors.push(failure.message),
        }
    }
    if reports.is_empty() {
        return Err(Failure::bad_input(errors.join("\n")));
    }
    let mut merged = toolcanary_report::merge(reports).map_err(|it| Failure::bad_input(it.to_string()))?;
    merged.errors.append(&mut errors);
    // The shards may have read the same settings.
    warnings.retain(|warning| !merged.warnings.contains(warning));
    merged.warnings.append(&mut warnings);
    let reporter = Reporter::open("fuzz", &settings.flags.report)?;
    reporter.finish(merged, |report, has_findings| Status::of(report, has_findings, false))
}
