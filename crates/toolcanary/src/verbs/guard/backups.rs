//! The copies of configs that `guard install` keeps. They may hold keys, so each is kept only while it is of use,
//! and not beside its config, where it could be committed.

use std::cell::RefCell;
use std::collections::HashSet;
use std::io;
use std::path::{Path, PathBuf};
use std::time::Duration;

use sha2::{Digest, Sha256};

use crate::files::digest::hex;
use crate::files::folders;
use crate::files::state_dir::StateDir;

const FOLDER: &str = "backups";
/// By then, an edit has shown whether it did harm.
const LIFETIME: Duration = Duration::from_secs(30 * 24 * 3600);

/// One run's view of them. A config has at most one.
#[derive(Default)]
pub struct Backups {
    /// The configs that this run has copied before it edited them.
    kept: RefCell<HashSet<PathBuf>>,
}

impl Backups {
    /// Returns the copy, unless this run has edited the file before.
    pub fn keep(&self, file: &Path, content: &[u8]) -> io::Result<Option<PathBuf>> {
        if self.kept.borrow().contains(&real(file)) {
            return Ok(None);
        }
        let state = folders::state();
        StateDir::of_user(&state, FOLDER)?.write_any_size(&name_for(file), content)?;
        Ok(Some(state.join(FOLDER).join(name_for(file))))
    }

    /// For a file whose edit is done, so that a second edit does not replace its copy.
    pub fn note_edit(&self, file: &Path) {
        self.kept.borrow_mut().insert(real(file));
    }
}

/// For a config that has nothing of the guard's in it any more.
pub fn discard(file: &Path) {
    let content = std::fs::read(file).ok();
    remove_those(|copy| {
        copy.ends_with(name_for(file)) || content.is_some() && std::fs::read(copy).ok() == content
    });
}

pub fn discard_all() {
    remove_those(|_| true);
}

pub fn discard_expired() {
    remove_those(|copy| {
        copy.metadata().and_then(|it| it.modified()).ok().and_then(|it| it.elapsed().ok()) > Some(LIFETIME)
    });
}

fn remove_those(is_unneeded: impl Fn(&Path) -> bool) {
    let copies = std::fs::read_dir(folders::state().join(FOLDER)).into_iter().flatten().flatten();
    for copy in copies.map(|entry| entry.path()).filter(|copy| is_unneeded(copy)) {
        let _ = std::fs::remove_file(copy);
    }
}

fn name_for(file: &Path) -> String {
    let place = hex(&Sha256::digest(real(file).as_os_str().as_encoded_bytes()));
    let own_name = file.file_name().unwrap_or_default().to_string_lossy();
    format!("{place:.12}-{:.60}", own_name.trim_start_matches('.'))
}

fn real(file: &Path) -> PathBuf {
    file.canonicalize().unwrap_or_else(|_| file.to_owned())
}
