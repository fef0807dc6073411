//! Gives bound arguments their values when their call is made.

use crate::generate::chains::offer;
use crate::input::json::converted_like;
use crate::input::marker::{counted_marker, markers_in};
use crate::input::{Binding, Call, Input, Source};
use crate::observation::Run;

/// Resolves bindings for one server, and never gives it the same fresh marker twice.
#[derive(Default)]
pub(super) struct Resolver {
    fresh_markers: u64,
}

impl Resolver {
    /// The call of `input` that has this index, given how the `run` has gone so far.
    pub fn resolve(&mut self, input: &Input, index: usize, run: &Run) -> Option<Call> {
        let mut call = input.calls.get(index)?.clone();
        let sent = &run.sent[..index.min(run.sent.len())];
        for Binding { position, source, .. } in input.bindings.iter().filter(|it| it.call == index) {
            let Some(slot) = call.arguments.pointer_mut(&position.to_string()) else { continue };
            let value = match source {
                Source::Fresh => slot.as_str().and_then(|text| {
                    self.fresh_markers += 1;
                    Some(text.replace(markers_in(text).next()?, &counted_marker(self.fresh_markers)).into())
                }),
                Source::Reply { call, pick } => {
                    let exchange = run.replies.get(*call).zip(sent.get(*call));
                    exchange.and_then(|(reply, sent)| offer::find(pick, reply, sent))
                }
                Source::Argument { call, position } => {
                    let other = sent.get(*call).or(input.calls.get(*call));
                    other.and_then(|other| position.read(&other.arguments))
                }
            };
            if let Some(value) = value.and_then(|value| converted_like(value, slot)) {
                *slot = value;
            }
        }
        Some(call)
    }
}
