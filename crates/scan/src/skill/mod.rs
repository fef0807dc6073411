//! Reads a skill, which is a folder or a zip with a `SKILL.md`, or a plugin's hooks. Each of its files is read,
//! or else named as unread.

mod binary;
mod entries;
mod front_matter;
mod hooks;
mod intake;
mod markdown;
mod reader;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

pub use self::entries::{Content, Entry};
pub use self::hooks::Hook;
pub use self::markdown::{Example, Markdown, Passage, with_placeholders_as};
pub(crate) use self::reader::{read_folder, read_hooks, read_zip};
use crate::code::File;
use crate::document::FileProblem;

/// A skill's files, as far as they are text.
#[derive(Debug, Default)]
pub struct Skill {
    pub(crate) name: String,

    /// The first is its `SKILL.md`, or the file with a plugin's hooks.
    pub files: Vec<File>,
    /// Its name and description.
    pub purpose: String,
    pub hooks: Vec<Hook>,
    /// It is only a plugin's hooks, so no agent reads it.
    pub is_plugin: bool,
    /// The name of each of its files, read or not.
    pub names: Vec<String>,
    pub(crate) traps: Vec<Trap>,
    /// The files and folders that were not judged.
    unread: Vec<String>,
    /// The indices of the files that a lock file holds line by line. Every other has a digest, by its name.
    pub(crate) pinned_as_text: Vec<usize>,
    pub(crate) digests: BTreeMap<String, String>,
    /// What made reading it incomplete, and what else was amiss.
    pub(crate) problems: Vec<FileProblem>,
    pub(crate) warnings: Vec<FileProblem>,
    pub(crate) store: Store,
    /// Of the zips among its files.
    unpacked_bytes: usize,
}

/// A file that is suspect for what it is, whatever it holds.
#[derive(Debug)]
pub(crate) enum Trap {
    LinkToSecrets { name: String, target: String },
    LockedArchive { name: String },
    Opaque { name: String, what: &'static str },
}

/// Where a skill's files are kept.
#[derive(Clone, Debug, Default)]
pub(crate) struct Store {
    /// Its main file, or the zip that holds it.
    pub file: PathBuf,
    /// The name of its main file in that zip.
    pub member: Option<String>,
}

impl Store {
    /// The path of its main file, as it is shown.
    pub fn main(&self) -> PathBuf {
        self.member.as_ref().map_or_else(|| self.file.clone(), |member| self.file.join(member))
    }
}

impl Skill {
    /// The file that `scan` can be given to read it again.
    pub fn source(&self) -> &Path {
        &self.store.file
    }

    /// The files that tell an agent what to do, each after its index.
    pub fn prose(&self) -> impl Iterator<Item = (usize, &File)> {
        self.files.iter().enumerate().filter(|(_, file)| !self.is_plugin && file.is_prose())
    }

    /// Reads all its files again, as they are stored.
    pub fn entries(&self) -> Result<Vec<Entry>, FileProblem> {
        reader::entries_again(self)
    }
}
