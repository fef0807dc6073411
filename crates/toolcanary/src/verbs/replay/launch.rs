//! From the launch that a finding saved to the one that repeats it: moved to this checkout, held to this
//! folder if it is a stranger's, and overridden by the flags.

use std::path::Path;
use std::time::Duration;

use toolcanary_fuzz::Options;
use toolcanary_sandbox::Target;
use toolcanary_scan::ConfigRoots;
use toolcanary_text::printable;

use crate::cli::TargetArguments;
use crate::exit::Failure;
use crate::files::trust::{lies_in, names_foreign_file};
use crate::files::user_file::{problem, shown};
use crate::many::manifest;
use crate::output::tell;
use crate::redaction;
use crate::run::target::{prepare, secrets_in_command};
use crate::settings::client_config;
use crate::state::findings::{self, SavedFinding};
use crate::state::grants;
use crate::state::launch::{Launch, ListEntry};

/// A stranger's finding must not be able to make a replay wait for ever.
const MAX_SAVED_CALL_TIMEOUT_MS: u64 = 600_000;

/// What to start in order to repeat a finding.
pub struct Relaunch {
    pub target: Target,
    pub options: Options,
    /// Whether this user's own run saved the finding.
    pub is_granted: bool,
    /// The variables whose values are not known, and so got decoys.
    pub decoyed: Vec<String>,
}

impl Relaunch {
    /// Also returns the finding, with its paths moved to where it will run.
    pub fn of(
        name: &str,
        mut saved: SavedFinding,
        given: &TargetArguments,
        here: &Path,
    ) -> Result<(SavedFinding, Self), Failure> {
        let is_granted = grants::is_granted(&saved.launch);
        let checkout = findings::project_of(name, here);
        // The user let the code that was fuzzed have their variables, and no other checkout's.
        let mut is_where_found = is_granted;
        if !is_granted || !saved.launch.typed_in.exists() {
            let root = saved.root().to_owned();
            saved = saved.relocate(&root, here);
        } else if let Some(origin) = saved.origin()
            && origin != checkout
        {
            saved = saved.relocate(&origin, &checkout);
            is_where_found = false;
        }
        if let Some(old) = saved.launch.workspace.clone()
            && let Some(Ok(new)) = given.workspace.as_deref().map(Path::canonicalize)
        {
            saved = saved.relocate(&old, &new);
        }
        tracing::debug!(is_granted, is_where_found, "the trust in the finding's launch is settled");

        let launch = &mut saved.launch;
        let mut flags = given.clone();
        if is_granted && let Some(listed) = &launch.listed {
            flags.env.splice(..0, manifest_variables(listed));
        }
        let (mut target, mut options) = prepare(&flags, here.to_owned())?;
        let saved_timeout = Duration::from_millis(launch.call_timeout_ms.clamp(1, MAX_SAVED_CALL_TIMEOUT_MS));
        options.call_timeout = given.call_timeout.unwrap_or(saved_timeout);
        options.url = options.url.take().or_else(|| launch.url.clone());
        if !is_granted {
            confine(launch, given, here)?;
        }
        target.downloads.may_name_hosts |= is_where_found;
        let slots = launch.fill_slots();
        warn_of_unsaved_values(launch, &slots, given, &options);
        complete(&mut target, launch);
        let decoyed = fill_variables(&mut target, launch, is_where_found);
        options.secrets.extend(secrets_in_command(&target.command));
        options.secrets.extend(target.env.clone().into_iter().filter(|(name, _)| !decoyed.contains(name)));
        redaction::note_values(&options.secrets);
        if let Some((file, name)) = &launch.client_config
            && (is_granted || lies_in(file, here))
        {
            let roots = ConfigRoots::of_user(here);
            let server = client_config::find(file, Some(name), &roots)?;
            if let Some((from_config, _)) = client_config::target(&server, given, &roots) {
                target.env = from_config.settings.into_iter().chain(target.env).collect();
            }
        }
        Ok((saved, Self { target, options, is_granted, decoyed }))
    }
}

/// The variables that a server's manifest sets. Any that is no longer there is treated like every other.
fn manifest_variables(listed: &ListEntry) -> Vec<String> {
    let servers = listed.manifest.iter().flat_map(|file| manifest::read(file, Path::new(""))).flatten();
    let specs = servers.filter(|server| server.name == listed.name).flat_map(|server| server.spec);
    specs.flat_map(|spec| spec.env).filter(|setting| setting.contains('=')).collect()
}

fn warn_of_unsaved_values(launch: &Launch, slots: &[String], given: &TargetArguments, options: &Options) {
    if !slots.is_empty() && given.command.is_empty() {
        let names = printable(&slots.join(", "));
        let warning =
            format!("secrets are never saved, so these got decoys: {names}. To give them, add: -- COMMAND");
        tell("warning", &warning);
    }
    for name in &launch.headers {
        if !options.headers.iter().any(|(given, _)| given.eq_ignore_ascii_case(name)) {
            let flag = format!("--header \"{}: ...\"", printable(name));
            tell("warning", &format!("values are never saved. If the server needs it, add: {flag}"));
        }
    }
}

/// Holds a finding that this user did not save to the current folder.
fn confine(launch: &mut Launch, given: &TargetArguments, here: &Path) -> Result<(), Failure> {
    let refuse = |what: &str, remedy: String| {
        let remedy = printable(&remedy);
        Err(Failure::bad_input(format!(
            "this finding was not saved by your own run, and its {what}. If you trust it, {remedy}"
        )))
    };
    launch.typed_in = match launch.typed_in.canonicalize() {
        Ok(folder) if given.command.is_empty() && folder.starts_with(here) => folder,
        _ => here.to_owned(),
    };
    let is_outside = |path: &Path| !lies_in(&launch.typed_in.join(path), here);
    let is_foreign =
        |command: &[String]| command.iter().any(|it| names_foreign_file(it, &launch.typed_in, here));
    if given.workspace.is_none()
        && let Some(workspace) = &launch.workspace
        && is_outside(workspace)
    {
        // Git keeps no empty folder, so a fresh clone may lack it.
        if workspace.starts_with(here) && workspace.symlink_metadata().is_err() {
            let why = "the finding's workspace is missing. Make it, or pass --workspace.";
            return Err(problem(workspace, why));
        }
        let remedy = format!("pass --workspace {}", workspace.display());
        return refuse("workspace lies outside this folder", remedy);
    }
    if given.with.is_empty()
        && let Some(command) = launch.more_commands.iter().find(|command| is_foreign(command))
    {
        let remedy = format!("add: --with {:?}", command.join(" "));
        return refuse("second server names files outside this folder", remedy);
    }
    if given.recordings.is_empty()
        && let Some(file) = launch.recordings.iter().find(|file| is_outside(file))
    {
        return refuse("recording lies outside this folder", format!("pass --har {}", file.display()));
    }
    if given.command.is_empty() && is_foreign(&launch.command) {
        let remedy = format!("add: -- {}", launch.command.join(" "));
        return refuse("command names files outside this folder", remedy);
    }
    for mount in launch.mounts.drain(..).filter(|mount| !given.mounts.contains(mount)) {
        let warning = format!("the finding's mount is not trusted. To grant it: --mount {}", shown(&mount));
        tell("warning", &warning);
    }
    if launch.setup.take().is_some() && given.setup.is_none() {
        tell("warning", "the finding's setup is not trusted, and is not run. To grant one, pass --config.");
    }
    Ok(())
}

/// Takes from the saved launch what the flags leave open.
fn complete(target: &mut Target, launch: &Launch) {
    if target.command.is_empty() {
        let here = std::mem::replace(&mut target.typed_in, launch.typed_in.clone());
        for path in target.workspace.iter_mut().chain(&mut target.mounts).chain(&mut target.recordings) {
            *path = here.join(&path);
        }
        target.command.clone_from(&launch.command);
    }
    target.workspace = target.workspace.take().or_else(|| launch.workspace.clone());
    target.setup = target.setup.take().or_else(|| launch.setup.clone());
    if target.more_commands.is_empty() {
        target.more_commands.clone_from(&launch.more_commands);
    }
    if target.recordings.is_empty() {
        target.recordings.extend(launch.recordings.iter().map(|file| launch.typed_in.join(file)));
    }
    target.exclude.extend_from_slice(&launch.exclude);
    target.mounts.extend(launch.mounts.iter().map(|mount| launch.typed_in.join(mount)));
}

/// Gives each saved variable that the flags do not set a value. Returns those that had to get decoys.
fn fill_variables(target: &mut Target, launch: &Launch, may_read_environment: bool) -> Vec<String> {
    let mut decoyed = Vec::new();
    for name in &launch.variables {
        target.env.entry(name.clone()).or_insert_with(|| match std::env::var(name) {
            Ok(value) if may_read_environment => value,
            _ => {
                decoyed.push(name.clone());
                toolcanary_sandbox::decoy_value(name)
            }
        });
    }
    decoyed
}
