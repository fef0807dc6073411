//! Who owns the files and folders that toolcanary makes, and who may read them.

use std::fs::{File, Metadata};
use std::io;
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::fs::{DirBuilderExt, MetadataExt, fchown};
use std::path::Path;

use rustix::fs::{self, AtFlags, FileType, Mode, OFlags, Stat, XattrFlags};

use crate::files::atomic::folder_of;

pub const PRIVATE_FOLDER: Mode = Mode::RWXU;
pub const PRIVATE_FILE: Mode = Mode::RUSR.union(Mode::WUSR);
/// Linux's limit on an extended attribute, and on the list of their names.
const MAX_ATTRIBUTE_BYTES: usize = 64 << 10;
/// A new copy of a package is added this far down in the cache.
const MAX_SEARCH_DEPTH: usize = 2;
const ACCESS_LIST: &str = "system.posix_acl_access";

/// Gives what root has made in another user's folder to that user, who could not use it after `sudo`.
pub fn hand_over(made: impl AsFd, folder: &Stat) {
    if is_anothers(folder) {
        let _ = fchown(made, Some(folder.st_uid), Some(folder.st_gid));
    }
}

/// Whether this is root, and the folder is one user's and not shared as `/tmp` is.
fn is_anothers(folder: &Stat) -> bool {
    let is_shared = Mode::from_raw_mode(folder.st_mode).contains(Mode::SVTX);
    rustix::process::geteuid().is_root() && folder.st_uid != 0 && !is_shared
}

/// The same for all that root has made in `folder` by other means, such as downloaded packages and the audit
/// log.
pub fn hand_over_all(folder: &Path) {
    let Ok(folder) = fs::open(folder, OFlags::DIRECTORY | OFlags::CLOEXEC, Mode::empty()) else { return };
    if let Ok(stat) = fs::fstat(&folder)
        && is_anothers(&stat)
    {
        hand_over_content(&folder, &stat, MAX_SEARCH_DEPTH);
    }
}

/// Enters all of root's folders, and the user's own to `depth`.
fn hand_over_content(folder: &OwnedFd, owner: &Stat, depth: usize) {
    for entry in fs::Dir::read_from(folder).into_iter().flatten().flatten() {
        let name = entry.file_name();
        if name == c"." || name == c".." {
            continue;
        }
        let Some((inner, stat)) = open_own_entry(folder, name) else { continue };
        if stat.st_uid == 0 {
            hand_over(&inner, owner);
        }
        if FileType::from_raw_mode(stat.st_mode).is_dir() && (stat.st_uid == 0 || depth > 0) {
            hand_over_content(&inner, owner, depth.saturating_sub(1));
        }
    }
}

/// Opens a folder or a file that lies in `folder` and nowhere else, so no link and no file with several
/// names.
pub fn open_own_entry(folder: impl AsFd, name: impl rustix::path::Arg + Copy) -> Option<(OwnedFd, Stat)> {
    let is_own = |stat: &Stat| {
        let kind = FileType::from_raw_mode(stat.st_mode);
        kind.is_dir() || kind.is_file() && stat.st_nlink == 1
    };
    // Opening a device may act on it, so it is looked at first.
    if !is_own(&fs::statat(&folder, name, AtFlags::SYMLINK_NOFOLLOW).ok()?) {
        return None;
    }
    let flags = OFlags::NOFOLLOW | OFlags::NONBLOCK | OFlags::CLOEXEC;
    let entry = fs::openat(&folder, name, flags, Mode::empty()).ok()?;
    let stat = fs::fstat(&entry).ok().filter(is_own)?;
    Some((entry, stat))
}

/// Gives `new` the owner, group, mode and extended attributes of the file at `path`, which it will replace.
pub fn inherit(new: &File, path: &Path, old: &Metadata) -> io::Result<()> {
    let own = new.metadata()?;
    if (own.uid(), own.gid()) != (old.uid(), old.gid()) {
        fchown(new, Some(old.uid()), Some(old.gid()))?;
    }
    // One that came from the folder would let in users whom the old file kept out.
    let _ = fs::fremovexattr(new, ACCESS_LIST);
    let (mut names, mut value) = (vec![0; MAX_ATTRIBUTE_BYTES], vec![0; MAX_ATTRIBUTE_BYTES]);
    let length = fs::listxattr(path, &mut names[..]).unwrap_or(0);
    for name in names[..length].split(|byte| *byte == 0).filter(|name| !name.is_empty()) {
        if let Ok(length) = fs::getxattr(path, name, &mut value[..]) {
            let _ = fs::fsetxattr(new, name, &value[..length], XattrFlags::empty());
        }
    }
    new.set_permissions(old.permissions())
}

/// Takes every right from the group and from others. Returns whether they had any.
pub fn make_private(file: impl AsFd) -> bool {
    let Ok(stat) = fs::fstat(&file) else { return false };
    let mode = Mode::from_raw_mode(stat.st_mode);
    mode.intersects(Mode::RWXG | Mode::RWXO) && fs::fchmod(&file, mode & Mode::RWXU).is_ok()
}

/// Makes a folder and those above it that are missing, with `mode` less the umask.
pub fn create_folders(path: &Path, mode: u32) -> io::Result<()> {
    if path.is_dir() {
        return Ok(());
    }
    let parent = folder_of(path);
    if parent != path {
        create_folders(parent, mode)?;
    }
    match std::fs::DirBuilder::new().mode(mode).create(path) {
        Err(_) if path.is_dir() => return Ok(()),
        made => made?,
    }
    // Its owner may have put a link in its place by now.
    let made = fs::open(path, OFlags::DIRECTORY | OFlags::NOFOLLOW | OFlags::CLOEXEC, Mode::empty())?;
    hand_over(made, &fs::stat(parent)?);
    Ok(())
}

/// Makes a folder that is its owner's alone, or makes one so that is there.
pub fn private_folder(path: &Path) -> io::Result<File> {
    create_folders(path, 0o700)?;
    let folder = File::open(path)?;
    make_private(&folder);
    Ok(folder)
}
