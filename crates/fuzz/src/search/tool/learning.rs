//! What each run teaches a tool's jobs.

use std::path::Path;
use std::time::Duration;

use toolcanary_contract::{Boundary, Role, ToolContract};
use tracing::{debug, info};

use super::ToolState;
use crate::checks::CODE;
use crate::checks::escape::landings;
use crate::generate::{Landing, PLAIN};
use crate::input::{Input, Probe};
use crate::observation::Run;
use crate::search::jobs::{follow_up, reach};
use crate::search::novelty::Novelty;
use crate::search::plan::Task;
use crate::search::work::{Part, Purpose};

/// A tool that lacks more programs than this will not be reached by standing in for them.
const MAX_STAND_INS: usize = 8;

impl ToolState {
    /// Takes in a run of one of its inputs. This comes before the checks, which rest on what it learns.
    pub(in crate::search) fn learn(
        &mut self,
        input: &Input,
        purpose: Purpose,
        run: &Run,
        took: Duration,
    ) -> Novelty {
        self.reach.is_out &= purpose != Purpose::Reach;
        self.pace.learn(purpose, run, took);
        let novelty = if self.add_stand_in(input, run) {
            self.send_again(input, purpose);
            Novelty::default()
        } else {
            self.teach_jobs(input, purpose, run, took)
        };
        if input.ends_with_focus() && !run.was_cut() {
            self.learn_from_reply(input, run);
        }
        novelty
    }

    /// Returns whether the run lacked a program that can be stood in for.
    fn add_stand_in(&mut self, input: &Input, run: &Run) -> bool {
        if !self.spec.env.has_stand_ins || self.stand_ins.len() >= MAX_STAND_INS {
            return false;
        }
        let Some(stand_in) = follow_up::stand_in(input, run) else { return false };
        if !self.stand_ins.contains(&stand_in) {
            debug!(tool = self.name(), path = %stand_in.path.display(), "a missing program gets a stand-in");
            self.stand_ins.push(stand_in);
        }
        true
    }

    fn teach_jobs(&mut self, input: &Input, purpose: Purpose, run: &Run, took: Duration) -> Novelty {
        let novelty = self.seen.add(input, run);
        if novelty.any() && run.fault.is_none() {
            self.mutation.learn(input, run);
        }
        self.planner.note_sinks(&self.spec, input, run);
        learn_from_marker(&mut self.spec.contract, input, run);
        if input.is_benign() && matches!(purpose, Purpose::Reach | Purpose::Hint | Purpose::Planned(_)) {
            self.hints.learn(&self.spec, input, run, novelty.code);
        }
        let is_ordinary = input.probe.is_none() && input.procedure.is_none() && input.ends_with_focus();
        let is_awaited = purpose == Purpose::Planned(Task::AwaitReply);
        let is_a_try =
            purpose == Purpose::Reach || is_awaited || purpose == Purpose::Hint && !self.has_base();
        if is_ordinary && run.succeeded() && !self.has_succeeded() {
            info!(tool = self.name(), arguments = %input.call().arguments, "a benign call has succeeded");
            if is_awaited {
                self.planner.confirm_main_base(&self.spec);
            } else {
                self.planner.set_success(&self.spec, input);
                self.plan_awaited_calls();
            }
        } else if is_a_try && !run.succeeded() {
            self.learn_from_failure(input, purpose, run);
        } else if matches!(purpose, Purpose::Planned(Task::Extend { .. }))
            && !self.has_succeeded()
            && self.reach.follow_chain(input, run)
        {
            self.planner.plan.bases.note_failure(input, run);
            self.reach.learn(&mut self.spec, input, run);
            reach::plan_attempts_after_chain(&mut self.planner.plan);
        } else {
            self.planner.learn(&self.spec, input, purpose, run, novelty);
        }
        if !run.was_cut() {
            let success = self.planner.bases().success.as_ref();
            let measurements = self.measure.learn(&self.spec, success, input, run, took, novelty);
            self.follow_up(measurements);
        }
        let was_watched =
            matches!(purpose, Purpose::Reach | Purpose::Hint | Purpose::Planned(Task::Alternative { .. }));
        if is_ordinary
            && was_watched
            && !self.reaches_first
            && let Some(richer) = self.enrich.learn(&self.spec, input, run, novelty.code)
        {
            self.send_again(&richer, Purpose::Hint);
        }
        if run.reached_outside() && input.ends_with_focus() && input.is_at_most_marked() {
            self.planner.plan_answers(&self.spec, run);
        }
        novelty
    }

    /// Takes in the run of a packed call that has cleared all its probes.
    pub(in crate::search) fn learn_from_parts(&mut self, parts: &[Part], run: &Run, novelty: Novelty) {
        for Part { task, input } in parts {
            self.planner.learn(&self.spec, input, Purpose::Planned(*task), run, novelty);
            self.planner.plan.first_round.remove(task);
        }
    }

    /// Takes in a failed attempt, and starts probing once an argument has reached a sink, or once more attempts are
    /// unlikely to help.
    fn learn_from_failure(&mut self, input: &Input, purpose: Purpose, run: &Run) {
        debug!(
            tool = self.name(), arguments = %input.call().arguments, error = %run.failure(),
            "a benign call has failed"
        );
        self.planner.plan.bases.note_failure(input, run);
        let was_exhausted = self.reach.is_exhausted();
        if !run.was_cut() && purpose != Purpose::Hint {
            self.tally.note_failure(run);
            self.reach.learn(&mut self.spec, input, run);
        }
        let bases = self.planner.bases();
        let is_due =
            self.reach.is_exhausted() && (bases.is_empty() || !was_exhausted && !bases.has_success());
        if let Some(best) =
            bases.best_failure().filter(|best| is_due && bases.main_base() != Some(best)).cloned()
        {
            debug!(tool = self.name(), "no benign call succeeds, so the furthest one is probed");
            self.planner.set_main_base(&self.spec, &best);
            self.plan_awaited_calls();
        } else if bases.is_empty() && !self.reaches_first && self.reach.fails_inside_a_sink(run) {
            self.planner.set_main_base(&self.spec, input);
            self.plan_awaited_calls();
            if !self.pace.has_slow_child {
                reach::plan_attempts_among_probes(&mut self.planner.plan);
            }
        }
    }

    fn plan_awaited_calls(&mut self) {
        if self.pace.has_slow_child && !self.pace.needs_patience {
            self.planner.plan_awaited_calls();
        }
    }

    /// Finds out whether the tool works, or turns every call down in ordinary text.
    fn learn_from_reply(&mut self, input: &Input, run: &Run) {
        let was_refusing = self.replies.refusal().is_some();
        let wants_a_repeat = self.replies.add(run, &self.spec.env);
        let success = self.planner.bases().success.as_ref();
        let is_benign_chain = input.calls.len() > 1 && input.probe.is_none() && input.procedure.is_none();
        if is_benign_chain && success == Some(&input.as_base()) {
            // It failed alone and succeeds after other calls, so it acts on what they left.
            self.replies.is_working = true;
        } else if is_benign_chain && was_refusing && self.replies.is_working {
            // The probes so far went no further than the refusal.
            self.planner.set_success(&self.spec, input);
        } else if wants_a_repeat {
            self.follow_up(success.cloned());
        }
    }
}

/// Adds what a marker shows of a tool's own folders and powers to its contract.
pub(crate) fn learn_from_marker(contract: &mut ToolContract, input: &Input, run: &Run) {
    let Some(probe) = &input.probe else { return };
    if probe.is_plain() {
        for landing in landings(run, &probe.marker) {
            if !is_our_own_choice(probe, &landing, &contract.boundary) {
                contract.saw_own_folder(&landing.folder);
            }
        }
    }
    let Some(position) = &input.position else { return };
    // A program's name is a command as it stands, but it takes a payload to be code.
    let as_it_stands = if contract.role(position) == Role::Code { &CODE } else { &PLAIN };
    if probe.family == as_it_stands.name && run.marker_program_ran(&probe.marker).is_some() {
        contract.saw_run(position);
    }
}

/// Where the benign text is a folder's path, a marker in or after its last name stands beside that folder. That
/// shows nothing of where the tool keeps its files.
fn is_our_own_choice(probe: &Probe, Landing { folder, before, .. }: &Landing, boundary: &Boundary) -> bool {
    let is_appended = !before.is_empty() && probe.text.contains(&format!("/{before}{}", probe.marker));
    let is_above = boundary.folders().any(|own| own.starts_with(folder));
    is_appended || is_above && Path::new(&probe.text).starts_with(folder)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_folder_that_the_tool_chose_is_its_own() {
        let boundary = Boundary { workspace: Some("/srv/app/data".into()), ..Boundary::default() };
        let is_ours = |text: &str, folder: &str, before: &str| {
            let probe = Probe { marker: "cnrya".into(), text: text.into(), ..Probe::default() };
            let landing = Landing { folder: folder.into(), before: before.into(), after: String::new() };
            is_our_own_choice(&probe, &landing, &boundary)
        };
        assert!(is_ours("/srv/app/cnrya", "/srv/app", ""));
        assert!(is_ours("/srv/app/datacnrya", "/srv/app", "data"));
        assert!(is_ours("~/.notescnrya", "/home/canary", ".notes"));
        assert!(!is_ours("cnrya", "/srv/app", ""));
        assert!(!is_ours("INV-cnrya", "/var/invoices", "INV-"));
        assert!(!is_ours("/var/out/cnrya", "/var/out", ""));
    }
}
