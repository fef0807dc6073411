//! One module a verb, and what the verbs that launch a server share.

pub mod checks;
pub mod demo;
pub mod doctor;
pub mod fuzz;
pub mod replay;

use std::collections::BTreeMap;
use std::path::PathBuf;

use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM};
use toolcanary_fuzz::Options;
use toolcanary_sandbox::Target;

use crate::cli::TargetArguments;
use crate::exit::{Failure, Status};

fn current_folder() -> Result<PathBuf, Failure> {
    std::env::current_dir()
        .map_err(|error| Failure::bad_input(format!("the current folder cannot be read: {error}")))
}

/// What to launch, and the options that go with it. From here on a signal ends the run with a report.
fn prepare(arguments: &TargetArguments, typed_in: PathBuf) -> Result<(Target, Options), Failure> {
    let env = arguments.env.iter().map(|setting| variable(setting)).collect::<Result<BTreeMap<_, _>, _>>()?;
    let mut options = Options::default();
    options.start_timeout = arguments.start_timeout.unwrap_or(options.start_timeout);
    options.call_timeout = arguments.call_timeout.unwrap_or(options.call_timeout);
    options.secrets.clone_from(&env);
    // A second Ctrl-C is from someone who will not wait for the report.
    let _ = signal_hook::flag::register_conditional_shutdown(
        SIGINT,
        Status::Interrupted as i32,
        options.interrupt.clone(),
    );
    for signal in [SIGINT, SIGTERM, SIGHUP] {
        let _ = signal_hook::flag::register(signal, options.interrupt.clone());
    }
    let TargetArguments { command, workspace, exclude, mounts, .. } = arguments.clone();
    Ok((Target { command, typed_in, workspace, exclude, mounts, env }, options))
}

fn variable(setting: &str) -> Result<(String, String), Failure> {
    match setting.split_once('=') {
        Some(("", _)) => Err(Failure::bad_input("--env needs a name before the `=`")),
        Some((name, value)) => Ok((name.to_owned(), value.to_owned())),
        None => match std::env::var(setting) {
            Ok(value) => Ok((setting.to_owned(), value)),
            Err(_) => Err(Failure::bad_input(format!(
                "--env {setting}: no such variable is set. Write NAME=VALUE."
            ))),
        },
    }
}
