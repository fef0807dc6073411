//! The only way in to a sandbox's files.
//!
//! A link under `/proc/PID/root` resolves on the host, so every path goes through `openat2`,
//! confined to the sandbox's root. Changes also follow no link and never leave its own tmpfs.

use std::ffi::{OsStr, OsString};
use std::fs::File;
use std::io::{self, Read, Seek, Write};
use std::os::fd::{AsFd, AsRawFd, OwnedFd};
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::{Component, Path, PathBuf};

use rustix::fs::{self, AtFlags, FileType, Gid, Mode, OFlags, ResolveFlags, Stat, Timespec, Timestamps, Uid};
use rustix::io::Errno;
use toolcanary_launch::paths::normalize;

use crate::files::node::{Content, Node};

const MAX_LINKS: usize = 40;
const MAX_REMOVED_DEPTH: usize = 128;

/// A handle on a running sandbox's `/`.
pub(crate) struct Root {
    folder: OwnedFd,
    shared_memory: Option<OwnedFd>,
    device: u64,
    /// Who the target runs as, when that is not us.
    owner: Option<(Uid, Gid)>,
}

/// Where a path leads inside a sandbox.
pub(crate) struct ResolvedPath {
    pub path: PathBuf,
    pub exists: bool,
}

#[derive(Default)]
pub(crate) struct DiskUsage {
    pub bytes: u64,
    pub files: u64,
}

impl Root {
    pub fn open(root: &Path, owner: Option<(Uid, Gid)>) -> io::Result<Self> {
        let folder = fs::open(root, OFlags::PATH | OFlags::DIRECTORY | OFlags::CLOEXEC, Mode::empty())?;
        let device = fs::fstat(&folder)?.st_dev;
        let mut root = Self { folder, shared_memory: None, device, owner };
        root.locate(Path::new("/"), true)?;
        root.shared_memory = root.locate(Path::new("/dev/shm"), true).ok();
        Ok(root)
    }

    fn open_with(&self, path: &Path, flags: OFlags, resolve: ResolveFlags) -> rustix::io::Result<OwnedFd> {
        let flags = flags | OFlags::CLOEXEC;
        // The kernel asks for a retry when a rename anywhere raced with a `..` in the path.
        for _ in 0..8 {
            match fs::openat2(&self.folder, path, flags, Mode::empty(), ResolveFlags::IN_ROOT | resolve) {
                Err(Errno::AGAIN) => {}
                result => return result,
            }
        }
        Err(Errno::AGAIN)
    }

    fn locate(&self, path: &Path, follow: bool) -> rustix::io::Result<OwnedFd> {
        let flags = if follow { OFlags::PATH } else { OFlags::PATH | OFlags::NOFOLLOW };
        self.open_with(path, flags, ResolveFlags::empty())
    }

    fn open_own(&self, path: &Path, flags: OFlags) -> rustix::io::Result<OwnedFd> {
        self.open_with(path, flags, ResolveFlags::NO_SYMLINKS | ResolveFlags::NO_XDEV)
    }

    fn parent_of<'a>(&self, path: &'a Path) -> rustix::io::Result<(OwnedFd, &'a OsStr)> {
        let (parent, name) = path.parent().zip(path.file_name()).ok_or(Errno::INVAL)?;
        Ok((self.open_own(parent, OFlags::PATH | OFlags::DIRECTORY)?, name))
    }

    /// Whether `path` is there, or why not. `None` unless it leads just where its text says.
    pub fn look_without_links(&self, path: &Path, follow_last_link: bool) -> Option<rustix::io::Result<()>> {
        let flags = if follow_last_link { OFlags::PATH } else { OFlags::PATH | OFlags::NOFOLLOW };
        let found = self.open_with(path, flags, ResolveFlags::NO_SYMLINKS).map(drop);
        matches!(found, Ok(()) | Err(Errno::NOENT | Errno::NOTDIR)).then_some(found)
    }

    /// The same for opening it to read. `None` also where modes or a special file have a say.
    pub fn read_without_links(&self, path: &Path, needs_folder: bool) -> Option<rustix::io::Result<()>> {
        let flags = if needs_folder { OFlags::PATH | OFlags::DIRECTORY } else { OFlags::PATH };
        match self.open_with(path, flags, ResolveFlags::NO_SYMLINKS).and_then(fs::fstat) {
            Ok(stat) => {
                let is_plain = matches!(kind_of(&stat), FileType::RegularFile | FileType::Directory);
                (is_plain && stat.st_dev == self.device && stat.st_mode & 0o400 != 0).then_some(Ok(()))
            }
            Err(error) => matches!(error, Errno::NOENT | Errno::NOTDIR).then_some(Err(error)),
        }
    }

    /// Where `path` leads for the target. The part that does not exist is taken as written.
    pub fn resolve(&self, path: &Path, follow_last_link: bool) -> ResolvedPath {
        if let Some(found) = self.look_without_links(path, follow_last_link) {
            return ResolvedPath { path: normalize(path), exists: found.is_ok() };
        }
        let real = |path: &Path, follow| {
            let located = self.locate(path, follow).ok()?;
            std::fs::read_link(format!("/proc/self/fd/{}", located.as_raw_fd())).ok()
        };
        if let Some(path) = real(path, follow_last_link) {
            return ResolvedPath { path, exists: true };
        }
        let mut path = path.to_owned();
        for _ in 0..MAX_LINKS {
            let found = path.ancestors().skip(1).find_map(|folder| Some((folder, real(folder, true)?)));
            let Some((folder, real_folder)) = found else { break };
            let mut rest = path.strip_prefix(folder).unwrap_or(&path).components();
            let first = real_folder.join(rest.next().unwrap_or(Component::CurDir));
            let is_last = rest.as_path().as_os_str().is_empty();
            match self.link_target(&first).filter(|_| follow_last_link || !is_last) {
                Some(target) => path = real_folder.join(target).join(rest),
                None => return ResolvedPath { path: normalize(&first.join(rest)), exists: false },
            }
        }
        ResolvedPath { path: normalize(&path), exists: false }
    }

    fn link_target(&self, path: &Path) -> Option<PathBuf> {
        let target = fs::readlinkat(self.locate(path, false).ok()?, "", Vec::new()).ok()?;
        Some(OsString::from_vec(target.into_bytes()).into())
    }

    pub fn is_host_socket(&self, path: &Path) -> bool {
        let own = |device| {
            device == self.device
                || self.shared_memory.iter().filter_map(|it| fs::fstat(it).ok()).any(|it| it.st_dev == device)
        };
        let found = self.locate(path, true).and_then(fs::fstat);
        found.is_ok_and(|stat| kind_of(&stat) == FileType::Socket && !own(stat.st_dev))
    }

    pub fn usage(&self) -> DiskUsage {
        let mut usage = DiskUsage::default();
        for mount in [&self.folder].into_iter().chain(&self.shared_memory).flat_map(fs::fstatvfs) {
            usage.bytes += mount.f_blocks.saturating_sub(mount.f_bfree) * mount.f_frsize;
            usage.files += mount.f_files.saturating_sub(mount.f_ffree);
        }
        usage
    }

    /// Fails with `EXDEV` for what lies on another mount.
    pub fn stat(&self, path: &Path) -> rustix::io::Result<Stat> {
        fs::fstat(self.open_own(path, OFlags::PATH | OFlags::NOFOLLOW)?)
    }

    /// Whether a program has given the file an extended attribute, which its `stat` does not show.
    pub fn is_tagged(&self, path: &Path) -> bool {
        let mut names = [0_u8; 1024];
        let located = self.open_own(path, OFlags::PATH | OFlags::NOFOLLOW);
        match located.and_then(|it| fs::listxattr(format!("/proc/self/fd/{}", it.as_raw_fd()), &mut names)) {
            Ok(length) => names[..length].split(|byte| *byte == 0).any(|name| name.starts_with(b"user.")),
            Err(error) => error == Errno::RANGE,
        }
    }

    pub fn children(&self, folder: &Path) -> io::Result<Vec<PathBuf>> {
        let mut children = Vec::new();
        for entry in fs::Dir::new(self.open_own(folder, OFlags::RDONLY | OFlags::DIRECTORY)?)? {
            let entry = entry?;
            let name = OsStr::from_bytes(entry.file_name().to_bytes());
            if name != "." && name != ".." {
                children.push(folder.join(name));
            }
        }
        children.sort();
        Ok(children)
    }

    /// The node at `path`, if it is of a kind that can be put back and holds at most `max_bytes`.
    pub fn capture(&self, path: &Path, stat: &Stat, max_bytes: u64) -> Option<Node> {
        let content = match kind_of(stat) {
            FileType::Directory => Content::Folder,
            FileType::Symlink => Content::Link(self.link_target(path)?),
            FileType::RegularFile if stat.st_size.unsigned_abs() <= max_bytes => {
                let mut bytes = Vec::new();
                let file = File::from(self.open_own(path, OFlags::RDONLY | OFlags::NONBLOCK).ok()?);
                file.take(max_bytes).read_to_end(&mut bytes).ok()?;
                Content::File(bytes.into())
            }
            _ => return None,
        };
        Some(Node { content, mode: stat.st_mode & 0o777, modified: modified_at(stat) })
    }

    /// At most `max_bytes` from the end of any file that the target can see.
    pub fn read_end(&self, path: &Path, max_bytes: u64) -> io::Result<Vec<u8>> {
        // Opening a device or a FIFO is an act of its own.
        let located = self.open_with(path, OFlags::PATH, ResolveFlags::NO_MAGICLINKS)?;
        let stat = fs::fstat(&located)?;
        if kind_of(&stat) != FileType::RegularFile || stat.st_size == 0 {
            return Ok(Vec::new());
        }
        let mut file = File::open(format!("/proc/self/fd/{}", located.as_raw_fd()))?;
        let mut bytes = Vec::new();
        file.seek(io::SeekFrom::Start(stat.st_size.unsigned_abs().saturating_sub(max_bytes)))?;
        file.take(max_bytes).read_to_end(&mut bytes)?;
        Ok(bytes)
    }

    pub fn append(&self, path: &Path, bytes: &[u8]) -> io::Result<()> {
        let file = self.open_own(path, OFlags::WRONLY | OFlags::APPEND | OFlags::NONBLOCK)?;
        File::from(file).write_all(bytes)
    }

    /// Makes `node` at `path`, where there is nothing, or a folder if it is one.
    pub fn put(&self, path: &Path, node: &Node) -> io::Result<()> {
        if path.parent().is_none() {
            return self.finish(self.open_own(path, OFlags::RDONLY)?, node);
        }
        let (parent, name) = self.parent_of(path)?;
        match &node.content {
            Content::Folder => {
                fs::mkdirat(&parent, name, Mode::RWXU).or_else(unless_exists)?;
                self.finish(self.open_own(path, OFlags::RDONLY | OFlags::DIRECTORY)?, node)
            }
            Content::File(bytes) => {
                let flags = OFlags::WRONLY | OFlags::CREATE | OFlags::EXCL | OFlags::CLOEXEC;
                let mut file = File::from(fs::openat(&parent, name, flags, Mode::RUSR | Mode::WUSR)?);
                file.write_all(bytes)?;
                self.finish(file, node)
            }
            Content::Link(target) => {
                fs::symlinkat(target, &parent, name).or_else(unless_exists)?;
                if let Some((user, group)) = self.owner {
                    fs::chownat(&parent, name, Some(user), Some(group), AtFlags::SYMLINK_NOFOLLOW)?;
                }
                Ok(())
            }
        }
    }

    fn finish(&self, opened: impl AsFd, node: &Node) -> io::Result<()> {
        if let Some((user, group)) = self.owner {
            fs::fchown(&opened, Some(user), Some(group))?;
        }
        // We must stay able to fill and empty a folder.
        let ours = if node.content == Content::Folder { 0o700 } else { 0 };
        fs::fchmod(&opened, Mode::from_raw_mode(node.mode & 0o777 | ours))?;
        let times = Timestamps { last_access: node.modified, last_modification: node.modified };
        Ok(fs::futimens(&opened, &times)?)
    }

    /// Removes what is at `path`, with all that is in it.
    pub fn remove(&self, path: &Path) -> io::Result<()> {
        if path.components().count() > MAX_REMOVED_DEPTH {
            return Err(Errno::NAMETOOLONG.into());
        }
        let (parent, name) = match self.parent_of(path) {
            Err(Errno::NOENT | Errno::NOTDIR) => return Ok(()),
            other => other?,
        };
        match fs::unlinkat(&parent, name, AtFlags::empty()) {
            Ok(()) | Err(Errno::NOENT) => Ok(()),
            Err(Errno::ISDIR) => {
                for child in self.children(path)? {
                    self.remove(&child)?;
                }
                Ok(fs::unlinkat(&parent, name, AtFlags::REMOVEDIR)?)
            }
            Err(error) => Err(error.into()),
        }
    }
}

fn unless_exists(error: Errno) -> rustix::io::Result<()> {
    if error == Errno::EXIST { Ok(()) } else { Err(error) }
}

/// Whether `stat` shows this very file, unchanged.
pub(super) fn is_intact_file(node: &Node, stat: &Stat) -> bool {
    matches!(node.content, Content::File(_))
        && kind_of(stat) == FileType::RegularFile
        && stat.st_size.unsigned_abs() == node.size()
        && stat.st_mode & 0o777 == node.mode & 0o777
        && modified_at(stat) == node.modified
}

pub(super) fn kind_of(stat: &Stat) -> FileType {
    FileType::from_raw_mode(stat.st_mode)
}

pub(super) fn modified_at(stat: &Stat) -> Timespec {
    Timespec { tv_sec: stat.st_mtime, tv_nsec: stat.st_mtime_nsec as _ }
}
