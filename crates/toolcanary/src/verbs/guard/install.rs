//! `guard install` and `guard uninstall`.

use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use sha2::{Digest, Sha256};
use toolcanary_guard::{Rewired, Wrapping};
use toolcanary_scan::{ConfigRoots, Server};
use toolcanary_text::printable;

use super::entry;
use crate::cli::guard::Configs;
use crate::exit::{Failure, Status};
use crate::files::digest::hex;
use crate::files::folders::{self, Folders, current_folder};
use crate::files::state_dir::StateDir;
use crate::files::user_file::{self, problem, shown};
use crate::output;
use crate::run::package_runner;
use crate::settings::policies;

const BACKUPS: &str = "backups";

/// Without `enforces`, new guards watch and the others stay as they are.
pub fn install(configs: &Configs, enforces: Option<bool>, policy: Option<&Path>) -> Result<Status, Failure> {
    // A guard does not start with a policy that is broken, and would take its server with it.
    policies::load(policy, &current_folder()?)?;
    let program = std::env::current_exe()
        .map_err(|error| Failure::bad_input(format!("this program's own path is not known: {error}")))?;
    if let Some(command) = package_runner::install_command(&program) {
        return Err(Failure::bad_input(format!(
            "toolcanary is running from a cache, and no guarded server would start once that is emptied. \
             Install it with `{command}`, and then run `toolcanary guard install`."
        )));
    }
    let policy = policy.map(named_policy).transpose()?;
    let plain = Wrapping { program: word_of(&program)?, enforces, policy, home: None, config_home: None };
    let folders = Folders::of_environment();
    let mut with_folders = plain.clone();
    with_folders.home = folders.home.as_deref().map(word_of).transpose()?;
    let is_usual = |folder: &&Path| folders.home.as_ref().is_some_and(|home| home.join(".config") == *folder);
    with_folders.config_home =
        folders.config_home.as_deref().filter(|it| !is_usual(it)).map(word_of).transpose()?;

    let (status, count) = rewire(configs, "guarded", &|file, content, servers| {
        let is_anothers = is_for_another_user(file, &folders);
        let (kept, named): (Vec<_>, Vec<_>) =
            servers.iter().partition(|server| is_anothers || would_lose_policy(server, &folders));
        let mut rewired = toolcanary_guard::wrap_servers(file, content, &named, &with_folders)?;
        if !kept.is_empty() {
            let rest = toolcanary_guard::wrap_servers(file, &rewired.content, &kept, &plain)?;
            rewired.content = rest.content;
            rewired.changed.extend(rest.changed);
            rewired.warnings.extend(rest.warnings);
        }
        Ok(rewired)
    })?;
    if count > 0 && enforces.is_none() && !configs.dry_run {
        output::tell(
            "note",
            "New guards only watch. Restart the client, use it, and read \
             `toolcanary guard history`.\nThen run this again with --enforce.",
        );
    }
    Ok(status)
}

/// A config holds only text, so any other path would name another file there.
fn word_of(path: &Path) -> Result<String, Failure> {
    let word = path.to_str().ok_or_else(|| problem(path, "a config cannot name a path that is not UTF-8"))?;
    Ok(word.to_owned())
}

/// Its path for an entry. A link stays one, so that the guard follows it when it is changed.
fn named_policy(file: &Path) -> Result<String, Failure> {
    if !file.is_file() || file.starts_with("/dev") {
        let why = "each guard reads its policy when it starts, so it must be an ordinary file";
        return Err(problem(file, why));
    }
    let folder =
        crate::files::atomic::folder_of(file).canonicalize().map_err(|error| problem(file, error))?;
    word_of(&folder.join(file.file_name().unwrap_or_default()))
}

/// Whether root is editing a user's config from a home that is not that user's, as under `sudo`.
fn is_for_another_user(config: &Path, folders: &Folders) -> bool {
    let owner = |path: &Path| path.metadata().map(|about| about.uid()).ok();
    rustix::process::geteuid().is_root()
        && owner(config) != Some(0)
        && owner(config) != folders.home.as_deref().and_then(owner)
}

/// Whether the folders that the entry names have a policy, and these have none.
fn would_lose_policy(server: &Server, folders: &Folders) -> bool {
    let named = entry::arguments(server).ok().and_then(|arguments| arguments.settings.named_folders());
    named.is_some_and(|named| policies::own_file(&named, None).is_some())
        && policies::own_file(folders, None).is_none()
}

pub fn uninstall(configs: &Configs) -> Result<Status, Failure> {
    rewire(configs, "restored", &toolcanary_guard::unwrap_servers).map(|(status, _)| status)
}

/// The servers of these configs or of all, and whether all could be read.
pub(super) fn configured(files: &[PathBuf]) -> Result<(Vec<Server>, bool), Failure> {
    let roots = ConfigRoots::of_user(&current_folder()?);
    let found = if files.is_empty() {
        toolcanary_scan::discover(&roots)
    } else {
        toolcanary_scan::read(files, &roots)
    };
    let problems: Vec<_> = found.problems.iter().filter(|it| !it.file.ends_with("SKILL.md")).collect();
    for problem in &problems {
        output::tell("error", &printable(&problem.to_string()));
    }
    let servers = found.servers.into_iter().filter(|server| server.connection.is_some());
    Ok((servers.collect(), problems.is_empty()))
}

/// It is given a config, what that holds, and the servers in it that were asked for.
type Edit<'a> = &'a dyn Fn(&Path, &[u8], &[&Server]) -> Result<Rewired, toolcanary_guard::Error>;

/// One file that fails does not stop the others. Returns how many servers changed.
fn rewire(configs: &Configs, done: &str, edit: Edit) -> Result<(Status, usize), Failure> {
    let (mut servers, mut is_whole) = configured(&configs.files)?;
    crate::verbs::scan::select(&mut servers, &configs.servers)?;
    let mut count = 0;
    for servers in servers.chunk_by(|a, b| a.file == b.file) {
        match rewire_file(&servers[0].file, configs, done, edit) {
            Ok(changed) => count += changed,
            Err(failure) => {
                output::announce(&failure);
                is_whole = false;
            }
        }
    }
    if count == 0 && is_whole {
        let why =
            if servers.is_empty() { "No client's config names a server." } else { "Nothing to change." };
        output::print(&format!("{why}\n"))?;
    }
    Ok((if is_whole { Status::Clean } else { Status::BadInput }, count))
}

fn rewire_file(file: &Path, configs: &Configs, done: &str, edit: Edit) -> Result<usize, Failure> {
    let roots = ConfigRoots::of_user(&current_folder()?);
    let names = &configs.servers;
    let mut rewired = Rewired::default();
    let mut backup = None;
    user_file::update(file, |content| {
        let content = content.ok_or_else(|| problem(file, "it has gone, or is not an ordinary file"))?;
        // The client or another run may have written the file since it was found.
        let found = toolcanary_scan::read(&[file.to_owned()], &roots);
        if let (Some(fault), []) = (found.problems.first(), found.servers.as_slice()) {
            return Err(Failure::bad_input(printable(&fault.to_string())));
        }
        let is_wanted = |server: &&Server| names.is_empty() || names.contains(&server.name);
        rewired = edit(file, content, &found.servers.iter().filter(is_wanted).collect::<Vec<_>>())?;
        if rewired.changed.is_empty() || configs.dry_run {
            return Ok(None);
        }
        let no_backup =
            |error| problem(file, format!("it is unchanged, since no backup could be made: {error}"));
        backup = Some(back_up(file, content).map_err(no_backup)?);
        Ok(Some(std::mem::take(&mut rewired.content)))
    })?;
    for warning in &rewired.warnings {
        output::tell("warning", &format!("{}: {warning}", shown(file)));
    }
    if !rewired.changed.is_empty() {
        let done = if configs.dry_run { format!("would be {done}") } else { done.to_owned() };
        let mut text = format!("{}: {done}: {}\n", shown(file), printable(&rewired.changed.join(", ")));
        text.extend(backup.map(|backup| format!("  The old file is kept as {}\n", shown(&backup))));
        output::print(&text)?;
    }
    Ok(rewired.changed.len())
}

/// Not beside the config, where its secrets could be committed with it.
fn back_up(file: &Path, content: &[u8]) -> std::io::Result<PathBuf> {
    let own_name = file.file_name().unwrap_or_default().to_string_lossy();
    let name = format!("{:.12}-{:.60}", hex(&Sha256::digest(content)), own_name.trim_start_matches('.'));
    let state = folders::state();
    StateDir::of_user(&state, BACKUPS)?.write_any_size(&name, content)?;
    Ok(state.join(BACKUPS).join(name))
}
