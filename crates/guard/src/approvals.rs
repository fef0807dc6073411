//! Lets a user approve in a terminal what the client could not ask about.

use std::io;
use std::path::{Path, PathBuf};
use std::time::Duration;

use crate::error::Error;

const VALID: Duration = Duration::from_secs(3600);
const MOST_WAITING: usize = 256;

fn place(state: &Path, id: &str, stage: &str) -> PathBuf {
    state.join("approvals").join(format!("{id}.{stage}"))
}

fn is_fresh(file: &Path) -> bool {
    file.metadata().and_then(|it| it.modified()).is_ok_and(|time| time.elapsed().unwrap_or_default() < VALID)
}

/// Leaves the question where [`approve`] finds it.
pub(crate) fn request(state: &Path, id: &str, question: &str) -> io::Result<()> {
    let folder = state.join("approvals");
    crate::private_folder(&folder)?;
    let mut files: Vec<_> = std::fs::read_dir(&folder)?
        .flatten()
        .filter_map(|it| Some((it.metadata().ok()?.modified().ok()?, it.path())))
        .collect();
    files.sort();
    files.iter().rev().skip(MOST_WAITING).for_each(|(_, file)| drop(std::fs::remove_file(file)));
    std::fs::write(place(state, id, "waiting"), question)
}

/// An approval serves once.
pub(crate) fn take(state: &Path, id: &str) -> bool {
    let file = place(state, id, "approved");
    is_fresh(&file) && std::fs::remove_file(file).is_ok()
}

/// Approves one repeat of the call that was stopped under this id, within an hour. Returns what was asked.
pub fn approve(state: &Path, id: &str) -> Result<String, Error> {
    let (waiting, approved) = (place(state, id, "waiting"), place(state, id, "approved"));
    if !id.chars().all(|it| it.is_ascii_hexdigit()) || !is_fresh(&waiting) {
        return Err(Error::Input(format!(
            "no call waits under {id:?} in {}. A request lasts an hour, and is approved once.",
            state.display()
        )));
    }
    let question = std::fs::read_to_string(&waiting).map_err(Error::at(&waiting))?;
    std::fs::write(&approved, &question)
        .and_then(|()| std::fs::remove_file(&waiting))
        .map_err(Error::at(&approved))?;
    Ok(question)
}
