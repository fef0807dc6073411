//! The plan as it grows. Every inferred mount passes through here, and is checked here.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Component, Path, PathBuf};

use super::runtime::Runtimes;
use crate::error::LaunchError;
use crate::paths::{Resolved, has_links, name_of};
use crate::places::{Places, is_kernel, is_system};
use crate::plan::{Mount, Plan};
use crate::request::LaunchRequest;

const MAX_WARNINGS: usize = 20;
const DEFAULT_PATH: &str = "/usr/local/bin:/usr/bin:/bin";

/// A [`Plan`] in the making. Only its methods add mounts and links, and they refuse private places.
pub(crate) struct PlanBuilder<'a> {
    pub request: LaunchRequest<'a>,
    pub runtimes: Runtimes,
    pub places: Places,
    /// Where relative words resolve: the folder that the command was typed in, unless it moves to another.
    pub folder: PathBuf,
    pub env: BTreeMap<String, String>,
    /// The folders in which programs are looked up on the host.
    pub host_path: Vec<PathBuf>,
    /// For each entry of the host's `PATH` that gave a program, the folders that stand for it inside.
    path_inside: BTreeMap<PathBuf, Vec<PathBuf>>,
    /// Where the server's interpreter looks for modules by name.
    pub import_folders: Vec<PathBuf>,
    /// Each with whether it holds the user's files.
    mounts: BTreeMap<PathBuf, bool>,
    user_mounts: BTreeSet<PathBuf>,
    links: BTreeMap<PathBuf, PathBuf>,
    own_code: BTreeSet<PathBuf>,
    warnings: Vec<String>,
    visited: BTreeSet<(&'static str, PathBuf)>,
}

impl<'a> PlanBuilder<'a> {
    pub fn new(request: LaunchRequest<'a>, runtimes: Runtimes) -> Self {
        let path = request.given_env.get("PATH").or(request.host_env.get("PATH"));
        let entries = path.map_or(DEFAULT_PATH, String::as_str).split(':');
        Self {
            request,
            runtimes,
            places: Places::new(request.host_env.get("HOME").map(Path::new)),
            folder: request.typed_in.to_owned(),
            env: BTreeMap::new(),
            host_path: entries.map(|entry| request.typed_in.join(entry).components().collect()).collect(),
            path_inside: BTreeMap::new(),
            import_folders: Vec::new(),
            mounts: BTreeMap::new(),
            user_mounts: BTreeSet::new(),
            links: BTreeMap::new(),
            own_code: BTreeSet::new(),
            warnings: Vec::new(),
            visited: BTreeSet::new(),
        }
    }

    pub fn is_broad(&self, path: &Path) -> bool {
        self.places.is_broad(path)
    }

    pub fn set_variable(&mut self, name: &str, value: String) {
        self.env.insert(name.to_owned(), value);
    }

    /// Puts a folder of programs first on the `PATH`, as runners do.
    pub fn prefer_programs_in(&mut self, folder: &Path) {
        self.host_path.insert(0, folder.to_owned());
    }

    /// Keeps a program's folder on the `PATH` inside, in the place of the host's `entry` that led to it.
    pub fn keep_on_path(&mut self, entry: PathBuf, program: &Path) {
        self.path_inside.entry(entry).or_default().extend(program.parent().map(Path::to_owned));
    }

    /// True once for each purpose and path, which ends cycles.
    pub fn first_visit(&mut self, purpose: &'static str, path: &Path) -> bool {
        self.visited.insert((purpose, path.to_owned()))
    }

    pub fn warn(&mut self, warning: String) {
        if self.warnings.len() < MAX_WARNINGS && !self.warnings.contains(&warning) {
            self.warnings.push(warning);
        }
    }

    pub fn warn_not_followed(&mut self, from: &Path, to: &Path) {
        self.warn(format!(
            "{} leads to {}, which does not look like a package, source code or an interpreter and was left \
             out; if the server needs it, add it with --mount",
            from.display(),
            to.display()
        ));
    }

    /// A typed word as an absolute path. Its last name is kept: a venv's `python` is more than its target.
    pub fn absolute(&self, word: impl AsRef<Path>) -> PathBuf {
        let path = self.folder.join(word);
        if !path.components().any(|component| component == Component::ParentDir) {
            return path.components().collect();
        }
        let tidied = match (path.parent(), path.file_name()) {
            (Some(folder), Some(name)) if !has_links(folder) => {
                folder.canonicalize().map(|f| f.join(name)).ok()
            }
            (_, None) if !has_links(&path) => path.canonicalize().ok(),
            _ => None,
        };
        tidied.unwrap_or(path)
    }

    pub fn is_in_workspace(&self, path: &Path) -> bool {
        self.request.workspace.is_some_and(|workspace| path.starts_with(workspace))
    }

    /// Whether the plan so far shows a canonical path.
    pub fn shows(&self, path: &Path) -> bool {
        is_system(path) || self.is_in_workspace(path) || path.ancestors().any(|p| self.mounts.contains_key(p))
    }

    pub fn is_off_limits(&self, path: &Path) -> bool {
        let is_requested = path.ancestors().any(|above| self.user_mounts.contains(above));
        self.places.refusal(path).is_some() || (self.places.is_private(path) && !is_requested)
    }

    pub fn add_user_mount(&mut self, given: &Path) -> Result<(), LaunchError> {
        let path = self.absolute(given);
        let real =
            path.canonicalize().map_err(|source| LaunchError::MissingMount { path: path.clone(), source })?;
        let special = (!real.is_file() && !real.is_dir()).then_some("it is a socket, a FIFO or a device");
        if let Some(reason) = self.places.refusal(&real).or(special) {
            return Err(LaunchError::Refused { path: real, reason });
        }
        if self.places.is_private(&real) {
            self.warn(format!("--mount {} shows private files to the server", real.display()));
        }
        if let Some(resolved) = Resolved::of(&path) {
            self.keep_links(&resolved);
        }
        let holds_user_files = !self.runtimes.is_installed(&real) && !self.runtimes.is_environment(&real);
        self.mounts.insert(real.clone(), holds_user_files);
        self.user_mounts.insert(real);
        Ok(())
    }

    /// Mounts a canonical path, unless it is private or special.
    pub fn mount(&mut self, path: &Path, holds_user_files: bool) {
        if self.is_off_limits(path) || !(path.is_file() || path.is_dir()) {
            self.warn(format!("{} is private or special, so the server does not see it", path.display()));
        } else if !self.is_in_workspace(path) && (holds_user_files || !is_system(path)) {
            *self.mounts.entry(path.to_owned()).or_default() |= holds_user_files;
        }
    }

    /// Mounts a path that was found, not typed, provided that no link diverts it.
    pub fn mount_if_plain(&mut self, path: &Path, holds_user_files: bool) {
        if Resolved::of(path).is_some_and(|resolved| resolved.links.is_empty()) {
            self.mount(path, holds_user_files);
        }
    }

    /// Follows a path that an untrusted file supplied, if it leads to what it should.
    pub fn follow(
        &mut self,
        from: &Path,
        path: &Path,
        looks_right: impl Fn(&Path) -> bool,
    ) -> Option<PathBuf> {
        let resolved = Resolved::of(path)?;
        if self.is_off_limits(&resolved.real) || !looks_right(&resolved.real) {
            if !self.shows(&resolved.real) {
                self.warn_not_followed(from, &resolved.real);
            }
            return None;
        }
        self.keep_links(&resolved);
        Some(resolved.real)
    }

    pub fn keep_links(&mut self, resolved: &Resolved) {
        self.links.extend(resolved.links.iter().cloned());
    }

    pub fn add_own_code(&mut self, path: &Path) {
        let is_runner =
            self.runtimes.is_installed(path) && self.runtimes.lists(name_of(path), |it| it.code_runners);
        if !is_runner && !self.is_off_limits(path) {
            self.own_code.insert(path.to_owned());
        }
    }

    fn search_path(&self) -> Vec<PathBuf> {
        let mut folders = Vec::new();
        for entry in &self.host_path {
            folders.extend(self.path_inside.get(entry).into_iter().flatten().cloned());
            let is_shown = entry.canonicalize().is_ok_and(|real| self.shows(&real) && real == *entry);
            if (is_system(entry) || is_shown) && name_of(entry) != "shims" {
                folders.push(entry.clone());
            }
        }
        folders.extend(DEFAULT_PATH.split(':').map(PathBuf::from));
        let mut seen = BTreeSet::new();
        folders.retain(|folder| seen.insert(folder.clone()));
        folders
    }

    pub fn finish(self, argv: Vec<String>) -> Plan {
        let is_covered = |path: &Path, holds_user_files: bool| {
            let covers = |above: &Path| self.mounts.get(above).is_some_and(|&held| held || !holds_user_files);
            // The search for secrets skips generated folders, and the workspace hides what is below it.
            let is_skipped = |above: &Path| holds_user_files && self.runtimes.is_generated(above);
            !self.is_in_workspace(path) && path.ancestors().skip(1).take_while(|p| !is_skipped(p)).any(covers)
        };
        let mounts = self.mounts.iter().filter(|(path, held)| !is_covered(path, **held));
        let mounts = mounts.map(|(path, &holds_user_files)| Mount { path: path.clone(), holds_user_files });
        let links = self.links.iter().filter(|(link, _)| !self.shows(link));
        let links = links.filter(|(link, _)| !is_kernel(link) || link.starts_with("/run"));
        let is_outermost = |path: &&PathBuf| {
            self.runtimes.is_installed(path)
                || !path.ancestors().skip(1).any(|above| self.own_code.contains(above))
        };
        Plan {
            argv,
            root: None,
            mounts: mounts.collect(),
            links: links.map(|(link, target)| (link.clone(), target.clone())).collect(),
            own_code: self.own_code.iter().filter(is_outermost).cloned().collect(),
            search_path: self.search_path(),
            folder: self.folder,
            env: self.env,
            warnings: self.warnings,
        }
    }
}
