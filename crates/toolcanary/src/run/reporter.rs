//! The last step of a run: redacts its report, applies the baseline, writes it and gives the exit status.

use std::io::{self, IsTerminal};
use std::path::PathBuf;

use toolcanary_report::{Format, Report, Severity, Style, render_with_checks};

use crate::cli::ReportArguments;
use crate::exit::{Failure, Status};
use crate::files::user_file::{Destination, shown};
use crate::output::{logging, print, tell};
use crate::run::checks::all_checks;
use crate::settings::triage::Triage;

/// Where a run's report goes, in which format, and which of its findings fail the run.
pub struct Reporter {
    verb: &'static str,
    format: Format,
    fail_on: Severity,
    triage: Triage,
    file: Option<(PathBuf, Destination)>,
}

impl Reporter {
    /// Tries the file now, so that a bad path does not cost a whole run. It is not touched until there is a report.
    pub fn open(verb: &'static str, arguments: &ReportArguments) -> Result<Self, Failure> {
        let open = |path: &PathBuf| match Destination::open(path) {
            Ok(file) => Ok((path.clone(), file)),
            Err(error) => {
                Err(Failure::bad_input(format!("--output {} cannot be written: {error}", shown(path))))
            }
        };
        Ok(Self {
            verb,
            fail_on: arguments.fail_on.unwrap_or(Severity::Medium),
            triage: Triage::load(arguments)?,
            format: arguments.format.unwrap_or_default(),
            file: arguments.output.as_ref().map(open).transpose()?,
        })
    }

    /// Whether the report will be in front of the user, beside our messages.
    fn shares_the_screen(&self) -> bool {
        self.format == Format::Text && self.file.is_none() && io::stdout().is_terminal()
    }

    /// Writes the report. `conclude` is told whether it has findings that fail the run.
    pub fn finish(
        self,
        mut report: Report,
        conclude: impl FnOnce(&Report, bool) -> Status,
    ) -> Result<Status, Failure> {
        (report.verb, report.fail_on) = (self.verb.to_owned(), Some(self.fail_on));
        std::env::current_dir().iter().for_each(|here| report.make_paths_relative(here));
        crate::redaction::report(&mut report);
        self.triage.apply(&mut report);
        let has_findings = report.has_findings_from(self.fail_on);
        let status = match conclude(&report, has_findings) {
            Status::Clean | Status::Untested if !report.errors.is_empty() => Status::BadInput,
            status => status,
        };
        if !self.shares_the_screen() {
            report.errors.iter().chain(&report.error).for_each(|error| tell("error", error));
        }
        self.write(&report)?;
        let is_short = report.error.is_some() || report.tools_reached() < report.tools.len();
        if is_short && status != Status::Interrupted {
            logging::suggest();
        }
        Ok(status)
    }

    fn write(self, report: &Report) -> Result<(), Failure> {
        let render =
            |style| render_with_checks(report, self.format, style, &all_checks().collect::<Vec<_>>());
        let Some((path, file)) = self.file else {
            let is_coloured =
                io::stdout().is_terminal() && std::env::var_os("NO_COLOR").is_none_or(|it| it.is_empty());
            return print(&render(if is_coloured { Style::Coloured } else { Style::Plain }));
        };
        let text = render(Style::Plain);
        file.write(text.as_bytes()).map_err(|error| {
            let _ = print(&text);
            Failure::bad_input(format!(
                "the report went to standard output, since {} failed: {error}",
                shown(&path)
            ))
        })
    }
}
