//! `guard`, and the tasks around it.

mod allow;
mod answers;
mod backups;
mod confine;
mod entry;
mod history;
mod hook;
mod hook_files;
mod install;
mod learn;
mod login;
mod remote;
mod status;
mod wrapping;

use std::ffi::OsString;
use std::path::Path;
use std::process::ExitCode;
use std::sync::Arc;

use toolcanary_guard::{Guard, Listener, Options, Policy};

use crate::cli::guard::{GuardArguments, GuardSettings, GuardTask};
use crate::exit::{Failure, Status};
use crate::files::folders::{self, current_folder};
use crate::files::{ownership, user_file};
use crate::output;
use crate::run::target::header;
use crate::settings::policies;

/// A proxy ends with its server's status.
pub fn run(mut arguments: GuardArguments) -> Result<ExitCode, Failure> {
    let status = match arguments.task.take() {
        None => return proxy(arguments).map(|status| ExitCode::from(status as u8)),
        Some(GuardTask::Install { configs, enforce, watch, confine, yes, policy }) => {
            if confine && !confine::draft_and_save(&configs, policy.as_deref(), yes)? {
                return Ok(Status::Clean.into());
            }
            install::install(&configs, (enforce || confine || watch).then_some(!watch), policy.as_deref())?
        }
        Some(GuardTask::Allow(arguments)) => allow::run(&arguments)?,
        Some(GuardTask::Hook(arguments)) => hook::run(arguments)?,
        Some(GuardTask::Uninstall(configs)) => install::uninstall(&configs)?,
        Some(GuardTask::Login(arguments)) => login::login(&arguments)?,
        Some(GuardTask::Logout(server)) => login::logout(&server)?,
        Some(GuardTask::Status { files }) => status::run(&files)?,
        Some(GuardTask::Learn(arguments)) => learn::run(&arguments)?,
        Some(GuardTask::Verify { log }) => {
            verify(&log.unwrap_or_else(|| folders::state().join("audit.jsonl")))?
        }
        Some(GuardTask::Approve { id: None, .. }) => answers::list_questions()?,
        Some(GuardTask::Approve { id: Some(id), span }) => answers::approve(&id, span)?,
        Some(GuardTask::Grants) => answers::list_grants()?,
        Some(GuardTask::Revoke { ids, .. }) => answers::revoke(ids)?,
        Some(GuardTask::History(arguments)) => history::run(&arguments)?,
        Some(GuardTask::Gateway { settings, model_url, listen, rewrite }) => {
            let listener = Listener::bind(&listen)?;
            let guard = start(settings, Some("gateway".to_owned()), None, &[], &[])?;
            let base = format!("http://{}", listener.address());
            let advice = format!(
                "Set OPENAI_BASE_URL={base}/v1 or ANTHROPIC_BASE_URL={base}\n\
                 Codex reads neither. Put openai_base_url = \"{base}/v1\" at the top of its config.toml."
            );
            output::tell("listening", &format!("{base}\n{advice}"));
            toolcanary_guard::serve_gateway(&guard, listener, &model_url, rewrite)?;
            guard.finish();
            Status::Clean
        }
        Some(GuardTask::Hub { socket }) => toolcanary_guard::serve_hub(&socket).map(|()| Status::Clean)?,
        Some(GuardTask::Keeper) => {
            toolcanary_guard::serve_keeper();
            Status::Clean
        }
    };
    Ok(status.into())
}

fn start(
    settings: GuardSettings,
    name: Option<String>,
    url: Option<String>,
    command: &[String],
    headers: &[(String, String)],
) -> Result<Arc<Guard>, Failure> {
    let (policy, mut options) = prepare(&settings, settings.named_folders().is_some())?;
    options.secrets.extend_from_slice(headers);
    options.cache = folders::cache_path();
    let state = options.state.clone();
    let guard = Guard::new(policy, Options { name, url, command: command.to_vec(), ..options })?;
    ownership::hand_over_all(&state);
    Ok(guard)
}

/// The policy and the options of any guard, apart from what it stands before.
fn prepare(settings: &GuardSettings, is_installed: bool) -> Result<(Policy, Options), Failure> {
    let folders = settings.folders();
    if let Some(home) = &folders.home {
        toolcanary_guard::set_home(home);
    }
    let (policy, warnings) = policies::load_for(&folders, settings.policy.as_deref(), &current_folder()?)?;
    // An installed guard that does not start takes its server with it, and its client hides why.
    if let Err(failure) = policies::check(&policy) {
        if !is_installed {
            return Err(failure);
        }
        output::tell("toolcanary", &failure.message);
    }
    output::tell_each("toolcanary", &warnings);
    // A thread that has died would leave the client waiting. A guard that has ended gives it an error.
    let report_panic = std::panic::take_hook();
    std::panic::set_hook(Box::new(move |panic| {
        report_panic(panic);
        std::process::exit(101);
    }));
    let variables =
        std::env::vars_os().filter_map(|(name, value)| name.into_string().ok().zip(value.into_string().ok()));
    let options = Options {
        watch: settings.watch,
        state: folders.state(),
        settings_folder: folders.settings(),
        log: settings.log.clone(),
        otlp: settings.otlp.clone(),
        conversation: conversation(settings),
        hub_command: own_command("hub"),
        keeper_command: own_command("keeper"),
        secrets: variables.collect(),
        warn: Some(|message| output::tell("toolcanary", message)),
        ..Options::default()
    };
    // If the folder cannot be made, the guard says so when it needs it.
    let _ = ownership::private_folder(&folders.state());
    Ok((policy, options))
}

fn own_command(task: &str) -> Vec<OsString> {
    std::env::current_exe().map(Into::into).into_iter().chain(["guard".into(), task.into()]).collect()
}

fn conversation(settings: &GuardSettings) -> Option<String> {
    settings.conversation.clone().or_else(|| std::env::var("TOOLCANARY_CONVERSATION").ok())
}

fn proxy(arguments: GuardArguments) -> Result<i32, Failure> {
    let GuardArguments { settings, name, url, listen, headers, header_variables, mut command, .. } =
        arguments;
    if url.is_none() && command.is_empty() {
        return Err(Failure::bad_input(
            "give the server's COMMAND after `--`, or its --url, as in: toolcanary guard -- node server.js",
        ));
    }
    let from_variable = |name: &String| {
        std::env::var(name)
            .map(|value| format!("{name}: {value}"))
            .map_err(|_| Failure::bad_input(format!("--header-env {name}: no such variable is set")))
    };
    let lines = header_variables.iter().map(from_variable).collect::<Result<Vec<_>, _>>()?;
    let headers = lines.iter().chain(&headers).map(|line| header(line)).collect::<Result<Vec<_>, _>>()?;
    let listener = listen.as_deref().map(Listener::bind).transpose()?;
    // Some clients take a whole command line as the command.
    if let Some(first) = command.first().filter(|it| it.contains(' ') && !Path::new(it).exists()) {
        command.splice(..1, toolcanary_scan::command_words(&first.clone()));
    }
    let state = settings.folders().state();
    let guard = start(settings, name, url.clone(), &command, &headers)?;
    let status = match url {
        Some(url) => remote::serve(&guard, &state, &url, headers, listener),
        None => toolcanary_guard::serve_stdio(&guard, &command),
    };
    guard.finish();
    Ok(status?)
}

fn verify(log: &Path) -> Result<Status, Failure> {
    let verified = toolcanary_guard::verify_log(log)?;
    output::tell_each("warning", &verified.warnings);
    output::tell_each("broken", &verified.breaks);
    if !verified.breaks.is_empty() {
        return Ok(Status::Findings);
    }
    if verified.records == 0 {
        return Err(user_file::problem(log, "it has no records"));
    }
    let counts = format!("Records: {}. Processes: {}.", verified.records, verified.processes);
    output::print(&format!("The chains are whole. {counts}\n")).map(|()| Status::Clean)
}
