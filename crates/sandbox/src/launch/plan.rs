//! The plan as it grows. Every inferred mount passes through here, and is checked here.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Component, Path, PathBuf};

use super::places::{Places, is_installed, is_kernel, is_listed, is_pure_venv, is_system, name_of};
use super::{Launch, LaunchError, LaunchRequest, Mount};

const MAX_LINKS_IN_A_PATH: usize = 40;
const MAX_WARNINGS: usize = 20;
/// Installed packages that run someone else's code, which is then the code of interest.
const CODE_RUNNERS: &str = "tsx ts-node vite-node jiti npm pnpm yarn mcp fastmcp uvicorn";

/// A path with its symbolic links resolved.
pub(super) struct Resolved {
    pub real: PathBuf,
    /// Each link on the way, with its target as written.
    pub links: Vec<(PathBuf, PathBuf)>,
}

impl Resolved {
    /// `None` if the absolute `path` does not exist.
    pub fn of(path: &Path) -> Option<Self> {
        let mut resolved = Self { real: PathBuf::from("/"), links: Vec::new() };
        resolved.descend(path)?;
        Some(resolved)
    }

    fn descend(&mut self, path: &Path) -> Option<()> {
        for component in path.components() {
            match component {
                Component::RootDir => self.real = PathBuf::from("/"),
                Component::ParentDir => _ = self.real.pop(),
                Component::Normal(name) => {
                    let next = self.real.join(name);
                    if !fs::symlink_metadata(&next).ok()?.is_symlink() {
                        self.real = next;
                    } else if self.links.len() < MAX_LINKS_IN_A_PATH {
                        let target = fs::read_link(&next).ok()?;
                        self.links.push((next, target.clone()));
                        self.descend(&target)?;
                    } else {
                        return None;
                    }
                }
                Component::CurDir | Component::Prefix(_) => {}
            }
        }
        Some(())
    }
}

pub(super) struct Plan<'a> {
    pub request: LaunchRequest<'a>,
    /// Where relative words resolve: the folder that the command was typed in, unless it moves to another.
    pub folder: PathBuf,
    pub places: Places,
    pub env: BTreeMap<String, String>,
    /// The folders in which programs are looked up on the host.
    pub host_path: Vec<PathBuf>,
    /// For each of those that gave a program, the folders that stand for it inside.
    pub path_inside: BTreeMap<PathBuf, Vec<PathBuf>>,
    /// Where the server's Python looks for modules.
    pub module_folders: Vec<PathBuf>,
    mounts: BTreeMap<PathBuf, bool>,
    user_mounts: BTreeSet<PathBuf>,
    links: BTreeMap<PathBuf, PathBuf>,
    own_code: BTreeSet<PathBuf>,
    warnings: Vec<String>,
    visited: BTreeSet<(&'static str, PathBuf)>,
}

impl<'a> Plan<'a> {
    pub fn new(request: LaunchRequest<'a>) -> Self {
        let path = request.given_env.get("PATH").or(request.host_env.get("PATH"));
        let path = path.map_or("/usr/local/bin:/usr/bin:/bin", String::as_str);
        Self {
            request,
            folder: request.typed_in.to_owned(),
            places: Places::new(request.host_env.get("HOME").map(Path::new)),
            env: BTreeMap::new(),
            host_path: path
                .split(':')
                .map(|entry| request.typed_in.join(entry).components().collect())
                .collect(),
            path_inside: BTreeMap::new(),
            module_folders: Vec::new(),
            mounts: BTreeMap::new(),
            user_mounts: BTreeSet::new(),
            links: BTreeMap::new(),
            own_code: BTreeSet::new(),
            warnings: Vec::new(),
            visited: BTreeSet::new(),
        }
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
        self.mounts.insert(real.clone(), !is_installed(&real) && !is_pure_venv(&real));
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
        let is_runner = is_installed(path) && is_listed(name_of(path), CODE_RUNNERS);
        if !is_runner && !self.is_off_limits(path) {
            self.own_code.insert(path.to_owned());
        }
    }

    fn search_path(&self) -> Vec<PathBuf> {
        let mut folders = Vec::new();
        for entry in &self.host_path {
            folders.extend(self.path_inside.get(entry).into_iter().flatten().cloned());
            if is_system(entry) || entry.canonicalize().is_ok_and(|real| self.shows(&real) && real == *entry)
            {
                folders.extend((name_of(entry) != "shims").then(|| entry.clone()));
            }
        }
        folders.extend(["/usr/local/bin", "/usr/bin", "/bin"].map(PathBuf::from));
        let mut seen = BTreeSet::new();
        folders.retain(|folder| seen.insert(folder.clone()));
        folders
    }

    pub fn finish(self, argv: Vec<String>) -> Launch {
        let is_covered = |path: &Path, holds_user_files: bool| {
            let covers = |above: &Path| self.mounts.get(above).is_some_and(|&held| held || !holds_user_files);
            // The search for secrets skips installed software and caches, and the workspace hides what is below.
            let is_skipped = |above: &Path| holds_user_files && crate::secrets::is_generated(above);
            !self.is_in_workspace(path) && path.ancestors().skip(1).take_while(|p| !is_skipped(p)).any(covers)
        };
        let mounts = self.mounts.iter().filter(|(path, held)| !is_covered(path, **held));
        let links = self.links.iter().filter(|(link, _)| !self.shows(link));
        let links = links.filter(|(link, _)| !is_kernel(link) || link.starts_with("/run"));
        let is_outermost = |path: &&PathBuf| {
            is_installed(path) || !path.ancestors().skip(1).any(|above| self.own_code.contains(above))
        };
        Launch {
            argv,
            mounts: mounts
                .map(|(path, &holds_user_files)| Mount { path: path.clone(), holds_user_files })
                .collect(),
            links: links.map(|(link, target)| (link.clone(), target.clone())).collect(),
            own_code: self.own_code.iter().filter(is_outermost).cloned().collect(),
            search_path: self.search_path(),
            folder: self.folder,
            env: self.env,
            warnings: self.warnings,
        }
    }
}

fn has_links(path: &Path) -> bool {
    Resolved::of(path).is_some_and(|resolved| !resolved.links.is_empty())
}
