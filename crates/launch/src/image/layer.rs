//! Unpacks one layer over those below it. The layer is a stranger's, so nothing in it may reach outside the root.

use std::fs::{self, File, Permissions};
use std::io::{self, BufRead, BufReader, Error, Read};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use flate2::bufread::MultiGzDecoder;
use tar::{Archive, EntryType};

use crate::paths::{Resolved, children, name_of, normalize};

const MAX_BYTES: u64 = 8 << 30;
const MAX_ENTRIES: u64 = 1_000_000;
/// A file of this name hides the one that is named by the rest, or all in its folder, in the layers below.
const WHITEOUT: &str = ".wh.";
const OPAQUE: &str = ".wh..wh..opq";

/// How much has been unpacked.
#[derive(Default)]
pub(super) struct Budget {
    bytes: u64,
    entries: u64,
}

impl Budget {
    fn spend(&mut self, bytes: u64) -> io::Result<()> {
        (self.bytes, self.entries) = (self.bytes.saturating_add(bytes), self.entries + 1);
        if self.bytes > MAX_BYTES || self.entries > MAX_ENTRIES {
            return Err(Error::other(format!(
                "it holds more than {} GiB, or {MAX_ENTRIES} files",
                MAX_BYTES >> 30
            )));
        }
        Ok(())
    }
}

/// `root` is canonical.
pub(super) fn apply(layer: &Path, root: &Path, budget: &mut Budget) -> io::Result<()> {
    for entry in open(layer)?.entries()? {
        let entry = entry?;
        budget.spend(entry.size())?;
        let Some(path) = place(root, &entry.path()?) else { continue };
        let hidden = match name_of(&path).strip_prefix(WHITEOUT) {
            _ if name_of(&path) == OPAQUE => children(&path.with_file_name("")),
            Some(name) if !["", ".", ".."].contains(&name) => vec![path.with_file_name(name)],
            _ => continue,
        };
        hidden.iter().try_for_each(|path| remove(path))?;
    }
    extract(layer, root, &mut Budget::default())
}

/// Writes the files, folders and links of an archive below the canonical `root`.
pub(super) fn extract(archive: &Path, root: &Path, budget: &mut Budget) -> io::Result<()> {
    for entry in open(archive)?.entries()? {
        let mut entry = entry?;
        budget.spend(entry.size())?;
        let name = normalize(&Path::new("/").join(entry.path()?));
        if name.parent().is_none() || name_of(&name).starts_with(WHITEOUT) {
            continue;
        }
        let path = make_place(root, &name)?;
        let kind = entry.header().entry_type();
        if kind.is_dir() && path.symlink_metadata().is_ok_and(|it| it.is_dir()) {
            continue;
        }
        remove(&path)?;
        let target = entry.link_name()?.unwrap_or_default().into_owned();
        match kind {
            EntryType::Directory => fs::create_dir(&path)?,
            EntryType::Symlink => std::os::unix::fs::symlink(target, &path)?,
            EntryType::Link => fs::hard_link(place(root, &target).ok_or(io::ErrorKind::NotFound)?, &path)?,
            EntryType::Regular | EntryType::Continuous | EntryType::GNUSparse => {
                let mut file = File::create_new(&path)?;
                io::copy(&mut entry, &mut file)?;
                // The sandbox has one user, who is not the image's.
                let is_a_program = entry.header().mode()? & 0o111 != 0;
                file.set_permissions(Permissions::from_mode(if is_a_program { 0o755 } else { 0o644 }))?;
            }
            _ => {}
        }
    }
    Ok(())
}

fn open(archive: &Path) -> io::Result<Archive<Box<dyn Read>>> {
    let mut file = BufReader::new(File::open(archive)?);
    Ok(Archive::new(match file.fill_buf()? {
        [0x1f, 0x8b, ..] => Box::new(MultiGzDecoder::new(file)),
        [0x28, 0xb5, 0x2f, 0xfd, ..] => {
            return Err(Error::other("it is compressed with zstd; save it with gzip or uncompressed"));
        }
        _ => Box::new(file),
    }))
}

/// The host's path for a name in the image, if its folder exists. Links on the way resolve inside the root.
fn place(root: &Path, name: &Path) -> Option<PathBuf> {
    Some(Resolved::within(root, name.parent()?)?.join(name.file_name()?))
}

/// The same for an absolute name without `..`, with the folders made that an archive need not list.
fn make_place(root: &Path, name: &Path) -> io::Result<PathBuf> {
    let missing: Vec<&Path> =
        name.ancestors().skip(1).take_while(|it| Resolved::within(root, it).is_none()).collect();
    for folder in missing.into_iter().rev() {
        fs::create_dir(place(root, folder).ok_or(io::ErrorKind::NotFound)?)?;
    }
    Ok(place(root, name).ok_or(io::ErrorKind::NotFound)?)
}

fn remove(path: &Path) -> io::Result<()> {
    match path.symlink_metadata() {
        Ok(found) if found.is_dir() => fs::remove_dir_all(path),
        Ok(_) => fs::remove_file(path),
        Err(_) => Ok(()),
    }
}
