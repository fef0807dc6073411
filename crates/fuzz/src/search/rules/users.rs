//! Has each further user try to read and change what the first has stored or is shown.

use std::collections::BTreeSet;

use super::Lesson;
use crate::checks::OTHER_USER;
use crate::generate::chains::{Chain, extend};
use crate::input::marker::new_marker;
use crate::input::{Binding, Caller, Input, Rng, Source};
use crate::observation::flow::flows;
use crate::search::targets::Targets;
use crate::search::tool::ToolState;

/// Bounds on the length of a sequence, and on their number.
const MAX_LISTS: usize = 8;
const MAX_READS: usize = 64;

#[derive(Default)]
pub(in crate::search) struct UserJob {
    /// The first user's chains that end in a read, each with whether that showed a marker. They wait until the
    /// lists are known.
    waiting: Vec<(Chain, bool)>,
    known: BTreeSet<(Vec<String>, bool)>,
}

impl UserJob {
    pub(super) fn learn(&mut self, targets: &Targets, Lesson { input, run, .. }: Lesson) {
        let is_a_chain = input.calls.len() > 1
            && input.ends_with_focus()
            && input.probe.is_none()
            && input.procedure.is_none();
        if targets.env.other_users.is_empty()
            || !is_a_chain
            || !run.succeeded()
            || self.known.len() >= MAX_READS
        {
            return;
        }
        let shows_a_marker = flows(input, run).iter().any(|flow| flow.comes_back);
        let is_from_a_list = input.calls.len() == 2
            && handles(input, input.focus).any(|it| matches!(it.source, Source::Reply { .. }));
        let tools = input.calls.iter().map(|call| call.name().to_owned()).collect();
        if (shows_a_marker || is_from_a_list) && self.known.insert((tools, shows_a_marker)) {
            self.waiting.push((Chain::new(input, run), shows_a_marker));
        }
    }

    /// Gives each tool its sequences. It is called once the tools have had their first rounds.
    pub fn plan(&mut self, targets: &mut Targets, rng: &mut Rng) {
        let users = targets.env.other_users.clone();
        for (chain, shows_a_marker) in std::mem::take(&mut self.waiting) {
            let lists: Vec<Input> = targets.tools.iter().filter_map(as_list).take(MAX_LISTS).collect();
            let read = chain.input.focus;
            for caller in users.iter().map(|name| Caller::User { name: name.clone() }) {
                let mut reading = chain.input.clone();
                add_lists(&mut reading, &lists, &caller);
                reading.focus = reading.repeat(read, caller.clone());
                let mut inputs = vec![reading];
                for tool in
                    targets.tools.iter().filter(|it| shows_a_marker && !it.spec.contract.claims.read_only)
                {
                    inputs.extend(changing(&chain, tool, &lists, &caller));
                }
                for mut input in inputs {
                    let position = handles(&input, input.focus).next().map(|it| it.position.clone());
                    if let (Some(index), Some(_)) = (targets.index_of(input.call()), &position) {
                        (input.position, input.probe) =
                            (position, Some(OTHER_USER.probe_without_payload(new_marker(rng))));
                        targets.tools[index].follow_up([input]);
                    }
                }
            }
        }
    }
}

/// The arguments by which that call names what an earlier one made or showed.
fn handles(input: &Input, call: usize) -> impl Iterator<Item = &Binding> {
    input.bindings.iter().filter(move |it| it.call == call && it.source != Source::Fresh)
}

/// The call of a tool that needs no argument and changes nothing, which shows a user what is theirs to see.
fn as_list(tool: &ToolState) -> Option<Input> {
    let takes_nothing = tool.spec.schema.arguments().iter().all(|argument| !argument.required);
    let success = tool.success().filter(|it| takes_nothing && it.calls.len() == 1)?;
    (tool.spec.contract.only_reads().is_some() || !tool.planner.acts_locally()).then(|| success.clone())
}

fn add_lists(input: &mut Input, lists: &[Input], caller: &Caller) {
    for list in lists {
        let call = input.append(list);
        input.calls[call].caller = caller.clone();
    }
}

/// The chain, its read again, the other user's lists and call of `tool`, and the read once more.
fn changing(chain: &Chain, tool: &ToolState, lists: &[Input], caller: &Caller) -> Option<Input> {
    let read = chain.input.focus;
    let own =
        tool.planner.marked_base().or(tool.benign()).filter(|_| chain.input.call().name() != tool.name())?;
    // Its own lead-in would make a record of its own.
    let own = own.without(0..own.calls.len(), false).unwrap_or_else(|| own.clone());
    let mut before = chain.clone();
    before.input.repeat(read, Caller::Own);
    add_lists(&mut before.input, lists, caller);
    let (mut input, _) = extend(&before, &tool.spec, &own, 0)?;
    input.calls[input.focus].caller = caller.clone();
    input.repeat(read, Caller::Own);
    Some(input)
}
