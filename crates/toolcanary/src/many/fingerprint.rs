//! Digests of what a run was asked to do, which tell whether two runs did the same.

use std::collections::BTreeMap;

use clap::CommandFactory;

use super::server::ListedServer;
use crate::cli::{Cli, FuzzArguments};
use crate::files::digest::digest;
use crate::files::state_dir::read_small_file;
use crate::settings::config::FuzzSettings;

/// Flags that choose servers or shape the report, and change no server's result.
const BESIDE_THE_SEARCH: &str = "client_config manifest config servers shard shard_from_zero server_timeout \
                                 fresh format output fail_on against baseline update_baseline verbose";
/// Flags that may hold secrets, or differ between the machines of one run.
const LOCAL: &str = "env jobs workspace mounts recordings like model_url model_save model_replay";

/// All that one server's result depends on, but for its files. It covers secrets, so it is never stored.
pub fn of_server(server: &ListedServer, settings: &FuzzSettings) -> String {
    let arguments = &settings.flags;
    let target = &arguments.target;
    let passed_on = target.env.iter().filter(|it| !it.contains('=')).map(|name| std::env::var(name).ok());
    let files = arguments.chains.iter().chain(&target.recordings);
    let files = files.map(|file| read_small_file(file).ok().map(|content| digest(&content)));
    digest(&(
        common(arguments, ""),
        (&server.source, &server.spec, &settings.contracts.text, arguments.jobs),
        (Vec::from_iter(passed_on), Vec::from_iter(files)),
    ))
}

/// What the shards of one run have in common, on any machine.
pub fn plan(servers: &[ListedServer], arguments: &FuzzArguments) -> String {
    let entries = servers.iter().map(|server| {
        let budget = server.spec.as_ref().ok().map(|it| (&it.tools, it.time, it.calls, it.min_reach));
        (&server.name, &server.launch, server.is_disabled, budget)
    });
    digest(&(common(arguments, LOCAL), Vec::from_iter(entries)))
}

fn common(arguments: &FuzzArguments, left_out: &str) -> String {
    // These may come from a file too, and a time has many spellings.
    let FuzzArguments { time, calls, seed, min_reach, target, .. } = arguments;
    let parsed =
        (time, calls, seed.unwrap_or_default(), min_reach, target.start_timeout, target.call_timeout);
    let left_out =
        format!("{left_out} {BESIDE_THE_SEARCH} time calls seed min_reach start_timeout call_timeout");
    digest(&(env!("CARGO_PKG_VERSION"), parsed, &target.exclude, flags_but(&left_out)))
}

/// The flags as they were typed. One counts unless it is left out, so that a new one cannot be forgotten.
fn flags_but(left_out: &str) -> BTreeMap<String, Vec<String>> {
    let command = Cli::command();
    let matches = Cli::command().get_matches();
    let Some((verb, given)) = matches.subcommand() else { return BTreeMap::new() };
    let flags = command.find_subcommand(verb).into_iter().flat_map(clap::Command::get_arguments);
    let names = flags.map(|flag| flag.get_id().as_str());
    let values = |name: &str| {
        let values = given.get_raw(name)?.map(|value| value.to_string_lossy().into_owned());
        Some((name.to_owned(), values.collect()))
    };
    names.filter(|name| left_out.split_whitespace().all(|it| it != *name)).filter_map(values).collect()
}
