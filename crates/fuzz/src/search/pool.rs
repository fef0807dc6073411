//! The chains that have worked, and which tools are tried after each.

use std::collections::{BTreeSet, HashSet};

use toolcanary_contract::{Basis, Capability};

use super::novelty::Novelty;
use super::plan::Step;
use super::subject::Purpose;
use super::{Job, Search};
use crate::chains::{Chain, Flow, Source, flows};
use crate::input::Input;
use crate::observation::Run;

/// A chain of this many calls is extended no further.
const LONGEST: usize = 5;
const MOST_CHAINS: usize = 600;
/// Chains times tools, which is how many extensions may have to be planned.
const MOST_PAIRS: usize = 40_000;

#[derive(Default)]
pub(super) struct Pool {
    pub chains: Vec<Chain>,
    /// The tools of each chain, its last tool, and how many of its values are marked.
    known: HashSet<(BTreeSet<String>, String, usize)>,
    /// Pairs of tools of which the second has succeeded after the first. They count as coverage.
    pub transitions: HashSet<(String, String)>,
    /// Source tool, its argument, the tool that the value reached, and whether at a sink.
    flows: HashSet<(String, String, String, bool)>,
    /// Chains that showed nothing new, which may fill only half of the pool.
    dull: usize,
}

impl Search<'_> {
    /// Takes in a benign run: the flows that it shows, and the chain itself if it is worth extending.
    pub(super) fn learn_chain(&mut self, job: &Job, run: &Run, novelty: Novelty) {
        let (input, subject) = (&job.input, &mut self.subjects[job.subject]);
        if subject.is_settled() {
            for (index, is_lively) in std::mem::take(&mut subject.marks.waiting) {
                subject.plan_extensions(&self.pool.chains[index], index, is_lively);
            }
        }
        // A tool that has only now been reached joins the pool with its seed.
        let is_settled = subject.is_settled();
        // A user's chain is taken on trust, and a model's has to work.
        let is_written = input.probe.is_none()
            && (job.purpose == Purpose::Script || job.purpose == Purpose::Proposed && run.succeeded());
        if is_written {
            subject.advice.fruitful.extend(input.origin);
            self.probe_script(input, job.purpose);
        }
        let is_seed = is_written || job.purpose == Purpose::Planned(Step::Seed);
        if !is_seed && !matches!(job.purpose, Purpose::Planned(Step::Extend { .. })) {
            return;
        }
        let mut is_lively = is_seed || novelty.code || novelty.effect;
        for flow in flows(input, run) {
            is_lively |= self.follow(job, &flow);
        }
        if !self.options.builds_chains
            || !run.succeeded()
            || input.calls.len() > LONGEST
            || !(is_settled || is_written)
        {
            return;
        }
        if is_seed {
            self.test_sharing_with_itself(job);
        }
        let last = input.calls.len() - 1;
        let is_wired =
            input.bindings.iter().any(|binding| binding.call == last && binding.source != Source::Fresh);
        let is_new_transition = match input.calls.as_slice() {
            [.., before, after] => self.pool.transitions.insert((before.tool.clone(), after.tool.clone())),
            _ => false,
        };
        is_lively |= is_wired && (is_new_transition || novelty.reply);
        let chain = Chain::new(input, run);
        // A call that only reads, and gives nothing, can be no use to a later one.
        let is_idle = self.subjects[job.subject].contract.only_reads().is_some()
            && !(chain.last_reply_offers_something() && (is_lively || last == 0));
        let room = MOST_CHAINS.min(MOST_PAIRS / self.subjects.len());
        let has_room = self.pool.chains.len() < room
            && (is_lively || self.pool.dull < room / 2 && (is_wired || last < 3));
        let marked = input.bindings.iter().filter(|binding| binding.source == Source::Fresh).count();
        let key =
            (chain.tools().into_iter().map(str::to_owned).collect(), input.calls[last].tool.clone(), marked);
        if !is_idle && has_room && self.pool.known.insert(key) {
            self.pool.dull += usize::from(!is_lively);
            let index = self.pool.chains.len();
            let tools = self.subjects.len() - 1;
            self.subjects[..tools]
                .iter_mut()
                .for_each(|subject| subject.plan_extensions(&chain, index, is_lively));
            self.pool.chains.push(chain);
        }
    }

    /// Has the source of a new flow probed, with the whole chain after it. Returns whether it was new.
    fn follow(&mut self, job: &Job, flow: &Flow) -> bool {
        let (source, sink) = (&job.input.calls[flow.call].tool, &self.subjects[job.subject]);
        let key = (source.clone(), flow.position.to_string(), sink.tool.name.clone(), flow.reaches_sink);
        if sink.contract.basis_of(Capability::RunsAnything) >= Some(Basis::Observation)
            || !self.pool.flows.insert(key)
        {
            return false;
        }
        if !flow.reaches_sink {
            self.test_sharing(job, flow, sink.contract.only_reads().is_some());
        }
        if let Some(subject) = self.subject_named(source) {
            // What it was sent has been kept, unless the chain itself handed that on.
            if job.input.bindings.iter().all(|binding| binding.source.call() != Some(flow.call)) {
                self.subjects[subject].replies.note_work();
            }
            self.subjects[subject].add_flow(Input { focus: flow.call, ..job.input.as_base() }, flow);
        }
        true
    }

    /// Has each call of a written chain probed in its place. A model's never stands in for a tool's own first call.
    fn probe_script(&mut self, script: &Input, purpose: Purpose) {
        for (focus, call) in script.calls.iter().enumerate() {
            if let Some(subject) = self.subject_named(&call.tool)
                && (purpose == Purpose::Script || !self.subjects[subject].bases.is_empty())
            {
                self.subjects[subject].add_scripted(Input { focus, ..script.as_base() });
            }
        }
    }
}
