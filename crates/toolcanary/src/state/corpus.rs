//! Keeps what a search has learnt, so that the next run of the same server goes on from there.

use std::io;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use serde::Deserialize;
use toolcanary_fuzz::Corpus;

use crate::files::state_dir::{FOLDER_NAME, StateDir};
use crate::state::launch::Launch;

const SUBFOLDER: &str = "corpus";
const MAX_FILES: usize = 64;

#[derive(Deserialize)]
struct Header {
    format_version: u64,
}

/// The file in `.toolcanary/corpus/` that holds the corpus of one server.
pub struct CorpusStore {
    project: PathBuf,
    name: String,
    /// The first thing that went wrong, since it is likely to go wrong again every few seconds.
    trouble: OnceLock<String>,
}

impl CorpusStore {
    pub fn of(launch: &Launch, project: &Path) -> Self {
        // So that a project can move, and keep its corpus.
        let workspace = launch.workspace.as_deref().map(|it| it.strip_prefix(&launch.typed_in).unwrap_or(it));
        let key = (&launch.command, &launch.more_commands, workspace.map(Path::to_string_lossy));
        Self { project: project.to_owned(), name: launch.file_name(&key), trouble: OnceLock::new() }
    }

    pub fn load(&self) -> Corpus {
        let loaded = StateDir::open(&self.project, SUBFOLDER).and_then(|dir| self.read(&dir));
        loaded.unwrap_or_else(|error| {
            tracing::debug!(file = %self.name, %error, "the search starts with no corpus");
            if error.kind() != io::ErrorKind::NotFound {
                self.note("read, so the search began anew", &error);
            }
            Corpus::default()
        })
    }

    /// Adds to what is stored, which another run may be doing too.
    pub fn save(&self, corpus: &Corpus) {
        let save = || {
            let dir = StateDir::create(&self.project, SUBFOLDER)?;
            let mut merged = corpus.clone();
            dir.lock()?;
            match self.read(&dir) {
                Ok(stored) => merged.merge(stored),
                Err(error) if error.kind() == io::ErrorKind::NotFound => {}
                Err(error) if error.kind() == io::ErrorKind::InvalidData => dir.set_aside(&self.name)?,
                Err(error) => return Err(error),
            }
            let mut document = serde_json::to_value(&merged)?;
            crate::redaction::inputs(&mut document);
            dir.write(&self.name, &serde_json::to_vec(&document)?)?;
            dir.keep_newest(MAX_FILES)
        };
        if let Err(error) = save() {
            self.note("saved", &error);
        }
    }

    /// What went wrong with loading or saving, if anything did.
    pub fn into_warning(self) -> Option<String> {
        self.trouble.into_inner()
    }

    fn read(&self, dir: &StateDir) -> io::Result<Corpus> {
        let damaged = |error| io::Error::new(io::ErrorKind::InvalidData, format!("it is damaged: {error}"));
        let text = toolcanary_text::decode_text(&dir.read(&self.name)?);
        match serde_json::from_str::<Header>(&text).map_err(damaged)?.format_version {
            later if later > Corpus::FORMAT_VERSION.into() => {
                Err(io::Error::other(format!("its format version {later} needs a later toolcanary")))
            }
            _ => serde_json::from_str(&text).map_err(damaged),
        }
    }

    fn note(&self, doing: &str, error: &io::Error) {
        self.trouble
            .get_or_init(|| format!("{FOLDER_NAME}/{SUBFOLDER}/{} could not be {doing}: {error}", self.name));
    }
}
