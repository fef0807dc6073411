//! The results of a run that has not finished, from which the next run goes on.
//!
//! A result that came with a stranger's project could call any server clean. So one counts only with a grant,
//! which also ties it to the settings that it was made with.

use std::io;
use std::path::Path;

use serde::{Deserialize, Serialize};

use super::child::Outcome;
use super::code;
use super::member::Member;
use crate::files::digest::digest;
use crate::files::state_dir::{FOLDER_NAME, StateDir};
use crate::state::grants;

const FORMAT_VERSION: u64 = 1;
const SHELF: &str = "unfinished";
const MOST_FILES: usize = 10_000;

#[derive(Serialize, Deserialize)]
struct Record<T> {
    format_version: u64,
    /// `None` from when its test begins until it has passed for one.
    outcome: Option<T>,
}

pub enum Past {
    Nothing,
    /// It was not tested, and may be what ended the run.
    Tried,
    Tested(Box<Outcome>),
}

/// The place of one server's result.
pub struct Page<'a> {
    project: &'a Path,
    name: String,
    settings: String,
}

impl<'a> Page<'a> {
    pub fn of(member: &Member, settings: String, project: &'a Path) -> Self {
        let name = format!("{:.16}.json", digest(&(member.file.to_string_lossy(), &member.name)));
        Self { project, name, settings }
    }

    pub fn read(&self) -> Past {
        let text = self.text().filter(|text| grants::is_granted(&self.claim(text)));
        let record = text.and_then(|text| serde_json::from_str::<Record<Outcome>>(&text).ok());
        match record.filter(|record| record.format_version == FORMAT_VERSION).map(|record| record.outcome) {
            Some(None) => Past::Tried,
            Some(Some(outcome)) if code::digest(&outcome.code) == outcome.digest => {
                Past::Tested(outcome.into())
            }
            _ => Past::Nothing,
        }
    }

    /// Returns a warning if it could not.
    pub fn write(&self, outcome: Option<&Outcome>) -> Option<String> {
        self.clear();
        let write = || {
            let text = serde_json::to_string(&Record { format_version: FORMAT_VERSION, outcome })?;
            grants::grant(&self.claim(&text));
            StateDir::create(self.project, SHELF)?.write(&self.name, text.as_bytes())
        };
        write().err().map(|error: io::Error| {
            format!(
                "Results could not be saved in {FOLDER_NAME}/{SHELF}, so this run cannot be resumed: {error}"
            )
        })
    }

    pub fn clear(&self) {
        self.text().inspect(|text| grants::revoke(&self.claim(text)));
        let _ = StateDir::open(self.project, SHELF).and_then(|shelf| shelf.remove(&self.name));
    }

    fn text(&self) -> Option<String> {
        String::from_utf8(StateDir::open(self.project, SHELF).ok()?.read(&self.name).ok()?).ok()
    }

    fn claim(&self, text: &str) -> [String; 4] {
        [&*self.project.to_string_lossy(), &self.name, &self.settings, text].map(str::to_owned)
    }
}

/// Runs that were never taken up again leave their results behind.
pub fn prune(project: &Path) {
    let _ = StateDir::open(project, SHELF).and_then(|shelf| shelf.keep_newest(MOST_FILES));
}
