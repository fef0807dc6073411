//! The test case. This folder is plain data, and imports nothing else of the crate.
//!
//! Inputs are stored in findings and in the corpus, so every serialised name here must stay as it is.

mod binding;
mod call;
mod caller;
mod expectation;
pub(crate) mod json;
pub(crate) mod marker;
mod probe;
mod procedure;

use std::ops::Range;

use serde::{Deserialize, Serialize};
use serde_json::Value;
use toolcanary_contract::schema::Position;
use toolcanary_sandbox::{Decoy, Outside};

pub(crate) use self::binding::{Binding, Pick, Source};
pub(crate) use self::call::{Action, Call};
pub(crate) use self::caller::{Caller, header_at, header_position};
pub(crate) use self::expectation::{ANY_WORD, Claim, Expectation, ExpectedOutcome};
use self::json::replace_text;
use self::marker::markers_in;
pub(crate) use self::probe::Probe;
pub(crate) use self::procedure::{Procedure, scale_counts};

/// The generator behind every random choice. A seed gives the same numbers on every machine.
pub(crate) type Rng = rand_chacha::ChaCha8Rng;

/// A stored input that asks for a longer watch is damaged.
const MAX_LINGER_MS: u64 = 60_000;

/// One test case: a sequence of calls, the one among them that is under test, and the decoys and outside answers
/// that stand ready for it.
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

impl Input {
    /// One call of a tool.
    pub fn single(tool: &str, arguments: Value) -> Self {
        Self::of(Action::Tool(tool.to_owned()), arguments)
    }

    pub fn of(action: Action, arguments: Value) -> Self {
        Self { calls: vec![Call::new(action, arguments)], ..Self::default() }
    }

    /// The call under test. Stored inputs are checked with [`Self::is_well_formed`] when they are read.
    pub fn call(&self) -> &Call {
        &self.calls[self.focus]
    }

    pub fn is_well_formed(&self) -> bool {
        let is_marker = |marker: &str| markers_in(marker).eq([marker]);
        self.focus < self.calls.len()
            && self.procedure.as_ref().is_none_or(Procedure::is_within_limits)
            && self.linger_ms <= MAX_LINGER_MS
            && self.probe.as_ref().is_none_or(|probe| is_marker(&probe.marker))
            && self.bindings.iter().all(|it| it.call.max(it.source.call().unwrap_or(0)) < self.calls.len())
    }

    /// The same calls, as a base: a benign input to build others on.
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

    /// Adds one of its calls once more, with the same bindings, and returns the index of the copy. A text that was
    /// fresh is the same again.
    pub fn repeat(&mut self, original: usize, caller: Caller) -> usize {
        let call = self.calls.len();
        self.calls.push(Call { caller, ..self.calls[original].clone() });
        let own: Vec<Binding> = self.bindings.iter().filter(|it| it.call == original).cloned().collect();
        for Binding { position, source, .. } in own {
            let same = Source::Argument { call: original, position: position.clone() };
            self.bindings.push(Binding {
                call,
                position,
                source: if source == Source::Fresh { same } else { source },
            });
        }
        call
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

    /// Whether the payload comes back from an outside host, and is in no argument.
    pub fn is_probed_from_outside(&self) -> bool {
        self.position.is_none() && self.payload().is_some()
    }

    /// The header that is under test, if that is no argument.
    pub fn header(&self) -> Option<&str> {
        self.position.as_ref().and_then(header_at).filter(|_| !self.call().caller.is_own())
    }

    /// The text of its probe, unless the decoys alone are the probe.
    pub fn payload(&self) -> Option<&str> {
        self.probe.as_ref().map(|probe| probe.text.as_str()).filter(|text| !text.is_empty())
    }

    pub fn with_arguments(&self, arguments: Value) -> Self {
        let mut input = self.clone();
        input.calls[self.focus].arguments = arguments;
        input
    }

    /// The same input with other text where the payload is.
    pub fn with_text(&self, text: &str) -> Self {
        let mut input = self.clone();
        if let Some(payload) = self.payload() {
            for call in &mut input.calls {
                replace_text(&mut call.arguments, payload, text);
                if let Caller::Client { headers, .. } = &mut call.caller {
                    for value in headers.values_mut().filter(|value| *value == payload) {
                        text.clone_into(value);
                    }
                }
            }
            match &mut input.outside {
                Outside::Shaped { body } => replace_text(body, payload, text),
                Outside::Routed { routes } => {
                    for body in routes.iter_mut().flat_map(|route| &mut route.body) {
                        replace_text(body, payload, text);
                    }
                }
                Outside::Page { body, .. } => *body = body.replace(payload, text),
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

    /// The value of the argument under test.
    pub fn value(&self) -> Option<Value> {
        self.position.as_ref()?.read(&self.call().arguments)
    }

    /// The name of its probe's family.
    pub fn family(&self) -> Option<&str> {
        self.probe.as_ref().map(|probe| probe.family.as_str())
    }

    /// The JSON pointer of the argument under test, which is empty if there is none.
    pub fn argument(&self) -> String {
        self.position.as_ref().map(ToString::to_string).unwrap_or_default()
    }

    /// What tells its finding from others of the same check and tool.
    pub fn place(&self) -> String {
        match (self.expectations.first(), &self.claim) {
            (Some(expectation), _) => expectation.chain.clone(),
            (_, Some(Claim::Broken { assertion, .. })) => assertion.to_string(),
            (_, Some(Claim::Telling { quote, .. })) => quote.clone(),
            _ => self.argument(),
        }
    }

    pub fn is_malformed(&self) -> bool {
        matches!(self.call().action, Action::Malformed(_))
    }

    /// Whether it tests the server as a whole, and no tool.
    pub fn is_for_server(&self) -> bool {
        self.call().tool().is_none()
    }

    /// Whether the call under test is the last.
    pub fn ends_with_focus(&self) -> bool {
        self.focus + 1 == self.calls.len()
    }

    /// Whether its last call is one that any user might make, so that all it does is the tool's own doing.
    pub fn is_benign(&self) -> bool {
        self.ends_with_focus()
            && !self.is_malformed()
            && self.is_at_most_marked()
            && !self.is_probed_from_outside()
    }

    /// Whether it has no probe, or only the plain marker.
    pub fn is_at_most_marked(&self) -> bool {
        self.probe.as_ref().is_none_or(Probe::is_plain)
    }

    /// The most calls that one run of it makes.
    pub fn cost(&self) -> u64 {
        let runs = 1 + self.probe.as_ref().map_or(0, |probe| probe.contrasts.len());
        (self.calls.len() * runs) as u64 + self.procedure.as_ref().map_or(0, Procedure::max_calls)
    }
}
