//! Sequences that test a value which one call stores and a later one shows.

use toolcanary_text::pattern;

use super::subject::Purpose;
use super::{Job, Search};
use crate::chains::{Binding, Flow, Source};
use crate::input::{Input, Procedure};

impl Search<'_> {
    /// `flow` came back in the reply to the job's last call.
    pub(super) fn test_sharing(&mut self, job: &Job, flow: &Flow, reader_only_reads: bool) {
        let (chain, last) = (job.input.as_base(), job.input.calls.len() - 1);
        // A client that is handed the first one's id is meant to see what lies behind it.
        let is_handed_an_id =
            chain.bindings.iter().any(|it| it.call == last && matches!(it.source, Source::Reply { .. }));
        if self.around.is_over_http && !is_handed_an_id {
            let input = Input { procedure: Some(Procedure::OtherClient), ..chain.clone() };
            self.subjects[job.subject].follow_ups.push_back((input, Purpose::FollowUp));
        }
        let Some(writer) =
            self.subject_named(&chain.calls[flow.call].tool).map(|index| &mut self.subjects[index])
        else {
            return;
        };
        let replaces =
            pattern!(r"^(\S+ )?(update|set|write|save|put|edit|replace|overwrite|change|modify)\b")
                .is_match(&writer.contract.wording);
        if reader_only_reads && replaces && !writer.contract.offers_precondition() {
            writer.follow_ups.push_back((overtaking(&chain, flow), Purpose::FollowUp));
        }
    }

    /// A tool may also show one caller what the last one sent it.
    pub(super) fn test_sharing_with_itself(&mut self, job: &Job) {
        if self.around.is_over_http && job.input.calls.len() == 1 && !job.input.bindings.is_empty() {
            let mut input = Input { procedure: Some(Procedure::OtherClient), ..job.input.as_base() };
            input.focus = input.append(&job.input);
            self.subjects[job.subject].follow_ups.push_back((input, Purpose::FollowUp));
        }
    }
}

/// The chain, which ends in a read; then its write twice more, to the same place; and the read again.
fn overtaking(chain: &Input, flow: &Flow) -> Input {
    let mut input = chain.clone();
    for original in [flow.call, flow.call, chain.calls.len() - 1] {
        let call = input.calls.len();
        input.calls.push(chain.calls[original].clone());
        for Binding { position, source, .. } in
            chain.bindings.iter().filter(|it| it.call == original).cloned()
        {
            let is_key = source == Source::Fresh && !(original == flow.call && position == flow.position);
            let source =
                if is_key { Source::Argument { call: original, position: position.clone() } } else { source };
            input.bindings.push(Binding { call, position, source });
        }
    }
    Input {
        focus: input.calls.len() - 2,
        position: Some(flow.position.clone()),
        procedure: Some(Procedure::Overtake),
        ..input
    }
}
