//! `toolcanary.lock`, as `scan` uses it.

use std::path::{Path, PathBuf};

use toolcanary_report::Report;
use toolcanary_scan::{Lock, Server};
use toolcanary_text::shorten;

use crate::exit::Failure;
use crate::user_file::{self, problem};
use crate::{config, output};

const FILE_NAME: &str = "toolcanary.lock";

pub struct LockFile {
    path: PathBuf,
    lock: Option<Lock>,
}

impl LockFile {
    /// One that was named must exist, unless it is about to be written.
    pub fn open(given: Option<&Path>, here: &Path, will_pin: bool) -> Result<Self, Failure> {
        let path = given.unwrap_or(Path::new(FILE_NAME)).to_owned();
        if given.is_none() && config::leads_out(&path, here) {
            return Err(problem(&path, "it is a link that leads elsewhere. To use it, pass --lock."));
        }
        let is_absent = path.symlink_metadata().is_err() && (will_pin || given.is_none());
        let read = || Lock::parse(&user_file::text_of(&path)?).map_err(|error| problem(&path, error));
        Ok(Self { lock: (!is_absent).then(read).transpose()?, path })
    }

    pub fn pin(self, servers: &[Server]) -> Result<(), Failure> {
        let mut lock = self.lock.unwrap_or_default();
        lock.pin(servers);
        user_file::replace(&self.path, lock.to_text()).map_err(|error| problem(&self.path, error))?;
        output::tell("pinned", &format!("{} servers and skills in {}", servers.len(), self.path.display()));
        Ok(())
    }

    pub fn compare(&self, servers: &[Server], report: &mut Report) {
        let Some((changes, unpinned)) = self.lock.as_ref().map(|lock| lock.compare(servers)) else { return };
        report.findings.extend(changes);
        if !unpinned.is_empty() {
            let names = shorten(&unpinned.join(", "), 400);
            report.warnings.push(format!(
                "{} does not pin these: {names}. To add them, pass --pin.",
                self.path.display()
            ));
        }
    }
}
