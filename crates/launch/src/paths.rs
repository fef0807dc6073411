//! Small read-only helpers for the host's paths and files.

use std::fs::{self, OpenOptions};
use std::io::{self, Read};
use std::os::unix::fs::{OpenOptionsExt, PermissionsExt};
use std::path::{Component, Path, PathBuf};

use globset::Glob;

/// Linux follows no more than this.
const MAX_LINKS_IN_A_PATH: usize = 40;
const MAX_TEXT_BYTES: u64 = 4 << 20;

/// Resolves `.` and `..` by the text alone.
pub fn normalize(path: &Path) -> PathBuf {
    let mut normal = PathBuf::new();
    for part in path.components() {
        match part {
            Component::CurDir => {}
            Component::ParentDir => _ = normal.pop(),
            part => normal.push(part),
        }
    }
    normal
}

/// A path with its symbolic links resolved.
pub struct Resolved {
    pub real: PathBuf,
    /// Each link on the way, with its target as written.
    pub links: Vec<(PathBuf, PathBuf)>,
}

impl Resolved {
    /// `None` if the absolute `path` does not exist.
    pub fn of(path: &Path) -> Option<Self> {
        Self::below(Path::new("/"), path)
    }

    /// Where `path` leads on the host, for a process that has the folder `root` as its root.
    pub fn within(root: &Path, path: &Path) -> Option<PathBuf> {
        Self::below(root, path).map(|resolved| resolved.real)
    }

    fn below(root: &Path, path: &Path) -> Option<Self> {
        let mut resolved = Self { real: root.to_owned(), links: Vec::new() };
        resolved.descend(root, path)?;
        Some(resolved)
    }

    fn descend(&mut self, root: &Path, path: &Path) -> Option<()> {
        for component in path.components() {
            match component {
                Component::RootDir => self.real = root.to_owned(),
                Component::ParentDir => _ = self.real != root && self.real.pop(),
                Component::Normal(name) => {
                    let next = self.real.join(name);
                    if !fs::symlink_metadata(&next).ok()?.is_symlink() {
                        self.real = next;
                    } else if self.links.len() < MAX_LINKS_IN_A_PATH {
                        let target = fs::read_link(&next).ok()?;
                        self.links.push((next, target.clone()));
                        self.descend(root, &target)?;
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

pub(crate) fn has_links(path: &Path) -> bool {
    Resolved::of(path).is_some_and(|resolved| !resolved.links.is_empty())
}

/// Whether `word` is in a list of words that are separated by white space.
pub fn is_listed(word: &str, list: &str) -> bool {
    list.split_whitespace().any(|listed| listed == word)
}

/// Whether a folder holds a file with one of the names in such a list.
pub(crate) fn has_file(folder: &Path, names: &str) -> bool {
    names.split_whitespace().any(|name| folder.join(name).is_file())
}

pub fn name_of(path: &Path) -> &str {
    path.file_name().and_then(|name| name.to_str()).unwrap_or_default()
}

pub fn extension_of(path: &Path) -> &str {
    path.extension().and_then(|extension| extension.to_str()).unwrap_or_default()
}

pub(crate) fn is_executable(path: &Path) -> bool {
    fs::metadata(path).is_ok_and(|found| found.is_file() && found.permissions().mode() & 0o111 != 0)
}

/// The entries of a folder in order, or none if it cannot be read.
pub fn children(folder: &Path) -> Vec<PathBuf> {
    let mut paths: Vec<_> = fs::read_dir(folder).into_iter().flatten().flatten().map(|e| e.path()).collect();
    paths.sort();
    paths
}

/// Reads at most `limit` bytes of a regular file. Never waits on a FIFO or opens a device.
pub fn read_regular(path: &Path, limit: u64) -> io::Result<Vec<u8>> {
    if !fs::metadata(path)?.is_file() {
        return Err(io::Error::other("not a regular file"));
    }
    let mut content = Vec::new();
    let file = OpenOptions::new().read(true).custom_flags(libc::O_NONBLOCK).open(path)?;
    file.take(limit).read_to_end(&mut content)?;
    Ok(content)
}

/// The text of a small file, or nothing if it cannot be read.
pub(crate) fn text_of(path: &Path) -> String {
    let content = read_regular(path, MAX_TEXT_BYTES).unwrap_or_default();
    String::from_utf8_lossy(&content).trim_start_matches('\u{feff}').to_owned()
}

pub(crate) fn word_for(path: &Path) -> String {
    path.to_string_lossy().into_owned()
}

/// What a workspace's pattern for its members, such as `packages/*`, names below its root.
pub(crate) fn matching(root: &Path, pattern: &str) -> Vec<PathBuf> {
    const MAX_MEMBERS: usize = 1000;
    let step = |folders: Vec<PathBuf>, part: &str| -> Vec<PathBuf> {
        let Ok(glob) = Glob::new(part).map(|glob| glob.compile_matcher()) else { return Vec::new() };
        let entries = folders.iter().flat_map(|it| children(it));
        entries.filter(|it| glob.is_match(name_of(it))).take(MAX_MEMBERS).collect()
    };
    pattern.split('/').filter(|part| !["", "."].contains(part)).fold(vec![root.to_owned()], step)
}
