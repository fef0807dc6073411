//! How a run ends.

use std::process::ExitCode;

use toolcanary_report::Report;

/// The exit status of the process.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Status {
    Clean = 0,
    Findings = 1,
    BadInput = 2,
    Untested = 3,
    Interrupted = 130,
}

impl Status {
    /// The status of a run that has a report. `has_findings` is whether any of its findings fails it.
    pub fn of(report: &Report, has_findings: bool, is_interrupted: bool) -> Self {
        if is_interrupted {
            Self::Interrupted
        } else if has_findings {
            Self::Findings
        } else if report.error.is_some() || !report.complete {
            Self::Untested
        } else {
            Self::Clean
        }
    }
}

impl From<Status> for ExitCode {
    fn from(status: Status) -> Self {
        Self::from(status as u8)
    }
}

/// Why a verb ended without a result, and the status that goes with that.
#[derive(Debug)]
pub struct Failure {
    pub status: Status,
    pub message: String,
}

impl Failure {
    pub fn bad_input(message: impl Into<String>) -> Self {
        Self { status: Status::BadInput, message: message.into() }
    }

    pub fn untested(message: impl Into<String>) -> Self {
        Self { status: Status::Untested, message: message.into() }
    }
}

impl From<toolcanary_sandbox::Error> for Failure {
    fn from(error: toolcanary_sandbox::Error) -> Self {
        let status = if error.is_usage() { Status::BadInput } else { Status::Untested };
        let mut message = with_causes(&error);
        if let Some(remedy) = toolcanary_sandbox::remedy(&error) {
            message += &format!("\n{remedy}\n`toolcanary doctor` says what works on this machine.");
        }
        Self { status, message }
    }
}

impl From<toolcanary_fuzz::Error> for Failure {
    fn from(error: toolcanary_fuzz::Error) -> Self {
        use toolcanary_fuzz::Error;
        let status = match error {
            Error::Sandbox(error) => return error.into(),
            Error::UnknownTool { .. } | Error::UnknownCheck(_) | Error::Address(_) => Status::BadInput,
            Error::Stopped => Status::Interrupted,
            _ => Status::Untested,
        };
        Self { status, message: with_causes(&error) }
    }
}

impl From<toolcanary_guard::Error> for Failure {
    fn from(error: toolcanary_guard::Error) -> Self {
        Self::bad_input(with_causes(&error))
    }
}

impl From<toolcanary_oauth::Error> for Failure {
    fn from(error: toolcanary_oauth::Error) -> Self {
        Self::bad_input(with_causes(&error))
    }
}

impl From<toolcanary_agent::Error> for Failure {
    fn from(error: toolcanary_agent::Error) -> Self {
        match error {
            toolcanary_agent::Error::Sandbox(error) => error.into(),
            toolcanary_agent::Error::Stopped => toolcanary_fuzz::Error::Stopped.into(),
            toolcanary_agent::Error::Copy(_) | toolcanary_agent::Error::NoShell(_) => {
                Self::untested(with_causes(&error))
            }

            other => Self::bad_input(with_causes(&other)),
        }
    }
}

/// An error's message, followed by each of its causes that it does not quote already.
fn with_causes(error: &dyn std::error::Error) -> String {
    let mut message = error.to_string();
    for cause in std::iter::successors(error.source(), |cause| cause.source()).map(ToString::to_string) {
        if !message.contains(&cause) {
            message += &format!(": {cause}");
        }
    }
    message
}
