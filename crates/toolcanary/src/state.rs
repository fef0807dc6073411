//! The `.toolcanary/` folder. It may have come with a stranger's project, so no link in it is followed.

use std::fs::File;
use std::io::{self, Read, Write};
use std::os::fd::OwnedFd;
use std::path::Path;
use std::time::{Duration, Instant};

use rustix::fs::{self, AtFlags, FlockOperation, Mode, OFlags};
use rustix::io::Errno;
use sha2::{Digest, Sha256};

pub const FOLDER_NAME: &str = ".toolcanary";
const LARGEST_FILE: u64 = 16 << 20;
const LOCK_PATIENCE: Duration = Duration::from_secs(2);
const OPEN_FOLDER: OFlags = OFlags::DIRECTORY.union(OFlags::NOFOLLOW).union(OFlags::CLOEXEC);
/// Without this, opening a FIFO would wait for ever.
const OPEN_FILE: OFlags = OFlags::NONBLOCK.union(OFlags::CLOEXEC);

/// One folder of `.toolcanary/`.
pub struct Shelf(OwnedFd);

impl Shelf {
    pub fn open(project: &Path, name: &str) -> io::Result<Self> {
        let state = fs::open(project.join(FOLDER_NAME), OPEN_FOLDER, Mode::empty()).map_err(explain)?;
        Ok(Self(fs::openat(state, name, OPEN_FOLDER, Mode::empty()).map_err(explain)?))
    }

    pub fn create(project: &Path, name: &str) -> io::Result<Self> {
        let make = |made: rustix::io::Result<()>| {
            made.or_else(|error| if error == Errno::EXIST { Ok(()) } else { Err(error) })
        };
        make(fs::mkdir(project.join(FOLDER_NAME), Mode::from_raw_mode(0o777)))?;
        let state = Self(fs::open(project.join(FOLDER_NAME), OPEN_FOLDER, Mode::empty()).map_err(explain)?);
        if state.read(".gitignore").is_err() {
            state.write(".gitignore", b"*\n")?;
        }
        make(fs::mkdirat(&state.0, name, Mode::from_raw_mode(0o777)))?;
        Self::open(project, name)
    }

    pub fn read(&self, name: &str) -> io::Result<Vec<u8>> {
        read_capped(fs::openat(&self.0, name, OPEN_FILE | OFlags::NOFOLLOW, Mode::empty()).map_err(explain)?)
    }

    /// Either the old content or the new is there, whatever happens meanwhile.
    pub fn write(&self, name: &str, content: &[u8]) -> io::Result<()> {
        if content.len() as u64 > LARGEST_FILE {
            return Err(too_large());
        }
        let draft = format!(".{name}.{}.draft", std::process::id());
        let _ = fs::unlinkat(&self.0, &draft, AtFlags::empty());
        let flags = OFlags::WRONLY | OFlags::CREATE | OFlags::EXCL | OFlags::CLOEXEC;
        let mut file = File::from(fs::openat(&self.0, &draft, flags, Mode::from_raw_mode(0o666))?);
        let written = file.write_all(content).and_then(|()| file.sync_data());
        let placed = written.and_then(|()| Ok(fs::renameat(&self.0, &draft, &self.0, name)?));
        if placed.is_err() {
            let _ = fs::unlinkat(&self.0, &draft, AtFlags::empty());
        }
        placed
    }

    /// Keeps other runs out until this is dropped, and clears away the drafts of those that were killed.
    pub fn lock(&self) -> io::Result<()> {
        let started = Instant::now();
        while fs::flock(&self.0, FlockOperation::NonBlockingLockExclusive) == Err(Errno::WOULDBLOCK) {
            if started.elapsed() > LOCK_PATIENCE {
                return Err(io::Error::other("another run holds it"));
            }
            std::thread::sleep(Duration::from_millis(5));
        }
        for draft in self.names()?.iter().filter(|name| name.ends_with(".draft")) {
            let _ = fs::unlinkat(&self.0, draft, AtFlags::empty());
        }
        Ok(())
    }

    pub fn remove(&self, name: &str) -> io::Result<()> {
        Ok(fs::unlinkat(&self.0, name, AtFlags::empty())?)
    }

    pub fn set_aside(&self, name: &str) -> io::Result<()> {
        Ok(fs::renameat(&self.0, name, &self.0, format!("{name}.damaged"))?)
    }

    /// The names of its files, the newest first.
    pub fn names(&self) -> io::Result<Vec<String>> {
        let entries = fs::Dir::read_from(&self.0)?.flatten();
        let names = entries.filter_map(|entry| entry.file_name().to_str().ok().map(str::to_owned));
        let mut names: Vec<String> = names.filter(|name| name != "." && name != "..").collect();
        let modified =
            |name: &str| fs::statat(&self.0, name, AtFlags::SYMLINK_NOFOLLOW).map_or(0, |stat| stat.st_mtime);
        names.sort_by_cached_key(|name| (std::cmp::Reverse(modified(name)), name.clone()));
        Ok(names)
    }

    pub fn keep_newest(&self, count: usize) -> io::Result<()> {
        for name in self.names()?.iter().skip(count) {
            let _ = fs::unlinkat(&self.0, name, AtFlags::empty());
        }
        Ok(())
    }
}

/// A name for a file that stands for `value`.
pub fn digest(value: &impl serde::Serialize) -> String {
    hex(&Sha256::digest(serde_json::to_vec(value).unwrap_or_default()))
}

pub fn hex(bytes: &[u8]) -> String {
    bytes.iter().map(|byte| format!("{byte:02x}")).collect()
}

/// Reads a file that the user named.
pub fn read_small_file(path: &Path) -> io::Result<Vec<u8>> {
    read_capped(fs::open(path, OPEN_FILE, Mode::empty())?)
}

fn read_capped(file: OwnedFd) -> io::Result<Vec<u8>> {
    let mut content = Vec::new();
    File::from(file).take(LARGEST_FILE + 1).read_to_end(&mut content)?;
    if content.len() as u64 > LARGEST_FILE { Err(too_large()) } else { Ok(content) }
}

fn too_large() -> io::Error {
    io::Error::other(format!("it is larger than {} MiB", LARGEST_FILE >> 20))
}

fn explain(error: Errno) -> io::Error {
    match error {
        Errno::LOOP | Errno::NOTDIR => {
            io::Error::other("it is a link or the wrong kind of file, and links are not followed")
        }
        other => other.into(),
    }
}
