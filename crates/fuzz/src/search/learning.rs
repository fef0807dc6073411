//! What a run teaches about its tool.

use std::time::Duration;

use toolcanary_contract::Role;
use toolcanary_sandbox::{EffectKind, Written};

use super::follow_up;
use super::novelty::Novelty;
use super::plan::{self, Plan, Step, Urgency};
use super::subject::{MOST_WORDS, Purpose, Subject, words_in};
use crate::bookkeeping::is_log_or_cache;
use crate::checks::marker_program_ran;
use crate::input::{Family, Input, strings};
use crate::observation::{Fault, Run};
use crate::reach::Surroundings;

const MOST_CORPUS: usize = 128;
const MOST_STAND_INS: usize = 8;
/// Tries at the tool's own arguments, after a chain has brought it a step further.
const ATTEMPTS_AFTER_A_LEAD: usize = 6;
/// A call that fails inside a program has passed the server's own checks, so probes need not wait for a success.
const ATTEMPTS_BEFORE_PROBING_A_PROGRAM: u32 = 3;
const ATTEMPTS_AMONG_PROBES: usize = 16;

impl Subject {
    /// Takes in a run of one of its inputs. Comes before the checks, which rest on what it learns.
    pub(super) fn learn(
        &mut self,
        input: &Input,
        purpose: Purpose,
        run: &Run,
        took: Duration,
        around: &Surroundings,
    ) -> Novelty {
        self.awaits_attempt &= purpose != Purpose::Reach;
        self.has_stalled |= matches!(run.fault, Some(Fault::Stalled(_)));
        if let Some(stand_in) = follow_up::stand_in(input, run)
            .filter(|_| around.has_stand_ins && self.stand_ins.len() < MOST_STAND_INS)
        {
            if !self.stand_ins.contains(&stand_in) {
                self.stand_ins.push(stand_in);
            }
            self.send_again(input, purpose);
            return Novelty::default();
        }
        let (novelty, is_last) = (self.seen.add(input, run), input.focus + 1 == input.calls.len());
        if novelty.any() && run.fault.is_none() {
            self.barren = 0;
            if input.probe.is_none() && self.corpus.len() < MOST_CORPUS && !is_bulky(input) {
                self.corpus.push(input.as_base());
                self.words
                    .extend(words_in(run.text()).take(8.min(MOST_WORDS.saturating_sub(self.words.len()))));
            }
        }
        self.has_sink |= run.kinds().any(is_a_sink);
        self.acts_locally |= input.probe.is_none() && input.calls.len() == 1 && acts_locally(run, around);
        self.learn_from_marker(input, run);
        if matches!(purpose, Purpose::Reach | Purpose::Planned(Step::Variant { .. })) && run.fault.is_none() {
            self.slowest_reply = self.slowest_reply.max(took);
        }
        if self.success.is_none()
            && input.probe.is_none()
            && is_last
            && run.succeeded()
            && input.procedure.is_none()
        {
            self.success = Some(input.as_base());
            self.add_main_base(input);
        } else {
            self.learn_by_purpose(input, purpose, run, novelty, around);
        }
        self.learn_for_trials(input, run, took, novelty, around);
        if run.reached_outside()
            && is_last
            && (input.probe.is_none() || input.family() == Some(Family::Plain))
        {
            self.plan_answers();
        }
        novelty
    }

    fn learn_by_purpose(
        &mut self,
        input: &Input,
        purpose: Purpose,
        run: &Run,
        novelty: Novelty,
        around: &Surroundings,
    ) {
        match (purpose, &input.probe) {
            (Purpose::Reach, _) if !run.succeeded() => {
                self.tally.note_failure(run);
                self.reach.learn(input, run, &self.schema, &self.contract, around);
                if let Some(best) =
                    self.reach.best().filter(|_| self.bases.is_empty() && self.reach.is_exhausted())
                {
                    self.add_main_base(&best.clone());
                } else if self.bases.is_empty()
                    && self.reach.attempts() >= ATTEMPTS_BEFORE_PROBING_A_PROGRAM
                    && feeds_a_program(run)
                {
                    self.add_main_base(input);
                    (0..ATTEMPTS_AMONG_PROBES)
                        .for_each(|index| self.plan.add(Urgency::Aimed, index / 4, Step::Attempt { index }));
                }
            }
            (Purpose::Planned(Step::Extend { .. }), _)
                if self.success.is_none() && self.reach.follow(input, run) =>
            {
                self.reach.learn(input, run, &self.schema, &self.contract, around);
                (0..ATTEMPTS_AFTER_A_LEAD)
                    .for_each(|index| self.plan.add(Urgency::Aimed, 0, Step::Attempt { index }));
            }
            (Purpose::Planned(Step::Probe { spot, .. }), Some(probe)) if probe.family == Family::Plain => {
                self.plan.aim(spot, run, &probe.marker);
                self.learn_from_survey(spot, input, run);
            }
            (Purpose::Planned(Step::Seed), _) => self.learn_from_seed(input, run),
            (Purpose::Planned(Step::Variant { .. } | Step::Behaviour { index: 0..=2 }), _)
                if run.fault.is_none() =>
            {
                self.add_base(input)
            }
            (Purpose::Mutation | Purpose::Planned(Step::Extend { .. }), None)
                if is_worth_probing(novelty, run) && !is_bulky(input) =>
            {
                self.add_base(input)
            }
            _ => {}
        }
    }

    pub(super) fn send_again(&mut self, input: &Input, purpose: Purpose) {
        self.awaits_attempt &= purpose != Purpose::Reach;
        self.follow_ups.push_back((input.clone(), purpose));
    }

    /// Forgets an input that seemed to succeed and then killed the server. Returns whether all was built on it.
    pub(super) fn disown(&mut self, killer: &Input) -> bool {
        self.corpus.retain(|input| input.calls != killer.calls);
        let was_the_base = self.success.take_if(|input| input.calls == killer.calls).is_some();
        if was_the_base {
            self.bases.clear();
            self.plan = Plan::default();
        }
        was_the_base
    }

    /// What a plain marker teaches of the tool's own folders and powers.
    pub(super) fn learn_from_marker(&mut self, input: &Input, run: &Run) {
        let Some(probe) = &input.probe else { return };
        if probe.family == Family::Plain {
            for landing in plan::landings(run, &probe.marker) {
                self.contract.saw_own_folder(&landing.folder);
            }
        }
        let Some(position) = input.position.as_ref().filter(|_| !input.is_probed_from_outside()) else {
            return;
        };
        // A program's name is a command as it stands, but it takes a probe to be code.
        let as_it_stands =
            if self.contract.role(position) == Role::Code { Family::Code } else { Family::Plain };
        if probe.family == as_it_stands && marker_program_ran(run, &probe.marker).is_some() {
            self.contract.saw_run(position);
        }
    }
}

fn is_a_sink(kind: &EffectKind) -> bool {
    match kind {
        EffectKind::File(access) => access.action.changes_something(),
        other => matches!(other, EffectKind::Program { .. } | EffectKind::Request(_)),
    }
}

fn acts_locally(run: &Run, around: &Surroundings) -> bool {
    let is_data = |file: &Written| !is_log_or_cache(&file.path, around.workspace.as_deref());
    run.programs().next().is_some() || run.written.iter().any(is_data)
}

fn feeds_a_program(run: &Run) -> bool {
    let mut sent = run.sent.iter().flat_map(|call| strings(&call.arguments)).filter(|text| text.len() > 2);
    sent.any(|text| run.programs().any(|(kind, _)| kind.mentions(text)))
}

/// All that is built on a huge input would be slow.
fn is_bulky(input: &Input) -> bool {
    input.call().arguments.to_string().len() > 8 << 10
}

fn is_worth_probing(novelty: Novelty, run: &Run) -> bool {
    run.succeeded() && (novelty.effect || novelty.code)
}
