//! What outlives a hub: how much each guard of a conversation has told it, and whether that guard still runs.
//!
//! A conversation has a folder beside the socket. In it each guard has a file, which it keeps locked while it
//! runs, and whose length is the number of its notes. The length of one more file is the number of secrets.
//! The files have no content, so nothing that a server said is on the disk.

use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};

use crate::clock::IDLE_CONVERSATION;

const FOLDER: &str = "rosters";
const SECRETS: &str = "secrets";

/// One conversation's folder.
pub(super) struct Roster(PathBuf);

/// One guard's file.
pub(super) struct Entry {
    pub guard: String,
    pub notes: u64,
    pub is_running: bool,
}

impl Roster {
    pub fn of(socket: &Path, conversation: &str) -> Self {
        let name = crate::ids::digest(format!("{} {conversation}", socket.display()));
        Self(socket.with_file_name(FOLDER).join(&name[..32]))
    }

    /// The guard's own file, which it has to keep open.
    pub fn enter(&self, guard: &str) -> io::Result<File> {
        let file = self.open(guard)?;
        file.lock()?;
        Ok(file)
    }

    pub fn entries(&self) -> Vec<Entry> {
        let entry = |file: std::fs::DirEntry| {
            let guard = file.file_name().into_string().ok().filter(|name| name != SECRETS)?;
            let opened = File::open(file.path()).ok()?;
            // Once the lock is free, the length is final.
            let is_running = opened.try_lock_shared().is_err();
            Some(Entry { guard, notes: opened.metadata().ok()?.len(), is_running })
        };
        self.files().filter_map(entry).collect()
    }

    pub fn secrets(&self) -> usize {
        self.0.join(SECRETS).metadata().map_or(0, |about| about.len() as usize)
    }

    pub fn set_secrets(&self, count: usize) {
        let _ = self.open(SECRETS).and_then(|file| file.set_len(count as u64));
    }

    /// Removes all but the files of the guards that still run.
    pub fn clear(&self) {
        for entry in self.entries().iter().filter(|entry| !entry.is_running) {
            let _ = std::fs::remove_file(self.0.join(&entry.guard));
        }
        let _ = std::fs::remove_file(self.0.join(SECRETS));
        let _ = std::fs::remove_dir(&self.0);
    }

    /// Clears it if its conversation has ended while there was no hub to do so.
    pub fn clear_if_idle(&self) {
        let times = self.files().filter_map(|file| file.metadata().ok()?.modified().ok());
        if times.max().is_some_and(|last| last.elapsed().is_ok_and(|idle| idle > IDLE_CONVERSATION)) {
            self.clear();
        }
    }

    /// Does that for those of any hub of this user.
    pub fn clear_all_idle(socket: &Path) {
        for folder in std::fs::read_dir(socket.with_file_name(FOLDER)).into_iter().flatten().flatten() {
            Self(folder.path()).clear_if_idle();
        }
    }

    fn files(&self) -> impl Iterator<Item = std::fs::DirEntry> {
        std::fs::read_dir(&self.0).into_iter().flatten().flatten()
    }

    fn open(&self, name: &str) -> io::Result<File> {
        crate::private::create_folder(&self.0)?;
        File::options().write(true).create(true).truncate(false).open(self.0.join(name))
    }
}
