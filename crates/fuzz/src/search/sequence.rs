//! One tool's part in chains: the marked call that it adds, and which chains it is tried after.

use std::collections::BTreeMap;

use toolcanary_text::{name_words, pattern};

use super::plan::{AFTER_MAIN, Inlet, Step, Urgency};
use super::subject::Subject;
use crate::chains::{Binding, Chain, Consumer, Source, extend};
use crate::input::Input;
use crate::observation::Run;

const MOST_GUESSES: usize = 6;
/// Chains come after the best single probes of the same urgency.
const FIRST_RANK: usize = 3;

#[derive(Default)]
pub(super) struct Marks {
    /// The arguments that take any text, each with a marked text that it took.
    free: BTreeMap<usize, String>,
    /// The main base with those marks, or without them if it then fails. `None` until that is known.
    settled: Option<Input>,
    /// Whether the server refuses a name that it already has.
    needs_new_names: bool,
    /// Chains of the pool that came before it was settled, and whether each is lively.
    pub waiting: Vec<(usize, bool)>,
}

impl Subject {
    pub(super) fn start_marking(&mut self) {
        self.marks.free.clear();
        self.marks.settled = self.bases.get(self.plan.main_base).filter(|_| self.success.is_none()).cloned();
        if self.success.is_some() {
            self.plan.add(Urgency::Survey, 1, Step::Seed);
        }
    }

    /// Takes in how a plain marker at `spot` was received.
    pub(super) fn learn_from_survey(&mut self, spot: usize, input: &Input, run: &Run) {
        let Some((spot, probe)) = self.plan.spots.get(spot).zip(input.probe.as_ref()) else { return };
        let (Inlet::Argument(index), Some(position)) = (spot.inlet, &input.position) else { return };
        if spot.base != self.plan.main_base || self.success.is_none() {
            return;
        }
        let is_taken =
            !run.succeeded() && pattern!(r"(?i)already|duplicate|is taken|unique").is_match(run.text());
        self.marks.needs_new_names |= is_taken;
        match self.bases[spot.base].binding_at(position).map(|binding| &binding.source) {
            // It may be looked up before it is used, and then has to be stored first.
            Some(Source::Argument { .. }) if !run.kinds().any(|kind| kind.mentions(&probe.marker)) => {
                let (base, benign) = (spot.base, spot.benign.clone());
                self.plan.add_spot(base, Inlet::Shared(index), benign, self.contract.role(position), false);
            }
            Some(Source::Argument { .. } | Source::Reply { .. }) => {}
            _ if run.succeeded() || is_taken => {
                self.marks.free.insert(index, probe.text.clone());
                self.plan.add(Urgency::Survey, 1, Step::Seed);
            }
            _ => {}
        }
    }

    pub(super) fn seed(&self) -> Option<Input> {
        let mut input = self.bases.get(self.plan.main_base)?.clone();
        for (index, text) in &self.marks.free {
            let position = self.schema.arguments()[*index].position.clone();
            let placed = self.placed(&input, &position, text.as_str().into());
            // A map's entry has no fixed place for a binding to name.
            if let Some(placed) = placed.filter(|it| {
                it.call().arguments.pointer(&position.to_string()).is_some_and(|own| own == text)
            }) {
                input = placed;
                input.bindings.push(Binding { call: input.focus, position, source: Source::Fresh });
            }
        }
        Some(input)
    }

    pub(super) fn learn_from_seed(&mut self, input: &Input, run: &Run) {
        let main = self.bases.get(self.plan.main_base).cloned();
        let is_marked = |input: &Input| {
            input.bindings.iter().any(|it| it.call == input.focus && it.source == Source::Fresh)
        };
        if !run.succeeded() && !self.marks.free.is_empty() {
            // Optional arguments may be at odds with each other, so those go first.
            let (arguments, before) = (self.schema.arguments(), self.marks.free.len());
            self.marks.free.retain(|index, _| arguments[*index].required);
            if self.marks.free.len() == before {
                self.marks.free.clear();
            }
            return self.plan.add(Urgency::Survey, 1, Step::Seed);
        }
        if run.succeeded()
            && self.marks.needs_new_names
            && is_marked(input)
            && !main.as_ref().is_some_and(is_marked)
        {
            return self.add_main_base(input);
        }
        self.marks.settled = if run.succeeded() { Some(input.as_base()) } else { main };
    }

    /// The main base with markers wherever it takes them.
    pub(super) fn marked(&self) -> Option<&Input> {
        self.marks.settled.as_ref().or(self.bases.get(self.plan.main_base))
    }

    pub(super) fn is_settled(&self) -> bool {
        self.marks.settled.is_some()
    }

    /// The chain and then this tool, and whether it takes anything from the chain.
    pub(super) fn after(&self, chain: &Chain, guess: usize) -> Option<(Input, bool)> {
        let own = self.marks.settled.as_ref().filter(|_| self.success.is_some()).or(self.benign())?;
        extend(chain, &Consumer { input: own, schema: &self.schema, contract: &self.contract }, guess)
    }

    /// Works back from sinks: a tool that reaches one is tried early after any chain that stores a marker.
    pub(super) fn plan_extensions(&mut self, chain: &Chain, index: usize, is_lively: bool) {
        if chain.tools().contains(self.tool.name.as_str()) {
            return;
        }
        if !self.is_settled() {
            return self.marks.waiting.push((index, is_lively));
        }
        let is_wired = self.after(chain, 0).is_some_and(|(_, is_wired)| is_wired);
        let (length, is_reached) = (chain.input.calls.len(), self.success.is_some());
        let takes_nothing = self.schema.arguments().iter().all(|argument| !argument.required);
        let may_gain = !is_reached || (chain.carries_markers() && (self.has_sink || takes_nothing));
        let is_kin = chain.tools().iter().any(|tool| share_a_noun(tool, &self.tool.name));
        let urgency = match (is_wired, is_lively) {
            (true, true) if !is_reached && length == 1 => Urgency::Survey,
            (true, true) if is_kin || may_gain => Urgency::Aimed,
            (true, true) => Urgency::Leading,
            (_, true) if may_gain && is_kin => Urgency::Leading,
            _ if is_wired || may_gain || length < 3 => Urgency::Thorough,
            _ => return,
        };
        let rank = |urgency| length + if urgency == Urgency::Thorough { AFTER_MAIN } else { FIRST_RANK };
        self.plan.add(urgency, rank(urgency), Step::Extend { chain: index, guess: 0 });
        let most_guesses = if is_lively && length < 4 { MOST_GUESSES } else { 0 };
        for guess in 1..=(1..=most_guesses).take_while(|guess| self.after(chain, *guess).is_some()).count() {
            let urgency =
                if is_reached || guess > 2 || !is_kin { Urgency::Thorough } else { Urgency::Leading };
            self.plan.add(urgency, rank(urgency) + guess, Step::Extend { chain: index, guess });
        }
    }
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
