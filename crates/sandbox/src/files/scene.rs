//! Keeps a sandbox's files as they were when the target became ready.

use std::collections::{BTreeSet, HashSet};
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use rustix::fs::FileType;
use rustix::io::Errno;

use super::decoy::Decoy;
use super::node::{self, Content, LONG_AGO, Node, Tree};
use super::root::Root;
use super::written::Ledger;
use crate::MARKER_PREFIX;
use crate::backend::Footprint;
use crate::effect::EffectKind;
use crate::readings::{Reset, Written};
use crate::state::Changes;

/// How much of what a target writes while starting is remembered; the rest is left alone.
const CAPTURED_BYTES: u64 = 32 << 20;
const MOST_KEPT_FOLDERS: usize = 64;
const MOST_WATCHED_FILES: usize = 256;

pub(crate) struct Scene {
    root: Arc<Root>,
    baseline: Arc<Tree>,
    workspace: Option<PathBuf>,
    /// What the target made while starting that cannot be put back, such as a socket.
    left_alone: HashSet<PathBuf>,
    /// Files that may be written through a descriptor opened earlier.
    watched: BTreeSet<PathBuf>,
    planted: Tree,
    kept_folders: usize,
    ledger: Ledger,
}

impl Scene {
    pub fn furnish(root: Arc<Root>, baseline: Arc<Tree>, workspace: Option<PathBuf>) -> io::Result<Self> {
        for (path, node) in baseline.iter() {
            root.put(path, node)
                .map_err(|error| io::Error::new(error.kind(), format!("{}: {error}", path.display())))?;
        }
        let (left_alone, watched, planted, ledger) = Default::default();
        Ok(Self { root, baseline, workspace, left_alone, watched, planted, kept_folders: 0, ledger })
    }

    pub fn root(&self) -> &Root {
        &self.root
    }

    /// Takes the target's changes so far as part of the state to return to.
    pub fn accept(&mut self, changes: Changes) {
        let mut budget = CAPTURED_BYTES;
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
                None => drop(self.left_alone.insert(path)),
            }
        }
        self.watched.extend(changes.opened.into_iter().take(MOST_WATCHED_FILES));
        self.ledger.keep_only(|path| self.left_alone.contains(path));
    }

    /// What has changed since the last look, among the `touched` paths and the files that are open.
    pub fn written(&mut self, touched: &BTreeSet<PathBuf>) -> Vec<Written> {
        let original = |path: &Path| self.planted.get(path).or_else(|| self.baseline.get(path));
        self.ledger.look(&self.root, touched.union(&self.watched), original)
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
                Content::File(_) if !node.is_intact_file(&stat) => {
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
    pub fn reset(
        &mut self,
        mut changes: Changes,
        backend: &Footprint,
        open_files: impl FnOnce() -> HashSet<PathBuf>,
    ) -> Reset {
        let planted: BTreeSet<PathBuf> = std::mem::take(&mut self.planted).into_keys().collect();
        if changes.overflowed || topmost(&planted).iter().any(|path| self.root.remove(path).is_err()) {
            return Reset::Failed;
        }
        let written = self.watched.iter().filter(|path| !self.is_intact(path));
        changes.paths.extend(written.cloned());
        if changes.paths.is_empty() {
            return Reset::Clean;
        }
        let open = open_files();
        self.watched.append(&mut changes.opened);
        self.watched.retain(|path| open.contains(path));
        self.ledger.keep_only(|path| open.contains(path) || self.left_alone.contains(path));
        let mut outcome = Reset::Clean;
        let mut paths = changes.paths.iter();
        if paths.any(|path| self.restore(path, &open, backend, &mut outcome, 0).is_err()) {
            return Reset::Failed;
        }
        if self.watched.len() > MOST_WATCHED_FILES { Reset::Failed } else { outcome }
    }

    fn is_intact(&self, path: &Path) -> bool {
        let found = self.baseline.get(path).zip(self.root.stat(path).ok());
        found.is_some_and(|(node, stat)| node.is_intact_file(&stat))
    }

    fn restore(
        &mut self,
        path: &Path,
        open: &HashSet<PathBuf>,
        backend: &Footprint,
        outcome: &mut Reset,
        depth: usize,
    ) -> io::Result<()> {
        if depth > 64 {
            return Err(Errno::NAMETOOLONG.into());
        }
        let found = match self.root.stat(path) {
            Ok(stat) => Some(stat),
            Err(Errno::NOENT | Errno::NOTDIR | Errno::LOOP) => None,
            Err(Errno::XDEV) => return Ok(()),
            Err(error) => return Err(error.into()),
        };
        let is_folder =
            found.is_some_and(|stat| FileType::from_raw_mode(stat.st_mode) == FileType::Directory);
        if self.left_alone.contains(path) || backend.owns(path) || self.is_intact(path) {
            return Ok(());
        }
        if !is_folder && open.contains(path) {
            if !is_log(path) {
                // A server may close it just after its reply, so the next reset tries again.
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
        let keep = self.kept_folders < MOST_KEPT_FOLDERS
            && !path.to_string_lossy().contains(MARKER_PREFIX)
            && !self.workspace.as_ref().is_some_and(|workspace| path.starts_with(workspace));
        if keep {
            self.kept_folders += 1;
            Arc::make_mut(&mut self.baseline).insert(path.to_owned(), Node::folder());
        }
        keep
    }
}

fn is_log(path: &Path) -> bool {
    path.extension().is_some_and(|extension| extension == "log")
        || path.iter().any(|part| part == "log" || part == "logs")
}

fn topmost(paths: &BTreeSet<PathBuf>) -> Vec<PathBuf> {
    paths
        .iter()
        .filter(|path| !path.ancestors().skip(1).any(|folder| paths.contains(folder)))
        .cloned()
        .collect()
}
