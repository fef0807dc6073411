//! Questions that wait in files for `guard approve`, where the client cannot ask.

use std::io;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use serde::{Deserialize, Serialize};

use super::grants::{Grant, Span};
use crate::error::Error;
use crate::private;

/// How long a question waits, and then how long its approval lasts.
pub(crate) const LIFETIME: Duration = Duration::from_secs(3600);
const MAX_WAITING: usize = 256;

/// A question that has had no answer.
#[derive(Debug, Serialize, Deserialize)]
pub struct Question {
    pub id: String,
    pub text: String,
    /// What is stored if the answer is to be remembered.
    pub grant: Grant,
}

impl Question {
    pub(super) fn leave(&self, state: &Path) -> io::Result<()> {
        private::create_folder(&folder_in(state))?;
        for (_, file) in files(state).iter().rev().skip(MAX_WAITING) {
            let _ = std::fs::remove_file(file);
        }
        private::write(&file_of(state, &self.id, "waiting"), &serde_json::to_string(self)?)
    }
}

fn folder_in(state: &Path) -> PathBuf {
    state.join("approvals")
}

fn file_of(state: &Path, id: &str, extension: &str) -> PathBuf {
    folder_in(state).join(format!("{id}.{extension}"))
}

/// The oldest first.
fn files(state: &Path) -> Vec<(SystemTime, PathBuf)> {
    let entries = std::fs::read_dir(folder_in(state)).into_iter().flatten().flatten();
    let mut files: Vec<_> =
        entries.filter_map(|it| Some((it.metadata().ok()?.modified().ok()?, it.path()))).collect();
    files.sort();
    files
}

fn is_fresh(file: &Path) -> bool {
    let modified = file.metadata().and_then(|it| it.modified());
    modified.is_ok_and(|time| time.elapsed().unwrap_or_default() < LIFETIME)
}

/// The questions of the last hour that have had no answer, the oldest first.
pub fn waiting(state: &Path) -> Vec<Question> {
    let read = |(_, file): (_, PathBuf)| {
        let is_waiting = file.extension().is_some_and(|it| it == "waiting") && is_fresh(&file);
        let question: Question =
            serde_json::from_slice(&std::fs::read(is_waiting.then_some(&file)?).ok()?).ok()?;
        (file == file_of(state, &question.id, "waiting")).then_some(question)
    };
    files(state).into_iter().filter_map(read).collect()
}

/// Approves what was stopped under this id. Returns the question, whose grant is as it was stored.
pub fn approve(state: &Path, id: &str, span: Span) -> Result<Question, Error> {
    let Some(mut question) = waiting(state).into_iter().find(|it| it.id == id) else {
        return Err(Error::Input(format!(
            "no call waits under {id:?} in {}. A request lasts an hour, and is approved once.",
            state.display()
        )));
    };
    match span {
        Span::Once => private::write(&file_of(state, id, "approved"), "").map_err(Error::at(state))?,
        _ => question.grant = question.grant.store(state, span).map_err(Error::at(state))?,
    }
    withdraw(state, id);
    Ok(question)
}

/// For a question that has had its answer.
pub(super) fn withdraw(state: &Path, id: &str) {
    let _ = std::fs::remove_file(file_of(state, id, "waiting"));
}

/// Whether it has been approved once in a terminal. That approval is then used.
pub(super) fn take_approval(state: &Path, id: &str) -> bool {
    let file = file_of(state, id, "approved");
    is_fresh(&file) && std::fs::remove_file(file).is_ok()
}
