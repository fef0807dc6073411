//! The files in which a client keeps its user's hooks, and the guard's hooks in them.

use std::path::{Path, PathBuf};

use toolcanary_guard::{HookFile, InstalledHook, TrustFile, may_be_tracked};
use toolcanary_scan::ConfigRoots;
use toolcanary_text::clients::{self, Client, Hooks};

use super::entry;
use super::install::Editor;
use super::wrapping::Wrappings;
use crate::exit::Failure;
use crate::files::state_dir::read_small_file;
use crate::files::user_file::{problem, shown};
use crate::files::{atomic, ownership};
use crate::output;

/// One client's.
pub struct HookFiles {
    pub client: &'static Client,
    pub hooks: &'static Hooks,
    pub file: PathBuf,
    /// The settings that say which hooks are trusted.
    trust: Option<PathBuf>,
    /// `file` as the client names it there.
    name_in_trust: PathBuf,
}

impl HookFiles {
    /// Those among the files that the user named, or with none named, those of each client on this machine.
    pub fn of_clients(roots: &ConfigRoots, named: &[PathBuf]) -> Vec<Self> {
        let of_client = |(client, hooks): (&'static Client, &'static Hooks)| {
            let file = roots.path_of(client, hooks.file)?;
            let folder = atomic::folder_of(&file);
            let own_configs = client.configs.iter().filter(|place| place.starts_with('~'));
            let is_there = folder.is_dir()
                || own_configs.filter_map(|place| roots.path_of(client, place)).any(|it| it.is_file())
                || entry::find(hooks.program, Path::new("")).is_some();
            let is_wanted =
                if named.is_empty() { is_there } else { named.iter().any(|it| is_same(it, &file)) };
            // Codex resolves the links to its folder only if a variable names that.
            let is_moved = roots.home.as_deref() != folder.parent();
            let real = folder.canonicalize().ok().filter(|_| is_moved);
            let name_in_trust = real.unwrap_or_else(|| folder.to_owned()).join(file.file_name()?);
            let trust = hooks.trust.and_then(|place| roots.path_of(client, place));
            is_wanted.then_some(Self { client, hooks, file, trust, name_in_trust })
        };
        clients::with_hooks().filter_map(of_client).collect()
    }

    /// Whether that is its file of hooks, and no config.
    pub fn holds_only_hooks(&self, file: &Path) -> bool {
        is_same(file, &self.file) && !self.client.configs.contains(&self.hooks.file)
    }

    pub fn read(&self) -> Result<HookFile, Failure> {
        self.open(&content_of(&self.file)?)
    }

    /// Whether the client's settings let it run these hooks.
    pub fn are_trusted(&self, installed: &[InstalledHook]) -> Result<bool, Failure> {
        let Some(file) = &self.trust else { return Ok(true) };
        let trust =
            TrustFile::open(&self.name_in_trust, &content_of(file)?).map_err(|why| problem(file, why))?;
        Ok(installed.iter().all(|hook| trust.runs(hook)))
    }

    pub fn install(&self, wrappings: &Wrappings, editor: &Editor) -> Result<usize, Failure> {
        let wrapping = match may_be_tracked(&self.file).then(|| wrappings.for_shared()) {
            None => wrappings.for_own(&self.file).clone(),
            Some(Ok(shared)) => shared,
            Some(Err(why)) => {
                output::tell(
                    "warning",
                    &format!("{}: its hooks are left alone, because {why}.", shown(&self.file)),
                );
                return Ok(0);
            }
        };
        let folder = atomic::folder_of(&self.file);
        let absent = [
            (Some(folder), "no-folder"),
            (Some(&self.file), "no-file"),
            (self.trust.as_deref(), "no-settings"),
        ];
        let was: Vec<_> =
            absent.iter().filter(|(path, _)| path.is_some_and(|it| !it.exists())).map(|it| it.1).collect();
        if !editor.is_dry_run() {
            ownership::create_folders(folder, 0o700).map_err(|error| problem(folder, error))?;
        }
        let (count, installed) =
            self.edit(editor, |file| file.install(&wrapping, &was).map(|()| file.installed()))?;
        let Some(trust) = &self.trust else { return Ok(count) };
        if may_be_tracked(trust) {
            if !self.are_trusted(&installed)? {
                let why = format!(
                    "git tracks it, so it is left alone. Trust the guard's hooks in {} with /hooks.",
                    self.client.name
                );
                output::tell("warning", &format!("{}: {why}", shown(trust)));
            }
            return Ok(count);
        }
        Ok(count
            + self
                .edit_trust(trust, editor, |file| installed.iter().try_for_each(|hook| file.trust(hook)))?)
    }

    pub fn uninstall(&self, editor: &Editor) -> Result<usize, Failure> {
        if self.read()?.installed().is_empty() {
            return Ok(0);
        }
        let (mut count, installed) = self.edit(editor, |file| {
            let installed = file.installed();
            file.uninstall().map(|()| installed)
        })?;
        if let Some(trust) = self.trust.as_ref().filter(|it| it.exists()) {
            count += self.edit_trust(trust, editor, |file| {
                installed.iter().rev().try_for_each(|hook| file.forget(hook))
            })?;
        }
        let was = |what| !editor.is_dry_run() && installed.iter().any(|hook| hook.was(what));
        for (file, what) in [(Some(&self.file), "no-file"), (self.trust.as_ref(), "no-settings")] {
            if let Some(file) =
                file.filter(|it| was(what) && std::fs::read(it).is_ok_and(|it| it.trim_ascii().is_empty()))
            {
                std::fs::remove_file(file).map_err(|error| problem(file, error))?;
            }
        }
        if was("no-folder") {
            // It stays if the client has put anything into it.
            let _ = std::fs::remove_dir(atomic::folder_of(&self.file));
        }
        Ok(count)
    }

    fn open(&self, content: &[u8]) -> Result<HookFile, Failure> {
        HookFile::open(self.hooks, content).map_err(|why| problem(&self.file, why))
    }

    /// Returns whether the file changed, as a count, and the hooks that `change` gave.
    fn edit(
        &self,
        editor: &Editor,
        change: impl Fn(&mut HookFile) -> Result<Vec<InstalledHook>, String>,
    ) -> Result<(usize, Vec<InstalledHook>), Failure> {
        let mut installed = Vec::new();
        let count = editor.update(&self.file, |old| {
            let mut file = self.open(old.unwrap_or_default())?;
            installed = change(&mut file).map_err(|why| problem(&self.file, why))?;
            Ok(if_changed(old, file.content(), format!("the tools of {}, by its hooks", self.client.name)))
        })?;
        Ok((count, installed))
    }

    fn edit_trust(
        &self,
        path: &Path,
        editor: &Editor,
        change: impl Fn(&mut TrustFile) -> Result<(), String>,
    ) -> Result<usize, Failure> {
        editor.update(path, |old| {
            let opened = TrustFile::open(&self.name_in_trust, old.unwrap_or_default());
            let file = opened
                .and_then(|mut file| change(&mut file).map(|()| file))
                .map_err(|why| problem(path, why))?;
            Ok(if_changed(old, file.content(), format!("the trust of {} in those hooks", self.client.name)))
        })
    }
}

fn if_changed(old: Option<&[u8]>, new: Vec<u8>, what: String) -> (Vec<u8>, Vec<String>) {
    let changed = Vec::from_iter((new != old.unwrap_or_default()).then_some(what));
    (new, changed)
}

/// A file that is not there counts as empty.
fn content_of(file: &Path) -> Result<Vec<u8>, Failure> {
    if file.exists() { read_small_file(file).map_err(|error| problem(file, error)) } else { Ok(Vec::new()) }
}

fn is_same(one: &Path, other: &Path) -> bool {
    let real = |path: &Path| path.canonicalize().or_else(|_| std::path::absolute(path)).ok();
    real(one) == real(other)
}
