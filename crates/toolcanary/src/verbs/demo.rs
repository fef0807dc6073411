//! `demo`: fuzzes the built-in server on a small budget.

use std::num::{NonZeroU64, NonZeroUsize};
use std::time::Duration;

use crate::cli::{FuzzArguments, ReportArguments, TargetArguments};
use crate::exit::{Failure, Status};
use crate::files::folders::current_folder;

pub fn run(report: ReportArguments) -> Result<Status, Failure> {
    // Our own binary is at this path in every sandbox, and at none on the host.
    let start = format!("exec {} demo-server", toolcanary_sandbox::OWN_PROGRAM);
    let command = vec!["sh".to_owned(), "-c".to_owned(), start];
    let arguments = FuzzArguments {
        time: Some(Duration::from_secs(8)),
        calls: NonZeroU64::new(1500),
        jobs: Some(NonZeroUsize::MIN),
        fresh: true,
        target: TargetArguments { command, ..TargetArguments::default() },
        report,
        ..FuzzArguments::default()
    };
    super::fuzz::run_as_given(&arguments.into(), current_folder()?, Vec::new())
}
