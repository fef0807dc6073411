//! `fuzz` for one server.

use std::path::PathBuf;

use toolcanary_scan::ConfigRoots;

use crate::cli::FuzzArguments;
use crate::exit::{Failure, Status};
use crate::files::folders::current_folder;
use crate::run::campaign::{FuzzRun, fuzz_server};
use crate::run::locations;
use crate::run::reporter::Reporter;
use crate::run::target::is_interrupted;
use crate::settings::client_config;
use crate::settings::config::{self, FuzzSettings};

pub fn run(arguments: FuzzArguments) -> Result<Status, Failure> {
    let mut folder = current_folder()?;
    let mut settings = FuzzSettings::from(arguments);
    let warnings = config::apply(&mut settings, &folder)?;
    let arguments = &mut settings.flags;
    if arguments.servers.len() > usize::from(arguments.client_config.is_some()) {
        let why = "--server picks one server of --client-config, or several with --all";
        return Err(Failure::bad_input(why));
    }
    if let Some(file) = &arguments.client_config {
        let roots = ConfigRoots::of_user(&folder);
        let server = client_config::find(file, arguments.servers.first().map(String::as_str), &roots)?;
        let why = "has no command, so it cannot be put in the sandbox. To call it lightly, pass --url.";
        (arguments.target, folder) = client_config::target(&server, &arguments.target, &roots)
            .ok_or_else(|| Failure::bad_input(format!("{} {why}", server.name)))?;
        arguments.servers = vec![server.name];
    }
    run_as_given(&settings, folder, warnings)
}

/// Fuzzes with no look at the settings file. The command starts in `folder`.
pub(super) fn run_as_given(
    settings: &FuzzSettings,
    folder: PathBuf,
    warnings: Vec<String>,
) -> Result<Status, Failure> {
    let arguments = &settings.flags;
    let FuzzRun { mut report, made: reporter } =
        fuzz_server(settings, folder, warnings, |_| Reporter::of_fuzz(arguments))?;
    if !arguments.target.command.is_empty() {
        locations::locate(&mut report, &arguments.target.command, &current_folder()?);
    }
    reporter.finish(report, |report, has_findings| Status::of(report, has_findings, is_interrupted()))
}
