//! The chains that have worked, which every other tool is tried after.

use std::collections::{BTreeSet, HashSet};

use toolcanary_contract::{Basis, Capability};

use super::novelty::Novelty;
use super::plan::Task;
use super::sharing;
use super::targets::Targets;
use super::work::{Purpose, WorkItem};
use crate::generate::chains::Chain;
use crate::input::{Input, Source};
use crate::observation::Run;
use crate::observation::flow::{Flow, flows};

/// A longer chain is extended no further. Each extension runs all of it again.
const MAX_LENGTH: usize = 5;
/// A chain that showed nothing new, and takes nothing from its earlier calls, is kept up to this length.
const MAX_DULL_LENGTH: usize = 3;
/// Bounds on memory. Chains times tools is how many extensions may have to be planned.
const MAX_CHAINS: usize = 600;
const MAX_PAIRS: usize = 40_000;

/// The pool of chains, and what has been seen along them.
#[derive(Default)]
pub(super) struct ChainPool {
    is_on: bool,
    pub chains: Vec<Chain>,
    /// The tools of each chain, its last tool, and how many of its values are marked.
    known: HashSet<(BTreeSet<String>, String, usize)>,
    /// Pairs of tools of which the second has succeeded after the first. They count as coverage.
    pub transitions: BTreeSet<(String, String)>,
    /// Source tool, its argument, the tool that the value reached, and whether at a sink.
    flows: HashSet<(String, String, String, bool)>,
    /// Chains that showed nothing new, which may fill only half of the pool.
    dull: usize,
}

impl ChainPool {
    /// A pool that is not on stays empty, though the flows in the user's chains are still followed.
    pub fn new(is_on: bool) -> Self {
        Self { is_on, ..Self::default() }
    }

    /// The tools that this one has succeeded right after.
    pub fn tools_before(&self, tool: &str) -> Vec<String> {
        self.transitions.iter().filter(|(_, second)| second == tool).map(|(first, _)| first.clone()).collect()
    }

    /// Takes in a run of the tool with that index: the flows that it shows, and its chain if that is worth extending.
    pub fn learn(
        &mut self,
        targets: &mut Targets,
        index: usize,
        item: &WorkItem,
        run: &Run,
        novelty: Novelty,
    ) {
        let (input, tool) = (&item.input, &mut targets.tools[index]);
        // A tool that has only now been reached joins the pool with its marked call.
        let is_ready = tool.planner.catch_up_on_chains(&tool.spec, &self.chains);
        // A user's chain is taken on trust, and a model's has to work.
        let is_written = input.probe.is_none()
            && (item.purpose == Purpose::Script || item.purpose == Purpose::Proposed && run.succeeded());
        if is_written {
            tool.advice_mut().fruitful.extend(input.origin);
            probe_each_call(targets, input, item.purpose);
        }
        let is_start = is_written || item.purpose == Purpose::Planned(Task::ChainStart);
        if !is_start && !matches!(item.purpose, Purpose::Planned(Task::Extend { .. })) {
            return;
        }
        let mut is_novel = is_start || novelty.code || novelty.effect;
        for flow in flows(input, run) {
            is_novel |= self.follow_flow(targets, index, input, &flow);
        }
        if self.is_on && run.succeeded() && input.calls.len() <= MAX_LENGTH && (is_ready || is_written) {
            if is_start {
                sharing::test_with_itself(&mut targets.tools[index], input);
            }
            self.add(targets, index, input, run, is_novel, novelty.reply);
        }
    }

    fn add(
        &mut self,
        targets: &mut Targets,
        tool: usize,
        input: &Input,
        run: &Run,
        is_novel: bool,
        is_new_reply: bool,
    ) {
        let last = input.calls.len() - 1;
        let is_wired = input.bindings.iter().any(|it| it.call == last && it.source != Source::Fresh);
        let name = |call: usize| input.calls[call].name().to_owned();
        let is_new_transition = last > 0 && self.transitions.insert((name(last - 1), name(last)));
        let is_novel = is_novel || is_wired && (is_new_transition || is_new_reply);
        let chain = Chain::new(input, run);
        // A call that only reads, and gives nothing, can be no use to a later one.
        let is_useless = targets.tools[tool].spec.contract.only_reads().is_some()
            && !(chain.last_reply_offers_something() && (is_novel || last == 0));
        let room = MAX_CHAINS.min(MAX_PAIRS / (targets.tools.len() + 1));
        let has_room = self.chains.len() < room
            && (is_novel || self.dull < room / 2 && (is_wired || input.calls.len() <= MAX_DULL_LENGTH));
        let marked = input.bindings.iter().filter(|binding| binding.source == Source::Fresh).count();
        let tools = chain.tools().into_iter().map(str::to_owned).collect();
        if !is_useless && has_room && self.known.insert((tools, name(last), marked)) {
            self.dull += usize::from(!is_novel);
            for tool in &mut targets.tools {
                tool.planner.plan_extensions(&tool.spec, &chain, self.chains.len(), is_novel);
            }
            self.chains.push(chain);
        }
    }

    /// Has the source of a new flow probed, with the whole chain after it. Returns whether the flow was new.
    fn follow_flow(&mut self, targets: &mut Targets, sink: usize, input: &Input, flow: &Flow) -> bool {
        let (source, reached) = (&input.calls[flow.call], &targets.tools[sink]);
        let (from, to) = (source.name().to_owned(), reached.name().to_owned());
        let key = (from, flow.position.to_string(), to, flow.reaches_sink);
        let runs_anything =
            reached.spec.contract.basis_of(Capability::RunsAnything) >= Some(Basis::Observation);
        if runs_anything || !self.flows.insert(key) {
            return false;
        }
        if !flow.reaches_sink {
            sharing::test(targets, sink, input, flow);
        }
        if let Some(index) = targets.index_of(source) {
            let tool = &mut targets.tools[index];
            // What it was sent has been kept, unless the chain itself handed that on.
            if input.bindings.iter().all(|binding| binding.source.call() != Some(flow.call)) {
                tool.replies.is_working = true;
            }
            tool.planner.add_flow(&tool.spec, Input { focus: flow.call, ..input.as_base() }, flow);
        }
        true
    }
}

/// Has each call of a written chain probed in its place. A model's never stands in for a tool's own first call.
fn probe_each_call(targets: &mut Targets, script: &Input, purpose: Purpose) {
    for (focus, call) in script.calls.iter().enumerate() {
        let Some(index) = targets.index_of(call) else { continue };
        let tool = &mut targets.tools[index];
        if purpose == Purpose::Script || tool.has_base() {
            tool.planner.add_scripted(&tool.spec, Input { focus, ..script.as_base() });
        }
    }
}
