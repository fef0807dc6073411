//! The state that all workers share. It hands out work, and takes in what came of it.

use std::collections::{BTreeSet, HashSet};
use std::sync::Arc;
use std::time::Duration;

use rand::SeedableRng;
use toolcanary_contract::TestedTool;
use toolcanary_protocol::Revision;
use toolcanary_report::{CoveragePoint, Severity, Stats, ToolReport};
use toolcanary_sandbox::Effect;
use tracing::info;

use super::admission::admit;
use super::budget::{Budget, CALLS_FOR_A_RESTART};
use super::candidates::{Candidate, Candidates, Witness};
use super::chain_pool::ChainPool;
use super::corpus::Corpus;
use super::event::{Event, Listener, Progress};
use super::jobs::follow_up::with_decoy_where_missed;
use super::jobs::variant::WorkingPayload;
use super::late_effects::LateEffects;
use super::options::SearchOptions;
use super::replies;
use super::scheduler::Scheduler;
use super::server_checks::ServerChecks;
use super::targets::Targets;
use super::timeline::Timeline;
use super::tool::ToolState;
use super::work::{Choice, Purpose, Target, WorkItem};
use crate::checks::{CRASH, Check, Scope, Verdict};
use crate::execute::{Catalog, History};
use crate::input::{Input, Procedure, Rng};
use crate::observation::{Fault, Observation};

/// The share of the budget for which all else waits for the first rounds. One slow tool must not take all of it.
const MAX_EXCLUSIVE_SHARE: f64 = 0.9;
/// The share of the budget after which malformed messages go ahead of the tools' probes, so that they are sent at all.
const LATEST_MALFORMED_SHARE: f64 = 0.85;
/// What an input that is not sent costs its tool, so that the others get a turn.
const WITHDRAWN_COST: Duration = Duration::from_millis(1);

/// One search of one server. The workers share it behind a lock, which is not held while an input runs.
pub(crate) struct Search<'a> {
    pub targets: Targets,
    pub(super) options: &'a SearchOptions,
    pub(super) listener: Listener<'a>,
    rng: Rng,
    pub(super) budget: Budget,
    scheduler: Scheduler,
    server_checks: ServerChecks,
    chains: ChainPool,
    pub(super) late_effects: LateEffects,
    pub candidates: Candidates,
    coverage: HashSet<u16>,
    timeline: Timeline,
    warnings: BTreeSet<String>,
    /// How many of the catalog's tools it has taken in.
    adopted: usize,
    /// The rows of the late tools whose definitions cannot be used.
    unusable: Vec<ToolReport>,
}

/// What a search leaves for triage and for the report.
pub(crate) struct Searched {
    pub targets: Targets,
    pub candidates: Vec<Candidate>,
    /// One for each of the targets' tools.
    pub rows: Vec<ToolReport>,
    /// The rows of the late tools whose definitions cannot be used.
    pub unusable: Vec<ToolReport>,
    pub tested: Vec<TestedTool>,
    pub stats: Stats,
    pub warnings: Vec<String>,
    /// False if no worker lasted to the end.
    pub is_complete: bool,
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
            chains: ChainPool::new(options.builds_chains),
            late_effects: LateEffects::default(),
            candidates: Candidates::default(),
            coverage: HashSet::new(),
            timeline: Timeline::default(),
            warnings: BTreeSet::new(),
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

    fn tools(&self) -> impl Iterator<Item = &ToolState> {
        self.targets.tools.iter()
    }

    pub fn calls_left(&self) -> u64 {
        let is_surveyed = self.options.is_survey && self.tools().all(ToolState::is_surveyed);
        if is_surveyed { 0 } else { self.budget.calls_left() }
    }

    pub(super) fn is_due_to_stop(&self) -> bool {
        self.calls_left() == 0 || self.budget.is_paused()
    }

    pub(super) fn progress(&self) -> Progress {
        Progress {
            share: self.budget.share_spent(),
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
                Purpose::Planned(task) if task.is_a_probe() => tool.planner.unsend(task),
                _ => tool.withdraw(),
            }
            let call = tool.benign().unwrap_or(&item.input).call().clone();
            item.input = Arc::new(Input::of(call.action, call.arguments));
            item.purpose = Purpose::FollowUp;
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
        if is_late || self.tools().all(ToolState::has_only_mutation_left) {
            self.server_checks.next_malformed(self.calls_left() >= CALLS_FOR_A_RESTART)
        } else {
            None
        }
    }

    /// Until the first rounds are done, only the tools with early work have a turn.
    fn next_tool(&mut self) -> Option<usize> {
        for tool in self.targets.tools.iter_mut().filter(|tool| tool.tally.succeeded > 0) {
            tool.planner.plan.hasten_first_round();
        }
        let is_survey = self.options.is_survey;
        let is_held = !is_survey
            && self.budget.share_spent() < MAX_EXCLUSIVE_SHARE
            && self.tools().any(ToolState::awaits_first_round);
        let mut ready = Vec::new();
        for (index, tool) in self.tools().enumerate() {
            let must_wait =
                tool.is_waiting() || is_survey && tool.is_surveyed() || is_held && !tool.has_early_work();
            if !must_wait {
                ready.push((index, tool.next_weight()));
            }
        }
        self.scheduler.next(&ready)
    }

    fn tool_item(&mut self, index: usize) -> WorkItem {
        let tool = &mut self.targets.tools[index];
        let choice = tool.next(&mut self.rng, &self.chains.chains);
        WorkItem::new(Target::Tool(index), choice, tool.timeout(self.options.call_timeout))
    }

    pub(super) fn server_item(&self, input: Input) -> WorkItem {
        let choice = Choice { input, purpose: Purpose::FollowUp, weight: 1.0 };
        WorkItem::new(Target::Server, choice, self.options.call_timeout)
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
        Some(WorkItem::new(target, Choice { input, purpose, weight: f64::MAX }, self.options.call_timeout))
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
        }
        self.finish_item(item, self.budget.cost(1, WITHDRAWN_COST));
    }

    /// Counts an item's calls, and charges its tool for them and for the restart that they may force.
    pub(super) fn account(&mut self, item: &WorkItem, observation: &Observation, restart: Option<Duration>) {
        let (input, run) = (&item.input, &observation.run);
        let Target::Tool(own) = item.target else {
            if input.is_malformed() {
                self.server_checks.count_malformed(run);
            }
            return;
        };
        for run in [run].into_iter().chain(&observation.contrasts) {
            let replies = run.replies.iter().map(Some).chain(run.fault.iter().map(|_| None));
            for (call, reply) in input.calls.iter().zip(replies) {
                let is_own = call.tool() == Some(self.targets.tools[own].name());
                if let Some(index) = if is_own { Some(own) } else { self.targets.index_of(call) } {
                    self.targets.tools[index].tally.count(reply);
                }
            }
        }
        self.targets.tools[own].tally.count_repeats(run);
        let made =
            if input.procedure.is_some() { input.calls.len() as u64 + run.repeats } else { input.cost() };
        self.budget.refund(input.cost().saturating_sub(made));
        let restart = restart.map_or(0.0, |time| self.budget.cost(CALLS_FOR_A_RESTART, time));
        self.finish_item(item, self.budget.cost(made, item.sent.elapsed()) + restart);
    }

    fn finish_item(&mut self, item: &WorkItem, cost: f64) {
        let Target::Tool(index) = item.target else { return };
        if let Purpose::Planned(task) = item.purpose {
            self.targets.tools[index].planner.plan.first_round.remove(&task);
        }
        self.scheduler.charge(index, cost, item.weight);
    }

    /// Learns from an observation, and then has the checks judge it. `history` ends with the item's own input.
    pub(super) fn absorb(&mut self, item: &WorkItem, observation: &Observation, history: &History) {
        let (input, run) = (&item.input, &observation.run);
        self.coverage.extend(&run.coverage);
        self.timeline.note(self.now());
        self.absorb_late(observation.all_effects(), Some(input));
        if let Target::Tool(index) = item.target {
            self.late_effects.remember(index, input, item.sent);
            let novelty = self.targets.tools[index].learn(input, item.purpose, run, item.sent.elapsed());
            self.chains.learn(&mut self.targets, index, item, run, novelty);
        }
        if let Some(Fault::Lost(reason)) = &run.fault {
            let name = input.call().name();
            self.warnings.insert(format!("During a call of {name}, {reason}. It was started again."));
        }
        self.targets.learn_facts(input, run);
        self.judge(item, observation, history);
    }

    /// Takes in effects that may belong to earlier probes than that of the `current` input.
    pub(super) fn absorb_late<'e>(
        &mut self,
        effects: impl IntoIterator<Item = &'e Effect>,
        current: Option<&Input>,
    ) {
        self.late_effects.absorb(effects, current, &mut self.targets, &self.candidates);
    }

    fn judge(&mut self, item: &WorkItem, observation: &Observation, history: &History) {
        let input = &item.input;
        let case = self.targets.case(item.target, input, observation);
        let verdicts: Vec<_> = case.verdicts().collect();
        let has_open_assertions =
            self.targets.tool(item.target).is_some_and(|it| it.has_open_assertions(input));
        let variables = if has_open_assertions { case.variables() } else { None };
        if let Some(tool) = self.targets.tool_mut(item.target) {
            if let Some(variables) = variables {
                tool.test_assertions(input, &variables);
            }
            let of_argument = || verdicts.iter().filter(|(check, _)| check.scope == Scope::Argument);
            if of_argument().all(|(_, verdict)| verdict.severity == Severity::Low) {
                tool.follow_up(with_decoy_where_missed(input, &observation.run, &tool.spec.contract));
            }
            if of_argument().next().is_some() {
                tool.planner.tried.forget(input);
            }
        }
        for (check, verdict) in verdicts {
            if self.candidates.wants(check, item.target, input, &verdict) {
                self.add_witness(check, verdict, item, observation.run.fault.as_ref(), history);
            }
        }
    }

    /// Keeps a verdict for triage, tells the listener if it is news, and turns the search to what follows from it.
    fn add_witness(
        &mut self,
        check: &'static Check,
        verdict: Verdict,
        item: &WorkItem,
        fault: Option<&Fault>,
        history: &History,
    ) {
        let (input, severity) = (&item.input, verdict.severity);
        let is_of_argument = check.scope == Scope::Argument;
        let stands_alone = match fault {
            Some(Fault::Stalled(stall)) => stall.waited_in_full,
            // With no marker to tie it to this call, it may be the late effect of another.
            _ => check.scope != Scope::Tool || input.is_for_server() || history.len() == 1,
        };
        let was_told = self.candidates.severity_of(check, item.target, input) > Severity::Info;
        let witness =
            Witness { input: input.clone(), verdict, history: history.without_last(), stands_alone };
        let is_first = self.candidates.add(check, item.target, witness) == 1;
        let is_worth_telling =
            severity > Severity::Low || is_of_argument && (is_first || severity > Severity::Info);
        if !was_told && is_worth_telling {
            let argument = &if is_of_argument { input.argument() } else { String::new() };
            let tool = input.call().name();
            (self.listener)(Event::Witnessed { check: check.info.id, severity, tool, argument });
        }
        let Some(tool) = self.targets.tool_mut(item.target).filter(|_| is_of_argument) else { return };
        // Losing the server, or waiting for it, is too dear to do for a spare witness.
        let loses_server = fault.is_some() || check.loses_server;
        let is_late = input.linger_ms > 0;
        let has_enough = loses_server || severity != Severity::Low && (!is_first || is_late);
        let has_a_place = tool.spec.argument_under_test(input).is_some() || input.is_probed_from_outside();
        if has_enough && has_a_place && input.procedure.is_none() {
            tool.planner.drop_tasks_like(&tool.spec, input);
        }
        let is_worth_spreading = is_first && severity > Severity::Low && !loses_server && !is_late;
        if is_worth_spreading && let Some(payload) = WorkingPayload::of(input, &tool.spec.contract) {
            self.spread(payload);
        }
    }

    /// Offers a payload that worked to every tool.
    fn spread(&mut self, payload: WorkingPayload) {
        let payload = Arc::new(payload);
        for tool in &mut self.targets.tools {
            tool.variants.offer(&tool.spec, &payload);
        }
    }

    /// Whether `input` is of an argument that is known to kill the server, which saves trying it again.
    pub(super) fn blame_known_killer(&mut self, item: &WorkItem, input: &Input, restart: Duration) -> bool {
        let Some(target) = self.targets.target_of(input) else { return false };
        let is_known = input.position.is_some() && self.candidates.is_sure_of(CRASH, target, input);
        if is_known {
            self.charge_killer(item, target, input, restart);
        }
        is_known
    }

    /// Takes in an input that killed a server when it was run `alone`, after a death during `item`.
    pub(super) fn blame_killer(
        &mut self,
        item: &WorkItem,
        input: Arc<Input>,
        alone: &Observation,
        restart: Duration,
    ) {
        let Some(target) = self.targets.target_of(&input) else { return };
        self.charge_killer(item, target, &input, restart * 2);
        let purpose = if self.targets.tool_mut(target).is_some_and(|tool| tool.disown(&input)) {
            Purpose::Reach
        } else if input.calls == item.input.calls {
            item.purpose
        } else {
            Purpose::FollowUp
        };
        self.absorb(&WorkItem { target, input, purpose, ..*item }, alone, &History::default());
    }

    /// Charges the killer's tool for the restart, and has a bystander sent again.
    fn charge_killer(&mut self, item: &WorkItem, target: Target, killer: &Input, restart: Duration) {
        if let Target::Tool(index) = target {
            self.scheduler.charge(index, self.budget.cost(CALLS_FOR_A_RESTART, restart), item.weight);
        }
        if killer.calls != item.input.calls {
            self.send_again(item);
        }
    }

    /// Keeps a death that no one input explains.
    pub(super) fn blame_history(&mut self, item: &WorkItem, observation: &Observation, history: &History) {
        self.send_again(item);
        if let Some(verdict) = CRASH.judge(&self.targets.case(item.target, &item.input, observation)) {
            let history = history.without_last();
            let witness = Witness { input: item.input.clone(), verdict, history, stands_alone: false };
            self.candidates.add_unexplained_death(item.target, witness);
        }
    }

    fn send_again(&mut self, item: &WorkItem) {
        if let Some(tool) = self.targets.tool_mut(item.target) {
            tool.send_again(&item.input, item.purpose);
        }
    }

    /// Whether the server has listed tools since the last [`Self::adopt_tools`].
    pub(super) fn has_tools_to_adopt(&self, catalog: &Catalog) -> bool {
        catalog.tools.len() > self.adopted
    }

    pub(super) fn adopt_tools(&mut self, catalog: &Catalog) {
        let late = &catalog.tools[self.adopted..];
        self.adopted = catalog.tools.len();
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

    /// What the run would leave for the next one, if it ended now.
    pub(super) fn corpus(&self) -> Corpus {
        let mut corpus = Corpus::default();
        for (index, tool) in self.tools().enumerate() {
            let findings = self.candidates.inputs_of(index).cloned().collect();
            corpus.tools.insert(tool.name().to_owned(), tool.save(findings));
        }
        corpus
    }

    fn now(&self) -> CoveragePoint {
        let seconds = self.budget.elapsed().as_millis() as f64 / 1000.0;
        CoveragePoint { seconds, calls: self.budget.calls, coverage: self.coverage.len() }
    }

    pub(super) fn finish(mut self) -> Searched {
        let mut warnings = std::mem::take(&mut self.warnings);
        warnings.extend(self.tools().flat_map(ToolState::untested_assertions));
        let unrun: usize = self.tools().map(ToolState::unrun_scripts).sum();
        if unrun > 0 {
            warnings.insert(format!("The budget ran out before {unrun} of your chains were run."));
        }
        if self.tools().any(|tool| tool.tally.refuses_loopback) {
            let warning = "The server refuses loopback addresses, so it could not reach the stand-in for \
                           outside hosts. What it does with their answers is untested.";
            warnings.insert(warning.to_owned());
        }
        replies::compare(self.targets.tools.iter_mut().map(|tool| &mut tool.replies).collect());
        let rows: Vec<ToolReport> = self.tools().map(ToolState::report).collect();
        let tested = self.tools().map(|tool| tool.tested(self.chains.tools_before(tool.name()))).collect();
        let now = self.now();
        let stats = Stats {
            seed: self.options.seed,
            workers: self.options.workers,
            calls: rows.iter().map(|row| row.calls).sum(),
            coverage: self.coverage.len(),
            transitions: self.chains.transitions.len(),
            odd_messages: self.server_checks.malformed_sent,
            timeline: self.timeline.ending_at(now),
            ..Stats::default()
        };
        // Triage needs the memory.
        for tool in &mut self.targets.tools {
            tool.planner.clear();
        }
        Searched {
            targets: self.targets,
            candidates: self.candidates.into_list(),
            rows,
            unusable: self.unusable,
            tested,
            stats,
            warnings: warnings.into_iter().collect(),
            is_complete: true,
        }
    }
}
