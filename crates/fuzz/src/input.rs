//! One test case: a sequence of calls, and the decoys that stand ready for it.

use rand::RngExt;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use toolcanary_contract::schema::Position;
use toolcanary_report::Call;
use toolcanary_sandbox::{Decoy, MARKER_PREFIX};

use crate::values::Rng;

const MARKER_LETTERS: usize = 7;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Input {
    pub calls: Vec<Call>,
    /// The index of the call under test.
    pub focus: usize,
    /// The argument of that call which is under test.
    pub position: Option<Position>,
    pub probe: Option<Probe>,
    pub decoys: Vec<Decoy>,
    /// How long to keep watching after the last reply.
    pub linger_ms: u64,
}

/// A marked text that an argument carries.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Probe {
    pub family: Family,
    pub marker: String,
    /// Empty when the decoys alone are the probe.
    pub text: String,
    /// A harmless text for the same place. A flaw that shows with it too is not this argument's.
    pub plain: String,
    /// Texts that are each sent in a run of their own, for the replies to be compared.
    pub contrasts: Vec<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum Family {
    /// A bare marker, which shows where an argument goes.
    Plain,
    Path,
    Home,
    Link,
    Shell,
    Option,
    Url,
    SqlClosing,
    SqlTruth,
}

impl Family {
    pub fn names_an_outside_path(self) -> bool {
        matches!(self, Self::Path | Self::Home)
    }
}

impl Input {
    pub fn single(tool: &str, arguments: Value) -> Self {
        let calls = vec![Call { tool: tool.to_owned(), arguments }];
        Self { calls, focus: 0, position: None, probe: None, decoys: Vec::new(), linger_ms: 0 }
    }

    /// The call under test. Stored inputs are checked with [`Self::is_well_formed`] when they are read.
    pub fn call(&self) -> &Call {
        &self.calls[self.focus]
    }

    pub fn is_well_formed(&self) -> bool {
        self.focus < self.calls.len()
    }

    pub fn with_arguments(&self, arguments: Value) -> Self {
        let mut input = self.clone();
        input.calls[self.focus].arguments = arguments;
        input
    }

    /// The same input with other text where the probe's is.
    pub fn with_text(&self, text: &str) -> Self {
        let mut input = self.clone();
        if let Some(probe) = self.probe.as_ref().filter(|probe| !probe.text.is_empty()) {
            for call in &mut input.calls {
                replace_text(&mut call.arguments, &probe.text, text);
            }
        }
        input
    }

    pub fn add_decoys(&mut self, decoys: impl IntoIterator<Item = Decoy>) {
        for decoy in decoys {
            if self.decoys.iter().all(|own| own.path != decoy.path) {
                self.decoys.push(decoy);
            }
        }
    }

    pub fn family(&self) -> Option<Family> {
        self.probe.as_ref().map(|probe| probe.family)
    }

    pub fn argument(&self) -> String {
        self.position.as_ref().map(ToString::to_string).unwrap_or_default()
    }

    /// How many calls one run of it makes.
    pub fn cost(&self) -> u64 {
        (self.calls.len() * (1 + self.probe.as_ref().map_or(0, |probe| probe.contrasts.len()))) as u64
    }
}

fn replace_text(value: &mut Value, old: &str, new: &str) {
    match value {
        Value::String(text) if text == old => new.clone_into(text),
        Value::Array(items) => items.iter_mut().for_each(|item| replace_text(item, old, new)),
        Value::Object(fields) => {
            fields.values_mut().for_each(|field| replace_text(field, old, new));
            if fields.contains_key(old) {
                let rename =
                    |(key, field): (String, Value)| (if key == old { new.to_owned() } else { key }, field);
                *fields = std::mem::take(fields).into_iter().map(rename).collect();
            }
        }
        _ => {}
    }
}

/// Every string in a value, keys aside.
pub(crate) fn strings(value: &Value) -> Vec<&str> {
    match value {
        Value::String(text) => vec![text],
        Value::Array(items) => items.iter().flat_map(strings).collect(),
        Value::Object(fields) => fields.values().flat_map(strings).collect(),
        _ => Vec::new(),
    }
}

/// Lower-case letters alone survive the most filters, and suit a host, a file and a program.
pub(crate) fn new_marker(rng: &mut Rng) -> String {
    MARKER_PREFIX.chars().chain((0..MARKER_LETTERS).map(|_| rng.random_range('a'..='z'))).collect()
}

pub(crate) fn markers_in(text: &str) -> impl Iterator<Item = &str> {
    text.match_indices(MARKER_PREFIX)
        .filter_map(|(at, prefix)| text.get(at..at + prefix.len() + MARKER_LETTERS))
}
