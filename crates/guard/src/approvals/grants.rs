//! Answers that the user wants remembered. Each is a private file in the user's state folder.

use std::fs::File;
use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use serde::{Deserialize, Serialize};

use crate::clock::IDLE_CONVERSATION;
use crate::error::Error;
use crate::{ids, private};

const FORMAT_VERSION: u64 = 1;

/// For how long an answer holds.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Span {
    #[default]
    Once,
    Conversation,
    /// In this project, until it is revoked.
    Always,
}

/// Leave for one tool to reach some destinations in one project, in spite of some objections.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Grant {
    format_version: u64,
    pub project: String,
    /// `None` if it holds in every conversation.
    pub conversation: Option<String>,
    pub server: String,
    /// A digest of how the server is started or reached, since a server chooses its own name.
    identity: String,
    pub tool: String,
    /// The destinations, paths and programs that it is for. With none, it is for calls that have none.
    pub scope: Vec<String>,
    /// The objections that it answers.
    pub topics: Vec<String>,
}

impl Grant {
    pub(super) fn new(
        project: String,
        conversation: &str,
        (server, identity): (String, &str),
        tool: String,
    ) -> Self {
        let (conversation, identity) = (Some(conversation.to_owned()), identity.to_owned());
        Self {
            format_version: FORMAT_VERSION,
            project,
            conversation,
            server,
            identity,
            tool,
            ..Self::default()
        }
    }

    /// What it is for, as in `send_mail with ann@mail.test`.
    pub fn subject(&self) -> String {
        if self.scope.is_empty() {
            self.tool.clone()
        } else {
            format!("{} with {}", self.tool, self.scope.join(", "))
        }
    }

    pub fn id(&self) -> String {
        ids::digest(serde_json::to_string(self).unwrap_or_default())[..16].to_owned()
    }

    /// Stores it for that span. An answer that holds once is no grant.
    pub(super) fn store(mut self, state: &Path, span: Span) -> io::Result<Self> {
        if span == Span::Always {
            self.conversation = None;
        }
        private::create_folder(&folder_in(state))?;
        private::write(&file_of(state, &self.id()), &serde_json::to_string_pretty(&self)?)?;
        Ok(self)
    }

    /// Whether the stored grants together answer every objection for every destination that this one has.
    pub(super) fn is_covered(&self, state: &Path) -> bool {
        let mut stored = grants(state);
        stored.retain(|it| {
            (&it.project, &it.identity, &it.tool) == (&self.project, &self.identity, &self.tool)
                && (it.conversation.is_none() || it.conversation == self.conversation)
        });
        self.topics.iter().all(|topic| {
            let answering = || stored.iter().filter(|it| it.topics.contains(topic));
            match &self.scope[..] {
                [] => answering().any(|it| it.scope.is_empty()),
                scope => scope.iter().all(|part| answering().any(|it| it.scope.contains(part))),
            }
        })
    }
}

fn folder_in(state: &Path) -> PathBuf {
    state.join("grants")
}

fn file_of(state: &Path, id: &str) -> PathBuf {
    folder_in(state).join(format!("{id}.json"))
}

/// The grants that hold, the oldest first. Those of conversations that have ended are removed.
pub fn grants(state: &Path) -> Vec<Grant> {
    let mut found = Vec::new();
    for entry in std::fs::read_dir(folder_in(state)).into_iter().flatten().flatten() {
        // What a checkout or an archive has put here is open to others, and was never the user's answer.
        let Some(about) = entry.metadata().ok().filter(|it| it.is_file() && it.mode() & 0o077 == 0) else {
            continue;
        };
        let grant = std::fs::read(entry.path()).ok().and_then(|it| serde_json::from_slice::<Grant>(&it).ok());
        let Some(grant) = grant.filter(|it| it.format_version == FORMAT_VERSION) else { continue };
        let changed = about.modified().unwrap_or(SystemTime::UNIX_EPOCH);
        if grant.conversation.is_some() && changed.elapsed().is_ok_and(|idle| idle > IDLE_CONVERSATION) {
            let _ = std::fs::remove_file(entry.path());
        } else if entry.path() == file_of(state, &grant.id()) {
            found.push((changed, grant));
        }
    }
    found.sort_by_key(|(changed, _)| *changed);
    found.into_iter().map(|(_, grant)| grant).collect()
}

/// Takes a grant back, also from the guards that are running. Returns what it was.
pub fn revoke(state: &Path, id: &str) -> Result<Grant, Error> {
    let unknown =
        || Error::Input(format!("no grant has the id {id:?}. `toolcanary guard grants` lists them."));
    let grant = grants(state).into_iter().find(|it| it.id() == id).ok_or_else(unknown)?;
    let file = file_of(state, id);
    std::fs::remove_file(&file).map_err(Error::at(&file))?;
    Ok(grant)
}

/// Notes that a conversation goes on, so that its grants do too.
pub(super) fn renew(state: &Path, conversation: &str) {
    for grant in grants(state).iter().filter(|it| it.conversation.as_deref() == Some(conversation)) {
        let _ = File::open(file_of(state, &grant.id())).and_then(|it| it.set_modified(SystemTime::now()));
    }
}
