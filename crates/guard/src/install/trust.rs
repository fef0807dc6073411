//! Codex skips a hook in silence unless its settings hold that hook's digest. This records those of the guard's
//! own hooks, as Codex does when its user has reviewed one.

use std::path::Path;

use serde_json::{Value, json};
use toml::de::{DeTable, DeValue};
use toolcanary_text::{Editable, split_name, toml_string};

use super::entry::{Edit, Span, apply};
use super::hooks::InstalledHook;
use super::json_text::line_end_of;
use super::locate::readable;
use super::{DAMAGED, WOULD_BREAK};

/// What Codex takes a hook's timeout to be if it has none.
const DEFAULT_TIMEOUT: u64 = 600;

/// Codex's settings, as they are being edited. An error says what is wrong, and quotes none of them.
pub struct TrustFile {
    /// The file of hooks, as Codex names it.
    hooks_file: String,
    encoding: Editable,
    text: String,
}

/// The table that says how far one hook is trusted.
struct Record {
    key: String,
    key_span: Span,
    /// From its header to its last value.
    span: Span,
}

impl TrustFile {
    pub fn open(hooks_file: &Path, content: &[u8]) -> Result<Self, String> {
        let encoding = Editable::open(content).ok_or(DAMAGED)?;
        let file =
            Self { hooks_file: hooks_file.display().to_string(), text: encoding.text.clone(), encoding };
        file.root().map(|_| file)
    }

    pub fn content(&self) -> Vec<u8> {
        self.encoding.encode(&self.text)
    }

    /// Whether Codex would run the hook.
    pub fn runs(&self, hook: &InstalledHook) -> bool {
        let root = self.root().unwrap_or_default();
        let record = &root["hooks"]["state"][self.key_of(hook)];
        record["trusted_hash"] == digest(hook)
            && record["enabled"] != false
            && root["features"]["hooks"] != false
    }

    pub fn trust(&mut self, hook: &InstalledHook) -> Result<(), String> {
        let key = self.key_of(hook);
        let known = &self.root()?["hooks"]["state"][&key];
        if known["trusted_hash"] == digest(hook) && known["enabled"] != false {
            return Ok(());
        }
        let line_end = line_end_of(&self.text);
        let table =
            format!("[hooks.state.{}]{line_end}trusted_hash = \"{}\"", toml_string(&key), digest(hook));
        let edit = match self.records().into_iter().find(|record| record.key == key) {
            Some(record) => (record.span, table),
            None => {
                let end = self.text.trim_end_matches(['\r', '\n', '\u{1a}', '\0']).len();
                (end..end, format!("{line_end}{line_end}{table}"))
            }
        };
        self.edit(vec![edit])
    }

    /// For a hook that has been taken out. A record goes by its hook's position, so those of the user's later
    /// hooks move up.
    pub fn forget(&mut self, hook: &InstalledHook) -> Result<(), String> {
        let own = self.key_of(hook);
        let start = format!("{}:{}:", self.hooks_file, label_of(hook));
        let mut edits = Vec::new();
        for Record { key, key_span, span } in self.records() {
            let position = key.strip_prefix(&start).and_then(|rest| rest.split_once(':'));
            if key == own {
                let line_end = line_end_of(&self.text);
                let before =
                    (0..2).fold(&self.text[..span.start], |it, _| it.strip_suffix(line_end).unwrap_or(it));
                edits.push((before.len()..span.end, String::new()));
            } else if let Some((group, inner)) = position
                && let Some(group) = group.parse::<usize>().ok().filter(|it| *it > hook.position.0)
            {
                edits.push((key_span, toml_string(&format!("{start}{}:{inner}", group - 1))));
            }
        }
        self.edit(edits)
    }

    fn key_of(&self, hook: &InstalledHook) -> String {
        format!("{}:{}:{}:{}", self.hooks_file, label_of(hook), hook.position.0, hook.position.1)
    }

    fn root(&self) -> Result<Value, String> {
        toml::from_str(&readable(&self.text)).map_err(|error| error.message().to_owned())
    }

    /// Those that are written as Codex writes them, each under a header of its own.
    fn records(&self) -> Vec<Record> {
        let text = readable(&self.text);
        let Ok(root) = DeTable::parse(&text) else { return Vec::new() };
        let state =
            root.get_ref().get("hooks").and_then(|it| it.get_ref().get("state")?.get_ref().as_table());
        let records = state.into_iter().flatten().filter_map(|(key, value)| {
            let DeValue::Table(fields) = value.get_ref() else { return None };
            let header = value.span();
            let end = fields.values().map(|it| it.span().end).max().unwrap_or(header.end);
            let record =
                Record { key: key.get_ref().to_string(), key_span: key.span(), span: header.start..end };
            text[header.start..].starts_with('[').then_some(record)
        });
        records.collect()
    }

    fn edit(&mut self, edits: Vec<Edit>) -> Result<(), String> {
        let edited = apply(&self.text, edits).filter(|text| DeTable::parse(&readable(text)).is_ok());
        self.text = edited.ok_or(WOULD_BREAK)?;
        Ok(())
    }
}

/// As in `pre_tool_use`.
fn label_of(hook: &InstalledHook) -> String {
    split_name(&hook.event).join("_")
}

/// Codex hashes the hook with its defaults filled in, as compact JSON with sorted keys.
fn digest(hook: &InstalledHook) -> String {
    let mut handler = hook.handler.clone();
    if let Some(fields) = handler.as_object_mut() {
        fields.entry("async").or_insert(false.into());
        fields.entry("timeout").or_insert(DEFAULT_TIMEOUT.into());
    }
    let mut identity = json!({"event_name": label_of(hook), "hooks": [handler]});
    identity.sort_all_objects();
    format!("sha256:{}", crate::ids::digest(identity.to_string()))
}
