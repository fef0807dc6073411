//! Repeats many saved findings as a regression suite, with one row for each.

use std::collections::HashSet;
use std::io::ErrorKind;
use std::path::Path;
use std::time::Instant;

use toolcanary_report::{ReplayOutcome, ReplayReport, Report, Severity, count};
use walkdir::WalkDir;

use super::one;
use crate::cli::ReplayArguments;
use crate::exit::{Failure, Status};
use crate::files::digest::digest;
use crate::files::state_dir::{FOLDER_NAME, StateDir};
use crate::files::user_file::problem;
use crate::run::reporter::Reporter;
use crate::run::target::{is_interrupted, prepare};
use crate::state::findings::{self, SavedFinding};

/// Five times the findings that a project keeps. A larger folder was named by mistake.
const MAX_ENTRIES: usize = 10_000;

pub fn run(mut arguments: ReplayArguments, here: &Path) -> Result<Status, Failure> {
    let started = Instant::now();
    if arguments.findings.is_empty() {
        arguments.findings.push(own_folder(here)?);
    }
    // A bad flag would fail every finding alike.
    prepare(&arguments.target, here.to_owned())?;
    // As when it is replayed alone, a finding of any severity fails the run while it shows.
    arguments.report.fail_on.get_or_insert(Severity::Info);
    let reporter = Reporter::open("replay", &arguments.report)?;

    let mut report = Report::new(Vec::new());
    let mut seen = HashSet::new();
    for name in arguments.findings.iter().flat_map(|name| expand(name)) {
        match name.and_then(|name| Ok((findings::load(&name, here)?, name))) {
            Ok((saved, name)) if seen.insert(digest(&saved)) => {
                add(&mut report, name, saved, &arguments, here)
            }
            Ok((_, name)) => tracing::debug!(%name, "the same finding has been replayed already"),
            Err(failure) => report.errors.push(failure.message),
        }
    }
    if report.replays.is_empty() {
        return Err(Failure::bad_input(report.errors.join("\n")));
    }
    let untested = report.replays.iter().filter(|row| row.outcome == ReplayOutcome::Untested).count();
    if untested > 0 {
        let findings = count(report.replays.len(), "finding");
        report.mark_untested(format!("{untested} of {findings} went untested"));
    }
    report.complete = !is_interrupted();
    report.stats.seconds = started.elapsed().as_millis() as f64 / 1000.0;
    reporter.finish(report, |report, has_findings| Status::of(report, has_findings, is_interrupted()))
}

/// The folder of the project's own saved findings, which must not be a link.
fn own_folder(here: &Path) -> Result<String, Failure> {
    let folder = format!("{FOLDER_NAME}/{}", findings::SUBFOLDER);
    match StateDir::open(here, findings::SUBFOLDER) {
        Ok(_) => Ok(folder),
        Err(error) if error.kind() == ErrorKind::NotFound => Err(Failure::bad_input(format!(
            "no finding is saved in {folder}, which git ignores. Name findings, or the folder of a suite."
        ))),
        Err(error) => Err(problem(Path::new(&folder), error)),
    }
}

/// The findings that an argument names: itself, or each `.json` file in and below a folder. What might be a
/// finding and cannot be reached is an error, so that it does not pass for fixed.
fn expand(name: &str) -> Vec<Result<String, Failure>> {
    let folder = Path::new(name);
    if !folder.is_dir() {
        return vec![Ok(name.to_owned())];
    }
    let walk = WalkDir::new(folder).min_depth(1).sort_by_file_name().into_iter();
    let entries = walk.filter_entry(|it| !it.file_name().as_encoded_bytes().starts_with(b"."));
    let mut names = Vec::new();
    for (index, entry) in entries.enumerate() {
        if index == MAX_ENTRIES {
            let why = format!("it has over {MAX_ENTRIES} entries. Name the findings' own folder.");
            return vec![Err(problem(folder, why))];
        }
        let entry = match entry {
            Ok(entry) => entry,
            Err(error) => {
                names.push(Err(problem(folder, error)));
                continue;
            }
        };
        let path = entry.path();
        let is_json = path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("json"));
        if entry.path_is_symlink() && (is_json || path.is_dir()) {
            names.push(Err(problem(path, "it is a link, and links in a folder are not followed")));
        } else if is_json && !entry.file_type().is_dir() {
            names.push(Ok(path.to_string_lossy().into_owned()));
        }
    }
    if names.is_empty() {
        names.push(Err(problem(folder, "it holds no saved finding")));
    }
    names
}

/// Replays one finding, and adds what came of it to the suite's report.
fn add(suite: &mut Report, name: String, saved: SavedFinding, arguments: &ReplayArguments, here: &Path) {
    let mut finding = saved.finding.clone();
    if let Some(listed) = &saved.launch.listed {
        finding.server.clone_from(&listed.name);
    }
    let replayed = if is_interrupted() {
        Err(Failure::untested("the run was interrupted before its turn"))
    } else {
        one::replay(&name, saved, arguments, here)
    };
    let untested = |failure: Failure| (Report::untested(Vec::new(), failure.message), Status::Untested);
    let (mut report, status) = replayed.unwrap_or_else(untested);
    let (outcome, error) = match status {
        Status::Findings => (ReplayOutcome::Reproduces, None),
        Status::Clean => (ReplayOutcome::Fixed, None),
        _ => (ReplayOutcome::Untested, report.error.take().or(Some("it was cut short".to_owned()))),
    };
    // Its id alone means nothing in a checkout that has no saved state.
    for shown in &mut report.findings {
        shown.replay = format!("toolcanary replay {}", shlex::try_quote(&name).unwrap_or_default());
    }
    let place = finding.place();
    let row = ReplayReport { source: name, id: finding.id, check: finding.check, place, outcome, error };
    suite.add_replay(row, report);
}
