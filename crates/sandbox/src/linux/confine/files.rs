//! The files that a confined server may use, and the Landlock rules for them.

use std::fs::{DirBuilder, File};
use std::io;
use std::os::fd::OwnedFd;
use std::os::unix::fs::{DirBuilderExt, MetadataExt, OpenOptionsExt};
use std::path::{Path, PathBuf};

use landlock::{
    ABI, Access, AccessFs, BitFlags, PathBeneath, Ruleset, RulesetAttr, RulesetCreated, RulesetCreatedAttr,
    RulesetError, Scope,
};
use rustix::fs::{Mode, OFlags};
use toolcanary_launch::paths::{Resolved, children};

use super::failed_to;
use crate::confinement::{ConfineError, Confinement};
use crate::files::system::routine_paths;

/// The newest whose rights have been gone through. An older kernel gets those that it has.
const ABI_WANTED: ABI = ABI::V6;
/// Before it, no file could be moved to another folder.
const MIN_VERSION: i64 = 2;
const DEVICES: [&str; 5] = ["/dev/null", "/dev/zero", "/dev/full", "/dev/random", "/dev/urandom"];

#[allow(unsafe_code)]
pub(super) fn landlock_version() -> Result<i64, ConfineError> {
    const LANDLOCK_CREATE_RULESET_VERSION: u32 = 1;
    // SAFETY: with this flag the call reads no memory, and only returns a number.
    let version = unsafe {
        libc::syscall(libc::SYS_landlock_create_ruleset, 0_usize, 0_usize, LANDLOCK_CREATE_RULESET_VERSION)
    };
    if version >= MIN_VERSION { Ok(version) } else { Err(ConfineError::NoLandlock) }
}

pub(super) fn make_private_folder(folder: &Path) -> io::Result<()> {
    DirBuilder::new().recursive(true).mode(0o700).create(folder)
}

/// The canonical paths that may be read and written.
#[derive(Debug)]
pub(super) struct Grants {
    read: Vec<PathBuf>,
    write: Vec<PathBuf>,
    closed: Vec<PathBuf>,
    /// Its own code in the package cache, which is otherwise closed.
    downloaded: Vec<PathBuf>,
    /// The parts of that which the user lets it write.
    writable_code: Vec<PathBuf>,
}

impl Grants {
    /// `readable` and `scratch` add to the user's lists.
    pub fn new(
        confinement: &Confinement,
        readable: impl Iterator<Item = PathBuf>,
        scratch: &Path,
        warnings: &mut Vec<String>,
    ) -> Self {
        let writable: Vec<PathBuf> = confinement.write.iter().map(|it| real_path(it)).collect();
        let mut settle = |path: &PathBuf| {
            let resolved = Resolved::of(path)?;
            // Whoever can replace a link could point it anywhere for the next start.
            let can_be_replaced = |(link, _): &&(PathBuf, PathBuf)| {
                writable.iter().any(|it| link.starts_with(it))
                    || link
                        .parent()
                        .and_then(|it| it.metadata().ok())
                        .is_some_and(|it| it.mode() & 0o002 != 0)
            };
            let Some((link, _)) = resolved.links.iter().find(can_be_replaced) else {
                return Some(resolved.real);
            };
            let (path, link) = (path.display(), link.display());
            warnings.push(format!(
                "{path} is not allowed, since others can replace the link {link}. Name its target."
            ));
            None
        };
        let mut read: Vec<PathBuf> = confinement.read.iter().filter_map(&mut settle).collect();
        let mut write: Vec<PathBuf> = confinement.write.iter().filter_map(&mut settle).collect();
        let cache = Vec::from_iter(confinement.cache.as_deref().map(real_path));
        let own = routine_paths().into_iter().chain(readable).filter_map(|it| it.canonicalize().ok());
        let (downloaded, own): (Vec<_>, Vec<_>) = own.partition(|it| is_within(it, &cache));
        read.extend(own);
        write.push(real_path(scratch));
        let closed = confinement.closed.iter().map(|it| real_path(it)).chain(cache).collect();
        let writable_code = write.extract_if(.., |it| is_within(it, &downloaded)).collect();
        Self { read, write, closed, downloaded, writable_code }
    }

    pub fn may_read(&self, path: &Path) -> bool {
        self.may_write(path)
            || is_within(path, &self.downloaded)
            || is_within(path, &self.read) && !is_within(path, &self.closed)
    }

    pub fn lie_below(&self, folder: &Path) -> bool {
        self.read.iter().chain(&self.write).chain(&self.downloaded).any(|it| it.starts_with(folder))
    }

    pub fn may_write(&self, path: &Path) -> bool {
        is_within(path, &self.writable_code) || is_within(path, &self.write) && !is_within(path, &self.closed)
    }

    pub fn ruleset(&self) -> Result<OwnedFd, ConfineError> {
        let ruleset = self.rules().map_err(io::Error::other).map_err(failed_to("make its Landlock rules"))?;
        Option::from(ruleset).ok_or(ConfineError::NoLandlock)
    }

    fn rules(&self) -> Result<RulesetCreated, RulesetError> {
        let all = AccessFs::from_all(ABI_WANTED);
        let mut ruleset = Ruleset::default().handle_access(all)?.scope(Scope::Signal)?.create()?;
        for (paths, closed) in [(&self.read, &*self.closed), (&self.downloaded, &[])] {
            for path in paths {
                allow(&mut ruleset, path, AccessFs::from_read(ABI_WANTED), closed)?;
            }
        }
        let devices = DEVICES.map(PathBuf::from).into();
        for (paths, closed) in [(&self.write, &*self.closed), (&self.writable_code, &[]), (&devices, &[])] {
            for path in paths {
                allow(&mut ruleset, path, all & !(AccessFs::MakeChar | AccessFs::MakeBlock), closed)?;
            }
        }
        Ok(ruleset)
    }
}

/// Landlock has no exceptions, so a folder that holds a closed path gets a rule for each of its other entries.
fn allow(
    ruleset: &mut RulesetCreated,
    path: &Path,
    access: BitFlags<AccessFs>,
    closed: &[PathBuf],
) -> Result<(), RulesetError> {
    let flags = OFlags::PATH | OFlags::NOFOLLOW | OFlags::CLOEXEC;
    let Ok(file) = rustix::fs::open(path, flags, Mode::empty()).map(File::from) else { return Ok(()) };
    let Ok(about) = file.metadata() else { return Ok(()) };
    if about.is_symlink() || is_within(path, closed) {
        return Ok(());
    }
    let own = if !about.is_dir() {
        access & AccessFs::from_file(ABI_WANTED)
    } else if closed.iter().any(|it| it.starts_with(path)) {
        for child in children(path) {
            allow(ruleset, &child, access, closed)?;
        }
        AccessFs::ReadDir.into()
    } else {
        access
    };
    ruleset.add_rule(PathBeneath::new(file, own)).map(drop)
}

fn is_within(path: &Path, places: &[PathBuf]) -> bool {
    places.iter().any(|place| path.starts_with(place))
}

/// Where an absolute path leads, as far as it exists, and then the rest of it.
pub(super) fn real_path(path: &Path) -> PathBuf {
    let resolve = |start: &Path| {
        let rest = path.strip_prefix(start).ok()?;
        Some(start.canonicalize().ok()?.components().chain(rest.components()).collect())
    };
    path.ancestors().find_map(resolve).unwrap_or_else(|| path.to_owned())
}

/// The empty files that were made for Landlock to have something to allow. Each goes again if it is still empty.
pub(super) struct Placeholders(Vec<PathBuf>);

impl Placeholders {
    /// Makes each path to write that is missing: a folder if it ends in a slash, and otherwise a file.
    pub fn make(confinement: &Confinement, warnings: &mut Vec<String>) -> Self {
        let mut files = Vec::new();
        // An entry there may be for a version that has gone.
        let is_cached = |path: &Path| confinement.cache.as_ref().is_some_and(|it| path.starts_with(it));
        let is_wanted = |path: &&PathBuf| {
            confinement.makes_missing && path.symlink_metadata().is_err() && !is_cached(path)
        };
        for path in confinement.write.iter().filter(is_wanted) {
            let is_a_file = !path.as_os_str().as_encoded_bytes().ends_with(b"/");
            let made = match path.parent() {
                Some(folder) if is_a_file => make_private_folder(folder)
                    .and_then(|()| File::options().write(true).create_new(true).mode(0o600).open(path))
                    .map(|_| files.push(path.clone())),
                _ => make_private_folder(path),
            };
            if let Err(error) = made {
                warnings.push(format!("{} is missing, and cannot be made: {error}", path.display()));
            }
        }
        Self(files)
    }
}

impl Drop for Placeholders {
    fn drop(&mut self) {
        for file in &self.0 {
            if file.symlink_metadata().is_ok_and(|about| about.len() == 0) {
                let _ = std::fs::remove_file(file);
            }
        }
    }
}
