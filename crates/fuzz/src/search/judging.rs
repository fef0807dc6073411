//! Puts an observation before the checks, and keeps what they say.

use toolcanary_report::Severity;
use toolcanary_sandbox::{Change, Outside};

use super::subject::Purpose;
use super::{Job, Search, Shape, Witness, follow_up};
use crate::checks::{Case, Scope};
use crate::input::Input;
use crate::observation::{Fault, Observation, Run};
use crate::options::Event;
use crate::server::History;

impl Search<'_> {
    pub(super) fn learn_facts(&mut self, input: &Input, run: &Run) {
        if input.outside == Outside::Unreachable && !run.succeeded() && self.facts.backends.len() < 64 {
            self.facts.backends.extend(run.outside_requests().take(8).map(|request| request.host.clone()));
        }
        let is_chosen =
            |path: &std::path::Path| path.to_string_lossy().contains(toolcanary_sandbox::MARKER_PREFIX);
        if input.is_benign()
            && run.written.iter().any(|file| file.change == Change::MadeLink && is_chosen(&file.path))
        {
            self.facts.link_maker.get_or_insert_with(|| input.call().tool.clone());
        }
    }

    /// `history` ends with the job's own input.
    pub(super) fn judge(&mut self, job: &Job, observation: &Observation, history: &History) {
        let (input, run, subject) = (&job.input, &observation.run, &mut self.subjects[job.subject]);
        let case = Case { server: &self.facts, contract: &subject.contract, input, observation };
        let verdicts: Vec<_> = case.verdicts().collect();
        if let Some(variables) = subject.unevaluated.keys().next().and_then(|_| case.variables()) {
            for assertion in &subject.contract.assertions {
                match assertion.holds(&variables) {
                    Ok(_) => drop(subject.unevaluated.remove(&assertion.to_string())),
                    Err(error) => drop(
                        subject
                            .unevaluated
                            .entry(assertion.to_string())
                            .and_modify(|why| *why = error.to_string()),
                    ),
                }
            }
        }
        if subject.advice.has_open_assumptions()
            && input.procedure.is_none()
            && let Some(variables) = case.variables()
        {
            subject.advice.test_assumptions(input, &variables);
        }
        let mut shape = None;
        if verdicts
            .iter()
            .all(|(check, verdict)| check.scope != Scope::Argument || verdict.severity == Severity::Low)
        {
            let retries = follow_up::with_decoy_where_missed(input, run, &subject.contract);
            subject.follow_ups.extend(retries.into_iter().map(|retry| (retry, Purpose::FollowUp)));
        }
        let argument =
            subject.schema.arguments().iter().position(|it| Some(&it.position) == input.position.as_ref());
        for (check, verdict) in verdicts {
            let (severity, is_of_argument) = (verdict.severity, check.scope == Scope::Argument);
            if is_of_argument {
                subject.tried.forget(input);
            }
            if !self.suspects.wants(check, job.subject, input, &verdict) {
                continue;
            }
            let stands_alone = match &run.fault {
                Some(Fault::Stalled(stall)) => stall.waited_in_full,
                // With no marker to tie it to this call, it may be the late effect of another.
                _ => check.scope != Scope::Tool || input.is_for_whole() || history.len() == 1,
            };
            let was_news = self.suspects.severity_of(check, job.subject, input) > Severity::Info;
            let history = history.without_last();
            let witnesses = self.suspects.add(
                check,
                job.subject,
                Witness { input: input.clone(), verdict, history, stands_alone },
            );
            if !was_news
                && (witnesses == 1 || severity > Severity::Info)
                && (is_of_argument || severity > Severity::Low)
            {
                let argument = &if is_of_argument { input.argument() } else { String::new() };
                (self.listener)(Event::Witnessed {
                    check: check.info.id,
                    severity,
                    tool: &input.call().tool,
                    argument,
                });
            }
            // Losing the server, or waiting for it, is too dear to do for a spare witness.
            let is_dear = run.fault.is_some() || check.loses_server;
            if witnesses == 1
                && is_of_argument
                && severity > Severity::Low
                && !is_dear
                && input.linger_ms == 0
            {
                shape = Shape::of(input, &subject.contract);
            }
            let has_inlet = is_of_argument && (argument.is_some() || input.is_probed_from_outside());
            if has_inlet
                && (is_dear || severity != Severity::Low && (witnesses > 1 || input.linger_ms > 0))
                && input.procedure.is_none()
            {
                subject.plan.drop_probes(argument, input.family());
            }
        }
        shape.into_iter().for_each(|shape| self.carry(shape));
    }
}
