//! Keeps a sandbox's files as they were when the target became ready.

use std::collections::{BTreeSet, HashSet};
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use rustix::fs::FileType;
use rustix::io::Errno;
use tracing::debug;

use super::root::{Root, is_intact_file, kind_of};
use super::written::ChangeTracker;
use crate::constants::MARKER_PREFIX;
use crate::effect::EffectKind;
use crate::files::decoy::Decoy;
use crate::files::node::{self, Content, LONG_AGO, Node, Tree};
use crate::linux::footprint::Footprint;
use crate::readings::{FileChange, Reset};

/// How much of what a target writes while starting is remembered; the rest is left alone.
const MAX_CAPTURED_BYTES: u64 = 32 << 20;
const MAX_KEPT_FOLDERS: usize = 64;
const MAX_WATCHED_FILES: usize = 256;
const MAX_RESTORED_DEPTH: usize = 64;
/// Past this many changed paths it is cheaper to start again than to restore them.
const MAX_CHANGES: usize = 10_000;

/// The paths that the tracer has seen a target change.
#[derive(Default)]
pub(crate) struct Changes {
    pub paths: BTreeSet<PathBuf>,
    /// Files opened for writing, which can go on changing without another traced call.
    opened: BTreeSet<PathBuf>,
    overflowed: bool,
}

impl Changes {
    pub fn note(&mut self, path: &Path, opened: bool) {
        if self.paths.len() >= MAX_CHANGES {
            self.overflowed = true;
            return;
        }
        self.paths.insert(path.to_owned());
        if opened {
            self.opened.insert(path.to_owned());
        }
    }
}

/// The state that a sandbox's writable files return to after each input, and the decoys planted since.
pub(crate) struct FsSnapshot {
    pub root: Arc<Root>,
    baseline: Arc<Tree>,
    workspace: Option<PathBuf>,
    /// What the target made while starting that cannot be put back, such as a socket.
    left_alone: HashSet<PathBuf>,
    /// Files that may be written through a descriptor opened earlier.
    watched: BTreeSet<PathBuf>,
    planted: Tree,
    kept_folders: usize,
    tracker: ChangeTracker,
}

impl FsSnapshot {
    /// Writes `baseline` into an empty sandbox.
    pub fn create(root: Arc<Root>, baseline: Arc<Tree>, workspace: Option<PathBuf>) -> io::Result<Self> {
        for (path, node) in baseline.iter() {
            root.put(path, node).map_err(naming(path))?;
        }
        Ok(Self {
            root,
            baseline,
            workspace,
            left_alone: HashSet::new(),
            watched: BTreeSet::new(),
            planted: Tree::new(),
            kept_folders: 0,
            tracker: ChangeTracker::default(),
        })
    }

    /// Takes the target's changes so far as part of the state to return to.
    pub fn accept(&mut self, changes: Changes) {
        let mut budget = MAX_CAPTURED_BYTES;
        let mut waiting: Vec<PathBuf> = topmost(&changes.paths);
        for path in &waiting {
            let gone: Vec<PathBuf> =
                node::subtree(&self.baseline, path).map(|(path, _)| path.clone()).collect();
            for path in gone {
                Arc::make_mut(&mut self.baseline).remove(&path);
            }
        }
        while let Some(path) = waiting.pop() {
            let Ok(stat) = self.root.stat(&path) else { continue };
            match self.root.capture(&path, &stat, budget) {
                Some(node) => {
                    budget = budget.saturating_sub(node.size());
                    if node.content == Content::Folder {
                        waiting.extend(self.root.children(&path).unwrap_or_default());
                    }
                    Arc::make_mut(&mut self.baseline).insert(path, node);
                }
                None => _ = self.left_alone.insert(path),
            }
        }
        self.watched.extend(changes.opened.into_iter().take(MAX_WATCHED_FILES));
        self.tracker.keep_only(|path| self.left_alone.contains(path));
    }

    /// What has changed since the last look, among the `touched` paths and the files that are open.
    pub fn written(&mut self, touched: &BTreeSet<PathBuf>) -> Vec<FileChange> {
        let original = |path: &Path| self.planted.get(path).or_else(|| self.baseline.get(path));
        self.tracker.look(&self.root, touched.union(&self.watched), original)
    }

    /// Fails where the place is taken, or read-only.
    pub fn plant(&mut self, decoy: &Decoy) -> io::Result<()> {
        let mut tree = Tree::new();
        for (path, node) in decoy.nodes() {
            node::insert(&mut tree, &path, node);
        }
        tree.retain(|path, _| path.starts_with(&decoy.path) || self.root.stat(path).is_err());
        if self.root.stat(&decoy.path).is_ok() {
            return Err(Errno::EXIST.into());
        }
        for (path, node) in tree {
            self.root.put(&path, &node)?;
            self.planted.insert(path, node);
        }
        Ok(())
    }

    /// What the decoys' own timestamps show, whichever way they were read or written.
    pub fn decoy_uses(&self) -> Vec<EffectKind> {
        let use_of = |(path, node): (&PathBuf, &Node)| {
            let stat = self.root.stat(path).ok()?;
            match node.content {
                Content::Link(_) => None,
                Content::File(_) if !is_intact_file(node, &stat) || self.root.is_tagged(path) => {
                    Some(EffectKind::DecoyChanged { path: path.clone() })
                }
                _ if stat.st_atime == LONG_AGO.tv_sec => None,
                Content::File(_) => Some(EffectKind::DecoyRead { path: path.clone() }),
                Content::Folder => Some(EffectKind::DecoyListed { path: path.clone() }),
            }
        };
        self.planted.iter().filter_map(use_of).collect()
    }

    /// Removes the decoys and undoes the changes. `open_files` is asked only if there are changes.
    /// An error means that the files cannot be put back.
    pub fn reset(
        &mut self,
        mut changes: Changes,
        backend: &Footprint,
        open_files: impl FnOnce() -> HashSet<PathBuf>,
    ) -> io::Result<Reset> {
        let planted: BTreeSet<PathBuf> = std::mem::take(&mut self.planted).into_keys().collect();
        if changes.overflowed {
            return Err(io::Error::other(format!("more than {MAX_CHANGES} paths were changed")));
        }
        for path in topmost(&planted) {
            self.root.remove(&path).map_err(naming(&path))?;
        }
        let written = self.watched.iter().filter(|path| !self.is_intact(path));
        changes.paths.extend(written.cloned());
        if changes.paths.is_empty() {
            return Ok(Reset::Clean);
        }
        let open = open_files();
        self.watched.append(&mut changes.opened);
        self.watched.retain(|path| open.contains(path));
        self.tracker.keep_only(|path| open.contains(path) || self.left_alone.contains(path));
        let mut outcome = Reset::Clean;
        for path in &changes.paths {
            self.restore(path, &open, backend, &mut outcome, 0).map_err(naming(path))?;
        }
        if self.watched.len() > MAX_WATCHED_FILES {
            return Err(io::Error::other(format!("more than {MAX_WATCHED_FILES} changed files are open")));
        }
        debug!(paths = changes.paths.len(), "put back the files that the server changed");
        Ok(outcome)
    }

    fn is_intact(&self, path: &Path) -> bool {
        let found = self.baseline.get(path).zip(self.root.stat(path).ok());
        found.is_some_and(|(node, stat)| is_intact_file(node, &stat)) && !self.root.is_tagged(path)
    }

    fn restore(
        &mut self,
        path: &Path,
        open: &HashSet<PathBuf>,
        backend: &Footprint,
        outcome: &mut Reset,
        depth: usize,
    ) -> io::Result<()> {
        if depth > MAX_RESTORED_DEPTH {
            return Err(Errno::NAMETOOLONG.into());
        }
        let found = match self.root.stat(path) {
            Ok(stat) => Some(stat),
            Err(Errno::NOENT | Errno::NOTDIR | Errno::LOOP) => None,
            Err(Errno::XDEV) => return Ok(()),
            Err(error) => return Err(error.into()),
        };
        let is_folder = found.is_some_and(|stat| kind_of(&stat) == FileType::Directory);
        if self.left_alone.contains(path) || backend.owns(path) || self.is_intact(path) {
            return Ok(());
        }
        if !is_folder && open.contains(path) {
            if !is_log(path) {
                // A server may close it just after its reply, so the next reset tries again.
                debug!(?path, "a changed file is still open, and only a restart can put it back");
                self.watched.insert(path.to_owned());
                *outcome = Reset::OpenFileChanged;
            }
            return Ok(());
        }
        let wanted = self.baseline.get(path).cloned();
        let stays_a_folder = is_folder
            && match &wanted {
                Some(node) => node.content == Content::Folder,
                None => {
                    backend.owns_something_in(path)
                        || self.keep_folder(path)
                        || open.iter().any(|file| file.starts_with(path))
                }
            };
        let mut inner = BTreeSet::new();
        if stays_a_folder {
            inner.extend(self.root.children(path)?);
        } else if found.is_some() {
            self.root.remove(path)?;
        }
        if let Some(node) = &wanted {
            self.root.put(path, node)?;
            let children =
                node::subtree(&self.baseline, path).filter(|(child, _)| child.parent() == Some(path));
            inner.extend(children.map(|(child, _)| child.clone()));
        }
        inner.iter().try_for_each(|child| self.restore(child, open, backend, outcome, depth + 1))
    }

    /// Servers make a data or temporary folder on first use and trust it to be there ever after.
    fn keep_folder(&mut self, path: &Path) -> bool {
        let keep = self.kept_folders < MAX_KEPT_FOLDERS
            && !path.to_string_lossy().contains(MARKER_PREFIX)
            && !self.workspace.as_ref().is_some_and(|workspace| path.starts_with(workspace));
        if keep {
            self.kept_folders += 1;
            Arc::make_mut(&mut self.baseline).insert(path.to_owned(), Node::folder());
        }
        keep
    }
}

/// Puts a path into an error.
fn naming(path: &Path) -> impl Fn(io::Error) -> io::Error {
    move |error| io::Error::new(error.kind(), format!("{}: {error}", path.display()))
}

fn is_log(path: &Path) -> bool {
    path.extension().is_some_and(|extension| extension == "log")
        || path.iter().any(|part| part == "log" || part == "logs")
}

fn topmost(paths: &BTreeSet<PathBuf>) -> Vec<PathBuf> {
    let is_inside_another = |path: &Path| path.ancestors().skip(1).any(|folder| paths.contains(folder));
    paths.iter().filter(|path| !is_inside_another(path)).cloned().collect()
}
