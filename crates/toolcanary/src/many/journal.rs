//! The results of a run that has not finished, from which the next run goes on.
//!
//! A result that came with a stranger's project could call any server clean. So one counts only with a grant,
//! which also ties it to the settings that it was made with.

use std::io;
use std::path::Path;

use serde::{Deserialize, Serialize};

use super::child::ServerResult;
use super::code;
use super::server::ListedServer;
use crate::files::digest::digest;
use crate::files::state_dir::{FOLDER_NAME, StateDir};
use crate::state::grants;

const FORMAT_VERSION: u64 = 1;
const SUBFOLDER: &str = "unfinished";
const MAX_FILES: usize = 10_000;

#[derive(Serialize, Deserialize)]
struct Record<T> {
    format_version: u64,
    /// `None` from when its test begins until it has passed for one.
    outcome: Option<T>,
}

/// What an unfinished run left of one server.
pub enum EarlierResult {
    Nothing,
    /// It was not tested, and may be what ended the run.
    Tried,
    Tested(Box<ServerResult>),
}

/// The file in `.toolcanary/unfinished/` for one server's result.
pub struct JournalEntry<'a> {
    project: &'a Path,
    name: String,
    settings: String,
}

impl<'a> JournalEntry<'a> {
    pub fn of(server: &ListedServer, settings: String, project: &'a Path) -> Self {
        let name = format!("{:.16}.json", digest(&(server.file.to_string_lossy(), &server.name)));
        Self { project, name, settings }
    }

    pub fn read(&self) -> EarlierResult {
        let text = self.text().filter(|text| grants::is_granted(&self.claim(text)));
        let record = text.and_then(|text| serde_json::from_str::<Record<ServerResult>>(&text).ok());
        match record.filter(|record| record.format_version == FORMAT_VERSION).map(|record| record.outcome) {
            Some(None) => EarlierResult::Tried,
            Some(Some(outcome)) if code::digest(&outcome.code) == outcome.digest => {
                EarlierResult::Tested(outcome.into())
            }
            _ => EarlierResult::Nothing,
        }
    }

    /// Records a result, or with `None` that the test has begun. Returns a warning if it could not.
    pub fn write(&self, outcome: Option<&ServerResult>) -> Option<String> {
        self.clear();
        let write = || {
            let text = serde_json::to_string(&Record { format_version: FORMAT_VERSION, outcome })?;
            grants::grant(&self.claim(&text));
            StateDir::create(self.project, SUBFOLDER)?.write(&self.name, text.as_bytes())
        };
        write().err().map(|error: io::Error| {
            format!(
                "Results could not be saved in {FOLDER_NAME}/{SUBFOLDER}, \
                 so this run cannot be resumed: {error}"
            )
        })
    }

    pub fn clear(&self) {
        if let Some(text) = self.text() {
            grants::revoke(&self.claim(&text));
        }
        let _ = StateDir::open(self.project, SUBFOLDER).and_then(|dir| dir.remove(&self.name));
    }

    fn text(&self) -> Option<String> {
        String::from_utf8(StateDir::open(self.project, SUBFOLDER).ok()?.read(&self.name).ok()?).ok()
    }

    /// What a grant for this content covers.
    fn claim(&self, text: &str) -> [String; 4] {
        [&*self.project.to_string_lossy(), &self.name, &self.settings, text].map(str::to_owned)
    }
}

/// Caps the results that runs left behind and never took up again.
pub fn prune(project: &Path) {
    let _ = StateDir::open(project, SUBFOLDER).and_then(|dir| dir.keep_newest(MAX_FILES));
}
