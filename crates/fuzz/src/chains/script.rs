//! Chains that users write, as seeds for the search or as regression tests.

use rand::SeedableRng;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use toolcanary_report::Call;
use toolcanary_text::pattern;

use super::binding::{Binding, Source};
use super::offer::Pick;
use crate::input::{Family, Input, Probe, replace_text};
use crate::marker::{fingerprint, new_marker};
use crate::probes::{families_of, marker_program, writable_checks};
use crate::values::{self, Rng};

pub(crate) const MARKER_PLACE: &str = "${marker}";

/// One chain, checked and ready to run.
#[derive(Clone, Debug)]
pub struct Script(pub(crate) Input);

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ScriptedCall {
    tool: String,
    #[serde(default)]
    arguments: serde_json::Map<String, Value>,
    expect: Option<Outcome>,
    contains: Option<String>,
    lacks: Option<String>,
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

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Outcome {
    Success,
    Error,
}

/// What the user says that one call's reply must be like.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Expectation {
    pub chain: String,
    pub call: usize,
    pub outcome: Option<Outcome>,
    pub contains: Option<String>,
    pub lacks: Option<String>,
}

#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum ScriptError {
    #[error("the chain {0:?} has no calls")]
    Empty(String),
    #[error(
        "in call {call} of the chain {chain:?}, {text:?} must be ${{N/json/pointer}} or ${{N after WORD}}, where N is an earlier call"
    )]
    Reference { chain: String, call: usize, text: String },
    #[error(
        "in call {call} of the chain {chain:?}, {MARKER_PLACE} in an argument and `probe` go together, and `probe` is one of: {}",
        writable_checks().collect::<Vec<_>>().join(", ")
    )]
    Probe { chain: String, call: usize },
}

impl Script {
    pub fn new(name: &str, calls: Vec<ScriptedCall>) -> Result<Self, ScriptError> {
        Self::marked(name, calls, &mut Rng::seed_from_u64(fingerprint(&name).into()))
    }

    pub(crate) fn marked(name: &str, calls: Vec<ScriptedCall>, rng: &mut Rng) -> Result<Self, ScriptError> {
        let marker = new_marker(rng);
        let focus = calls.len().checked_sub(1).ok_or_else(|| ScriptError::Empty(name.to_owned()))?;
        let mut input = Input { focus, ..Input::default() };
        for (call, ScriptedCall { tool, arguments, expect, contains, lacks, probe }) in
            calls.into_iter().enumerate()
        {
            let mut arguments = Value::Object(arguments);
            let references: Vec<_> = (values::leaves(&arguments).into_iter())
                .filter_map(|(position, _, value)| {
                    Some((
                        position,
                        value.as_str().filter(|it| pattern!(r"^\$\{\d").is_match(it))?.to_owned(),
                    ))
                })
                .collect();
            for (position, text) in references {
                let source = reference(&text, call).ok_or(ScriptError::Reference {
                    chain: name.to_owned(),
                    call: call + 1,
                    text,
                })?;
                // A null takes the value in whatever type the reply has it.
                arguments.pointer_mut(&position.to_string()).map(Value::take);
                input.bindings.push(Binding { call, position, source });
            }
            let misplaced = || ScriptError::Probe { chain: name.to_owned(), call: call + 1 };
            match (mark(&mut arguments, &marker), probe) {
                (Some((position, text)), Some(check)) if writable_checks().any(|id| id == check) => {
                    // A later call may need the same name again, but the first is where it enters.
                    if input.probe.is_none() {
                        let family = *families_of(&check).first().ok_or_else(misplaced)?;
                        let plain = if family == Family::Path { &marker } else { "sample" }.to_owned();
                        input.probe = Some(Probe {
                            family,
                            marker: marker.clone(),
                            text,
                            plain,
                            contrasts: Vec::new(),
                        });
                        (input.focus, input.position) = (call, Some(position));
                        input.add_decoys([marker_program(&marker)]);
                    }
                }
                (None, None) => {}
                _ => return Err(misplaced()),
            }
            if expect.is_some() || contains.is_some() || lacks.is_some() {
                input.expectations.push(Expectation {
                    chain: name.to_owned(),
                    call,
                    outcome: expect,
                    contains,
                    lacks,
                });
            }
            input.calls.push(Call { tool, arguments });
        }
        Ok(Self(input))
    }
}

/// Puts the marker in its places, and returns the first of them with its text.
fn mark(arguments: &mut Value, marker: &str) -> Option<(toolcanary_contract::schema::Position, String)> {
    let texts = values::leaves(arguments)
        .into_iter()
        .filter_map(|(position, _, value)| Some((position, value.as_str()?.to_owned())));
    let places: Vec<_> = texts.filter(|(_, text)| text.contains(MARKER_PLACE)).collect();
    places.iter().for_each(|(_, text)| replace_text(arguments, text, &text.replace(MARKER_PLACE, marker)));
    places.into_iter().next_back().map(|(position, text)| (position, text.replace(MARKER_PLACE, marker)))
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

impl Expectation {
    /// How the reply falls short, if it does.
    pub fn unmet_by(&self, text: &str, succeeded: bool) -> Option<String> {
        let outcome = match self.outcome {
            Some(Outcome::Success) if !succeeded => Some("should succeed, and failed".to_owned()),
            Some(Outcome::Error) if succeeded => Some("should be refused, and succeeded".to_owned()),
            _ => None,
        };
        let missing = self.contains.as_ref().filter(|wanted| !text.contains(*wanted));
        let unwanted = self.lacks.as_ref().filter(|unwanted| text.contains(*unwanted));
        let missing = missing.map(|wanted| format!("should say {wanted:?}, and does not"));
        outcome.or(missing).or(unwanted.map(|unwanted| format!("should not say {unwanted:?}, and does")))
    }
}
