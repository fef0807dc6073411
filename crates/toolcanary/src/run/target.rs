//! From the flags to a target, its options and its sandbox.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, LazyLock};
use std::time::{Duration, Instant};

use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM};
use signal_hook::flag::register;
use signal_hook::iterator::Signals;
use toolcanary_fuzz::Options;
use toolcanary_sandbox::{Downloads, SandboxSpec, Target};
use toolcanary_text::secrets;

use super::users::Users;
use crate::cli::TargetArguments;
use crate::exit::{Failure, Status};
use crate::redaction;

const STOP_SIGNALS: [i32; 3] = [SIGINT, SIGTERM, SIGHUP];
/// A terminal signals each process of a job, and `npx` passes its own signal on, so one Ctrl-C can come more
/// than once. That takes milliseconds, where a person who tires of waiting takes longer than this.
const SAME_CTRL_C: Duration = Duration::from_millis(500);

/// The flag that a signal raises. Once it has been asked for, a signal ends the run with a report.
pub fn interrupt() -> Arc<AtomicBool> {
    static FLAG: LazyLock<Arc<AtomicBool>> = LazyLock::new(|| {
        let flag = Arc::<AtomicBool>::default();
        for signal in STOP_SIGNALS {
            let _ = register(signal, flag.clone());
        }
        if let Ok(signals) = Signals::new(STOP_SIGNALS) {
            let _ = std::thread::Builder::new().spawn(|| exit_on_second_ctrl_c(signals));
        }
        flag
    });
    FLAG.clone()
}

/// A second Ctrl-C is from someone who will not wait for the report.
fn exit_on_second_ctrl_c(mut signals: Signals) {
    let mut first = None;
    for signal in &mut signals {
        if first.get_or_insert_with(Instant::now).elapsed() > SAME_CTRL_C && signal == SIGINT {
            signal_hook::low_level::exit(Status::Interrupted as i32);
        }
    }
}

pub fn is_interrupted() -> bool {
    interrupt().load(Ordering::Relaxed)
}

/// What to launch, and the options that go with it. From here on a signal ends the run with a report.
pub fn prepare(arguments: &TargetArguments, typed_in: PathBuf) -> Result<(Target, Options), Failure> {
    let env = arguments
        .env
        .iter()
        .map(|setting| variable("--env", setting))
        .collect::<Result<BTreeMap<_, _>, _>>()?;
    let mut options = Options::default();
    options.start_timeout = arguments.start_timeout.unwrap_or(options.start_timeout);
    options.call_timeout = arguments.call_timeout.unwrap_or(options.call_timeout);
    options.url.clone_from(&arguments.url);
    options.headers = arguments.headers.iter().map(|line| header(line)).collect::<Result<_, _>>()?;
    options.secrets = secrets_in_requests(&options).into_iter().chain(env.clone()).collect();
    options.secrets.extend(secrets_in_command(&arguments.command));
    options.secrets.extend(secrets_in_command(options.url.as_slice()));
    let Users { users, variables, secrets } = Users::of(arguments)?;
    options.users = users;
    options.secrets.extend(secrets);
    redaction::note_values(&options.secrets);
    if let Some(url) = &options.url {
        redaction::note_url(url);
    }
    let env = arguments.settings.clone().into_iter().chain(env).collect();
    options.interrupt = interrupt();
    let more_commands = arguments.with.iter().map(|line| words(line)).collect::<Result<_, _>>()?;
    let TargetArguments { command, workspace, exclude, mounts, setup, recordings, .. } = arguments.clone();
    let announce = |step: &str| crate::output::tell("note", step);
    let may_name_hosts = !command.is_empty() && !arguments.is_found;
    let downloads = Downloads { announce: Some(announce), may_name_hosts };
    let target = Target {
        command,
        more_commands,
        users: variables,
        typed_in,
        workspace,
        exclude,
        mounts,
        env,
        leading_path: Vec::new(),
        setup,
        recordings,
        downloads,
    };
    redaction::note_commands(&target);
    Ok((target, options))
}

/// Specifies the sandbox that `workers` servers run in.
pub fn sandbox_spec(target: &Target, workers: usize) -> Result<SandboxSpec, toolcanary_sandbox::Error> {
    redaction::note_commands(target);
    tracing::info!(
        command = %secrets::shown_command(&target.command).join(" "),
        folder = %target.typed_in.display(),
        variables = ?target.env.keys(),
        workers,
        "preparing the sandbox"
    );
    let spec = SandboxSpec::prepare(target, workers, crate::files::folders::cache().as_deref())?;
    redaction::note_source(&spec);
    Ok(spec)
}

/// The values that a command's own flags and URLs call secret, by name.
pub fn secrets_in_command(command: &[String]) -> Vec<(String, String)> {
    let mut named = Vec::new();
    for (word, found) in command.iter().zip(secrets::in_command(command)) {
        let written = found.into_iter().filter(|it| it.is_written_out(word));
        named.extend(written.map(|it| (it.name, word[it.range].to_owned())));
    }
    named
}

/// Sorts failures for `?`: bad input ends the run at once. Any other gets a report.
pub fn unless_bad_input<T>(result: Result<T, Failure>) -> Result<Result<T, Failure>, Failure> {
    match result {
        Err(failure) if failure.status == Status::BadInput => Err(failure),
        other => Ok(other),
    }
}

fn words(line: &str) -> Result<Vec<String>, Failure> {
    let words = shlex::split(line).filter(|words| !words.is_empty());
    let why = format!("--with {line:?} is empty, or has a quote that is not closed");
    words.ok_or_else(|| Failure::bad_input(why))
}

/// Reads `Name: value`. An error does not quote the line, since it may be a key that lacks its name.
pub fn header(line: &str) -> Result<(String, String), Failure> {
    let is_name = |name: &str| {
        !name.is_empty() && name.chars().all(|it| it.is_ascii_alphanumeric() || "-_.".contains(it))
    };
    match line.trim().split_once(':').map(|(name, value)| (name.trim(), value.trim())) {
        Some((name, value)) if is_name(name) && !value.contains(char::is_control) => {
            Ok((name.to_owned(), value.to_owned()))
        }
        _ => Err(Failure::bad_input("--header must be one line of the form \"Name: value\"")),
    }
}

/// What a server might quote of the headers and the address that it was sent.
fn secrets_in_requests(options: &Options) -> Vec<(String, String)> {
    let credentials = options.headers.iter().map(|(name, value)| (name.as_str(), without_scheme(value)));
    let query =
        options.url.iter().filter_map(|url| url.split_once('?')).flat_map(|(_, query)| query.split('&'));
    let named = credentials.chain(query.filter_map(|pair| pair.split_once('=')));
    named.map(|(name, value)| (name.to_owned(), value.to_owned())).collect()
}

/// The key in a header's value.
pub(super) fn without_scheme(value: &str) -> &str {
    let is_scheme = |word: &str| ["bearer", "basic", "token"].contains(&word.to_lowercase().as_str());
    value.split_once(' ').filter(|(word, _)| is_scheme(word)).map_or(value, |(_, key)| key)
}

/// Reads `NAME=VALUE`, or the name of one of our own variables.
pub(super) fn variable(flag: &str, setting: &str) -> Result<(String, String), Failure> {
    match setting.split_once('=') {
        Some(("", _)) => Err(Failure::bad_input(format!("{flag} needs a name before the `=`"))),
        Some((name, value)) => Ok((name.to_owned(), value.to_owned())),
        None => {
            let why = format!("{flag} {setting}: no such variable is set. Write NAME=VALUE.");
            Ok((setting.to_owned(), std::env::var(setting).map_err(|_| Failure::bad_input(why))?))
        }
    }
}
