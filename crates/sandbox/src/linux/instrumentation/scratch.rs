//! A folder on the host that lasts for one run, for files that its sandboxes mount.

use std::fs::{self, File, Permissions};
use std::io;
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::time::Duration;

const PREFIX: &str = "toolcanary-rewritten-";
const FOLDER: &str = "files";
/// Long enough for the run that made a folder to have locked it.
const GRACE: Duration = Duration::from_secs(60);

/// The folder, which is removed when this is dropped.
pub(super) struct Scratch {
    root: PathBuf,
    /// Tells other runs that the folder is in use.
    _lock: File,
}

impl Scratch {
    /// Makes the folder in `cache`, or failing that among the system's temporary files.
    pub(super) fn new(cache: Option<&Path>) -> io::Result<Self> {
        match cache.map(|cache| Self::new_in(&cache.join("rewritten"))) {
            Some(Ok(scratch)) => Ok(scratch),
            _ => Self::new_in(&std::env::temp_dir()),
        }
    }

    fn new_in(parent: &Path) -> io::Result<Self> {
        fs::create_dir_all(parent)?;
        let parent = parent.canonicalize()?;
        remove_abandoned(&parent);
        let root = tempfile::Builder::new().prefix(PREFIX).tempdir_in(parent)?;
        let lock = File::open(root.path())?;
        // Where locks do not work, other runs cannot take one either, and leave the folder alone.
        let _ = lock.try_lock();
        fs::set_permissions(root.path(), Permissions::from_mode(0o711))?;
        // Nobody can list the folder, so a file in it is readable only by who knows its name.
        let folder = root.path().join(FOLDER);
        fs::create_dir(&folder)?;
        fs::set_permissions(folder, Permissions::from_mode(0o311))?;
        Ok(Self { root: root.keep(), _lock: lock })
    }

    pub(super) fn folder(&self) -> PathBuf {
        self.root.join(FOLDER)
    }
}

impl Drop for Scratch {
    fn drop(&mut self) {
        remove(&self.root);
    }
}

/// Removes what killed runs left behind.
fn remove_abandoned(parent: &Path) {
    let user = rustix::process::geteuid().as_raw();
    for entry in fs::read_dir(parent).into_iter().flatten().flatten() {
        let is_abandoned = entry.file_name().to_string_lossy().starts_with(PREFIX)
            && entry.metadata().is_ok_and(|metadata| {
                let age = metadata.modified().ok().and_then(|at| at.elapsed().ok());
                metadata.is_dir() && metadata.uid() == user && age > Some(GRACE)
            })
            && File::open(entry.path()).is_ok_and(|folder| folder.try_lock().is_ok());
        if is_abandoned {
            remove(&entry.path());
        }
    }
}

/// What cannot be removed now is left for a later run.
fn remove(root: &Path) {
    let _ = fs::set_permissions(root.join(FOLDER), Permissions::from_mode(0o700));
    let _ = fs::remove_dir_all(root);
}

#[cfg(test)]
mod tests {
    use std::time::SystemTime;

    use super::*;

    #[test]
    fn a_run_removes_its_own_and_abandoned_folders_but_not_those_in_use() {
        let cache = tempfile::tempdir().unwrap();
        let in_use = Scratch::new(Some(cache.path())).unwrap();
        let abandoned = in_use.root.with_file_name(format!("{PREFIX}killed"));
        fs::create_dir(&abandoned).unwrap();
        for root in [&in_use.root, &abandoned] {
            let long_ago = SystemTime::now() - 2 * GRACE;
            File::open(root).unwrap().set_modified(long_ago).unwrap();
        }

        let own = Scratch::new(Some(cache.path())).unwrap().root.clone();

        assert!(in_use.folder().exists());
        assert!(!abandoned.exists());
        assert!(!own.exists());
    }

    #[test]
    fn an_unusable_cache_falls_back_to_temporary_files() {
        let not_a_folder = tempfile::NamedTempFile::new().unwrap();
        let scratch = Scratch::new(Some(not_a_folder.path())).unwrap();
        assert!(scratch.folder().is_dir());
    }
}
