//! `report`: writes a saved JSON report in another format.

use crate::cli::ConvertArguments;
use crate::exit::{Failure, Status};
use crate::run::reporter::Printer;
use crate::state::reports;

/// The report is not judged anew: the run that wrote it has given the verdict.
pub fn run(arguments: &ConvertArguments) -> Result<Status, Failure> {
    let report = reports::read(&arguments.file)?;
    Printer::open(arguments.format, arguments.output.as_deref())?.write(&report)?;
    Ok(Status::Clean)
}
