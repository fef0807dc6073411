//! Chains that users write, as seeds for the search or as regression tests.

use rand::SeedableRng;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use toolcanary_contract::Expression;
use toolcanary_contract::schema::Position;
use toolcanary_text::pattern;

use crate::checks::{self, scriptable_ids};
use crate::generate::{marker_program, values};
use crate::input::json::replace_text;
use crate::input::marker::{fingerprint, new_marker};
use crate::input::{Action, Binding, Call, Expectation, ExpectedOutcome, Input, Pick, Probe, Rng, Source};

/// What a chain writes where a fresh marker is to go.
pub(crate) const MARKER_PLACE: &str = "${marker}";

/// One chain, checked and ready to run.
#[derive(Clone, Debug)]
pub struct Script(pub(crate) Input);

/// One call of a chain, as a chain file has it.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ScriptedCall {
    tool: String,
    #[serde(default)]
    arguments: serde_json::Map<String, Value>,
    expect: Option<ExpectedOutcome>,
    contains: Option<String>,
    lacks: Option<String>,
    #[serde(rename = "assert")]
    pub(crate) assertion: Option<Expression>,
    /// The check that the argument with the marker aims at.
    probe: Option<String>,
}

impl ScriptedCall {
    pub(crate) fn new(tool: &str, arguments: serde_json::Map<String, Value>, probe: Option<String>) -> Self {
        Self { tool: tool.to_owned(), arguments, probe, ..Self::default() }
    }

    pub(crate) fn is_a_probe(&self) -> bool {
        self.probe.is_some()
    }
}

/// Why a chain cannot be run.
#[derive(Debug, thiserror::Error)]
pub enum ScriptError {
    #[error("the chain {0:?} has no calls")]
    Empty(String),
    #[error(
        "in call {call} of the chain {chain:?}, {text:?} must be ${{N/json/pointer}} or ${{N after WORD}}, \
         where N is an earlier call"
    )]
    Reference { chain: String, call: usize, text: String },
    #[error(
        "in call {call} of the chain {chain:?}, {MARKER_PLACE} in an argument and `probe` go together, and \
         `probe` is one of: {}",
        scriptable_ids().collect::<Vec<_>>().join(", ")
    )]
    Probe { chain: String, call: usize },
    #[error(
        "in call {call} of the chain {chain:?}, `assert` is only for the last call, with no `probe` before it"
    )]
    Assertion { chain: String, call: usize },
}

impl Script {
    pub fn new(name: &str, calls: Vec<ScriptedCall>) -> Result<Self, ScriptError> {
        Self::marked(name, calls, &mut Rng::seed_from_u64(fingerprint(&name).into()))
    }

    pub(crate) fn marked(name: &str, calls: Vec<ScriptedCall>, rng: &mut Rng) -> Result<Self, ScriptError> {
        let marker = new_marker(rng);
        let last = calls.len().checked_sub(1).ok_or_else(|| ScriptError::Empty(name.to_owned()))?;
        let mut input = Input { focus: last, ..Input::default() };
        for (call, scripted) in calls.into_iter().enumerate() {
            let ScriptedCall { tool, arguments, expect, contains, lacks, assertion, probe } = scripted;
            let (chain, number) = (name.to_owned(), call + 1);
            let mut arguments = Value::Object(arguments);
            for (position, text) in texts_of(&arguments, |text| pattern!(r"^\$\{\d").is_match(text)) {
                let Some(source) = reference(&text, call) else {
                    return Err(ScriptError::Reference { chain, call: number, text });
                };
                // A null takes the value in whatever type the reply has it.
                if let Some(slot) = arguments.pointer_mut(&position.to_string()) {
                    *slot = Value::Null;
                }
                input.bindings.push(Binding { call, position, source });
            }
            let check = probe.as_deref().and_then(checks::find).filter(|check| check.is_scriptable);
            match (mark(&mut arguments, &marker), check.and_then(|check| check.families.first())) {
                // A later call may need the same name again, but the first is where it enters.
                (Some(_), Some(_)) if input.probe.is_some() => {}
                (Some((position, text)), Some(family)) => {
                    let plain = if family.names_outside_path { &marker } else { "sample" }.to_owned();
                    input.probe = Some(Probe { text, plain, ..family.probe_without_payload(marker.clone()) });
                    input.focus = call;
                    input.position = Some(position);
                    input.add_decoys([marker_program(&marker)]);
                }
                (None, _) if probe.is_none() => {}
                _ => return Err(ScriptError::Probe { chain, call: number }),
            }
            if assertion.is_some() && (call, input.focus) != (last, last) {
                return Err(ScriptError::Assertion { chain, call: number });
            }
            if expect.is_some() || contains.is_some() || lacks.is_some() || assertion.is_some() {
                input.expectations.push(Expectation {
                    chain,
                    call,
                    outcome: expect,
                    contains,
                    lacks,
                    assertion,
                });
            }
            input.calls.push(Call::new(Action::Tool(tool), arguments));
        }
        Ok(Self(input))
    }
}

fn texts_of(arguments: &Value, is_wanted: impl Fn(&str) -> bool) -> Vec<(Position, String)> {
    let leaves = values::leaves(arguments).into_iter();
    let texts = leaves.filter_map(|(position, _, value)| Some((position, value.as_str()?.to_owned())));
    texts.filter(|(_, text)| is_wanted(text)).collect()
}

/// Puts the marker in its places, and returns the first of them with its text.
fn mark(arguments: &mut Value, marker: &str) -> Option<(Position, String)> {
    let mut first = None;
    // The leaves come last to first.
    for (position, text) in texts_of(arguments, |text| text.contains(MARKER_PLACE)) {
        let marked = text.replace(MARKER_PLACE, marker);
        replace_text(arguments, &text, &marked);
        first = Some((position, marked));
    }
    first
}

fn reference(text: &str, own_call: usize) -> Option<Source> {
    let parts = pattern!(r"^\$\{(\d+)(?:(/[^}]*)| after (\w+):?)?\}$").captures(text)?;
    let call = parts[1].parse::<usize>().ok()?.checked_sub(1).filter(|call| *call < own_call)?;
    let pick = match (parts.get(2), parts.get(3)) {
        (Some(pointer), _) => Pick::Pointer(pointer.as_str().to_owned()),
        (None, word) => Pick::After(word.map_or("", |word| word.as_str()).to_owned()),
    };
    Some(Source::Reply { call, pick })
}
