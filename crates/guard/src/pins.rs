//! The definitions that a server listed when it was first used, kept from one conversation to the next.

use std::collections::BTreeMap;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use serde_json::Value;
use toolcanary_protocol::limits::MAX_TOOLS;
use toolcanary_scan::{definition_digest, pinned_form};
use toolcanary_text::pattern;
use toolcanary_text::secrets::shown_command;
use tracing::debug;

use crate::secrets::Secrets;
use crate::{ids, private};

const FORMAT_VERSION: u64 = 1;
const MAX_EARLIER: usize = 8;

/// One server's file in the user's state folder.
pub(crate) struct Pins {
    file: PathBuf,
    secrets: Arc<Secrets>,
}

/// What that file holds.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Pinned {
    format_version: u64,
    pub tools: BTreeMap<String, Pin>,
}

/// One tool's definition, without its secrets.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct Pin {
    pub definition: Value,
    /// The user has approved a call in spite of what was said against this definition.
    pub is_approved: bool,
    /// The digests of the definitions that it has replaced, the latest first. A server may have one for each client.
    earlier: Vec<String>,
}

impl Pin {
    pub fn new(definition: Value) -> Self {
        Self { definition, is_approved: false, earlier: Vec::new() }
    }

    pub fn replace(&mut self, definition: Value, is_approved: bool) {
        if definition != self.definition {
            self.earlier.truncate(MAX_EARLIER - 1);
            self.earlier.insert(0, definition_digest(&self.definition));
        }
        (self.definition, self.is_approved) = (definition, is_approved);
    }

    /// Whether the user has had this definition before.
    pub fn knows(&self, definition: &Value) -> bool {
        self.definition == *definition || self.earlier.contains(&definition_digest(definition))
    }
}

/// What tells a server from others, whatever its version and its keys: its URL, or else its command.
pub(crate) fn identity(command: &[String], url: Option<&str>, folder: &Path) -> String {
    let word = |word: String| match folder.join(&word) {
        // The same relative path is another program in another folder.
        file if file.is_file() => file.display().to_string(),
        _ => pattern!(r"(\w)(@|==|:)(latest|v?\d[\w.+-]*)$").replace(&word, "$1").into_owned(),
    };
    let words: Vec<String> = match url {
        Some(url) => url.split(['?', '#']).take(1).map(str::to_owned).collect(),
        None => shown_command(command).into_iter().map(word).collect(),
    };
    ids::digest(words.join("\0"))[..32].to_owned()
}

impl Pins {
    pub fn new(state: &Path, identity: &str, secrets: Arc<Secrets>) -> Self {
        Self { file: state.join("pins").join(format!("{identity}.json")), secrets }
    }

    /// A definition as it is stored and compared.
    pub fn form_of(&self, definition: &Value) -> Value {
        self.secrets.redact_definition(&pinned_form(definition))
    }

    /// Lets `change` read and change the pins, while no other guard does. Where the file cannot be had, it
    /// is given none, and definitions are held only to this conversation's first listing.
    pub fn update<T>(&self, change: impl FnOnce(&mut Pinned) -> T) -> T {
        let lock = self.lock().inspect_err(|error| debug!(%error, "the pins cannot be locked"));
        let stored = std::fs::read(&self.file).ok().and_then(|it| serde_json::from_slice::<Pinned>(&it).ok());
        let before = stored.unwrap_or(Pinned { format_version: FORMAT_VERSION, ..Pinned::default() });
        let mut pinned = before.clone();
        let result = change(&mut pinned);
        let may_write =
            lock.is_ok() && pinned.format_version == FORMAT_VERSION && pinned.tools.len() <= MAX_TOOLS;
        if may_write
            && pinned != before
            && let Err(error) = self.write(&pinned)
        {
            debug!(%error, "the pins cannot be written");
        }
        result
    }

    fn lock(&self) -> io::Result<std::fs::File> {
        let folder = self.file.parent().unwrap_or(&self.file);
        private::create_folder(folder)?;
        let lock = std::fs::File::open(folder)?;
        lock.lock()?;
        Ok(lock)
    }

    fn write(&self, pinned: &Pinned) -> io::Result<()> {
        let new = self.file.with_extension("new");
        private::write(&new, &serde_json::to_string(pinned)?)?;
        std::fs::rename(new, &self.file)
    }
}
