//! Puts a file in place in one step: its content goes to a temporary file beside it, which is then renamed.
//! Users' files and toolcanary's own state are all written through this.

use std::ffi::OsStr;
use std::fs::File;
use std::io::{self, Write};
use std::os::fd::{AsFd, BorrowedFd};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Once};
use std::time::{Duration, Instant};

use rustix::fs::{self, AtFlags, FlockOperation, Mode, OFlags};
use rustix::io::Errno;

use crate::files::ownership;

const TEMP_PREFIX: &str = ".toolcanary-";
const TEMP_SUFFIX: &str = ".draft";

/// A file that has not yet been given its name. If it never is, it is removed.
pub struct TempFile<'a> {
    pub file: File,
    base: BorrowedFd<'a>,
    path: PathBuf,
    destination: &'a Path,
}

impl<'a> TempFile<'a> {
    /// An empty file beside `destination`, which is a path from the folder `base`.
    pub fn new(base: BorrowedFd<'a>, destination: &'a Path, mode: Mode) -> io::Result<Self> {
        static COUNT: AtomicU64 = AtomicU64::new(0);
        survive_size_limit();
        let flags = OFlags::WRONLY | OFlags::CREATE | OFlags::EXCL | OFlags::CLOEXEC;
        loop {
            let process = std::process::id();
            let number = COUNT.fetch_add(1, Ordering::Relaxed);
            let path = destination.with_file_name(format!("{TEMP_PREFIX}{process}-{number}{TEMP_SUFFIX}"));
            let file = match fs::openat(base, &path, flags, mode) {
                Err(Errno::EXIST) => continue,
                opened => File::from(opened?),
            };
            ownership::hand_over(&file, &fs::statat(base, folder_of(destination), AtFlags::empty())?);
            return Ok(Self { file, base, path, destination });
        }
    }

    pub fn fill(&mut self, content: &[u8]) -> io::Result<()> {
        self.file.write_all(content)?;
        self.file.sync_all()
    }

    /// Takes the place of whatever is at the destination.
    pub fn replace(self) -> io::Result<()> {
        Ok(fs::renameat(self.base, &self.path, self.base, self.destination)?)
    }

    /// Fails with [`io::ErrorKind::AlreadyExists`] if something is at the destination.
    pub fn add(self) -> io::Result<()> {
        match fs::linkat(self.base, &self.path, self.base, self.destination, AtFlags::empty()) {
            // Some file systems have no hard links.
            Err(error) if error != Errno::EXIST => self.replace(),
            linked => Ok(linked?),
        }
    }
}

impl Drop for TempFile<'_> {
    fn drop(&mut self) {
        let _ = fs::unlinkat(self.base, &self.path, AtFlags::empty());
    }
}

/// The folder that holds a path, which is `.` for a bare name.
pub fn folder_of(path: &Path) -> &Path {
    path.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."))
}

/// Under `ulimit -f`, a write then fails as on a full disk. By default it would kill the process.
fn survive_size_limit() {
    static HANDLER: Once = Once::new();
    HANDLER.call_once(|| {
        let _ = signal_hook::flag::register(signal_hook::consts::SIGXFSZ, Arc::default());
    });
}

/// Keeps other runs out of a folder until it is closed, and clears away the temporary files of runs that were
/// killed. The folder is what is locked, since a file may not exist yet, and is another after each
/// replacement.
pub fn lock(folder: impl AsFd, timeout: Duration) -> io::Result<()> {
    survive_size_limit();
    let started = Instant::now();
    loop {
        match fs::flock(&folder, FlockOperation::NonBlockingLockExclusive) {
            Ok(()) => break,
            Err(Errno::WOULDBLOCK | Errno::INTR) if started.elapsed() < timeout => {
                std::thread::sleep(Duration::from_millis(5));
            }
            Err(Errno::WOULDBLOCK | Errno::INTR) => {
                return Err(io::Error::other("another process holds the lock on its folder"));
            }
            // Some network file systems lock no folder.
            Err(_) => return Ok(()),
        }
    }
    for entry in fs::Dir::read_from(&folder)?.flatten() {
        if is_temporary(OsStr::from_bytes(entry.file_name().to_bytes())) {
            let _ = fs::unlinkat(&folder, entry.file_name(), AtFlags::empty());
        }
    }
    Ok(())
}

fn is_temporary(name: &OsStr) -> bool {
    name.to_str().is_some_and(|name| name.starts_with(TEMP_PREFIX) && name.ends_with(TEMP_SUFFIX))
}
