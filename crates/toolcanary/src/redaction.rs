//! The one redaction on every way out of a run: reports, messages, saved state and questions to a model.
//!
//! A run tells this module its secrets as it meets them. They are kept for the whole process, so that no way
//! out depends on being handed them.

use std::sync::LazyLock;

use parking_lot::RwLock;
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;
use toolcanary_report::Report;
use toolcanary_sandbox::{SandboxSpec, Target};
use toolcanary_text::secrets::{Secrets, replace_in_command};

/// Nothing may log while it holds this, since the log reads it.
static KNOWN: LazyLock<RwLock<Secrets>> = LazyLock::new(RwLock::default);

/// Takes note of the secrets among variables, headers and the like.
pub fn note_values<'a>(named: impl IntoIterator<Item = (&'a String, &'a String)>) {
    for (name, value) in named {
        KNOWN.write().add_variable(name, value);
    }
}

/// Takes note of a secret, whatever it looks like.
pub fn note_secret(name: &str, value: &str) {
    KNOWN.write().insert(name, value);
}

/// Takes note of the secrets in an address, a token in its path included.
pub fn note_url(url: &str) {
    KNOWN.write().add_command(&[url.to_owned()]);
}

/// Takes note of the secrets in the commands that start a target.
pub fn note_commands(target: &Target) {
    for command in [&target.command].into_iter().chain(&target.more_commands) {
        KNOWN.write().add_command(command);
    }
    for step in target.setup.iter().flat_map(|setup| setup.commands()) {
        KNOWN.write().learn(step);
    }
}

/// Takes note of the secrets that a target's own code writes out.
pub fn note_source(spec: &SandboxSpec) {
    for (name, value) in spec.secrets_in_source() {
        KNOWN.write().remember(name, value);
    }
}

/// Redacts a text that people or a model will read.
pub fn text(text: &str) -> String {
    KNOWN.read().redact(text).into_owned()
}

/// Redacts each text in a JSON value.
pub fn json(value: &mut Value) {
    KNOWN.read().apply_to_json(value, Secrets::redact);
}

/// Redacts inputs that will be sent again. A probe may look like a secret, so only the known ones go.
pub fn inputs(value: &mut Value) {
    let known = KNOWN.read();
    if !known.is_empty() {
        known.apply_to_json(value, Secrets::mask);
    }
}

/// Redacts a whole report. The calls of its findings count as inputs.
pub fn report(report: &mut Report) {
    let hidden = |found: &toolcanary_text::secrets::FoundSecret, word: &str| {
        if found.is_part_of_a_name(word) { None } else { Some("***".to_owned()) }
    };
    report.target.command = replace_in_command(&report.target.command, hidden);
    let mut findings = std::mem::take(&mut report.findings);
    through_json(report, json);
    for finding in &mut findings {
        let mut calls = std::mem::take(&mut finding.calls);
        through_json(finding, json);
        through_json(&mut calls, inputs);
        finding.calls = calls;
    }
    report.findings = findings;
}

/// Changes each text of a structure, so that a field that is added later is covered too.
fn through_json<T: Serialize + DeserializeOwned>(structure: &mut T, change: fn(&mut Value)) {
    let Ok(original) = serde_json::to_value(&*structure) else { return };
    let mut changed = original.clone();
    change(&mut changed);
    if changed != original
        && let Ok(redacted) = serde_json::from_value(changed)
    {
        *structure = redacted;
    }
}
