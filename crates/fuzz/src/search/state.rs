//! The state that all workers share, and how it hands out work. `intake` takes in what came of that.

use std::collections::{BTreeSet, HashSet};
use std::sync::Arc;
use std::time::Duration;

use rand::SeedableRng;
use toolcanary_protocol::Revision;
use toolcanary_report::ToolReport;
use tracing::info;

use super::admission::admit;
use super::budget::{Budget, CALLS_FOR_A_RESTART};
use super::candidates::Candidates;
use super::chain_pool::ChainPool;
use super::completion::Completion;
use super::event::{Listener, Progress};
use super::jobs::variant::WorkingPayload;
use super::late_effects::LateEffects;
use super::options::SearchOptions;
use super::rules::RuleJobs;
use super::scheduler::Scheduler;
use super::server_checks::ServerChecks;
use super::targets::Targets;
use super::timeline::Timeline;
use super::tool::ToolState;
use super::work::{Choice, Purpose, Target, WorkItem};
use crate::execute::Catalog;
use crate::input::{Input, Procedure, Rng};
use crate::observation::Watch;

/// The share of the budget for which all else waits for the first rounds. One slow tool must not take all of it.
const MAX_EXCLUSIVE_SHARE: f64 = 0.9;
/// The share of the budget after which malformed messages go ahead of the tools' probes, so that they are sent at all.
const LATEST_MALFORMED_SHARE: f64 = 0.85;
/// The share of the budget after which other users get their turn, even if some tool's first round is not over.
const LATEST_USERS_SHARE: f64 = 0.5;
/// What an input that is not sent costs its tool, so that the others get a turn.
const WITHDRAWN_COST: Duration = Duration::from_millis(1);

/// One search of one server. The workers share it behind a lock, which is not held while an input runs.
pub(crate) struct Search<'a> {
    pub targets: Targets,
    pub(super) options: &'a SearchOptions,
    pub(super) listener: Listener<'a>,
    pub(super) rng: Rng,
    pub(super) rules: RuleJobs,
    pub(super) budget: Budget,
    pub(super) scheduler: Scheduler,
    pub(super) server_checks: ServerChecks,
    pub(super) chains: ChainPool,
    pub(super) late_effects: LateEffects,
    pub candidates: Candidates,
    pub(super) coverage: HashSet<u16>,
    pub(super) timeline: Timeline,
    pub(super) warnings: BTreeSet<String>,
    pub(super) completion: Completion,
    pub(super) restarts: u64,
    /// How many of the catalog's tools it has taken in.
    adopted: usize,
    /// The rows of the late tools whose definitions cannot be used.
    pub(super) unusable: Vec<ToolReport>,
}

impl<'a> Search<'a> {
    /// `listed` is the number of tools in the catalog that the targets were made from.
    pub fn new(
        targets: Targets,
        revision: Revision,
        listed: usize,
        options: &'a SearchOptions,
        listener: Listener<'a>,
    ) -> Self {
        let mut server_checks = ServerChecks::default();
        if options.tools.is_empty() && !options.is_survey {
            server_checks.plan(revision, targets.env.is_over_http);
        }
        let mut search = Self {
            options,
            listener,
            rng: Rng::seed_from_u64(options.seed),
            budget: Budget::new(options.time, options.calls),
            scheduler: Scheduler::new(targets.tools.len()),
            server_checks,
            targets,
            rules: RuleJobs::default(),
            chains: ChainPool::new(options.builds_chains),
            late_effects: LateEffects::default(),
            candidates: Candidates::default(),
            coverage: HashSet::new(),
            timeline: Timeline::default(),
            warnings: BTreeSet::new(),
            completion: Completion::default(),
            restarts: 0,
            adopted: listed,
            unusable: Vec::new(),
        };
        for script in &options.scripts {
            search.queue_script(&script.0);
        }
        for payload in &options.known_payloads {
            search.spread(payload.clone());
        }
        let names: BTreeSet<String> = search.tools().map(|tool| tool.name().to_owned()).collect();
        for tool in &mut search.targets.tools {
            // A contract is learnt from calls that run to their end.
            (tool.reaches_first, tool.pace.needs_patience) = (options.is_survey, options.is_survey);
            tool.advice_mut().suspected.clone_from(&options.suspected);
            if let Some(saved) = options.corpus.tools.get(tool.name()) {
                tool.resume(saved.clone(), |name| names.contains(name));
            }
        }
        search
    }

    fn queue_script(&mut self, script: &Input) {
        // With `--tool`, its last call may be of a tool that is not under test.
        for (focus, call) in script.calls.iter().enumerate().rev() {
            if (script.probe.is_none() || focus == script.focus)
                && let Some(index) = self.targets.index_of(call)
            {
                self.targets.tools[index].send_again(&Input { focus, ..script.clone() }, Purpose::Script);
                return;
            }
        }
        self.warnings.insert("Chains that call none of the named tools were not run.".to_owned());
    }

    pub(super) fn tools(&self) -> impl Iterator<Item = &ToolState> {
        self.targets.tools.iter()
    }

    pub fn calls_left(&self) -> u64 {
        let is_surveyed = self.options.is_survey && self.tools().all(ToolState::is_surveyed);
        if is_surveyed { 0 } else { self.budget.calls_left() }
    }

    pub(super) fn is_due_to_stop(&self) -> bool {
        self.calls_left() == 0 || self.budget.is_paused() || self.is_done()
    }

    fn is_done(&self) -> bool {
        self.options.stops_when_done
            && self.completion.has_gone_quiet(self.budget.elapsed())
            && !self.server_checks.has_malformed_left()
            && !self.tools().any(ToolState::is_owed_first_round)
    }

    pub(super) fn progress(&self) -> Progress {
        let (now, cap) = (self.budget.elapsed(), self.options.time.unwrap_or(Duration::MAX));
        let tasks_left = self.tools().map(|tool| tool.planner.plan.first_round.len()).sum();
        let end = self.completion.estimate(now, tasks_left).filter(|_| self.options.stops_when_done);
        let end = end.map(|end| end.min(cap));
        Progress {
            share: end.map_or_else(|| self.budget.share_spent(), |end| now.div_duration_f64(end).min(1.0)),
            time_left: end.map(|end| end.saturating_sub(now)),
            calls: self.budget.calls,
            tools_reached: self.tools().filter(|tool| tool.is_reached()).count(),
            findings: self.candidates.len(),
        }
    }

    /// The next input to run. `None` when every tool waits for another worker's answer.
    pub(super) fn next_item(&mut self) -> Option<WorkItem> {
        if self.calls_left() == 0 {
            return None;
        }
        if let Some(input) = self.next_for_server() {
            return Some(self.server_item(input));
        }
        let index = self.next_tool()?;
        let mut item = self.tool_item(index);
        let calls_left = self.calls_left();
        if let Some(Procedure::Repeat { max }) = item.input.procedure {
            // What it does not use comes back, but meanwhile the other workers must not run dry.
            let max = u64::from(max).min(calls_left / 2) as u32;
            Arc::make_mut(&mut item.input).procedure = Some(Procedure::Repeat { max });
        }
        if item.input.cost() > calls_left {
            // The last few calls of a budget are spent one at a time.
            let tool = &mut self.targets.tools[index];
            match item.purpose {
                Purpose::Script => tool.send_again(&item.input, item.purpose),
                Purpose::Planned(_) if !item.parts.is_empty() => tool.planner.unpack(&item.parts, false),
                Purpose::Planned(task) if task.is_a_probe() => tool.planner.unsend(task),
                _ => tool.withdraw(),
            }
            let call = tool.benign().unwrap_or(&item.input).call().clone();
            item.input = Arc::new(Input::of(call.action, call.arguments));
            item.purpose = Purpose::FollowUp;
            item.parts.clear();
        }
        self.budget.spend(item.input.cost());
        Some(item)
    }

    /// These are no calls, and so are outside a budget of calls.
    fn next_for_server(&mut self) -> Option<Input> {
        if let Some(input) = self.server_checks.next_inspection() {
            return Some(input);
        }
        if !self.server_checks.has_malformed_left() {
            return None;
        }
        // They do cost time, which a first round may need.
        let is_late = self.budget.share_spent() >= LATEST_MALFORMED_SHARE
            && (self.budget.counts_calls() || !self.tools().any(ToolState::awaits_first_round));
        let is_their_turn = self.options.stops_when_done && self.completion.first_round_ended.is_some();
        if is_late || is_their_turn || self.tools().all(ToolState::has_only_mutation_left) {
            self.server_checks.next_malformed(self.calls_left() >= CALLS_FOR_A_RESTART)
        } else {
            None
        }
    }

    /// Until the first rounds are done, only the tools with early work have a turn. Those that have answered go first.
    fn next_tool(&mut self) -> Option<usize> {
        let SearchOptions { is_survey, stops_when_done, .. } = *self.options;
        for tool in self.targets.tools.iter_mut().filter(|tool| tool.tally.succeeded > 0) {
            tool.planner.plan.hasten_first_round();
        }
        let is_awaited = self.tools().any(ToolState::awaits_first_round);
        if stops_when_done && !is_awaited {
            for tool in &mut self.targets.tools {
                tool.planner.plan.hasten_first_round();
            }
        }
        if self.completion.first_round_ended.is_none() && !self.tools().any(ToolState::is_owed_first_round) {
            self.completion.first_round_ended = Some(self.budget.elapsed());
        }
        if self.completion.first_round_ended.is_some() || self.budget.share_spent() >= LATEST_USERS_SHARE {
            self.rules.users.plan(&mut self.targets, &mut self.rng);
        }
        let is_held = !is_survey && is_awaited && self.budget.share_spent() < MAX_EXCLUSIVE_SHARE;
        let is_strictly_held = stops_when_done && self.completion.first_round_ended.is_none();
        let mut ready = Vec::new();
        for (index, tool) in self.tools().enumerate() {
            let must_wait = tool.is_waiting()
                || is_survey && tool.is_surveyed()
                || is_held && !tool.has_early_work()
                || is_strictly_held && !tool.has_first_round_work();
            if !must_wait {
                ready.push((index, tool.next_weight()));
            }
        }
        self.scheduler.next(&ready)
    }

    fn tool_item(&mut self, index: usize) -> WorkItem {
        let tool = &mut self.targets.tools[index];
        let choice = tool.next(&mut self.rng, &self.chains.chains);
        let watch = tool.watch(&choice, self.options.call_timeout);
        WorkItem::new(Target::Tool(index), choice, watch)
    }

    pub(super) fn server_item(&self, input: Input) -> WorkItem {
        let choice = Choice::new(input, Purpose::FollowUp, 1.0);
        WorkItem::new(Target::Server, choice, Watch::plain(self.options.call_timeout))
    }

    /// An input that was waiting when the budget ran out, and that a late effect asked for.
    pub(super) fn next_late_item(&mut self) -> Option<WorkItem> {
        let index = self.targets.tools.iter_mut().position(ToolState::put_late_follow_ups_first)?;
        Some(self.tool_item(index))
    }

    /// An input to be run out of turn. A claim is only judged again, which needs no budget.
    pub(super) fn item_now(&mut self, input: Input) -> Option<WorkItem> {
        let target = self.targets.target_of(&input)?;
        let mut purpose = Purpose::FollowUp;
        if input.claim.is_none() {
            if input.cost() > self.calls_left() {
                return None;
            }
            self.budget.spend(input.cost());
            if input.origin.is_some() {
                purpose = Purpose::Proposed;
            }
        }
        Some(WorkItem::new(
            target,
            Choice::new(input, purpose, f64::MAX),
            Watch::plain(self.options.call_timeout),
        ))
    }

    /// What the probe of that item has asked for, to be run out of turn.
    pub(super) fn item_following(&mut self, item: &WorkItem) -> Option<WorkItem> {
        let input = self.targets.tool_mut(item.target)?.take_follow_up(&item.input.probe.as_ref()?.marker)?;
        self.item_now(input)
    }

    /// Takes back an item that is not worth sending. Its calls stay spent, so that a budget of calls runs out.
    pub(super) fn withdraw(&mut self, item: &WorkItem) {
        if let Some(tool) = self.targets.tool_mut(item.target) {
            tool.withdraw();
            if !item.parts.is_empty() {
                tool.planner.unpack(&item.parts, false);
            }
        }
        self.finish_item(item, self.budget.cost(1, WITHDRAWN_COST));
    }

    /// Offers a payload that worked to every tool.
    pub(super) fn spread(&mut self, payload: WorkingPayload) {
        let payload = Arc::new(payload);
        for tool in &mut self.targets.tools {
            tool.variants.offer(&tool.spec, &payload);
        }
    }

    /// Whether the server has listed tools since the last [`Self::adopt_tools`].
    pub(super) fn has_tools_to_adopt(&self, catalog: &Catalog) -> bool {
        catalog.tools.len() > self.adopted
    }

    pub(super) fn adopt_tools(&mut self, catalog: &Catalog) {
        let late = &catalog.tools[self.adopted..];
        self.adopted = catalog.tools.len();
        self.completion.first_round_ended = None;
        // Only a user's contract can be in error, and those name only tools that were there at the start.
        let mut admitted = admit(late, self.options, &self.targets.env).unwrap_or_default();
        for tool in &mut admitted.tools {
            info!(tool = tool.name(), "the server has listed a new tool");
            self.scheduler.add_tool();
            for (index, chain) in self.chains.chains.iter().enumerate() {
                tool.planner.plan_extensions(&tool.spec, chain, index, false);
            }
        }
        self.targets.add(admitted.tools);
        self.warnings.extend(admitted.warnings);
        self.unusable.extend(admitted.unusable);
    }
}
