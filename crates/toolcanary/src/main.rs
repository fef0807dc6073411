//! The command line: parse, call, render.

mod anchors;
mod atomic;
mod chains;
mod cli;
mod client_config;
mod config;
mod contracts;
mod corpus;
mod demo_server;
mod exit;
mod folders;
mod grants;
mod guard_entry;
mod harness;
mod known_bugs;
mod lock_file;
mod many;
#[cfg_attr(not(feature = "model"), path = "no_model.rs")]
mod model;
mod output;
mod ownership;
mod policies;
mod progress;
mod redaction;
mod runs;
mod saved;
mod saved_command;
mod skill_rules;
mod sources;
mod state;
mod triage;
mod user_file;
mod verbs;

use std::process::ExitCode;

use clap::Parser;

use crate::cli::{Cli, Verb};

fn main() -> ExitCode {
    if let Some(status) = toolcanary_sandbox::run_helper_if_asked() {
        return status;
    }
    let status = run(Cli::parse().verb);
    folders::hand_back();
    status
}

fn run(verb: Verb) -> ExitCode {
    let result = match verb {
        Verb::Demo(report) => verbs::demo::run(report),
        Verb::Fuzz(arguments) if arguments.many.all => verbs::fuzz_all::run(*arguments),
        Verb::Fuzz(arguments) => verbs::fuzz::run(*arguments),
        Verb::Merge(arguments) => verbs::merge::run(*arguments),
        Verb::Init(arguments) => verbs::init::run(*arguments),
        Verb::Replay(arguments) => verbs::replay::run(&arguments),
        Verb::Scan(arguments) => verbs::scan::run(*arguments),
        Verb::Guard(arguments) => {
            return verbs::guard::run(*arguments).unwrap_or_else(|failure| failure.announce().into());
        }
        Verb::Audit(arguments) => verbs::audit::run(&arguments),
        Verb::Agent(arguments) => verbs::agent::run(*arguments),
        Verb::Skills(arguments) => verbs::skills::run(*arguments),
        Verb::SkillAgent { model, task } => verbs::skills::run_built_in_agent(&model, &task),
        Verb::Checks { id } => verbs::checks::run(id.as_deref()),
        Verb::Doctor => verbs::doctor::run(),
        Verb::Completions { shell } => verbs::help::completions(shell),
        Verb::Man { folder } => verbs::help::man(folder.as_deref()),
        Verb::DemoServer => demo_server::run(),
    };
    result.unwrap_or_else(|failure| failure.announce()).into()
}
