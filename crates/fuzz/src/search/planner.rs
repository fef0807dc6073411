//! Runs the jobs that share one tool's plan: has them plan around each base, turns their tasks into inputs, and
//! hands each run back to the job that planned it.

use std::collections::BTreeSet;
use std::sync::Arc;

use rand::SeedableRng;
use toolcanary_sandbox::Outside;

use super::advice::Advice;
use super::bases::Bases;
use super::jobs::chain::ChainJob;
use super::jobs::edge::EdgeJob;
use super::jobs::mutation::is_bulky;
use super::jobs::probe::ProbeJob;
use super::jobs::{measure, outside};
use super::novelty::Novelty;
use super::packing::{is_packable, pack};
use super::plan::{AFTER_MAIN, BEST_FEW, Plan, Task};
use super::tried::Tried;
use super::work::{Choice, Part, Purpose};
use crate::checks::{links_on_a_walk, redirected_inward};
use crate::generate::chains::Chain;
use crate::generate::outside::{is_outage, misbehaviours};
use crate::generate::{Priority, ToolSpec, backend, values};
use crate::input::marker::new_marker;
use crate::input::{Input, Procedure, Rng};
use crate::observation::Run;
use crate::observation::bookkeeping::is_log_or_cache;
use crate::observation::flow::Flow;

/// Each base brings probes of its own, so their number is bounded. Those that the server's own values opened up, and
/// chains that carry one of the tool's values onward, are worth more than others.
const MAX_BASES: usize = 24;
const MAX_CHOICE_BASES: usize = 96;
/// After so many packed calls that had to be taken apart, a tool's probes are sent one at a time.
const MAX_UNPACKINGS: u32 = 4;
/// Probes into a call that fails anyway seldom get far, so they get this many times less of the time.
const LONG_SHOT_DISCOUNT: f64 = 4.0;
/// Of more probes left than this, it is not worth finding out which do not apply.
const MAX_EXACT_COUNT: usize = 32;

/// One tool's plan, with the jobs that fill it.
#[derive(Default)]
pub(super) struct Planner {
    pub plan: Plan,
    pub advice: Advice,
    pub tried: Tried,
    probes: ProbeJob,
    edges: EdgeJob,
    chains: ChainJob,
    /// Whether the main base has had its tasks about outside hosts.
    has_planned_answers: bool,
    /// The bases that the user wrote, which every new plan takes in.
    scripted: Vec<Input>,
    /// Whether a benign call has started a program or changed a file, which is where the grave flaws are.
    acts_locally: bool,
    probes_sent: u64,
    /// The probes that were in a packed call which did not clear them, and how many such calls there were.
    unpacked: BTreeSet<Task>,
    unpackings: u32,
}

/// What the plan has next.
pub(super) enum Planned {
    Input(Box<Choice>),
    /// Another try at reaching the tool, with this weight.
    Attempt(f64),
}

impl Planner {
    pub fn bases(&self) -> &Bases {
        &self.plan.bases
    }

    /// Plans everything anew, since what was planned around a call that fails is of less use than the same around this.
    pub fn set_main_base(&mut self, spec: &ToolSpec, input: &Input) {
        let plan = &mut self.plan;
        plan.start_over(|task| matches!(task, Task::Extend { .. }));
        plan.bases.main = plan.bases.all.len();
        self.probes.start_over();
        self.has_planned_answers = false;

        self.probes.add_base(spec, plan, input, true, &self.advice.suspected);
        for scripted in self.scripted.iter().filter(|scripted| **scripted != input.as_base()) {
            self.probes.add_base(spec, plan, scripted, true, &self.advice.suspected);
        }
        self.probes.add_headers(spec, plan);
        self.chains.start_over(plan);
        plan.add(Priority::Aimed, BEST_FEW, Task::Settle);
        plan.first_round.insert(Task::Settle);
        plan.add(Priority::Thorough, BEST_FEW, Task::Repeat);
        self.edges.plan_around(spec, plan, input);
        self.plan_listed(spec);
    }

    /// Makes `input` the tool's first success, and its main base.
    pub fn set_success(&mut self, spec: &ToolSpec, input: &Input) {
        self.plan.bases.success = Some(input.as_base());
        self.set_main_base(spec, input);
    }

    /// The main base has succeeded once it was waited for, so what was planned around it stands.
    pub fn confirm_main_base(&mut self, spec: &ToolSpec) {
        self.plan.bases.success = self.bases().main_base().cloned();
        self.chains.start_over(&mut self.plan);
        self.plan_listed(spec);
    }

    /// For a tool whose programs are cut short. These calls are slow, so they end its first round.
    pub fn plan_awaited_calls(&mut self) {
        let awaits_reply = !self.bases().has_success();
        self.plan.retain(|task| *task != Task::Settle);
        for task in [Task::AwaitEffects].into_iter().chain(awaits_reply.then_some(Task::AwaitReply)) {
            self.plan.add(Priority::Resent, AFTER_MAIN, task);
            self.plan.first_round.insert(task);
        }
    }

    pub fn plan_listed(&mut self, spec: &ToolSpec) {
        let assumed: Vec<_> = self.advice.general_assumptions().map(|it| &it.assertion).collect();
        self.edges.plan_listed(spec, &mut self.plan, &assumed);
    }

    /// One that `is_a_new_path` through the server's code is surveyed as part of the first round.
    fn add_base(&mut self, spec: &ToolSpec, input: &Input, is_a_new_path: bool) {
        if (1..if is_a_new_path { MAX_CHOICE_BASES } else { MAX_BASES }).contains(&self.bases().all.len()) {
            self.probes.add_base(spec, &mut self.plan, input, false, &[]);
            if is_a_new_path {
                self.probes.survey_last_base(&mut self.plan);
            }
        }
    }

    pub fn add_scripted(&mut self, spec: &ToolSpec, input: Input) {
        match self.bases().main_base() {
            None => self.set_main_base(spec, &input),
            Some(main) if *main == input => {}
            Some(_) => self.probes.add_base(spec, &mut self.plan, &input, true, &self.advice.suspected),
        }
        self.scripted.push(input);
    }

    /// `base` is a chain whose call under test is this tool's, and whose last call gets the value.
    pub fn add_flow(&mut self, spec: &ToolSpec, base: Input, flow: &Flow) {
        let index = self.bases().all.len();
        if (1..MAX_CHOICE_BASES).contains(&index)
            && let Some(argument) = spec.schema.arguments().iter().position(|it| it.position == flow.position)
        {
            let place = spec.injection_point(&base, argument);
            self.probes.add_point(spec, &mut self.plan, index, place, flow.reaches_sink);
            self.plan.bases.all.push(base);
        }
    }

    pub fn plan_answers(&mut self, spec: &ToolSpec, run: &Run) {
        if !self.has_planned_answers && !self.bases().is_empty() {
            self.has_planned_answers = true;
            let main = self.bases().main;
            outside::plan_in_json(
                spec,
                &mut self.plan,
                &mut self.probes,
                main,
                run.outside_requests().count() > 1,
            );
            outside::plan(spec, &mut self.plan, &mut self.probes);
        }
    }

    pub fn plan_extensions(&mut self, spec: &ToolSpec, chain: &Chain, index: usize, is_novel: bool) {
        self.chains.plan_extensions(spec, &mut self.plan, chain, index, is_novel);
    }

    /// Plans the extensions of the chains that had to wait. Returns whether the tool is ready to be in chains.
    pub fn catch_up_on_chains(&mut self, spec: &ToolSpec, chains: &[Chain]) -> bool {
        self.chains.catch_up(spec, &mut self.plan, chains);
        self.chains.marked.is_some()
    }

    /// Drops every task and every base.
    pub fn clear(&mut self) {
        self.plan.start_over(|_| false);
        self.plan.bases.all.clear();
        self.plan.bases.main = 0;
        self.probes = ProbeJob::default();
    }

    pub fn next(&mut self, spec: &ToolSpec, rng: &mut Rng, chains: &[Chain]) -> Option<Planned> {
        while let Some((priority, rank, task)) = self.plan.take() {
            if matches!(task, Task::Attempt { .. }) && !self.bases().has_success() {
                return Some(Planned::Attempt(priority.weight()));
            }
            let Some(input) = self.build(spec, task, rng, chains) else {
                self.plan.first_round.remove(&task);
                continue;
            };
            if task.is_a_probe() && priority != Priority::Resent && self.tried.was_in_earlier_run(&input) {
                self.plan.postpone(task);
            } else {
                let parts = self.companions(spec, &input, (priority, rank, task), rng);
                return Some(self.send(spec, input, task, priority, parts));
            }
        }
        while let Some(task) = self.plan.postponed.pop_front() {
            self.tried.start_new_round();
            if let Some(input) = self.build(spec, task, rng, chains) {
                return Some(self.send(spec, input, task, Priority::Thorough, Vec::new()));
            }
        }
        None
    }

    /// A task's input. `None` where the task does not apply, or the schema would not allow it.
    pub fn build(&self, spec: &ToolSpec, task: Task, rng: &mut Rng, chains: &[Chain]) -> Option<Input> {
        let main = self.bases().main_base()?;
        let marked = self.chains.marked.as_ref().unwrap_or(main);
        let amid = |outside| Input { outside, ..main.clone() };
        let settling = || Input { procedure: Some(Procedure::Settle), ..marked.clone() };
        match task {
            Task::Probe { point, generator } => self.probes.build(spec, &self.plan, point, generator, rng),
            Task::Walk { base } => links_on_a_walk(spec, &self.bases().all[base], rng),
            Task::Alternative { index } => self.edges.alternative(spec, main, index),
            Task::Edge { argument, index } => {
                let argument = &spec.schema.arguments()[argument];
                let value = values::edge_values(argument, &spec.schema).into_iter().nth(index)?;
                spec.testing(main, &argument.position, value)
            }
            Task::Structure { index } => {
                let structures = values::edge_structures(&spec.schema, &main.call().arguments);
                let (position, arguments) = structures.into_iter().nth(index)?;
                Some(Input { position: Some(position), ..main.with_arguments(arguments) })
            }
            Task::Misbehaviour { index } => misbehaviours().into_iter().nth(index).map(amid),
            Task::Redirect { argument } => {
                let position = Some(spec.schema.arguments()[argument].position.clone());
                Some(Input { position, ..redirected_inward(main, new_marker(rng)) })
            }
            Task::ChainStart => Some(self.chains.build_start(spec, main)),
            Task::Extend { chain, guess } => {
                self.chains.after(spec, &self.plan, chains.get(chain)?, guess).map(|(input, _)| input)
            }
            Task::Settle => Some(settling()),
            Task::CutOff => Some(Input { outside: Outside::Unreachable, ..settling() }),
            Task::UntrustedCertificate => Some(amid(Outside::UntrustedCertificate)),
            Task::Repeat => {
                // New values fill a cache that has no bound. A claim to be idempotent is about the same ones.
                let is_claimed = spec.contract.claims.idempotent && !spec.contract.claims.read_only;
                Some(measure::repeated(if is_claimed { main } else { marked }))
            }
            Task::Listed { index } => self.edges.listed(spec, main, index),
            Task::Attempt { .. } => None,
            Task::AwaitReply | Task::AwaitEffects => Some(main.clone()),
        }
    }

    /// The other probes that go into the same call as this one, which are taken out of the plan.
    fn companions(
        &mut self,
        spec: &ToolSpec,
        input: &Input,
        (priority, rank, task): (Priority, usize, Task),
        rng: &mut Rng,
    ) -> Vec<Part> {
        let Some(main) = self.bases().main_base().cloned() else { return Vec::new() };
        let may_pack = self.unpackings < MAX_UNPACKINGS && self.plan.first_round.contains(&task);
        let (own, generator) = match task {
            Task::AwaitEffects => (None, 0),
            Task::Probe { point, generator } if may_pack && !self.unpacked.contains(&task) => {
                (Some(point), generator)
            }
            _ => return Vec::new(),
        };
        let points = self.probes.packable(spec, &self.plan, generator);
        if own
            .is_some_and(|own| points.len() < 2 || !points.contains(&own) || !is_packable(spec, &main, input))
        {
            return Vec::new();
        }
        let mut parts = Vec::new();
        for task in
            points.into_iter().filter(|it| Some(*it) != own).map(|point| Task::Probe { point, generator })
        {
            if let Some(input) = self.build(spec, task, rng, &[]).filter(|it| is_packable(spec, &main, it))
                && (own.is_none() || !self.unpacked.contains(&task) && self.plan.remove(priority, rank, task))
            {
                parts.push(Part { task, input: Arc::new(input) });
            }
        }
        parts
    }

    fn send(
        &mut self,
        spec: &ToolSpec,
        input: Input,
        task: Task,
        priority: Priority,
        others: Vec<Part>,
    ) -> Planned {
        let mut choice = Choice::new(input, Purpose::Planned(task), self.weight_of(priority, task));
        if let Some(main) = self.bases().main_base().filter(|_| !others.is_empty()) {
            let own = task.is_a_probe().then(|| Part { task, input: Arc::new(choice.input.clone()) });
            let (packed, parts, left) = pack(spec, main, own.into_iter().chain(others).collect());
            (choice.input, choice.parts) = (packed, parts);
            for part in left.into_iter().filter(|_| task.is_a_probe()) {
                self.plan.add(priority, 0, part.task);
            }
        }
        if task.is_a_probe() {
            let alone = choice.parts.is_empty().then_some((task, &choice.input));
            for (task, input) in choice.parts.iter().map(|it| (it.task, &*it.input)).chain(alone) {
                self.probes_sent += u64::from(self.is_counted(task));
                self.tried.add(input);
            }
        }
        Planned::Input(Box::new(choice))
    }

    /// Has each probe of a packed call sent on its own, and soon if the call `has_shown` something.
    pub fn unpack(&mut self, parts: &[Part], has_shown: bool) {
        self.unpackings += 1;
        // The plan may have been made anew since.
        for Part { task, input } in parts {
            if self.plan.first_round.contains(task) && self.unpacked.insert(*task) {
                self.probes_sent = self.probes_sent.saturating_sub(self.is_counted(*task).into());
                let is_urgent = has_shown || input.is_at_most_marked();
                self.plan.add(if is_urgent { Priority::Traced } else { Priority::FirstRound }, 0, *task);
            }
        }
    }

    /// Takes in where the plain markers of a packed call went. Returns whether any reached a new sink.
    pub fn trace_parts(&mut self, spec: &ToolSpec, parts: &[Part], run: &Run) -> bool {
        let mut is_new = false;
        for part in parts {
            if let (Task::Probe { point, generator: 0 }, Some(probe)) = (part.task, &part.input.probe) {
                is_new |= self.probes.learn(spec, &mut self.plan, point, run, probe);
            }
        }
        is_new
    }

    /// Takes back a probe that there were not enough calls left for.
    pub fn unsend(&mut self, task: Task) {
        self.probes_sent = self.probes_sent.saturating_sub(self.is_counted(task).into());
        let is_owed = self.plan.first_round.contains(&task);
        self.plan.add(if is_owed { Priority::FirstRound } else { Priority::Thorough }, 0, task);
    }

    /// The weight of the next task.
    pub fn weight(&self) -> Option<f64> {
        self.plan.first().map(|(priority, task)| self.weight_of(priority, task))
    }

    fn weight_of(&self, priority: Priority, task: Task) -> f64 {
        if self.acts_locally && priority == Priority::Survey {
            Priority::Traced.weight()
        } else if !self.bases().has_success() && priority != Priority::Traced && task.is_a_probe() {
            priority.weight() / LONG_SHOT_DISCOUNT
        } else {
            priority.weight()
        }
    }

    /// Takes in what any run shows of the tool's sinks.
    pub fn note_sinks(&mut self, spec: &ToolSpec, input: &Input, run: &Run) {
        self.chains.note_sinks(run);
        if input.probe.is_none() && input.calls.len() == 1 {
            let workspace = spec.env.workspace.as_deref();
            self.acts_locally |= run.programs().next().is_some()
                || run.written.iter().any(|file| !is_log_or_cache(&file.path, workspace));
        }
    }

    /// Takes in the run of a task, or of a mutation.
    pub fn learn(&mut self, spec: &ToolSpec, input: &Input, purpose: Purpose, run: &Run, novelty: Novelty) {
        let is_a_base = match (purpose, &input.probe) {
            (Purpose::Planned(Task::Probe { point, .. }), Some(probe)) if probe.is_plain() => {
                self.probes.learn(spec, &mut self.plan, point, run, probe);
                let is_accepted = self.is_usual(run, novelty);
                self.probes.note_reception(spec, &mut self.plan, point, is_accepted);
                self.chains.learn_from_survey(spec, &mut self.plan, &mut self.probes, point, input, run);
                if let Some(base) = self.base_past_cache(spec, point, input, run) {
                    self.plan.bases.all.push(base);
                    let index = self.bases().all.len() - 1;
                    outside::plan_in_json(spec, &mut self.plan, &mut self.probes, index, true);
                }
                false
            }
            (Purpose::Planned(Task::ChainStart), _) => {
                if self.chains.learn_from_start(spec, &mut self.plan, input, run) {
                    self.set_main_base(spec, input);
                }
                false
            }
            (Purpose::Planned(Task::Alternative { .. }), _) => run.fault.is_none(),
            (Purpose::Planned(Task::Misbehaviour { index }), _) => {
                run.fault.is_none() && misbehaviours().get(index).is_some_and(is_outage)
            }
            (Purpose::Hint, _) => run.fault.is_none() && (novelty.effect || novelty.code),
            (Purpose::Mutation | Purpose::Planned(Task::Extend { .. }), None) => {
                run.succeeded() && (novelty.effect || novelty.code) && !is_bulky(input)
            }
            _ => false,
        };
        if is_a_base {
            let is_a_new_path = purpose == Purpose::Hint
                || novelty.effect && matches!(purpose, Purpose::Planned(Task::Misbehaviour { .. }));
            let base = self.bases().all.len();
            self.add_base(spec, input, is_a_new_path);
            if purpose == Purpose::Hint && self.bases().all.len() > base && run.outside_requests().count() > 1
            {
                outside::plan_in_json(spec, &mut self.plan, &mut self.probes, base, true);
            }
        }
    }

    /// For the plain marker in an answer that the server did not ask for again: a base with which it will.
    fn base_past_cache(&self, spec: &ToolSpec, point: usize, input: &Input, run: &Run) -> Option<Input> {
        let (base, _) = self.probes.point(point).filter(|_| input.is_probed_from_outside())?;
        backend::past_cache(spec, self.bases().all.get(base)?, run)
            .filter(|_| self.bases().all.len() < MAX_CHOICE_BASES)
    }

    /// Whether the server took a probe as it takes the main base: with a success, or with the same failure.
    pub fn is_usual(&self, run: &Run, novelty: Novelty) -> bool {
        run.succeeded()
            || run.fault.is_none() && (run.was_cut() || !self.bases().has_success() && !novelty.any())
    }

    /// Drops the tasks that could only find again what `input` has found.
    pub fn drop_tasks_like(&mut self, spec: &ToolSpec, input: &Input) {
        self.probes.drop_tasks(&mut self.plan, spec.argument_under_test(input), input.family());
    }

    /// Whether the report counts it. Probes around the further bases that the search finds have no end.
    fn is_counted(&self, task: Task) -> bool {
        match task {
            Task::Probe { point, .. } => self.probes.is_main(point),
            Task::Walk { base } => base == self.bases().main,
            other => other.is_a_probe(),
        }
    }

    /// Some tasks do not suit their place, or break the schema.
    fn applies(&self, spec: &ToolSpec, task: Task) -> bool {
        self.build(spec, task, &mut Rng::seed_from_u64(0), &[]).is_some()
    }

    /// How many probes have been sent, and how many are left.
    pub fn probe_counts(&self, spec: &ToolSpec) -> (u64, u64) {
        let left = self.plan.tasks_left().filter(|task| self.is_counted(*task)).enumerate();
        let left = left.filter(|(index, task)| *index >= MAX_EXACT_COUNT || self.applies(spec, *task));
        (self.probes_sent, left.count() as u64)
    }

    pub fn has_had_first_round(&self, spec: &ToolSpec) -> bool {
        !self.bases().is_empty() && !self.plan.first_round.iter().any(|task| self.applies(spec, *task))
    }

    /// The main base with a marker wherever one is accepted.
    pub fn marked_base(&self) -> Option<&Input> {
        self.chains.marked.as_ref()
    }

    pub fn acts_locally(&self) -> bool {
        self.acts_locally
    }

    /// Whether the tool was seen to use files or programs.
    pub fn uses_files(&self) -> bool {
        self.acts_locally || self.probes.reaches_files()
    }
}
