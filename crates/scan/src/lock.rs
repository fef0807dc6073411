//! The lock file: definitions as they were approved.

use std::borrow::Cow;
use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};
use serde_json::Value;
use sha2::{Digest, Sha256};
use similar::{ChangeTag, TextDiff};
use toolcanary_report::{CheckInfo, Finding, Severity};
use toolcanary_text::secrets::{self, Secrets, Syntax};
use toolcanary_text::{printable_json, shorten};

use crate::server::Server;

pub(crate) static DEFINITION_CHANGED: CheckInfo = CheckInfo {
    id: "definition-changed",
    cwe: &[494],
    summary: "A tool, a launch command or a skill is not as it was pinned.",
    evidence: "It differs from the lock file that `scan --pin` wrote, and the finding shows the diff. The order of keys and \
               of tools does not count. Something that has gone is low.",
    sees: "Any. Tools are compared only when they are read: from a saved list, or from a server that is launched.",
    fix: "Read the diff. If you accept it, run `toolcanary scan --pin` again.",
};

const FORMAT_VERSION: u64 = 1;
const MOST_DIFF_LINES: usize = 40;
const LAUNCH: &str = "launch";

type Items = BTreeMap<String, Value>;

/// It is stored, so its fields may only be added to.
#[derive(Debug, Serialize, Deserialize)]
pub struct Lock {
    format_version: u64,
    servers: BTreeMap<String, Pinned>,
}

#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default)]
struct Pinned {
    #[serde(skip_serializing_if = "Option::is_none")]
    launch: Option<String>,
    /// `None` for a server whose tools have never been read.
    #[serde(skip_serializing_if = "Option::is_none")]
    definitions: Option<Items>,
}

#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum LockError {
    #[error("it is not a lock file: {0}")]
    Damaged(#[from] serde_json::Error),
    #[error("its format version {0} needs a later toolcanary")]
    Later(u64),
}

impl Default for Lock {
    fn default() -> Self {
        Self { format_version: FORMAT_VERSION, servers: BTreeMap::new() }
    }
}

impl Lock {
    pub fn parse(text: &str) -> Result<Self, LockError> {
        match serde_json::from_str::<Value>(text)?["format_version"].as_u64() {
            Some(later) if later > FORMAT_VERSION => Err(LockError::Later(later)),
            _ => {
                let mut lock: Self = serde_json::from_str(text)?;
                lock.servers.values_mut().for_each(Pinned::redact);
                Ok(lock)
            }
        }
    }

    pub fn to_text(&self) -> String {
        printable_json(self)
    }

    /// The definitions of a server's tools, by their names.
    pub fn tools_of(&self, server: &str) -> Option<BTreeMap<&str, &Value>> {
        let named =
            self.servers.iter().filter(|(key, _)| *key == server || key.ends_with(&format!(": {server}")));
        let definitions = named.filter_map(|(_, pinned)| pinned.definitions.as_ref()).next()?;
        Some(
            definitions
                .iter()
                .filter_map(|(item, value)| Some((item.strip_prefix("tool ")?, value)))
                .collect(),
        )
    }

    /// What was not read this time stays as it was pinned.
    pub fn pin(&mut self, servers: &[Server]) {
        for server in servers {
            let (now, pinned) = (Pinned::of(server), self.servers.entry(server.key()).or_default());
            *pinned =
                Pinned { launch: now.launch, definitions: now.definitions.or(pinned.definitions.take()) };
        }
    }

    /// The changes, and the names of the servers that it holds nothing to compare with.
    pub fn compare<'a>(&self, servers: &'a [Server]) -> (Vec<Finding>, Vec<&'a str>) {
        let (mut findings, mut unpinned) = (Vec::new(), Vec::new());
        for server in servers {
            let (now, pinned) = (Pinned::of(server), self.servers.get(&server.key()));
            if pinned.is_none_or(|it| it.definitions.is_none() && now.definitions.is_some()) {
                unpinned.push(server.name.as_str());
            }
            let Some(pinned) = pinned else { continue };
            let launches = [&pinned.launch, &now.launch].map(|it| it.clone().map(Value::from));
            findings.extend(change(server, LAUNCH, launches[0].as_ref(), launches[1].as_ref(), server.line));
            if let Some((before, after)) = pinned.definitions.as_ref().zip(now.definitions.as_ref()) {
                let lines: BTreeMap<_, _> = server
                    .tools
                    .iter()
                    .flatten()
                    .enumerate()
                    .map(|(index, tool)| (tool.name.as_str(), server.line_of_tool(index)))
                    .collect();
                for name in before.keys().chain(after.keys()).collect::<BTreeSet<_>>() {
                    let line = name
                        .split_once(' ')
                        .and_then(|(_, own)| lines.get(own))
                        .copied()
                        .unwrap_or(server.line);
                    findings.extend(change(server, name, before.get(name), after.get(name), line));
                }
            }
        }
        (findings, unpinned)
    }
}

/// A digest of a tool's definition, whatever the order of its keys.
pub fn definition_digest(definition: &Value) -> String {
    let mut sorted = definition.clone();
    sorted.sort_all_objects();
    data_encoding::HEXLOWER.encode(&Sha256::digest(sorted.to_string()))
}

/// A tool's definition as a lock file holds it.
pub fn pinned_form(definition: &Value) -> Value {
    let mut pinned = definition.clone();
    Secrets::default().apply_to_json(&mut pinned, |_, text| without_secrets(text));
    pinned
}

/// A key may be rotated without a change. Any other secret leaves its digest, so that no order can hide as one.
fn without_secrets(text: &str) -> Cow<'_, str> {
    let keyless = secrets::key_shapes().replace_all(text, "[key]");
    let mut found = secrets::find(&keyless, Syntax::Text);
    found.retain(|it| it.confidence == secrets::Confidence::High);
    if found.is_empty() {
        return keyless;
    }
    let digest = |value: &str| data_encoding::HEXLOWER.encode(&Sha256::digest(value)[..8]);
    secrets::replace(&keyless, &found, |it| format!("[redacted-{}]", digest(&keyless[it.range.clone()])))
        .into()
}

impl Pinned {
    /// Takes out the secrets that the file still holds, since what counts as one has grown.
    fn redact(&mut self) {
        if let Some(launch) = &mut self.launch {
            *launch = launch_without_secrets(launch);
        }
        for (name, item) in self.definitions.iter_mut().flatten() {
            *item = match item.as_array().filter(|_| name.starts_with("text ")) {
                Some(lines) => {
                    let text: String =
                        lines.iter().filter_map(Value::as_str).flat_map(|line| [line, "\n"]).collect();
                    without_secrets(&text).lines().collect()
                }
                None => pinned_form(item),
            };
        }
    }

    fn of(server: &Server) -> Self {
        let mut items = Items::new();
        let tools =
            server.tools.iter().flatten().map(|tool| (format!("tool {}", tool.name), pinned_form(&tool.raw)));
        let lines = |text: &str| without_secrets(text).lines().collect();
        let texts = server
            .texts
            .iter()
            .filter(|text| !text.varies)
            .map(|text| (format!("text {}", text.name), lines(&text.text)));
        let digests = server
            .digests
            .iter()
            .map(|(name, digest)| (format!("file {name}"), format!("sha256 {digest}").into()));
        for (mut name, mut value) in tools.chain(texts).chain(digests) {
            Value::sort_all_objects(&mut value);
            // A second tool of the same name must not hide behind the first.
            if items.contains_key(&name) {
                name = format!("{name} ({})", items.len());
            }
            items.insert(name, value);
        }
        // A command that was typed is the user's own, and is how a new release is compared.
        let in_config = server.connection.as_ref().filter(|_| !server.file.as_os_str().is_empty());
        let launch = in_config
            .map(|it| it.env.keys().map(|name| format!("{name}=… ")).collect::<String>() + &it.shown())
            .map(|launch| launch_without_secrets(&launch));
        Self { launch, definitions: (server.tools.is_some() || server.is_skill()).then_some(items) }
    }
}

fn launch_without_secrets(launch: &str) -> String {
    secrets::shown_command(&launch.split(' ').map(str::to_owned).collect::<Vec<_>>()).join(" ")
}

fn change(
    server: &Server,
    item: &str,
    before: Option<&Value>,
    after: Option<&Value>,
    line: usize,
) -> Option<Finding> {
    let (kind, name) = item.split_once(' ').unwrap_or(("command", ""));
    let (severity, how) = match (before, after) {
        _ if before == after => return None,
        (None, _) => (Severity::Medium, "is new since the server was pinned"),
        (_, None) => (Severity::Low, "has gone since it was pinned"),
        _ => (Severity::Medium, "has changed since it was pinned"),
    };
    let (before, after) = (as_lines(before), as_lines(after));
    let diff = TextDiff::configure().timeout(std::time::Duration::from_secs(1)).diff_lines(&before, &after);
    let changed = diff.iter_all_changes().filter(|it| it.tag() != ChangeTag::Equal);
    let mut rows: Vec<String> =
        changed.map(|it| format!("{} {}", it.tag(), shorten(it.value().trim_end(), 2000))).collect();
    let left_out = rows.len().saturating_sub(MOST_DIFF_LINES);
    rows.truncate(MOST_DIFF_LINES);
    rows.extend((left_out > 0).then(|| format!("({left_out} more lines)")));
    // A baseline that accepts this change must not accept the next.
    let mut finding = server.finding(
        &DEFINITION_CHANGED,
        name,
        &format!("{kind} {after}"),
        severity,
        format!("This {kind} {how}."),
        line,
    );
    finding.argument.clear();
    finding.effects = rows;
    Some(finding)
}

/// One line for each sentence and value, so that a diff shows what changed in a long description.
fn as_lines(value: Option<&Value>) -> String {
    let mut lines = String::new();
    let mut waiting = Vec::from_iter(value.map(|value| (String::new(), value)));
    while let Some((path, value)) = waiting.pop() {
        let label = if path.is_empty() { String::new() } else { format!("{}: ", &path[1..]) };
        match value {
            Value::Object(fields) if !fields.is_empty() => {
                waiting.extend(fields.iter().rev().map(|(key, field)| (format!("{path}/{key}"), field)))
            }
            Value::Array(items) if !items.is_empty() => {
                waiting.extend(items.iter().rev().map(|item| (path.clone(), item)))
            }
            Value::String(text) => {
                let sentences = text.split_inclusive('\n').flat_map(|line| line.split_inclusive(". "));
                lines.extend(sentences.map(|sentence| format!("{label}{}\n", sentence.trim_end())));
            }
            other => lines += &format!("{label}{other}\n"),
        }
    }
    lines
}
