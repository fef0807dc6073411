//! The last step of a run: redacts its report, applies the baseline, writes it and gives the exit status.

use std::io::{self, IsTerminal};
use std::path::{Path, PathBuf};

use toolcanary_report::{Format, Report, Severity, Style, add_new_behaviour, render, shorten_error};

use crate::cli::{FuzzArguments, ReportArguments};
use crate::exit::{Failure, Status};
use crate::files::user_file::{Destination, problem, shown};
use crate::output::{logging, print, tell};
use crate::run::checks::all_checks;
use crate::settings::triage::Triage;

/// An error on standard error may take about one screen. The JSON report keeps it whole.
const MAX_ERROR_CHARS: usize = 4000;

/// Where a report goes, and in which format.
pub struct Printer {
    format: Format,
    file: Option<(PathBuf, Destination)>,
}

impl Printer {
    /// Tries the file now, so that a bad path does not cost a whole run. It is not touched until `write`.
    pub fn open(format: Option<Format>, path: Option<&Path>) -> Result<Self, Failure> {
        let format = format.unwrap_or_default();
        let Some(path) = path else { return Ok(Self { format, file: None }) };
        let unfit =
            |error| Failure::bad_input(format!("--output {} cannot be written: {error}", shown(path)));
        Ok(Self { format, file: Some((path.to_owned(), Destination::open(path).map_err(unfit)?)) })
    }

    /// Whether the report will be in front of the user, beside our messages.
    fn shares_the_screen(&self) -> bool {
        self.format == Format::Text && self.file.is_none() && io::stdout().is_terminal()
    }

    pub fn write(self, report: &Report) -> Result<(), Failure> {
        tracing::info!(format = ?self.format, findings = report.findings.len(), "writing the report");
        let checks: Vec<_> = all_checks().collect();
        let Some((path, file)) = self.file else {
            let is_coloured =
                io::stdout().is_terminal() && std::env::var_os("NO_COLOR").is_none_or(|it| it.is_empty());
            let style = if is_coloured { Style::Coloured } else { Style::Plain };
            return print(&render(report, self.format, style, &checks));
        };
        let text = render(report, self.format, Style::Plain, &checks);
        file.write(text.as_bytes()).map_err(|error| {
            let _ = print(&text);
            let path = shown(&path);
            Failure::bad_input(format!("the report went to standard output, since {path} failed: {error}"))
        })
    }
}

/// Ends a run: decides which of its findings fail it, and writes its report.
pub struct Reporter {
    verb: &'static str,
    fail_on: Severity,
    triage: Triage,
    /// The report that behaviour is held to.
    earlier: Option<Report>,
    printer: Printer,
}

impl Reporter {
    /// Fails now if the baseline or the output file cannot be used.
    pub fn open(verb: &'static str, arguments: &ReportArguments) -> Result<Self, Failure> {
        Ok(Self {
            verb,
            fail_on: arguments.fail_on.unwrap_or(Severity::Medium),
            triage: Triage::load(arguments)?,
            earlier: None,
            printer: Printer::open(arguments.format, arguments.output.as_deref())?,
        })
    }

    /// That of `fuzz`. It fails now if the report of `--against` cannot be used, too.
    pub fn of_fuzz(arguments: &FuzzArguments) -> Result<Self, Failure> {
        let read = |file: &Path| {
            let earlier = crate::state::reports::read(file)?;
            let why = "it has no behaviour profile. Make one with `toolcanary fuzz --format json` on the earlier version.";
            if earlier.profiled().is_empty() { Err(problem(file, why)) } else { Ok(earlier) }
        };
        let earlier = arguments.against.as_deref().map(read).transpose()?;
        Ok(Self { earlier, ..Self::open("fuzz", &arguments.report)? })
    }

    /// Writes the report. `conclude` is told whether it has findings that fail the run.
    pub fn finish(
        self,
        mut report: Report,
        conclude: impl FnOnce(&Report, bool) -> Status,
    ) -> Result<Status, Failure> {
        report.verb = self.verb.to_owned();
        report.fail_on = Some(self.fail_on);
        if let Ok(here) = std::env::current_dir() {
            report.make_paths_relative(&here);
        }
        crate::redaction::report(&mut report);
        if let Some(earlier) = &self.earlier {
            add_new_behaviour(&mut report, earlier);
        }
        self.triage.apply(&mut report);
        let status = match conclude(&report, report.has_findings_from(self.fail_on)) {
            Status::Clean | Status::Untested if !report.errors.is_empty() => Status::BadInput,
            status => status,
        };
        if !self.printer.shares_the_screen() {
            for error in report.errors.iter().chain(&report.error) {
                tell("error", &shorten_error(error, MAX_ERROR_CHARS));
            }
        }
        self.printer.write(&report)?;
        let has_gaps =
            report.error.is_some() || report.tools.iter().any(|it| it.calls > 0 && it.succeeded == 0);
        if has_gaps && status != Status::Interrupted {
            logging::suggest();
        }
        Ok(status)
    }
}
