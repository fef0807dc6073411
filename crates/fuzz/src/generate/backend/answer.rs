//! Mends one JSON answer, by the best evidence that a failed call has left.

use serde_json::Value;

use super::demand::Demand;
use super::{misses, repair, runtimes, validators};
use crate::input::json::{replace_text, strings};
use crate::observation::{Comparison, Miss, Relation, Run};

// Bounds on the work that one error can cause.
const MAX_DEMANDS: usize = 400;
const MAX_BODY_BYTES: usize = 64 << 10;
/// Well within what a saved finding can be read back with.
const MAX_BODY_DEPTH: usize = 24;

/// A benign call that failed.
pub(super) struct Failure<'a> {
    pub run: &'a Run,
    /// Its reply, and the errors that the server caught.
    pub error: String,
    /// A result that the tool's output schema allows.
    pub output: Option<&'a Value>,
}

/// The kinds of evidence, the best first.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
pub(super) enum Evidence {
    Validator,
    /// The runtime's error, with what the server had last looked for.
    FailedUse,
    /// A value that the error quotes, and what it was compared with.
    QuotedValue,
    /// The runtime's error alone.
    Runtime,
    OutputSchema,
    Miss,
    Comparison,
}

impl Evidence {
    pub const ALL: [Self; 7] = [
        Self::Validator,
        Self::FailedUse,
        Self::QuotedValue,
        Self::Runtime,
        Self::OutputSchema,
        Self::Miss,
        Self::Comparison,
    ];

    pub fn is_of_misses(self) -> bool {
        matches!(self, Self::FailedUse | Self::Miss)
    }

    pub fn is_a_guess(self) -> bool {
        self > Self::Runtime
    }
}

impl Failure<'_> {
    /// The answer as this evidence would have it, if that is otherwise. `target` is what the server asked for.
    pub fn mended(&self, body: &Value, misses: &[&Miss], target: &str, evidence: Evidence) -> Option<Value> {
        let error = &self.error;
        let mut new = body.clone();
        match evidence {
            Evidence::Validator => meet_all(&mut new, validators::demands(error)),
            Evidence::FailedUse if !runtimes::is_of_an_unchecked_use(error) => {}
            Evidence::FailedUse | Evidence::Miss => {
                let mut rest = misses.iter().rev();
                let met = rest.find(|miss| misses::meet(&mut new, miss, error))?;
                // A miss in a copy is noted for each part that it may be a copy of.
                for miss in rest.filter(|it| it.name == met.name && it.pointer != met.pointer) {
                    misses::meet(&mut new, miss, error);
                }
            }
            Evidence::Runtime => meet_all(&mut new, runtimes::demand(error, target)),
            Evidence::OutputSchema => add_missing(&mut new, self.output?),
            Evidence::QuotedValue | Evidence::Comparison => {
                let is_its_own = |seen: &str| {
                    strings(body).contains(&seen)
                        && (evidence == Evidence::Comparison || error.contains(seen))
                };
                let Comparison { seen, values, .. } = self.last_inequality(is_its_own)?;
                replace_text(&mut new, seen, values.first()?);
            }
        }
        (new != *body && is_within_limits(&new)).then_some(new)
    }

    /// The last comparison that came out unequal, of a value which passes the test and is no argument.
    pub fn last_inequality(&self, passes: impl Fn(&str) -> bool) -> Option<&Comparison> {
        let sent: Vec<&str> = self.run.sent.iter().flat_map(|call| strings(&call.arguments)).collect();
        self.run.comparisons.iter().rev().find(|Comparison { relation, seen, values }| {
            *relation == Relation::Equal
                && !values.is_empty()
                && !values.contains(seen)
                && !sent.contains(&seen.as_str())
                && passes(seen)
        })
    }
}

fn meet_all(body: &mut Value, demands: impl IntoIterator<Item = Demand>) {
    for demand in demands.into_iter().take(MAX_DEMANDS) {
        if is_within_limits(body) {
            repair::meet(body, &demand);
        }
    }
}

/// Gives `body` each field of `model` that it lacks, or has as another kind of value.
fn add_missing(body: &mut Value, model: &Value) {
    match (body, model) {
        (Value::Object(fields), Value::Object(wanted)) => {
            for (name, inner) in wanted {
                add_missing(fields.entry(name).or_insert(Value::Null), inner);
            }
        }
        (Value::Array(items), Value::Array(wanted)) => {
            for (item, inner) in items.iter_mut().zip(wanted) {
                add_missing(item, inner);
            }
        }
        (Value::Array(items), Value::Object(_)) if !items.is_empty() => add_missing(&mut items[0], model),
        (own, _) if std::mem::discriminant(own) != std::mem::discriminant(model) => own.clone_from(model),
        _ => {}
    }
}

pub(super) fn is_within_limits(body: &Value) -> bool {
    depth(body) <= MAX_BODY_DEPTH && body.to_string().len() <= MAX_BODY_BYTES
}

fn depth(value: &Value) -> usize {
    match value {
        Value::Array(items) => 1 + items.iter().map(depth).max().unwrap_or_default(),
        Value::Object(fields) => 1 + fields.values().map(depth).max().unwrap_or_default(),
        _ => 0,
    }
}
