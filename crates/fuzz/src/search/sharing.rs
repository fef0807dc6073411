//! Sequences that test a value which one call stores and a later one shows.

use toolcanary_text::pattern;

use super::targets::Targets;
use super::tool::ToolState;
use crate::input::{Binding, Caller, Input, Procedure, Source};
use crate::observation::flow::Flow;

/// `flow` came back in the reply to the last call of `input`, which is of the tool `reader`.
pub(super) fn test(targets: &mut Targets, reader: usize, input: &Input, flow: &Flow) {
    let (chain, last) = (input.as_base(), input.calls.len() - 1);
    let reader = &mut targets.tools[reader];
    // A client that is handed the first one's id is meant to see what lies behind it.
    let is_handed_an_id =
        chain.bindings.iter().any(|it| it.call == last && matches!(it.source, Source::Reply { .. }));
    if targets.env.is_over_http && !is_handed_an_id {
        from_other_clients(reader, &chain);
    }
    if reader.spec.contract.only_reads().is_some()
        && let Some(writer) = targets.index_of(&chain.calls[flow.call])
    {
        let writer = &mut targets.tools[writer];
        let replaces =
            pattern!(r"^(\S+ )?(update|set|write|save|put|edit|replace|overwrite|change|modify)\b");
        if replaces.is_match(&writer.spec.contract.wording) && !writer.spec.contract.offers_precondition() {
            writer.follow_up([lost_update(&chain, flow)]);
        }
    }
}

/// A tool may also show one caller what the last one sent it.
pub(super) fn test_with_itself(tool: &mut ToolState, marked: &Input) {
    if tool.spec.env.is_over_http && marked.calls.len() == 1 && !marked.bindings.is_empty() {
        let mut input = marked.as_base();
        input.focus = input.append(marked);
        from_other_clients(tool, &input);
    }
}

/// Has the last call made from a new session of each user. One who signs in may keep data between their own sessions,
/// unless the tool says that it belongs to one.
fn from_other_clients(tool: &mut ToolState, input: &Input) {
    let (env, wording) = (&tool.spec.env, &tool.spec.contract.wording);
    let is_a_stranger =
        env.credentials.is_empty() || pattern!("session|conversation|connection").is_match(wording);
    let others = env.other_users.iter().map(|name| Caller::User { name: name.clone() });
    let callers: Vec<Caller> = others.chain(is_a_stranger.then_some(Caller::Own)).collect();
    tool.follow_up(callers.into_iter().map(|caller| {
        let mut own = Input { procedure: Some(Procedure::OtherClient), ..input.clone() };
        own.calls[input.calls.len() - 1].caller = caller;
        own
    }));
}

/// The chain, which ends in a read; then its write twice more, to the same place; and the read again.
fn lost_update(chain: &Input, flow: &Flow) -> Input {
    let mut input = chain.clone();
    for original in [flow.call, flow.call, chain.calls.len() - 1] {
        let call = input.calls.len();
        input.calls.push(chain.calls[original].clone());
        let bindings = chain.bindings.iter().filter(|it| it.call == original);
        for Binding { position, source, .. } in bindings.cloned() {
            let is_key = source == Source::Fresh && !(original == flow.call && position == flow.position);
            let source =
                if is_key { Source::Argument { call: original, position: position.clone() } } else { source };
            input.bindings.push(Binding { call, position, source });
        }
    }
    let (focus, position) = (input.calls.len() - 2, Some(flow.position.clone()));
    Input { focus, position, procedure: Some(Procedure::LostUpdate), ..input }
}
