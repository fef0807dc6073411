//! `replay`: repeats one saved finding, or many as a regression suite.

mod launch;
mod one;
mod suite;

use crate::cli::{FuzzArguments, ReplayArguments};
use crate::exit::{Failure, Status};
use crate::files::folders::current_folder;
use crate::run::reporter::Reporter;
use crate::settings::config::{self, FuzzSettings};
use crate::state::findings;

pub fn run(mut arguments: ReplayArguments) -> Result<Status, Failure> {
    let here = current_folder()?;
    // A settings file that is merely found has no say in a replay.
    if let Some(file) = arguments.config.take() {
        let flags =
            FuzzArguments { config: Some(file), target: arguments.target, ..FuzzArguments::default() };
        let mut settings = FuzzSettings::from(flags);
        config::apply(&mut settings, &here)?;
        arguments.target = settings.flags.target;
    }
    match arguments.findings.as_slice() {
        [name] if !here.join(name).is_dir() => {
            let saved = findings::load(name, &here)?;
            let reporter = Reporter::open("replay", &arguments.report)?;
            let (report, status) = one::replay(name, saved, &arguments, &here)?;
            reporter.finish(report, |_, _| status)
        }
        _ => suite::run(arguments, &here),
    }
}
