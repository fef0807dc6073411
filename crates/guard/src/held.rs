//! Keeps a reply that waits for the user's approval, so that its call need not be made a second time.

use std::collections::VecDeque;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use parking_lot::Mutex;
use serde_json::Value;
use toolcanary_protocol::exact;

use crate::call::Call;
use crate::secrets::Secrets;
use crate::server::Server;
use crate::{approvals, private};

/// As long as a request for approval and then the approval may last.
const LIFETIME: Duration = approvals::LIFETIME.saturating_mul(2);
const MAX_FOLDER_BYTES: u64 = 256 << 20;
const MAX_IN_MEMORY: usize = 8;

/// The replies that are held back. Each is a private file, since the guard may be started anew before the
/// user answers. The file lacks the reply's secrets, which only the guard that held it can give back.
pub(crate) struct HeldReplies {
    folder: PathBuf,
    conversation: String,
    server: Arc<Server>,
    secrets: Arc<Secrets>,
    /// The latest replies whose files lack their secrets, by file.
    originals: Mutex<VecDeque<(PathBuf, Value)>>,
}

impl HeldReplies {
    pub fn new(state: &Path, conversation: &str, server: Arc<Server>, secrets: Arc<Secrets>) -> Self {
        let conversation = conversation.to_owned();
        Self { folder: state.join("held"), conversation, server, secrets, originals: Mutex::default() }
    }

    fn file_of(&self, call: &Call) -> PathBuf {
        self.folder.join(call.id(&self.server.name(), &self.conversation))
    }

    pub fn keep(&self, call: &Call, held: Value) -> io::Result<()> {
        let file = self.file_of(call);
        let redacted = self.secrets.redact_data(&held);
        let text = exact::to_text(&redacted);
        if self.remove_expired() + text.len() as u64 > MAX_FOLDER_BYTES {
            return Err(io::Error::other("too many replies are held already"));
        }
        private::create_folder(&self.folder)?;
        private::write(&file, &text)?;
        let mut originals = self.originals.lock();
        originals.retain(|(other, _)| *other != file);
        if redacted != held {
            originals.truncate(MAX_IN_MEMORY - 1);
            originals.push_front((file, held));
        }
        Ok(())
    }

    /// What is kept for this call. It is `null` if its file is damaged.
    pub fn get(&self, call: &Call) -> Option<Value> {
        // The folder is there only while it holds something, so most calls cost one look.
        if !self.folder.exists() {
            return None;
        }
        self.remove_expired();
        let file = self.file_of(call);
        let opened = std::fs::File::open(&file).ok()?;
        // The request for approval is about to be renewed.
        let _ = opened.set_modified(SystemTime::now());
        if let Some((_, original)) = self.originals.lock().iter().find(|(other, _)| *other == file) {
            return Some(original.clone());
        }
        Some(exact::parse(&io::read_to_string(opened).unwrap_or_default()).unwrap_or_default())
    }

    pub fn forget(&self, call: &Call) {
        let file = self.file_of(call);
        let _ = std::fs::remove_file(&file);
        let _ = std::fs::remove_dir(&self.folder);
        self.originals.lock().retain(|(other, _)| *other != file);
    }

    /// Returns the size of the files that are left.
    fn remove_expired(&self) -> u64 {
        let mut bytes = 0;
        for entry in std::fs::read_dir(&self.folder).into_iter().flatten().flatten() {
            let Ok(about) = entry.metadata() else { continue };
            if about.modified().is_ok_and(|time| time.elapsed().is_ok_and(|age| age > LIFETIME)) {
                let _ = std::fs::remove_file(entry.path());
                let _ = std::fs::remove_dir(&self.folder);
            } else {
                bytes += about.len();
            }
        }
        bytes
    }
}
