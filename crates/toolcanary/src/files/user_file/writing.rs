//! Replaces a file that the user keeps, and loses nothing: not its old content on a full disk, not its owner
//! or the links to it, and not what another program writes to it meanwhile.

use std::fs::{File, Metadata};
use std::io::{self, ErrorKind, Write};
use std::os::unix::fs::{FileExt, MetadataExt};
use std::path::{Path, PathBuf};
use std::time::Duration;

use rustix::fs::{Access, CWD, Mode, access};
use rustix::io::Errno;
use toolcanary_text::Editable;

use super::{checked_text, problem};
use crate::exit::Failure;
use crate::files::atomic::{self, TempFile, folder_of};
use crate::files::ownership::{self, PRIVATE_FILE};

const LOCK_TIMEOUT: Duration = Duration::from_secs(120);
/// How often a file is read again, when a program that takes no lock has changed it.
const MAX_ATTEMPTS: usize = 8;
/// Linux follows no more.
const MAX_LINKS: usize = 40;

/// Where a path leads.
pub enum Destination {
    /// A regular file, or the place for one. Its last part is no link.
    File(PathBuf),
    /// A device, a pipe or one of this process's descriptors, which can only be written to.
    Stream(File),
}

impl Destination {
    fn of(path: &Path) -> io::Result<Self> {
        let stream = || File::options().append(true).open(path).map(Self::Stream);
        if metadata_of(path)?.is_some_and(|about| !about.is_file()) {
            return stream();
        }
        let mut real = path.to_owned();
        for _ in 0..MAX_LINKS {
            let folder = folder_of(&real).canonicalize()?;
            // `/dev/stdout` leads through here to a file that the shell has open, and may be appending to.
            if folder.starts_with("/proc") || folder == Path::new("/dev/fd") {
                return stream();
            }
            match real.read_link() {
                Ok(target) => real = folder.join(target),
                Err(_) if real.as_os_str().as_encoded_bytes().ends_with(b"/") => {
                    return Err(Errno::ISDIR.into());
                }
                Err(_) => return Ok(Self::File(real)),
            }
        }
        Err(Errno::LOOP.into())
    }

    /// Fails now if writing would, and changes nothing.
    pub fn open(path: &Path) -> io::Result<Self> {
        let destination = Self::of(path)?;
        if let Self::File(real) = &destination {
            access(if real.exists() { real } else { folder_of(real) }, Access::WRITE_OK)?;
        }
        Ok(destination)
    }

    /// Puts `content` in the place of whatever is there.
    pub fn write(self, content: &[u8]) -> io::Result<()> {
        match self {
            Self::Stream(mut stream) => stream.write_all(content),
            Self::File(real) => {
                let _lock = lock(&real)?;
                for _ in 0..MAX_ATTEMPTS {
                    if put(&real, content, metadata_of(&real)?.as_ref(), || Ok(true))? {
                        return Ok(());
                    }
                }
                Err(keeps_changing())
            }
        }
    }
}

/// Replaces the file by content that owes nothing to what it held.
pub fn replace(path: &Path, content: impl AsRef<[u8]>) -> io::Result<()> {
    Destination::of(path)?.write(content.as_ref())
}

/// Reads the file, and replaces it by what `edit` makes of that. `edit` gets `None` if there is no file, and
/// gives `None` to leave it alone. It runs under the lock, and again if the file has changed meanwhile.
pub fn update(
    path: &Path,
    mut edit: impl FnMut(Option<&[u8]>) -> Result<Option<Vec<u8>>, Failure>,
) -> Result<(), Failure> {
    let failure = |error| problem(path, error);
    let real = match Destination::of(path).map_err(failure)? {
        Destination::File(real) => real,
        stream => return stream.write(&edit(None)?.unwrap_or_default()).map_err(failure),
    };
    let _lock = lock(&real).map_err(failure)?;
    for _ in 0..MAX_ATTEMPTS {
        let about = metadata_of(&real).map_err(failure)?;
        let old = content_of(&real).map_err(failure)?;
        let Some(new) = edit(old.as_deref())?.filter(|new| Some(new) != old.as_ref()) else { return Ok(()) };
        // Times are too coarse to tell every change, and reading is too slow to be the last look.
        let is_unchanged = || Ok(content_of(&real)? == old && is_same(&about, &metadata_of(&real)?));
        if put(&real, &new, about.as_ref(), is_unchanged).map_err(failure)? {
            return Ok(());
        }
    }
    Err(failure(keeps_changing()))
}

/// Adds to the end of a text file, in its own encoding and with its own line ends. `addition` is given its
/// text, or `None` if there is no file.
pub fn append(
    path: &Path,
    mut addition: impl FnMut(Option<&str>) -> Result<String, Failure>,
) -> Result<(), Failure> {
    update(path, |old| {
        let Some(old) = old else { return Ok(Some(addition(None)?.into_bytes())) };
        let mut added = addition(Some(&checked_text(path, old)?))?;
        if added.is_empty() {
            return Ok(None);
        }
        let file = Editable::open(old).ok_or_else(|| problem(path, "its encoding is damaged"))?;
        if !file.text.is_empty() && !file.text.ends_with(['\n', '\r']) {
            added.insert(0, '\n');
        }
        let line_end = ["\r\n", "\n", "\r"].into_iter().find(|end| file.text.contains(end)).unwrap_or("\n");
        Ok(Some(file.encode(&(file.text.clone() + &added.replace('\n', line_end)))))
    })
}

/// Returns `false`, and changes nothing, if the file is no longer as it was. `old` describes it.
fn put(
    real: &Path,
    content: &[u8],
    old: Option<&Metadata>,
    is_unchanged: impl Fn() -> io::Result<bool>,
) -> io::Result<bool> {
    tracing::debug!(file = %real.display(), bytes = content.len(), "writing a file");
    let Some(old) = old else {
        let mut temporary = TempFile::new(CWD, real, Mode::from_raw_mode(0o666))?;
        temporary.fill(content)?;
        return match temporary.add() {
            Err(error) if error.kind() == ErrorKind::AlreadyExists => Ok(false),
            added => added.map(|()| true),
        };
    };
    let swap = || {
        let mut temporary = TempFile::new(CWD, real, PRIVATE_FILE)?;
        ownership::inherit(&temporary.file, real, old)?;
        temporary.fill(content)?;
        if is_unchanged()? { temporary.replace().map(|()| true) } else { Ok(false) }
    };
    if old.nlink() <= 1 {
        match swap() {
            Err(error) if forbids_swap(&error) => {}
            swapped => return swapped,
        }
    }
    let file = File::options().write(true).open(real)?;
    if is_unchanged()? { overwrite(&file, content).map(|()| true) } else { Ok(false) }
}

/// The folder cannot be written, the file's owner cannot be given to another file, or the file is a mount.
fn forbids_swap(error: &io::Error) -> bool {
    let errors = [Errno::ACCESS, Errno::PERM, Errno::ROFS, Errno::INVAL, Errno::BUSY];
    Errno::from_io_error(error).is_some_and(|error| errors.contains(&error))
}

/// For a file that no other can take the place of, such as one with several names. What needs more room is
/// written first, so a full disk is met while the old content is whole.
fn overwrite(file: &File, content: &[u8]) -> io::Result<()> {
    let old_length = file.metadata()?.len();
    let (head, growth) = content.split_at(content.len().min(old_length as usize));
    if let Err(error) = file.write_all_at(growth, old_length).and_then(|()| file.sync_data()) {
        file.set_len(old_length)?;
        return Err(error);
    }
    file.write_all_at(head, 0)?;
    file.set_len(content.len() as u64)?;
    file.sync_data()
}

/// `None` for a folder that may be written and not read, which cannot be locked.
fn lock(real: &Path) -> io::Result<Option<File>> {
    let Ok(folder) = File::open(folder_of(real)) else { return Ok(None) };
    atomic::lock(&folder, LOCK_TIMEOUT)?;
    Ok(Some(folder))
}

fn keeps_changing() -> io::Error {
    let why = "another program keeps changing it, so it is left alone. Close that program, and try again.";
    io::Error::other(why)
}

fn is_same(before: &Option<Metadata>, now: &Option<Metadata>) -> bool {
    let version = |about: &Metadata| (about.ino(), about.len(), about.ctime(), about.ctime_nsec());
    before.as_ref().map(version) == now.as_ref().map(version)
}

fn metadata_of(path: &Path) -> io::Result<Option<Metadata>> {
    unless_absent(path.metadata())
}

fn content_of(path: &Path) -> io::Result<Option<Vec<u8>>> {
    unless_absent(std::fs::read(path))
}

fn unless_absent<T>(result: io::Result<T>) -> io::Result<Option<T>> {
    match result {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
        other => other.map(Some),
    }
}
