//! Follows markers from the argument that they were sent in to where they turn up.

use toolcanary_contract::schema::Position;
use toolcanary_sandbox::EffectKind;

use super::Run;
use crate::input::marker::markers_in;
use crate::input::{Binding, Call, Input, Source};

/// A value of an earlier call that the last call used or gave back.
pub(crate) struct Flow {
    pub call: usize,
    pub position: Position,
    /// False if it only came back in the reply.
    pub reaches_sink: bool,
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
        let (call, position) = (binding.call, binding.position.clone());
        (reaches_sink || run.text().contains(&marker)).then_some(Flow { call, position, reaches_sink })
    };
    fresh.filter_map(flow).collect()
}

/// How the calls hang together, and the probe's path from its argument to its sink.
pub(crate) fn trail(input: &Input, run: &Run) -> Vec<String> {
    let name = |call: usize| format!("call {} ({})", call + 1, input.calls.get(call).map_or("", Call::name));
    let mut steps = Vec::new();
    let marker = input.probe.as_ref().map(|probe| probe.marker.as_str());
    for call in (0..run.sent.len()).filter(|_| input.calls.len() > 1) {
        for binding in input.bindings.iter().filter(|binding| binding.call == call) {
            match &binding.source {
                Source::Reply { call: from, pick } => {
                    steps.push(format!(
                        "{} takes {} from the reply to {}: {pick}",
                        name(call),
                        binding.position,
                        name(*from)
                    ));
                }
                Source::Argument { call: from, position } => {
                    steps.push(format!(
                        "{} has the same {} as {position} of {}",
                        name(call),
                        binding.position,
                        name(*from)
                    ));
                }
                Source::Fresh => {}
            }
        }
        let Some(marker) = marker else { continue };
        if call == input.focus && input.position.is_some() {
            steps.push(format!("the value enters at {} of {}", input.argument(), name(call)));
        }
        let kinds = || run.effects_of(call).iter().map(|effect| &effect.kind);
        let written = kinds().find_map(|kind| match kind {
            EffectKind::File(access) if access.error.is_none() && access.action.changes_something() => {
                let mut later = (call + 1..run.sent.len()).flat_map(|later| run.effects_of(later));
                later
                    .any(|it| matches!(&it.kind, EffectKind::File(read) if read.real == access.real))
                    .then_some(&access.real)
            }
            _ => None,
        });
        if let Some(file) = written.filter(|_| call >= input.focus) {
            steps.push(format!("{} writes {}, which a later call opens", name(call), file.display()));
        }
        if call + 1 == run.sent.len() && kinds().any(|kind| kind.mentions(marker)) {
            steps.push(format!("it reaches its sink in {}", name(call)));
        } else if call > input.focus && run.replies.get(call).is_some_and(|reply| reply.text.contains(marker))
        {
            steps.push(format!("it comes back in the reply to {}", name(call)));
        }
    }
    steps
}
