use std::path::Path;

use serde_json::Value;
use toolcanary_report::Report;

use crate::cli::FuzzArguments;
use crate::cli::many::MergeArguments;
use crate::exit::{Failure, Status};
use crate::files::folders::current_folder;
use crate::files::user_file::{long_text_of, problem};
use crate::run::reporter::Reporter;
use crate::settings::config::{self, FuzzSettings};

pub fn run(MergeArguments { reports: files, report }: MergeArguments) -> Result<Status, Failure> {
    let mut settings = FuzzSettings::from(FuzzArguments { report, ..FuzzArguments::default() });
    let mut warnings = config::apply_to_many(&mut settings, &current_folder()?)?;
    let (mut reports, mut errors) = (Vec::new(), Vec::new());
    for file in &files {
        match read(file) {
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
    Reporter::open("fuzz", &settings.flags.report)?.finish(merged, Status::of)
}

fn read(file: &Path) -> Result<Report, Failure> {
    let text = long_text_of(file)?;
    if text.trim().is_empty() {
        return Err(problem(file, "it is empty, as the report of a run that was killed is"));
    }
    let unfit = |error| problem(file, format!("it is not a report in --format json: {error}"));
    let document: Value = serde_json::from_str(&text).map_err(unfit)?;
    if document["format_version"].as_u64() > Some(Report::FORMAT_VERSION.into()) {
        return Err(problem(file, "it needs a later toolcanary"));
    }
    serde_json::from_value(document).map_err(unfit)
}
