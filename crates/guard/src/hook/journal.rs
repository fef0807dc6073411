//! What a session's agent has been shown, kept so that a session which is resumed, or whose resident guard
//! has died, is judged by all of it. It is a private file with one JSON value a line, and no secrets.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;
use std::time::Duration;

use crate::hub::Seen;
use crate::secrets::Secrets;
use crate::{clock, ids, private};

/// How long a journal is kept after its session's last event.
const LIFETIME: Duration = Duration::from_secs(7 * 24 * 3600);

/// One session's file. Two clients that have resumed the same session share it.
pub(super) struct Journal {
    file: File,
    /// How much of it has been taken in.
    read: u64,
}

impl Journal {
    /// It also removes the journals that have expired.
    pub fn open(state: &Path, client: &str, session: &str) -> io::Result<Self> {
        let folder = state.join("sessions");
        private::create_folder(&folder)?;
        for entry in std::fs::read_dir(&folder)?.flatten() {
            if clock::is_older(&entry, LIFETIME) {
                let _ = std::fs::remove_file(entry.path());
            }
        }
        let path = folder.join(format!("{client}-{:.24}.jsonl", ids::digest(session)));
        Ok(Self {
            file: File::options().read(true).append(true).create(true).mode(0o600).open(path)?,
            read: 0,
        })
    }

    /// What other processes have written since the last time. A line that a kill has cut short is passed over.
    pub fn news(&mut self) -> io::Result<Vec<Seen>> {
        let mut unread = Vec::new();
        self.file.seek(SeekFrom::Start(self.read))?;
        self.read += self.file.read_to_end(&mut unread)? as u64;
        Ok(unread.split(|byte| *byte == b'\n').filter_map(|line| serde_json::from_slice(line).ok()).collect())
    }

    pub fn append(&mut self, seen: &Seen, secrets: &Secrets) -> io::Result<()> {
        // The line end comes first, where it also ends a line that was cut short.
        let line = format!("\n{}", secrets.redact_definition(&serde_json::to_value(seen)?));
        self.file.write_all(line.as_bytes())?;
        // If another process has written meanwhile, this line is read again with its own, which does no harm.
        if self.file.stream_position()? == self.read + line.len() as u64 {
            self.read += line.len() as u64;
        }
        Ok(())
    }
}
