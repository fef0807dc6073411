//! `guard install` and `guard uninstall`.

use std::path::{Path, PathBuf};

use toolcanary_guard::{Rewired, Wrapping, may_be_tracked, wrap_servers};
use toolcanary_scan::{ConfigRoots, Maintainer, Server};
use toolcanary_text::printable;

use super::backups::{self, Backups};
use super::entry;
use super::hook_files::HookFiles;
use super::wrapping::Wrappings;
use crate::cli::guard::Configs;
use crate::exit::{Failure, Status};
use crate::files::folders::{Folders, current_folder};
use crate::files::user_file::{self, problem, shown};
use crate::output;
use crate::settings::policies;
use crate::state::sign_ins;

/// Without `enforces`, new guards watch and the others stay as they are.
pub fn install(configs: &Configs, enforces: Option<bool>, policy: Option<&Path>) -> Result<Status, Failure> {
    let wrappings = Wrappings::new(enforces, policy)?;
    let backups = Backups::default();
    let editor = Editor { configs, done: "guarded", backups: Some(&backups) };
    let is_named = !configs.files.is_empty();
    let (status, count) = editor.run(
        &|file, content, servers, maintainer| wrap(file, content, servers, &wrappings, is_named, maintainer),
        &|hook_files| hook_files.install(&wrappings, &editor),
    )?;
    if count > 0 && enforces.is_none() && !configs.dry_run {
        output::tell(
            "note",
            "New guards only watch. Restart the client, use it, and read \
             `toolcanary guard history`.\nThen run this again with --enforce.",
        );
    }
    Ok(status)
}

/// A file that others maintain or share gets new guards only if the user has named it.
fn wrap(
    file: &Path,
    content: &[u8],
    servers: &[&Server],
    wrappings: &Wrappings,
    is_named: bool,
    maintainer: Maintainer,
) -> Result<Rewired, toolcanary_guard::Error> {
    let by_name = |why: &str| format!("{why}. To guard it all the same, name the file");
    let chosen = match maintainer {
        _ if may_be_tracked(file) && is_named => wrappings.for_shared().map_err(str::to_owned),
        _ if is_named => Ok(wrappings.for_own(file).clone()),
        Maintainer::Plugin => Err(by_name("it is a plugin's, whose next update replaces it")),
        Maintainer::Administrator => Err(by_name("it is an administrator's")),
        Maintainer::User if may_be_tracked(file) => {
            Err(by_name("git tracks it, and everyone who shares it would need toolcanary"))
        }
        Maintainer::User => Ok(wrappings.for_own(file).clone()),
    };
    let (rest, mut rewired, wrapping) = match chosen {
        Ok(wrapping) => {
            let (kept, moved): (Vec<_>, Vec<_>) = servers
                .iter()
                .partition(|server| !wrapping.is_shared && would_lose_policy(server, &wrappings.folders));
            let wrapping = Wrapping { signed_in: signed_in(&moved, &wrappings.folders), ..wrapping };
            (kept, wrap_servers(file, content, &moved, &wrapping)?, wrappings.plain.clone())
        }
        Err(why) => {
            let (guarded, others): (Vec<&Server>, Vec<_>) =
                servers.iter().partition(|server| server.inventory().guarded);
            let names: Vec<_> = others.iter().map(|server| printable(&server.name)).collect();
            let warning = (!names.is_empty()).then(|| format!("{} left alone, because {why}.", are(&names)));
            let rewired = Rewired {
                content: content.to_owned(),
                warnings: Vec::from_iter(warning),
                changed: Vec::new(),
            };
            (
                guarded,
                rewired,
                if may_be_tracked(file) { wrappings.mode_alone() } else { wrappings.plain.clone() },
            )
        }
    };
    if !rest.is_empty() {
        let more = wrap_servers(file, &rewired.content, &rest, &wrapping)?;
        rewired.content = more.content;
        rewired.changed.extend(more.changed);
        rewired.warnings.extend(more.warnings);
    }
    Ok(rewired)
}

fn are(names: &[String]) -> String {
    format!("{} {}", names.join(", "), if names.len() == 1 { "is" } else { "are" })
}

/// The URLs of those that `guard login` has signed in to, or found to be open.
fn signed_in(servers: &[&Server], folders: &Folders) -> Vec<String> {
    let urls = servers.iter().filter_map(|server| server.connection.as_ref()?.url.clone());
    urls.filter(|url| sign_ins::is_reachable(&folders.state(), url)).collect()
}

/// Whether the folders that the entry names have a policy, and these have none.
fn would_lose_policy(server: &Server, folders: &Folders) -> bool {
    let named = entry::arguments(server).ok().and_then(|arguments| arguments.settings.named_folders());
    named.is_some_and(|named| policies::own_file(&named, None).is_some())
        && policies::own_file(folders, None).is_none()
}

pub fn uninstall(configs: &Configs) -> Result<Status, Failure> {
    let editor = Editor { configs, done: "restored", backups: None };
    let (status, _) = editor.run(
        &|file, content, servers, _| toolcanary_guard::unwrap_servers(file, content, servers),
        &|hook_files| hook_files.uninstall(&editor),
    )?;
    if status == Status::Clean && !configs.dry_run && configs.servers.is_empty() {
        if configs.files.is_empty() {
            backups::discard_all();
        }
        for file in &configs.files {
            backups::discard(file);
        }
    }
    Ok(status)
}

/// The servers of these configs or of all, and whether all could be read.
pub(super) fn configured(files: &[PathBuf]) -> Result<(Vec<Server>, bool), Failure> {
    let roots = ConfigRoots::of_user(&current_folder()?);
    let found = if files.is_empty() {
        toolcanary_scan::discover_configs(&roots)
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

/// It is given a config, what that holds, the servers in it that were asked for, and who maintains it.
type EditServers<'a> =
    &'a dyn Fn(&Path, &[u8], &[&Server], Maintainer) -> Result<Rewired, toolcanary_guard::Error>;

/// Makes the edits of one run, and says what they were.
pub(super) struct Editor<'a> {
    configs: &'a Configs,
    done: &'static str,
    /// `None` where the edits only undo others.
    backups: Option<&'a Backups>,
}

impl Editor<'_> {
    /// One file that fails does not stop the others. Returns how many servers and sets of hooks changed.
    fn run(
        &self,
        edit_servers: EditServers,
        edit_hooks: &dyn Fn(&HookFiles) -> Result<usize, Failure>,
    ) -> Result<(Status, usize), Failure> {
        let Configs { files, servers: names, no_hooks, .. } = self.configs;
        let roots = ConfigRoots::of_user(&current_folder()?);
        let mut hooks = HookFiles::of_clients(&roots, files);
        // A file that is named for its hooks need not have servers.
        let others: Vec<_> =
            files.iter().filter(|file| !hooks.iter().any(|it| it.holds_only_hooks(file))).cloned().collect();
        let (mut servers, mut is_whole) =
            if others.is_empty() && !files.is_empty() { (Vec::new(), true) } else { configured(&others)? };
        crate::verbs::scan::select(&mut servers, names)?;
        hooks.retain(|_| names.is_empty() && !no_hooks);
        let of_servers =
            servers.chunk_by(|a, b| a.file == b.file).map(|it| self.rewire(&it[0], &roots, edit_servers));
        let mut count = 0;
        for result in of_servers.chain(hooks.iter().map(edit_hooks)) {
            match result {
                Ok(changed) => count += changed,
                Err(failure) => {
                    output::announce(&failure);
                    is_whole = false;
                }
            }
        }
        if !self.configs.dry_run {
            backups::discard_expired();
        }
        if count == 0 && is_whole {
            let has_none = servers.is_empty() && hooks.is_empty();
            output::print(if has_none {
                "No client's config names a server.\n"
            } else {
                "Nothing to change.\n"
            })?;
        }
        Ok((if is_whole { Status::Clean } else { Status::BadInput }, count))
    }

    /// Edits the config that this server is in.
    fn rewire(&self, first: &Server, roots: &ConfigRoots, edit: EditServers) -> Result<usize, Failure> {
        let (file, names) = (first.file.as_path(), &self.configs.servers);
        let mut warnings = Vec::new();
        let count = self.update(file, |content| {
            let content = content.ok_or_else(|| problem(file, "it has gone, or is not an ordinary file"))?;
            // The client or another run may have written the file since it was found.
            let found = toolcanary_scan::read(&[file.to_owned()], roots);
            if let (Some(fault), []) = (found.problems.first(), found.servers.as_slice()) {
                return Err(Failure::bad_input(printable(&fault.to_string())));
            }
            let is_wanted = |server: &&Server| {
                server.file == file
                    && server.connection.is_some()
                    && (names.is_empty() || names.contains(&server.name))
            };
            let rewired = edit(
                file,
                content,
                &Vec::from_iter(found.servers.iter().filter(is_wanted)),
                first.maintainer,
            )?;
            warnings = rewired.warnings;
            Ok((rewired.content, rewired.changed))
        });
        for warning in &warnings {
            output::tell("warning", &format!("{}: {warning}", shown(file)));
        }
        count
    }

    /// `edit` gives the file's new content, and names what has changed. Returns how many things have.
    pub fn update(
        &self,
        file: &Path,
        mut edit: impl FnMut(Option<&[u8]>) -> Result<(Vec<u8>, Vec<String>), Failure>,
    ) -> Result<usize, Failure> {
        let (mut changed, mut backup) = (Vec::new(), None);
        if self.configs.dry_run {
            (_, changed) = edit(std::fs::read(file).ok().as_deref())?;
        } else {
            user_file::update(file, |old| {
                let new;
                (new, changed) = edit(old)?;
                if let (Some(backups), Some(old), false) = (self.backups, old, changed.is_empty()) {
                    let no_backup = |error| {
                        problem(file, format!("it is unchanged, since no backup could be made: {error}"))
                    };
                    backup = backups.keep(file, old).map_err(no_backup)?;
                }
                Ok((!changed.is_empty()).then_some(new))
            })?;
        }
        if !changed.is_empty() {
            self.backups.inspect(|backups| backups.note_edit(file));
            let done =
                if self.configs.dry_run { format!("would be {}", self.done) } else { self.done.to_owned() };
            let mut text = format!("{}: {done}: {}\n", shown(file), printable(&changed.join(", ")));
            text.extend(backup.map(|backup| format!("  The old file is kept as {}\n", shown(&backup))));
            output::print(&text)?;
        }
        Ok(changed.len())
    }

    pub fn is_dry_run(&self) -> bool {
        self.configs.dry_run
    }
}
