//! `toolcanary.lock`, as `scan` uses it.

use std::path::{Path, PathBuf};

use toolcanary_report::Report;
use toolcanary_scan::{Lock, Server};
use toolcanary_text::{printable, shorten};

use crate::exit::Failure;
use crate::files::trust::leads_out;
use crate::files::user_file::{self, problem, shown};
use crate::output;

const FILE_NAME: &str = "toolcanary.lock";

/// The lock file's path, and its pinned definitions if it exists.
pub struct LockFile {
    path: PathBuf,
    lock: Option<Lock>,
}

impl LockFile {
    /// One that was named must exist, unless it is about to be written.
    pub fn open(given: Option<&Path>, here: &Path, will_pin: bool) -> Result<Self, Failure> {
        let path = given.unwrap_or(Path::new(FILE_NAME)).to_owned();
        if given.is_none() && leads_out(&path, here) {
            return Err(problem(&path, "it is a link that leads elsewhere. To use it, pass --lock."));
        }
        let is_absent = path.symlink_metadata().is_err() && (will_pin || given.is_none());
        let lock = if is_absent { None } else { Some(parse(&path, &user_file::text_of(&path)?)?) };
        Ok(Self { lock, path })
    }

    /// Adds to the file as it is now, since another run may have written it during this one.
    pub fn pin(self, servers: &[Server]) -> Result<(), Failure> {
        let path = &self.path;
        user_file::update(path, |old| {
            let old = old.map(|old| parse(path, &user_file::checked_text(path, old)?)).transpose()?;
            let mut lock = old.unwrap_or_default();
            lock.pin(servers);
            Ok(Some(lock.to_text().into_bytes()))
        })?;
        output::tell("pinned", &format!("{} servers and skills in {}", servers.len(), shown(path)));
        Ok(())
    }

    /// Reports each definition that has changed since it was pinned.
    pub fn compare(&self, servers: &[Server], report: &mut Report) {
        let Some(lock) = &self.lock else { return };
        let (changes, unpinned) = lock.compare(servers);
        report.findings.extend(changes);
        if !unpinned.is_empty() {
            let names = printable(&shorten(&unpinned.join(", "), 400));
            report
                .warnings
                .push(format!("{} does not pin these: {names}. To add them, pass --pin.", shown(&self.path)));
        }
    }
}

fn parse(path: &Path, text: &str) -> Result<Lock, Failure> {
    Lock::parse(text).map_err(|error| problem(path, error))
}
