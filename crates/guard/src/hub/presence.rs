//! How a client's hook learns which of its servers have a proxy, and what those have listed.
//!
//! Each proxy has a file beside the hub's socket, which it keeps locked while it runs, and adds a line to
//! whenever it has news.

use std::collections::HashMap;
use std::fs::File;
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};
use std::time::Duration;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::{clock, ids, private};

/// A file without a lock that is younger than this may be about to get one.
const GRACE: Duration = Duration::from_secs(60);

/// What a proxy says of itself, or the news in one line of that.
#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Presence {
    /// Its server's name.
    pub name: String,
    pub enforces: bool,
    /// Those of each tool, by its name.
    pub annotations: HashMap<String, Value>,
    /// What each doubted definition is called, and the passage in it.
    pub doubts: Vec<(String, String)>,
}

/// The files of one conversation's proxies.
pub(super) struct Register {
    folder: PathBuf,
    /// What their names start with.
    stem: String,
    own: Option<(PathBuf, File)>,
}

impl Register {
    pub fn of(socket: &Path, conversation: &str) -> Self {
        let stem = format!("{:.24}-", ids::digest(format!("{} {conversation}", socket.display())));
        Self { folder: socket.with_file_name("proxies"), stem, own: None }
    }

    pub fn announce(&mut self, news: &Presence) -> io::Result<()> {
        let (_, file) = match &mut self.own {
            Some(own) => own,
            None => self.own.insert(Self::enter(&self.folder, &self.stem)?),
        };
        file.write_all(format!("{}\n", serde_json::to_string(news)?).as_bytes())
    }

    /// It also removes the files of proxies that were killed.
    fn enter(folder: &Path, stem: &str) -> io::Result<(PathBuf, File)> {
        private::claim_folder(folder.parent().unwrap_or(folder))?;
        private::create_folder(folder)?;
        for entry in std::fs::read_dir(folder)?.flatten() {
            if clock::is_older(&entry, GRACE) && open_if_held(&entry.path()).is_none() {
                let _ = std::fs::remove_file(entry.path());
            }
        }
        let path = folder.join(format!("{stem}{}", ids::nonce()));
        let file = File::create_new(&path)?;
        file.lock()?;
        Ok((path, file))
    }

    pub fn withdraw(&mut self) {
        if let Some((path, _)) = self.own.take() {
            let _ = std::fs::remove_file(path);
        }
    }

    /// The proxies that are running.
    pub fn proxies(&self) -> Vec<Presence> {
        let entries = std::fs::read_dir(&self.folder).into_iter().flatten().flatten();
        let own =
            entries.filter(|entry| entry.file_name().as_encoded_bytes().starts_with(self.stem.as_bytes()));
        let read = |mut file: File| {
            let mut text = String::new();
            file.read_to_string(&mut text).ok()?;
            text.lines().filter_map(|line| serde_json::from_str(line).ok()).reduce(Presence::with)
        };
        own.filter_map(|entry| read(open_if_held(&entry.path())?)).collect()
    }
}

impl Presence {
    fn with(mut self, news: Self) -> Self {
        self.annotations.extend(news.annotations);
        self.doubts.extend(news.doubts);
        Self { name: news.name, enforces: news.enforces, ..self }
    }
}

fn open_if_held(path: &Path) -> Option<File> {
    File::open(path)
        .ok()
        .filter(|file| matches!(file.try_lock_shared(), Err(std::fs::TryLockError::WouldBlock)))
}
