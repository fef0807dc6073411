//! What has become of the files that a target changed.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use rustix::fs::{FileType, Timespec};

use super::root::{Root, kind_of, modified_at};
use crate::files::node::{Content, Node};
use crate::readings::{Change, FileChange};

const MAX_FILES: usize = 4096;
/// In all, for one look.
const MAX_BYTES: u64 = 1 << 20;
const MAX_FILE_BYTES: u64 = 256 << 10;

/// A file as it was at one moment. Its content is kept only if all of it was read.
#[derive(Clone)]
struct FileState {
    kind: FileType,
    size: u64,
    mode: u32,
    modified: Timespec,
    content: Option<Arc<[u8]>>,
}

/// The state of each changed file at the last look. `None` is a file that had gone.
#[derive(Default)]
pub(super) struct ChangeTracker(HashMap<PathBuf, Option<FileState>>);

impl ChangeTracker {
    pub fn keep_only(&mut self, is_kept: impl Fn(&Path) -> bool) {
        self.0.retain(|path, _| is_kept(path));
    }

    /// `original` gives a path's node from before the target touched it.
    pub fn look<'a>(
        &mut self,
        root: &Root,
        paths: impl Iterator<Item = &'a PathBuf>,
        original: impl Fn(&Path) -> Option<&'a Node>,
    ) -> Vec<FileChange> {
        let mut budget = MAX_BYTES;
        let look_at = |path: &PathBuf| {
            let before = self.0.get(path).cloned().unwrap_or_else(|| original(path).map(FileState::of));
            let mut now = root.stat(path).ok().map(|stat| FileState {
                kind: kind_of(&stat),
                size: stat.st_size.unsigned_abs(),
                mode: stat.st_mode & 0o7777,
                modified: modified_at(&stat),
                content: None,
            });
            if before.as_ref().map(FileState::outline) == now.as_ref().map(FileState::outline) {
                return None;
            }
            let mut content = Vec::new();
            if let Some(file) = now.as_mut().filter(|it| it.kind == FileType::RegularFile) {
                content = root.read_end(path, budget.min(MAX_FILE_BYTES)).unwrap_or_default();
                budget -= content.len() as u64;
                file.content = (content.len() as u64 == file.size).then(|| content.as_slice().into());
            }
            self.0.insert(path.clone(), now.clone());
            let change = change(before.as_ref(), now.as_ref())?;
            let size = |state: &Option<FileState>| {
                state.as_ref().filter(|it| it.kind == FileType::RegularFile).map_or(0, |it| it.size)
            };
            let growth = size(&now).saturating_sub(size(&before));
            if matches!(change, Change::Appended | Change::ModeChanged) {
                content.drain(..content.len().saturating_sub(growth as usize));
            }
            let mode = now.map_or(0, |it| it.mode);
            Some(FileChange { path: path.clone(), change, mode, growth, content })
        };
        paths.take(MAX_FILES).filter_map(look_at).collect()
    }
}

impl FileState {
    fn of(node: &Node) -> Self {
        let (kind, mode, content) = match &node.content {
            Content::File(bytes) => (FileType::RegularFile, node.mode, Some(bytes.clone())),
            Content::Folder => (FileType::Directory, node.mode | 0o700, None),
            Content::Link(_) => (FileType::Symlink, node.mode, None),
        };
        Self { kind, size: node.size(), mode: mode & 0o777, modified: node.modified, content }
    }

    fn outline(&self) -> (FileType, u32, Option<(u64, Timespec)>) {
        (self.kind, self.mode, (self.kind == FileType::RegularFile).then_some((self.size, self.modified)))
    }
}

fn change(before: Option<&FileState>, now: Option<&FileState>) -> Option<Change> {
    let Some(now) = now else { return Some(Change::Removed) };
    let Some(before) = before.filter(|before| before.kind == now.kind) else {
        return match now.kind {
            FileType::RegularFile => Some(Change::Made),
            FileType::Directory => Some(Change::MadeFolder),
            FileType::Symlink => Some(Change::MadeLink),
            _ => None,
        };
    };
    let (is_same, has_only_grown) = match (&before.content, &now.content) {
        (Some(old), Some(new)) => (old == new, new.starts_with(old)),
        _ => (before.outline().2 == now.outline().2, now.size > before.size),
    };
    match (is_same, has_only_grown) {
        (true, _) => (before.mode != now.mode).then_some(Change::ModeChanged),
        (false, true) => Some(Change::Appended),
        (false, false) => Some(Change::Rewritten),
    }
}
