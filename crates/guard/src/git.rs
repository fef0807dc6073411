//! What a git repository says of its files. git is not run, since a repository's settings can make it run
//! anything.

use std::path::{Path, PathBuf};
use std::time::SystemTime;

use toolcanary_text::pattern;

/// How an index starts whose names each leave out what they share with the one before.
const COMPRESSED_INDEX: &[u8] = b"DIRC\0\0\0\x04";

/// A repository, as it was when its index last changed.
pub(crate) struct Repository {
    pub root: PathBuf,
    pub changed: SystemTime,
    index: Vec<u8>,
    /// Each as `owner/name`.
    pub remotes: Vec<String>,
}

impl Repository {
    /// The root of the one that a place lies in, and when its index changed.
    pub fn around(place: &Path) -> Option<(&Path, SystemTime)> {
        place
            .ancestors()
            .find_map(|root| Some((root, own_folder(root).join("index").metadata().ok()?.modified().ok()?)))
    }

    pub fn read(root: &Path, changed: SystemTime) -> Self {
        let folder = own_folder(root);
        let settings = String::from_utf8_lossy(&content_of(&folder.join("config"))).to_lowercase();
        let urls =
            pattern!(r"(?m)^\s*url\s*=.*[:/]([^/:\s]+/[^/\s]+?)(\.git)?/?\s*$").captures_iter(&settings);
        let remotes = urls.map(|url| url[1].to_owned()).collect();
        Self { root: root.to_owned(), changed, index: content_of(&folder.join("index")), remotes }
    }

    /// Whether its index surely names the file.
    pub fn tracks(&self, file: &Path) -> bool {
        let name = file.strip_prefix(&self.root).unwrap_or(file).as_os_str().as_encoded_bytes();
        // In the index, a name stands between the low byte of its length and a zero.
        memchr::memmem::find(&self.index, &[&[name.len() as u8], name, &[0]].concat()).is_some()
    }
}

/// Whether git may track the file, or the one that it links to.
pub fn may_be_tracked(file: &Path) -> bool {
    let Ok(file) = file.canonicalize() else { return false };
    let Some((root, changed)) = Repository::around(&file) else { return false };
    let repository = Repository::read(root, changed);
    repository.tracks(&file) || repository.index.starts_with(COMPRESSED_INDEX)
}

/// In a submodule or a further work tree, `.git` is a file that names it.
fn own_folder(root: &Path) -> PathBuf {
    let usual = root.join(".git");
    let link = String::from_utf8_lossy(&content_of(&usual)).into_owned();
    link.trim_end().strip_prefix("gitdir: ").map_or(usual, |folder| root.join(folder))
}

/// A pipe in its place would never end.
fn content_of(file: &Path) -> Vec<u8> {
    if file.is_file() { std::fs::read(file).unwrap_or_default() } else { Vec::new() }
}
