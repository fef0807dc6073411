//! Reads a skill, which is a folder or a zip with a `SKILL.md`, or a plugin's hooks. Each of its files is read,
//! or else named as unread.

mod binary;
mod entries;
mod front_matter;
mod hooks;
mod markdown;
mod reader;

use std::borrow::Cow;
use std::path::{Path, PathBuf};

use toolcanary_text::pattern;

pub use self::entries::{Content, Entry};
pub use self::hooks::Hook;
pub use self::markdown::{Example, Markdown, Passage, with_placeholders_as};
pub(crate) use self::reader::{read_folder, read_hooks, read_zip};
use crate::code::Language;
use crate::document::FileProblem;

/// A skill's files, as far as they are text.
#[derive(Debug, Default)]
pub struct Skill {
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
    pub(crate) unread: Vec<String>,
    pub(crate) store: Store,
    /// Of the zips among its files.
    unpacked_bytes: usize,
}

#[derive(Debug, Default)]
pub struct File {
    /// Its path from the skill's folder, with forward slashes.
    pub name: String,
    pub text: String,
    /// `None` for what is no script.
    pub language: Option<Language>,
    /// A link led to it, perhaps to a private file, so no finding quotes it.
    pub(crate) is_outside: bool,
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

impl File {
    /// Its text, with blanks for each line of a script that holds no sentence. An agent reads a script's comments and
    /// messages, and its code is judged as code.
    pub(crate) fn sentences(&self) -> Cow<'_, str> {
        if self.language.is_none() {
            return Cow::Borrowed(&self.text);
        }
        let sentence = pattern!(r"([A-Za-z',]+ ){4}[A-Za-z]|[^\x00-\x7f]");
        let keep = |line: &str| {
            if sentence.is_match(line) { line.to_owned() } else { " ".repeat(line.len() - 1) + "\n" }
        };
        self.text.split_inclusive('\n').map(keep).collect()
    }

    pub(crate) fn is_settings(&self) -> bool {
        pattern!(r"(?i)(config|settings|\.env)[^/]*$").is_match(&self.name) && !self.is_prose()
    }

    pub fn is_prose(&self) -> bool {
        pattern!(r"(?i)\.(md|mdx|txt|markdown|rst)$").is_match(&self.name)
    }
}
