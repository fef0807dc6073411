//! Takes in what came of an item: counts it, learns from it, and has the checks judge it.

use std::time::Duration;

use toolcanary_report::Severity;
use toolcanary_sandbox::Effect;

use super::budget::CALLS_FOR_A_RESTART;
use super::candidates::Witness;
use super::event::Event;
use super::jobs::follow_up::with_decoy_where_missed;
use super::jobs::variant::WorkingPayload;
use super::novelty::Novelty;
use super::plan::Task;
use super::rules::Lesson;
use super::state::Search;
use super::tool::learn_from_marker;
use super::work::{Part, Purpose, Target, WorkItem};
use crate::checks::{Check, Scope, Verdict};
use crate::execute::History;
use crate::input::Input;
use crate::observation::{Fault, Observation, Run};

impl Search<'_> {
    /// Counts an item's calls, and charges its tool for them and for the restart that they may force.
    pub(super) fn account(
        &mut self,
        item: &WorkItem,
        observation: &Observation,
        took: Duration,
        restart: Option<Duration>,
    ) {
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
        let made = (input.calls.len() * (1 + observation.contrasts.len())) as u64 + run.repeats;
        self.budget.refund(input.cost().saturating_sub(made));
        let restart = restart.map_or(0.0, |time| self.budget.cost(CALLS_FOR_A_RESTART, time));
        self.finish_item(item, self.budget.cost(made, took) + restart);
    }

    pub(super) fn finish_item(&mut self, item: &WorkItem, cost: f64) {
        let Target::Tool(index) = item.target else { return };
        // The probes of a packed call are done only if it clears them.
        if let Purpose::Planned(task) = item.purpose
            && (item.parts.is_empty() || !task.is_a_probe())
        {
            let was_owed = self.targets.tools[index].planner.plan.first_round.remove(&task);
            self.completion.tasks_done += u32::from(was_owed);
        }
        self.scheduler.charge(index, cost, item.weight);
    }

    /// Learns from an observation, and then has the checks judge it. `history` ends with the item's own input.
    pub(super) fn absorb(&mut self, item: &WorkItem, observation: &Observation, history: &History) {
        let (input, run) = (&item.input, &observation.run);
        self.coverage.extend(&run.coverage);
        self.timeline.note(self.now());
        self.completion.note_coverage(self.budget.elapsed(), self.coverage.len());
        self.absorb_late(observation.all_effects(), Some(input));
        self.targets.profile(item, run);
        if let Target::Tool(index) = item.target {
            let tool = &mut self.targets.tools[index];
            if run.was_cut() && run.fault.is_some() {
                // It cannot cope with the end of its program, which is no fault of its own. None is ended again.
                return self.send_again(item);
            }
            let had_succeeded = tool.has_succeeded();
            let purpose = if item.parts.is_empty() { item.purpose } else { Purpose::FollowUp };
            let novelty = tool.learn(input, purpose, run, item.sent.elapsed());
            if tool.has_succeeded() && !had_succeeded {
                self.completion.note_yield(self.budget.elapsed());
            }
            if !item.parts.is_empty() {
                return self.absorb_parts(index, item, observation, novelty);
            }
            self.late_effects.remember(index, input, item.sent);
            self.chains.learn(&mut self.targets, index, item, run, novelty);
            self.test_rules(Lesson { tool: index, input, run });
        }
        if let Some(Fault::Lost(reason)) = &run.fault {
            let name = input.call().name();
            self.warnings.insert(format!("During a call of {name}, {reason}. It was started again."));
        }
        self.targets.learn_facts(input, run);
        self.judge(item, observation, history);
    }

    fn test_rules(&mut self, lesson: Lesson) {
        if !self.options.is_survey && !lesson.run.was_cut() {
            self.rules.learn(&mut self.targets, lesson, &mut self.rng);
        }
    }

    /// A packed call can only clear its probes. If anything comes of it, each is sent again on its own.
    fn absorb_parts(&mut self, index: usize, item: &WorkItem, observation: &Observation, novelty: Novelty) {
        let (parts, run) = (&item.parts, &observation.run);
        let tool = &mut self.targets.tools[index];
        for Part { input, .. } in parts {
            self.late_effects.remember(index, input, item.sent);
            learn_from_marker(&mut tool.spec.contract, input, run);
        }
        let shows_a_new_sink = tool.planner.trace_parts(&tool.spec, parts, run);
        let is_usual = tool.planner.is_usual(run, novelty);
        let shows_something = |Part { input, .. }: &Part| {
            let case = self.targets.case(item.target, input, observation);
            !with_decoy_where_missed(input, run, case.contract).is_empty()
                || case.verdicts().any(|(check, verdict)| {
                    is_sound(check, input, run) && self.candidates.wants(check, item.target, input, &verdict)
                })
        };
        let shown: Vec<&Part> = parts.iter().filter(|part| shows_something(part)).collect();
        let tool = &mut self.targets.tools[index];
        if item.purpose == Purpose::Planned(Task::AwaitEffects) {
            tool.pace.needs_patience |= shows_a_new_sink;
            for part in shown {
                tool.send_again(&part.input, item.purpose);
            }
        } else if is_usual && shown.is_empty() {
            tool.learn_from_parts(parts, run, novelty);
            self.completion.tasks_done += parts.len() as u32;
            for Part { input, .. } in parts {
                self.test_rules(Lesson { tool: index, input, run });
            }
        } else {
            tool.planner.unpack(parts, !shown.is_empty());
        }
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
        let verdicts: Vec<_> =
            case.verdicts().filter(|(check, _)| is_sound(check, input, &observation.run)).collect();
        let has_open_assertions =
            self.targets.tool(item.target).is_some_and(|it| it.has_open_assertions(input));
        let variables = if has_open_assertions { case.variables() } else { None };
        if let Some(tool) = self.targets.tool_mut(item.target) {
            tool.keep_as_sample(input, &observation.run);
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
            let severity = verdict.severity;
            if self.candidates.wants(check, item.target, input, &verdict) {
                self.add_witness(check, verdict, item, observation.run.fault.as_ref(), history);
            }
            if input.origin.is_none() {
                self.candidates.note_unaided(check, item.target, input, severity);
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
        let severity_before = self.candidates.severity_of(check, item.target, input);
        let was_told = severity_before > Severity::Info;
        if severity > severity_before.max(Severity::Low) || !self.candidates.has_any_of(check) {
            self.completion.note_yield(self.budget.elapsed());
        }
        let calls = self.targets.tool(item.target).map(|tool| tool.tally.calls);
        let witness =
            Witness { input: input.clone(), verdict, history: history.without_last(), stands_alone, calls };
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
}

/// Of a call that was cut short, only what a probe's marker did is sure to be the tool's own doing.
fn is_sound(check: &Check, input: &Input, run: &Run) -> bool {
    !run.was_cut() || check.scope == Scope::Argument && input.probe.is_some() && !check.families.is_empty()
}
