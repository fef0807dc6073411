//! One test case: a sequence of calls, and the decoys that stand ready for it.

use std::ops::Range;

use serde::{Deserialize, Serialize};
use serde_json::Value;
use toolcanary_contract::Expression;
use toolcanary_contract::schema::Position;
use toolcanary_report::Call;
use toolcanary_sandbox::{Decoy, Outside};

use crate::chains::{Binding, Expectation};
use crate::marker::markers_in;

const MOST_REPEATS: u32 = 1 << 17;
const LONGEST_AGE_MS: u64 = 3_600_000;
const LONGEST_LINGER_MS: u64 = 60_000;

/// It is stored, so its fields may only be added to.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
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
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub bindings: Vec<Binding>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub expectations: Vec<Expectation>,
    /// How outside hosts answer meanwhile.
    #[serde(skip_serializing_if = "Outside::is_plausible")]
    pub outside: Outside,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub procedure: Option<Procedure>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub claim: Option<Claim>,
    /// Which of a model's answers it grew from.
    #[serde(skip)]
    pub origin: Option<usize>,
}

/// What a model holds against the last reply.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "kebab-case")]
pub(crate) enum Claim {
    Broken { assertion: Expression, reason: String },
    Telling { quote: String, reason: String },
}

/// A way of running the calls that measures something, or gives them a meaning.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "kebab-case")]
pub(crate) enum Procedure {
    /// Watch after the reply until the server is quiet.
    Settle,
    /// Make the last call up to this often, for as long as something grows.
    Repeat { most: u32 },
    /// Put ever longer texts at the position, with `unit` in them up to `most` times.
    Scale { before: String, unit: String, after: String, most: u32 },
    /// Make the last call again, ping meanwhile, and see whether the server goes idle afterwards.
    Pace { needs_fresh_server: bool },
    /// Make the last call from a client of its own.
    OtherClient,
    /// The last four calls read, write as another would, write without having seen that, and read.
    Overtake,
    /// First wait until the server is this old.
    Age { ms: u64 },
}

/// A marked text that an argument carries, or with no position, the answers of outside hosts.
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
    Race,
    Code,
    Template,
    Prototype,
    Loader,
    Entity,
    Archive,
    Bomb,
    Damaged,
    LogLine,
    Markup,
    Formula,
    Format,
    Variable,
    Upload,
    Download,
    Spelling,
}

impl Family {
    pub fn names_an_outside_path(self) -> bool {
        matches!(self, Self::Path | Self::Home)
    }
}

impl Input {
    pub fn single(tool: &str, arguments: Value) -> Self {
        Self { calls: vec![Call { tool: tool.to_owned(), arguments }], ..Self::default() }
    }

    /// The call under test. Stored inputs are checked with [`Self::is_well_formed`] when they are read.
    pub fn call(&self) -> &Call {
        &self.calls[self.focus]
    }

    pub fn is_well_formed(&self) -> bool {
        let is_marker = |marker: &str| markers_in(marker).eq([marker]);
        let is_in_reason = match &self.procedure {
            Some(Procedure::Repeat { most }) => *most <= MOST_REPEATS,
            Some(Procedure::Scale { unit, most, .. }) => *most <= MOST_REPEATS && unit.len() <= 64,
            Some(Procedure::Age { ms }) => *ms <= LONGEST_AGE_MS,
            _ => true,
        };
        self.focus < self.calls.len()
            && is_in_reason
            && self.linger_ms <= LONGEST_LINGER_MS
            && self.probe.as_ref().is_none_or(|probe| is_marker(&probe.marker))
            && self.bindings.iter().all(|it| it.call.max(it.source.call().unwrap_or(0)) < self.calls.len())
    }

    /// The same calls, as something to build other inputs on.
    pub fn as_base(&self) -> Self {
        Self {
            position: None,
            probe: None,
            expectations: Vec::new(),
            linger_ms: 0,
            procedure: None,
            claim: None,
            ..self.clone()
        }
    }

    /// Adds the calls of `later`, and returns the index of its call under test.
    pub fn append(&mut self, later: &Self) -> usize {
        let offset = self.calls.len();
        self.calls.extend_from_slice(&later.calls);
        self.origin = self.origin.or(later.origin);
        self.bindings.extend(later.bindings.iter().filter_map(|it| it.moved(|call| Some(call + offset))));
        later.focus + offset
    }

    /// The input without the calls in `range`, but for the one under test unless that `may_go`.
    pub fn without(&self, range: Range<usize>, may_go: bool) -> Option<Self> {
        let keeps = |index: &usize| !range.contains(index) || (*index == self.focus && !may_go);
        let kept: Vec<usize> = (0..self.calls.len()).filter(keeps).collect();
        if kept.is_empty() || kept.len() == self.calls.len() {
            return None;
        }
        let new_index = |old: usize| kept.binary_search(&old).ok();
        let mut input = match new_index(self.focus) {
            Some(focus) => Self { focus, ..self.clone() },
            None => Self { focus: kept.len() - 1, position: None, probe: None, ..self.clone() },
        };
        input.calls = kept.iter().map(|index| self.calls[*index].clone()).collect();
        input.bindings = self.bindings.iter().filter_map(|binding| binding.moved(new_index)).collect();
        Some(input)
    }

    /// Where the call under test gets its value at `position` from, if not from the input itself.
    pub fn binding_at(&self, position: &Position) -> Option<&Binding> {
        self.bindings.iter().find(|binding| binding.call == self.focus && binding.position == *position)
    }

    pub fn unbind(&mut self, position: &Position) {
        self.bindings.retain(|binding| binding.call != self.focus || binding.position != *position);
    }

    /// Whether the probe comes back from an outside host, and is in no argument.
    pub fn is_probed_from_outside(&self) -> bool {
        self.position.is_none() && self.probe.as_ref().is_some_and(|probe| !probe.text.is_empty())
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
            match &mut input.outside {
                Outside::Shaped { body } => replace_text(body, &probe.text, text),
                Outside::Page { body, .. } => *body = body.replace(&probe.text, text),
                _ => {}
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

    /// What tells its finding from others of the same check and tool.
    pub fn place(&self) -> String {
        match (self.expectations.first(), &self.claim) {
            (Some(expectation), _) => expectation.chain.clone(),
            (_, Some(Claim::Broken { assertion, .. })) => assertion.to_string(),
            _ => self.argument(),
        }
    }

    pub fn is_odd_message(&self) -> bool {
        self.call().tool.starts_with(crate::catalog::ODD_MESSAGE)
    }

    /// Whether it is about the server as a whole, and calls no tool.
    pub fn is_for_whole(&self) -> bool {
        crate::catalog::is_for_whole(&self.call().tool)
    }

    /// Whether its last call is one that any user might make, so that all it does is the tool's own doing.
    pub fn is_benign(&self) -> bool {
        self.focus + 1 == self.calls.len()
            && !self.is_odd_message()
            && (self.probe.is_none()
                || self.family() == Some(Family::Plain) && !self.is_probed_from_outside())
    }

    /// The most calls that one run of it makes.
    pub fn cost(&self) -> u64 {
        let repeats = match &self.procedure {
            Some(Procedure::Repeat { most }) => u64::from(*most),
            Some(Procedure::Scale { most, .. }) => crate::server::scale_counts(*most).count() as u64,
            Some(Procedure::Pace { .. }) => 1,
            _ => 0,
        };
        repeats
            + (self.calls.len() * (1 + self.probe.as_ref().map_or(0, |probe| probe.contrasts.len()))) as u64
    }
}

pub(crate) fn replace_text(value: &mut Value, old: &str, new: &str) {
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
