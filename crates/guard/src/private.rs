//! Makes files and folders that only their owner can read.

use std::fs::{DirBuilder, File};
use std::io::{self, Write};
use std::os::unix::fs::{DirBuilderExt, MetadataExt, OpenOptionsExt};
use std::path::{Path, PathBuf};

/// Where the user's guards meet. No variable names it: clients pass on only some, and a socket's path must be
/// short.
pub(crate) fn runtime_folder() -> PathBuf {
    Path::new("/tmp").join(format!("toolcanary-{}", rustix::process::geteuid().as_raw()))
}

/// Makes the folder, and fails unless it is this user's alone.
pub(crate) fn claim_folder(folder: &Path) -> io::Result<()> {
    create_folder(folder)?;
    let about = folder.symlink_metadata()?;
    let is_own = about.is_dir() && about.uid() == rustix::process::geteuid().as_raw();
    if !is_own || about.mode() & 0o077 != 0 {
        return Err(io::Error::other("its folder is open to others"));
    }
    Ok(())
}

pub(crate) fn create_folder(path: &Path) -> io::Result<()> {
    DirBuilder::new().recursive(true).mode(0o700).create(path)
}

pub(crate) fn write(file: &Path, text: &str) -> io::Result<()> {
    File::options().write(true).create(true).truncate(true).mode(0o600).open(file)?.write_all(text.as_bytes())
}
