//! The `toolcanary` program. It parses the command line, runs one verb and exits with its status.
//!
//! Each of these folders uses only those before it: `output`, `files`, `state`, `cli`, `settings`, `run`,
//! `many` and `verbs`.

mod cli;
mod exit;
mod files;
mod many;
mod output;
mod redaction;
mod run;
mod settings;
mod state;
mod verbs;

use std::process::ExitCode;

use crate::cli::{Cli, Verb};

fn main() -> ExitCode {
    if let Some(status) = toolcanary_sandbox::run_helper_if_asked() {
        return status;
    }
    run::package_runner::restore_search_path();
    let Cli { verbose, verb } = Cli::of_process();
    output::logging::start(verbose);
    tracing::info!(version = %env!("CARGO_PKG_VERSION"), "toolcanary has started");
    let status = run(verb);
    files::folders::hand_back();
    status
}

fn run(verb: Verb) -> ExitCode {
    let result = match verb {
        Verb::Demo(report) => verbs::demo::run(report),
        Verb::Fuzz(arguments) if arguments.many.all => verbs::fuzz_all::run(*arguments),
        Verb::Fuzz(arguments) => verbs::fuzz::run(*arguments),
        Verb::Merge(arguments) => verbs::merge::run(*arguments),
        Verb::Init(arguments) => verbs::init::run(*arguments),
        Verb::Replay(arguments) => verbs::replay::run(*arguments),
        Verb::Report(arguments) => verbs::report::run(&arguments),
        Verb::Scan(arguments) => verbs::scan::run(*arguments),
        Verb::Guard(arguments) => {
            return verbs::guard::run(*arguments).unwrap_or_else(|failure| output::announce(&failure).into());
        }
        Verb::Audit(arguments) => verbs::audit::run(&arguments),
        Verb::Agent(arguments) => verbs::agent::run(*arguments),
        Verb::Skills(arguments) => verbs::skills::run(*arguments),
        Verb::SkillAgent { model, task } => verbs::skills::run_built_in_agent(&model, &task),
        Verb::Checks { id } => verbs::checks::run(id.as_deref()),
        Verb::Doctor => verbs::doctor::run(),
        Verb::Completions { shell } => verbs::help::completions(shell),
        Verb::Man { folder } => verbs::help::man(folder.as_deref()),
        Verb::DemoServer => verbs::demo_server::run(),
    };
    let status = result.unwrap_or_else(|failure| output::announce(&failure));
    tracing::info!(?status, "the verb has ended");
    status.into()
}
