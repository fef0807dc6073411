//! Chains that users write, as seeds for the search or as regression tests.

use serde::{Deserialize, Serialize};
use serde_json::Value;
use toolcanary_contract::pattern;
use toolcanary_report::Call;

use super::binding::{Binding, Source};
use super::offer::Pick;
use crate::input::Input;
use crate::values;

/// One chain, checked and ready to run.
#[derive(Clone, Debug)]
pub struct Script(pub(crate) Input);

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ScriptedCall {
    tool: String,
    #[serde(default)]
    arguments: serde_json::Map<String, Value>,
    expect: Option<Outcome>,
    contains: Option<String>,
    lacks: Option<String>,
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
}

impl Script {
    pub fn new(name: &str, calls: Vec<ScriptedCall>) -> Result<Self, ScriptError> {
        let focus = calls.len().checked_sub(1).ok_or_else(|| ScriptError::Empty(name.to_owned()))?;
        let mut input = Input { focus, ..Input::default() };
        for (call, ScriptedCall { tool, arguments, expect, contains, lacks }) in calls.into_iter().enumerate()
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
