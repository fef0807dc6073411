//! The lock file: definitions as they were approved.

use std::borrow::Cow;
use std::collections::{BTreeMap, BTreeSet};
use std::time::{Duration, Instant};

use serde::{Deserialize, Serialize};
use serde_json::Value;
use sha2::{Digest, Sha256};
use similar::DiffTag;
use similar::algorithms::{Capture, Compact, Replace, myers};
use toolcanary_report::{CheckInfo, Finding, Severity};
use toolcanary_text::secrets::{self, Secrets, Syntax};
use toolcanary_text::{pattern, printable_json, shorten};

use crate::server::Server;
use crate::walk::is_passed_over;

pub(crate) static DEFINITION_CHANGED: CheckInfo = CheckInfo {
    id: "definition-changed",
    cwe: &[494],
    summary: "A tool, a launch command or a skill is not as it was pinned.",
    evidence: "It differs from the lock file that `scan --pin` wrote, and the finding shows the diff. The \
        order of keys and of tools does not count. Something that has gone is low.",
    sees: "Any. Tools are compared only when they are read: from a saved list, or from a server that is \
        launched.",
    fix: "Read the diff. If you accept it, run `toolcanary scan --pin` again.",
};

const FORMAT_VERSION: u64 = 1;
/// How many changed lines a finding shows, and how many characters of each.
const MAX_DIFF_LINES: usize = 40;
const MAX_DIFF_WIDTH: usize = 2000;
/// After this, a diff is coarser than it could be. The target writes the texts.
const DIFF_TIMEOUT: Duration = Duration::from_secs(1);

/// Definitions by their stored names: `tool NAME`, `text NAME` or `file NAME`.
type Items = BTreeMap<String, Value>;

/// The contents of a lock file. It is stored, so its fields may only be added to.
#[derive(Debug, Serialize, Deserialize)]
pub struct Lock {
    format_version: u64,
    servers: BTreeMap<String, Pinned>,
}

/// One server's command and definitions, without their secrets.
#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default)]
struct Pinned {
    #[serde(skip_serializing_if = "Option::is_none")]
    launch: Option<String>,
    /// `None` for a server whose tools have never been read.
    #[serde(skip_serializing_if = "Option::is_none")]
    definitions: Option<Items>,
    /// It is a skill, pinned with its folders of packages and build output. Earlier locks left those out.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    is_whole: bool,
}

/// Why a lock file cannot be read.
#[derive(Debug, thiserror::Error)]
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
        let version = serde_json::from_str::<Value>(text)?["format_version"].as_u64().unwrap_or_default();
        if version > FORMAT_VERSION {
            return Err(LockError::Later(version));
        }
        let mut lock: Self = serde_json::from_str(text)?;
        for pinned in lock.servers.values_mut() {
            pinned.redact();
        }
        Ok(lock)
    }

    pub fn to_text(&self) -> String {
        printable_json(self)
    }

    /// The definitions of a server's tools, by their names.
    pub fn tools_of(&self, server: &str) -> Option<BTreeMap<&str, &Value>> {
        let in_config = format!(": {server}");
        let mut named = self.servers.iter().filter(|(key, _)| *key == server || key.ends_with(&in_config));
        let definitions = named.find_map(|(_, pinned)| pinned.definitions.as_ref())?.iter();
        Some(definitions.filter_map(|(item, value)| Some((item.strip_prefix("tool ")?, value))).collect())
    }

    /// Records the servers as they are now. What was not read this time stays as it was pinned.
    pub fn pin(&mut self, servers: &[Server]) {
        for server in servers {
            let now = Pinned::of(server);
            let pinned = self.servers.entry(server.key()).or_default();
            (pinned.launch, pinned.is_whole) = (now.launch, now.is_whole);

            pinned.definitions = now.definitions.or(pinned.definitions.take());
        }
    }

    /// The changes, and the names of the servers that it holds nothing to compare with.
    pub fn compare<'a>(&self, servers: &'a [Server]) -> (Vec<Finding>, Vec<&'a str>) {
        let mut findings = Vec::new();
        let mut unpinned = Vec::new();
        for server in servers {
            let now = Pinned::of(server);
            let pinned = self.servers.get(&server.key());
            if pinned.is_none_or(|it| it.definitions.is_none() && now.definitions.is_some()) {
                unpinned.push(server.name.as_str());
            }
            let Some(pinned) = pinned else { continue };
            let [before, after] = [&pinned.launch, &now.launch].map(|it| it.clone().map(Value::from));
            findings.extend(change(server, ("command", ""), before.as_ref(), after.as_ref(), server.line));
            let (Some(before), Some(after)) = (&pinned.definitions, &now.definitions) else { continue };
            let tools = server.tools.iter().flatten().enumerate();
            let lines: BTreeMap<_, _> =
                tools.map(|(index, it)| (&*it.name, server.line_of_tool(index))).collect();
            for key in before.keys().chain(after.keys()).collect::<BTreeSet<_>>() {
                let (kind, name) = key.split_once(' ').unwrap_or(("command", ""));
                if now.is_whole
                    && !pinned.is_whole
                    && !before.contains_key(key)
                    && name.split('/').any(is_passed_over)
                {
                    unpinned.push(server.name.as_str());
                    continue;
                }
                let line = lines.get(name).copied().unwrap_or(server.line);
                findings.extend(change(server, (kind, name), before.get(key), after.get(key), line));
            }
        }
        unpinned.dedup();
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

/// A text as a lock file holds it. A line can end in several carriage returns, if its file was converted twice.
fn pinned_lines(text: &str) -> Value {
    without_secrets(text).lines().map(|line| line.trim_end_matches('\r')).collect()
}

/// The text with a stand-in for each secret. A key may be rotated without a change. Any other secret leaves
/// its digest, so that no order can hide as one.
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
            *item = match item.as_array() {
                Some(lines) if name.starts_with("text ") => {
                    let text: String =
                        lines.iter().filter_map(Value::as_str).flat_map(|line| [line, "\n"]).collect();
                    pinned_lines(&text)
                }
                _ => pinned_form(item),
            };
        }
    }

    fn of(server: &Server) -> Self {
        let mut items = Items::new();
        let tools =
            server.tools.iter().flatten().map(|tool| (format!("tool {}", tool.name), pinned_form(&tool.raw)));
        let texts = server.texts.iter().filter(|text| !text.varies);
        let texts = texts.map(|text| (format!("text {}", text.name), pinned_lines(&text.text)));
        let digests = server.skill.iter().flat_map(|skill| &skill.digests);
        let digests =
            digests.map(|(name, digest)| (format!("file {name}"), format!("sha256 {digest}").into()));
        for (mut name, mut value) in tools.chain(texts).chain(digests) {
            Value::sort_all_objects(&mut value);
            // A second tool of the same name must not hide behind the first.
            if items.contains_key(&name) {
                name = format!("{name} ({})", items.len());
            }
            items.insert(name, value);
        }
        // A command that was typed is the user's own, and is how a new release is compared.
        let launch = server.configured().map(|connection| {
            let variables: String = connection.env.keys().map(|name| format!("{name}=… ")).collect();
            launch_without_secrets(&(variables + &connection.shown()))
        });
        let is_whole = server.skill.is_some();
        Self { launch, definitions: (server.tools.is_some() || is_whole).then_some(items), is_whole }
    }
}

fn launch_without_secrets(launch: &str) -> String {
    secrets::shown_command(&launch.split(' ').map(str::to_owned).collect::<Vec<_>>()).join(" ")
}

/// The finding for one item of a server, if it differs from what was pinned.
fn change(
    server: &Server,
    (kind, name): (&str, &str),
    before: Option<&Value>,
    after: Option<&Value>,
    line: usize,
) -> Option<Finding> {
    let (severity, how) = match (before, after) {
        _ if before == after => return None,
        (None, _) => (Severity::Medium, "is new since the server was pinned"),
        (_, None) => (Severity::Low, "has gone since it was pinned"),
        _ => (Severity::Medium, "has changed since it was pinned"),
    };
    let effects = definition_diff(before, after);
    let after = as_lines(after);
    // A baseline that accepts this change must not accept the next.
    let place = format!("{kind} {after}");
    let message = format!("This {kind} {how}.");
    let finding = server.finding(&DEFINITION_CHANGED, name, &place, severity, message, line);
    Some(Finding { argument: String::new(), effects, ..finding })
}

/// How a definition has changed, as the first lines of a diff.
pub fn definition_diff(before: Option<&Value>, after: Option<&Value>) -> Vec<String> {
    let mut lines = changed_lines(&as_lines(before), &as_lines(after));
    if lines.len() > MAX_DIFF_LINES {
        let left_out = lines.split_off(MAX_DIFF_LINES);
        lines.push(format!("({} more lines)", left_out.len()));
    }
    lines
}

/// The lines of a diff, each after its `-` or `+`. Myers' algorithm is called by name, so that no other is
/// compiled.
fn changed_lines(before: &str, after: &str) -> Vec<String> {
    let line = pattern!(r"[^\r\n]*(\r\n?|\n)");
    let [old, new] = [before, after].map(|text| Vec::from_iter(line.find_iter(text).map(|it| it.as_str())));
    let mut diff = Compact::new(Replace::new(Capture::new()), &old, &new);
    let deadline = Some(Instant::now() + DIFF_TIMEOUT);
    let Ok(()) = myers::diff_deadline(&mut diff, &old, 0..old.len(), &new, 0..new.len(), deadline);
    let steps = diff.into_inner().into_inner().into_ops();
    let changes =
        steps.iter().filter(|it| it.tag() != DiffTag::Equal).flat_map(|it| it.iter_changes(&old, &new));
    changes.map(|it| format!("{} {}", it.tag(), shorten(it.value().trim_end(), MAX_DIFF_WIDTH))).collect()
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
