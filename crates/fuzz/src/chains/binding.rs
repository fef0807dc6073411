//! Arguments that get their value only when the call is made, so that a replay works with fresh ids.

use serde::{Deserialize, Serialize};
use serde_json::Value;
use toolcanary_contract::schema::Position;
use toolcanary_report::Call;

use super::offer::Pick;
use crate::input::Input;
use crate::marker::{counted_marker, markers_in};
use crate::observation::Run;

/// The value that the call is written with stands in if the source gives none.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Binding {
    pub call: usize,
    pub position: Position,
    pub source: Source,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "from", rename_all = "kebab-case")]
pub(crate) enum Source {
    /// Its own text with a new marker in it, since a server may refuse a name that it already has.
    Fresh,
    Reply {
        call: usize,
        pick: Pick,
    },
    /// What another call, earlier or later, has at that position.
    Argument {
        call: usize,
        position: Position,
    },
}

impl Source {
    pub fn call(&self) -> Option<usize> {
        match self {
            Self::Fresh => None,
            Self::Reply { call, .. } | Self::Argument { call, .. } => Some(*call),
        }
    }
}

impl Binding {
    /// The binding after its calls have moved, unless one of them has gone.
    pub fn moved(&self, new_index: impl Fn(usize) -> Option<usize>) -> Option<Self> {
        let mut moved = Self { call: new_index(self.call)?, ..self.clone() };
        if let Source::Reply { call, .. } | Source::Argument { call, .. } = &mut moved.source {
            *call = new_index(*call)?;
        }
        Some(moved)
    }
}

/// The next call of `input`, given how the `run` has gone so far. `counter` makes markers new.
pub(crate) fn resolve(input: &Input, run: &Run, counter: &mut u64) -> Option<Call> {
    let index = run.sent.len();
    let mut call = input.calls.get(index)?.clone();
    for Binding { position, source, .. } in input.bindings.iter().filter(|binding| binding.call == index) {
        let Some(slot) = call.arguments.pointer_mut(&position.to_string()) else { continue };
        let value = match source {
            Source::Fresh => slot.as_str().and_then(|text| {
                *counter += 1;
                Some(text.replace(markers_in(text).next()?, &counted_marker(*counter)).into())
            }),
            Source::Reply { call, pick } => run
                .replies
                .get(*call)
                .zip(run.sent.get(*call))
                .and_then(|(reply, sent)| pick.find(reply, sent)),
            Source::Argument { call, position } => run
                .sent
                .get(*call)
                .or(input.calls.get(*call))
                .and_then(|other| position.read(&other.arguments)),
        };
        if let Some(value) = value.and_then(|value| like(value, slot)) {
            *slot = value;
        }
    }
    Some(call)
}

/// `value` as the type of `model`; a null model takes any.
pub(super) fn like(value: Value, model: &Value) -> Option<Value> {
    match (value, model) {
        (Value::Number(number), Value::String(_)) => Some(number.to_string().into()),
        (Value::String(text), Value::Number(_)) => text.parse().ok().map(Value::Number),
        (value, _) => Some(value),
    }
}
