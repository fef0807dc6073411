//! One tool's part in chains: the marked call that it adds, and which chains it is tried after.

use std::collections::BTreeMap;

use toolcanary_sandbox::EffectKind;
use toolcanary_text::{name_words, pattern};

use super::probe::ProbeJob;
use crate::generate::chains::{Chain, extend};
use crate::generate::{Channel, InjectionPoint, Priority, ToolSpec};
use crate::input::{Binding, Input, Source};
use crate::observation::Run;
use crate::search::plan::{AFTER_MAIN, BEST_FEW, Plan, Task};

/// How many other ways of wiring a call to a chain are tried, and how many of those early.
const MAX_GUESSES: usize = 6;
const LEADING_GUESSES: usize = 2;
/// On a large server every tool may seem to fit every other, and most of those must wait for the first round.
const MAX_URGENT: usize = 3;
/// Chains come after the best single probes of the same priority.
const FIRST_RANK: usize = BEST_FEW + 1;
/// There are very many long chains. From these lengths on, one needs a reason to be extended, and gets no guesses.
const LONG_CHAIN: usize = 3;
const VERY_LONG_CHAIN: usize = 4;

/// Finds the call with the most markers that the tool accepts, and plans it after each chain of the pool.
#[derive(Default)]
pub(in crate::search) struct ChainJob {
    /// The arguments that take any text, each with a marked text that it took.
    free: BTreeMap<usize, String>,
    /// The main base with those markers, or without them if it then fails. `None` until that is known.
    pub marked: Option<Input>,
    /// Whether the server refuses a name that it already has.
    needs_new_names: bool,
    /// Whether the tool has been seen to start programs, change files or make requests.
    has_sink: bool,
    /// Chains of the pool that came before `marked` was known, and whether each showed something new.
    waiting: Vec<(usize, bool)>,
    /// How many unrelated and how many related chains it has been tried after before all else.
    urgent: [usize; 2],
}

impl ChainJob {
    /// For a new main base.
    pub fn start_over(&mut self, plan: &mut Plan) {
        self.free.clear();
        if plan.bases.has_success() {
            self.marked = None;
            plan_start(plan);
        } else {
            self.marked = plan.bases.main_base().cloned();
        }
    }

    pub fn note_sinks(&mut self, run: &Run) {
        self.has_sink |= run.kinds().any(|kind| match kind {
            EffectKind::File(access) => access.action.changes_something(),
            other => matches!(other, EffectKind::Program { .. } | EffectKind::Request(_)),
        });
    }

    /// Takes in how a plain marker at that injection point was received.
    pub fn learn_from_survey(
        &mut self,
        spec: &ToolSpec,
        plan: &mut Plan,
        probes: &mut ProbeJob,
        point: usize,
        input: &Input,
        run: &Run,
    ) {
        let (Some((base, place)), Some(probe)) = (probes.point(point), &input.probe) else { return };
        let (Channel::Argument(index), Some(position)) = (place.channel, &input.position) else { return };
        if base != plan.bases.main || !plan.bases.has_success() || place.is_framed() {
            return;
        }
        let is_taken =
            !run.succeeded() && pattern!(r"(?i)already|duplicate|is taken|unique").is_match(run.text());
        self.needs_new_names |= is_taken;
        match plan.bases.all[base].binding_at(position).map(|binding| &binding.source) {
            // It may be looked up before it is used, and then has to be stored first.
            Some(Source::Argument { .. }) if !run.kinds().any(|kind| kind.mentions(&probe.marker)) => {
                let shared = InjectionPoint::new(Channel::Shared(index), place.benign.clone());
                probes.add_point(spec, plan, base, shared, false);
            }
            Some(Source::Argument { .. } | Source::Reply { .. }) => {}
            _ if run.succeeded() || is_taken => {
                self.free.insert(index, probe.text.clone());
                plan_start(plan);
            }
            _ => {}
        }
    }

    /// The input of [`Task::ChainStart`].
    pub fn build_start(&self, spec: &ToolSpec, main: &Input) -> Input {
        let mut input = main.clone();
        for (index, text) in &self.free {
            let position = spec.schema.arguments()[*index].position.clone();
            // A map's entry has no fixed place for a binding to name.
            if let Some(placed) = spec.placed(&input, &position, text.as_str().into())
                && placed.call().arguments.pointer(&position.to_string()).is_some_and(|own| own == text)
            {
                input = placed;
                input.bindings.push(Binding { call: input.focus, position, source: Source::Fresh });
            }
        }
        input
    }

    /// Takes in the run of that input. Returns whether it should become the main base, since the server takes each
    /// name only once.
    pub fn learn_from_start(&mut self, spec: &ToolSpec, plan: &mut Plan, input: &Input, run: &Run) -> bool {
        let is_marked = |input: &Input| {
            input.bindings.iter().any(|it| it.call == input.focus && it.source == Source::Fresh)
        };
        if run.succeeded() {
            if self.needs_new_names && is_marked(input) && !plan.bases.main_base().is_some_and(is_marked) {
                return true;
            }
            self.marked = Some(input.as_base());
        } else if self.free.is_empty() {
            self.marked = plan.bases.main_base().cloned();
        } else {
            // Optional arguments may be at odds with each other, so those go first.
            let before = self.free.len();
            self.free.retain(|index, _| spec.schema.arguments()[*index].required);
            if self.free.len() == before {
                self.free.clear();
            }
            plan_start(plan);
        }
        false
    }

    /// The chain and then this tool, and whether it takes anything from the chain.
    pub fn after(&self, spec: &ToolSpec, plan: &Plan, chain: &Chain, guess: usize) -> Option<(Input, bool)> {
        let own = self.marked.as_ref().filter(|_| plan.bases.has_success()).or(plan.bases.best())?;
        extend(chain, spec, own, guess)
    }

    /// Plans the extensions of the chains that had to wait, if it now can.
    pub fn catch_up(&mut self, spec: &ToolSpec, plan: &mut Plan, chains: &[Chain]) {
        if self.marked.is_some() {
            for (index, is_novel) in std::mem::take(&mut self.waiting) {
                self.plan_extensions(spec, plan, &chains[index], index, is_novel);
            }
        }
    }

    /// Works back from sinks: a tool that reaches one is tried early after any chain that stores a marker.
    pub fn plan_extensions(
        &mut self,
        spec: &ToolSpec,
        plan: &mut Plan,
        chain: &Chain,
        index: usize,
        is_novel: bool,
    ) {
        if chain.tools().contains(spec.name()) {
            return;
        }
        if self.marked.is_none() {
            self.waiting.push((index, is_novel));
            return;
        }
        let is_wired = self.after(spec, plan, chain, 0).is_some_and(|(_, is_wired)| is_wired);
        let (length, is_reached) = (chain.input.calls.len(), plan.bases.has_success());
        let takes_nothing = spec.schema.arguments().iter().all(|argument| !argument.required);
        let may_gain = !is_reached || (chain.carries_markers() && (self.has_sink || takes_nothing));
        let is_related = chain.tools().iter().any(|tool| share_a_noun(tool, spec.name()));
        let priority = match (is_wired, is_novel) {
            (true, true)
                if !is_reached && length == 1 && self.urgent[usize::from(is_related)] < MAX_URGENT =>
            {
                self.urgent[usize::from(is_related)] += 1;
                Priority::Survey
            }
            // What another user is to try is found in these.
            (true, _)
                if !spec.env.other_users.is_empty()
                    && length <= 2
                    && (length == 1 || chain.carries_markers()) =>
            {
                Priority::FirstRound
            }
            (true, true) if is_related || may_gain => Priority::Aimed,
            (true, true) => Priority::Leading,
            (_, true) if may_gain && is_related => Priority::Leading,
            _ if is_wired || may_gain || length < LONG_CHAIN => Priority::Thorough,
            _ => return,
        };
        let rank = |priority| length + if priority == Priority::Thorough { AFTER_MAIN } else { FIRST_RANK };
        plan.add(priority, rank(priority), Task::Extend { chain: index, guess: 0 });
        if !is_novel || length >= VERY_LONG_CHAIN {
            return;
        }
        for guess in 1..=MAX_GUESSES {
            if self.after(spec, plan, chain, guess).is_none() {
                break;
            }
            let is_leading = !is_reached && is_related && guess <= LEADING_GUESSES;
            let priority = if is_leading { Priority::Leading } else { Priority::Thorough };
            plan.add(priority, rank(priority) + guess, Task::Extend { chain: index, guess });
        }
    }
}

/// It comes after the plain markers, which have rank 0 and show which arguments are free.
fn plan_start(plan: &mut Plan) {
    plan.add(Priority::Survey, 1, Task::ChainStart);
}

/// Whether two names are about the same thing, as `create_job` and `run_job` or `job_add` and `job_run` are.
fn share_a_noun(one: &str, other: &str) -> bool {
    let (one, other) = (name_words(one), name_words(other));
    one.iter().any(|word| !is_a_verb(word) && other.contains(word))
}

fn is_a_verb(word: &str) -> bool {
    ["get", "list", "create", "update", "delete", "add", "remove", "set", "read", "write", "run", "search"]
        .contains(&word)
}
