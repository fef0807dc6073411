//! Follows markers from the argument that they were sent in to where they turn up.

use std::path::Path;

use toolcanary_contract::schema::Position;
use toolcanary_report::trail;

use super::{Run, files_in};
use crate::input::marker::markers_in;
use crate::input::{Binding, Call, Input, Probe, Source};

/// A value of an earlier call that the last call used or gave back.
pub(crate) struct Flow {
    pub call: usize,
    pub position: Position,
    pub reaches_sink: bool,
    /// Whether the last reply holds it.
    pub comes_back: bool,
}

pub(crate) fn flows(input: &Input, run: &Run) -> Vec<Flow> {
    let last = input.calls.len() - 1;
    let Some(last_call) = run.sent.get(last) else { return Vec::new() };
    // A value that we hand to the last call ourselves is that call's own argument.
    let handed_on =
        input.bindings.iter().filter(|it| it.call == last && matches!(it.source, Source::Argument { .. }));
    let handed_on: Vec<_> =
        handed_on.filter_map(|binding| binding.position.read(&last_call.arguments)).collect();
    let fresh =
        input.bindings.iter().filter(|binding| binding.source == Source::Fresh && binding.call < last);
    let flow = |binding: &Binding| {
        let value =
            binding.position.read(&run.sent[binding.call].arguments).filter(|it| !handed_on.contains(it))?;
        let marker = markers_in(value.as_str()?).next()?.to_owned();
        let reaches_sink = run.effects_of(last).iter().any(|effect| effect.kind.mentions(&marker));
        let comes_back = run.text().contains(&marker);
        Some(Flow { call: binding.call, position: binding.position.clone(), reaches_sink, comes_back })
    };
    fresh.filter_map(flow).filter(|flow| flow.reaches_sink || flow.comes_back).collect()
}

/// How the calls hang together, and the probe's path from its argument to its sink.
pub(crate) fn trail(input: &Input, run: &Run) -> Vec<String> {
    let name = |call: usize| trail::call_name(call, input.calls.get(call).map_or("", Call::name));
    let by_others = input.calls.iter().enumerate().filter(|(_, it)| !it.caller.is_own());
    let mut steps: Vec<String> =
        by_others.map(|(call, it)| format!("{} is made {}", name(call), it.caller)).collect();
    if input.calls.len() < 2 {
        return steps;
    }
    for call in 0..run.sent.len() {
        let this = name(call);
        for Binding { position, source, .. } in input.bindings.iter().filter(|binding| binding.call == call) {
            steps.push(match source {
                Source::Reply { call: from, pick } => {
                    trail::takes_from_reply(&this, position, &name(*from), pick)
                }
                Source::Argument { call: from, position: theirs } => {
                    trail::shares_argument(&this, position, &name(*from), theirs)
                }
                Source::Fresh => continue,
            });
        }
        let Some(Probe { marker, .. }) = &input.probe else { continue };
        if call == input.focus && input.position.is_some() {
            steps.push(trail::enters(&this, input.argument()));
        }
        if call >= input.focus
            && let Some(file) = file_handed_on(run, call)
        {
            steps.push(trail::hands_on_file(&this, file));
        }
        if call + 1 == run.sent.len() && run.effects_of(call).iter().any(|it| it.kind.mentions(marker)) {
            steps.push(trail::reaches_sink(&this));
        } else if call > input.focus && run.replies.get(call).is_some_and(|reply| reply.text.contains(marker))
        {
            steps.push(trail::comes_back(&this));
        }
    }
    steps
}

/// The first file that the call changes and a later one uses.
fn file_handed_on(run: &Run, call: usize) -> Option<&Path> {
    let files = |call| files_in(run.effects_of(call));
    let mut changed =
        files(call).filter(|access| access.error.is_none() && access.action.changes_something());
    let handed_on =
        changed.find(|it| (call + 1..run.sent.len()).flat_map(files).any(|later| later.real == it.real))?;
    Some(&handed_on.real)
}
