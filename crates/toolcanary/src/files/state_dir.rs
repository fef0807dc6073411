//! The `.toolcanary/` folder, which is private to its owner. It may have come with a stranger's project, so
//! no link in it is followed.

use std::fs::File;
use std::io::{self, Read};
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::path::{Path, PathBuf};
use std::time::Duration;

use rustix::fs::{self, AtFlags, FileType, Mode, OFlags};
use rustix::io::Errno;
use tracing::debug;

use crate::files::atomic::{self, TempFile, folder_of};
use crate::files::ownership::{self, PRIVATE_FILE, PRIVATE_FOLDER};

pub const FOLDER_NAME: &str = ".toolcanary";
const MAX_FILE_BYTES: u64 = 16 << 20;
const LOCK_TIMEOUT: Duration = Duration::from_secs(30);
const OPEN_FOLDER: OFlags = OFlags::DIRECTORY.union(OFlags::NOFOLLOW).union(OFlags::CLOEXEC);
/// Without this, opening a FIFO would wait for ever.
const OPEN_FILE: OFlags = OFlags::NONBLOCK.union(OFlags::CLOEXEC);

/// An open subfolder of `.toolcanary/`, or of the user's own state or cache.
pub struct StateDir {
    folder: OwnedFd,
    /// For the log alone. Files are reached through `folder`.
    path: PathBuf,
}

impl StateDir {
    pub fn open(project: &Path, name: &str) -> io::Result<Self> {
        let state = Self::open_in(fs::CWD, &project.join(FOLDER_NAME))?;
        Ok(Self { path: state.path.join(name), ..Self::open_in(state.folder.as_fd(), Path::new(name))? })
    }

    pub fn create(project: &Path, name: &str) -> io::Result<Self> {
        let state = Self::create_in(fs::CWD, &project.join(FOLDER_NAME))?;
        if state.read(".gitignore").is_err() {
            state.write(".gitignore", b"*\n")?;
        }
        Ok(Self { path: state.path.join(name), ..Self::create_in(state.folder.as_fd(), Path::new(name))? })
    }

    /// A subfolder of `folder`, which is the user's own state or cache. The user may have made links to
    /// either.
    pub fn of_user(folder: &Path, name: &str) -> io::Result<Self> {
        ownership::private_folder(folder)?;
        let path = folder.join(name);
        Ok(Self { folder: ownership::private_folder(&path)?.into(), path })
    }

    fn open_in(base: BorrowedFd, path: &Path) -> io::Result<Self> {
        let folder = fs::openat(base, path, OPEN_FOLDER, Mode::empty()).map_err(explain)?;
        let dir = Self { folder, path: path.to_owned() };
        if ownership::make_private(&dir.folder) {
            dir.make_content_private(true);
        }
        Ok(dir)
    }

    fn create_in(base: BorrowedFd, path: &Path) -> io::Result<Self> {
        match fs::mkdirat(base, path, PRIVATE_FOLDER) {
            Err(Errno::EXIST) => return Self::open_in(base, path),
            made => made?,
        }
        let dir = Self::open_in(base, path)?;
        ownership::hand_over(&dir.folder, &fs::statat(base, folder_of(path), AtFlags::empty())?);
        Ok(dir)
    }

    /// For a folder that was open to others, as earlier releases and checkouts leave it.
    fn make_content_private(&self, enters_folders: bool) {
        for name in self.names().unwrap_or_default() {
            let Some((entry, stat)) = ownership::open_own_entry(&self.folder, &name) else { continue };
            ownership::make_private(&entry);
            if FileType::from_raw_mode(stat.st_mode).is_dir() && enters_folders {
                Self { folder: entry, path: self.path.join(name) }.make_content_private(false);
            }
        }
    }

    pub fn read(&self, name: &str) -> io::Result<Vec<u8>> {
        let flags = OPEN_FILE | OFlags::NOFOLLOW;
        read_capped(fs::openat(&self.folder, name, flags, Mode::empty()).map_err(explain)?)
    }

    /// Writes a file that [`read`](Self::read) can read back.
    pub fn write(&self, name: &str, content: &[u8]) -> io::Result<()> {
        if content.len() as u64 > MAX_FILE_BYTES {
            return Err(too_large());
        }
        self.write_any_size(name, content)
    }

    /// Either the old content or the new is there, whatever happens meanwhile.
    pub fn write_any_size(&self, name: &str, content: &[u8]) -> io::Result<()> {
        let mut temporary = TempFile::new(self.folder.as_fd(), Path::new(name), PRIVATE_FILE)?;
        temporary.fill(content)?;
        temporary.replace()?;
        debug!(file = %self.path.join(name).display(), bytes = content.len(), "state was written");
        Ok(())
    }

    /// Keeps other runs out until this is dropped. Where one run locks a folder to write, all must.
    pub fn lock(&self) -> io::Result<()> {
        atomic::lock(&self.folder, LOCK_TIMEOUT)
    }

    pub fn remove(&self, name: &str) -> io::Result<()> {
        Ok(fs::unlinkat(&self.folder, name, AtFlags::empty())?)
    }

    /// Renames a damaged file, so that a new one can take its name.
    pub fn set_aside(&self, name: &str) -> io::Result<()> {
        Ok(fs::renameat(&self.folder, name, &self.folder, format!("{name}.damaged"))?)
    }

    /// The names of its files, the newest first.
    pub fn names(&self) -> io::Result<Vec<String>> {
        let entries = fs::Dir::read_from(&self.folder)?.flatten();
        let names = entries.filter_map(|entry| entry.file_name().to_str().ok().map(str::to_owned));
        let mut names: Vec<String> = names.filter(|name| name != "." && name != "..").collect();
        let modified = |name: &str| {
            fs::statat(&self.folder, name, AtFlags::SYMLINK_NOFOLLOW).map_or(0, |stat| stat.st_mtime)
        };
        names.sort_by_cached_key(|name| (std::cmp::Reverse(modified(name)), name.clone()));
        Ok(names)
    }

    /// Removes all files but the `count` newest.
    pub fn keep_newest(&self, count: usize) -> io::Result<()> {
        for name in self.names()?.iter().skip(count) {
            let _ = self.remove(name);
        }
        Ok(())
    }
}

/// Reads a file that the user named.
pub fn read_small_file(path: &Path) -> io::Result<Vec<u8>> {
    read_capped(fs::open(path, OPEN_FILE, Mode::empty())?)
}

fn read_capped(file: OwnedFd) -> io::Result<Vec<u8>> {
    let mut content = Vec::new();
    File::from(file).take(MAX_FILE_BYTES + 1).read_to_end(&mut content)?;
    if content.len() as u64 > MAX_FILE_BYTES { Err(too_large()) } else { Ok(content) }
}

fn too_large() -> io::Error {
    io::Error::other(format!("it is larger than {} MiB", MAX_FILE_BYTES >> 20))
}

fn explain(error: Errno) -> io::Error {
    let refusal = "it is a link or the wrong kind of file, and links are not followed";
    if matches!(error, Errno::LOOP | Errno::NOTDIR) { io::Error::other(refusal) } else { error.into() }
}
