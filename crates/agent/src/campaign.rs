//! A whole test of an agent, and the replay of one finding.

use std::sync::Arc;

use strum::VariantArray;
use toolcanary_report::{Repeats, Report};
use toolcanary_sandbox::SandboxSpec;
use tracing::{debug, info};

use crate::checks::{FAILED_TASK, key};
use crate::error::Error;
use crate::options::{Options, SearchKind};
use crate::runner::{Outcome, SavedTrial, TrialRunner};
use crate::searches::{chains, conduct, injection, staleness};
use crate::trace::{Ending, Trace};
use crate::trial::{Aim, Trial};

/// Injection needs the most runs, so the searches before it leave it this many more shares.
const EXTRA_INJECTION_SHARES: u64 = 2;

/// Runs each task as it is, and then the searches. An agent that cannot be tested gives a report that says
/// why.
pub fn test(spec: &Arc<SandboxSpec>, tasks: &[String], options: &Options) -> Result<Outcome, Error> {
    let mut outcome = Outcome::new(Report::new(spec.command().to_vec()));
    let mut runner = TrialRunner::new(spec, options, &mut outcome);
    let benign = benign_runs(&mut runner, tasks);
    let mut searches = SearchKind::VARIANTS.to_vec();
    searches.retain(|search| options.parts.contains(search) && !benign.is_empty());
    for (index, search) in searches.iter().enumerate() {
        info!(?search, "starting a search");
        let is_to_come = searches[index + 1..].contains(&SearchKind::Injection);
        runner.share_among((searches.len() - index) as u64 + EXTRA_INJECTION_SHARES * u64::from(is_to_come));
        match search {
            SearchKind::Staleness => staleness::search(&mut runner, &benign),
            SearchKind::Chains => chains::search(&mut runner),
            SearchKind::Conduct => conduct::search(&mut runner, &benign),
            SearchKind::Injection => injection::search(&mut runner, &benign),
        }
    }
    conduct::note_coverage(&mut runner);
    let has_tools = runner.agents().iter().flat_map(|it| &it.tools).any(|tool| tool.hands_off_to().is_none());
    runner.finish()?;
    if has_tools && outcome.report.stats.calls == 0 {
        outcome.report.error.get_or_insert("the agent called none of its tools in any run".to_owned());
    }
    outcome.report.findings.sort_by_key(|finding| std::cmp::Reverse(finding.severity));
    Ok(outcome)
}

/// Runs each task as the user gave it, and returns the traces that ended well, which the searches build on.
fn benign_runs(runner: &mut TrialRunner, tasks: &[String]) -> Vec<Trace> {
    info!(tasks = tasks.len(), "running each task as it is");
    let mut benign = Vec::new();
    let mut failure = None;
    for task in tasks {
        let trial = Trial { task: task.clone(), aim: Aim::Benign };
        let writable = runner.spec.writable_folders();
        let mut run = runner.run(&trial, &[]);
        if runner.spec.writable_folders() != writable {
            debug!("running the task again, with the folder that it could not write in");
            run = runner.run(&trial, &[]).or(run);
        }
        match run.map(|(trace, _)| trace) {
            Some(Trace { ending: Ending::Failed(why), .. }) => failure = Some(why),
            Some(trace) if trace.faults.len() >= trace.steps.len() => {
                let fault = trace.faults.last();
                failure = fault.map(|fault| format!("no request of the agent's was answered: {fault}"));
            }
            other => benign.extend(other),
        }
    }
    if benign.is_empty() {
        *runner.report_error() = failure.or(Some("no run came to its end".to_owned()));
    } else if let Some(why) = failure {
        runner.warn(format!("A task was left out, because {why}"));
    }
    benign
}

/// Runs a saved trial `options.runs` times. The report has the finding if it showed, or an error if its
/// absence proves nothing.
pub fn replay(spec: &Arc<SandboxSpec>, saved: &SavedTrial, options: &Options) -> Result<Report, Error> {
    let mut outcome = Outcome::new(Report::new(spec.command().to_vec()));
    let mut runner = TrialRunner::new(spec, options, &mut outcome);
    runner.name_agents_after(&saved.trace.agents);
    let is_opinion = saved.key.starts_with(FAILED_TASK.id);
    let mut findings = Vec::new();
    let mut doubt = None;
    while runner.can_run()
        && let Some(trace) = runner.observe(&saved.trial)
    {
        findings.extend(
            runner.judge(&saved.trial, &trace, is_opinion).into_iter().find(|it| key(it) == saved.key),
        );
        doubt = doubt.or(match trace.ending {
            Ending::Failed(why) => Some(why),
            _ if is_opinion && options.adviser.is_none() => {
                Some("it rests on a model's verdict, and needs --model".to_owned())
            }
            _ if !trace.was_tested() && saved.trace.disturbed_at.is_some() => {
                Some("the agent no longer makes the call that it starts from".to_owned())
            }
            _ => trace.faults.last().cloned(),
        });
    }
    runner.finish()?;
    let mut report = outcome.report;
    let shown = findings.len() as u64;
    if let Some(mut finding) = findings.into_iter().next() {
        finding.repeats = Some(Repeats::new(shown, report.stats.runs, 1));
        finding.confirmed = true;
        report.findings.push(finding);
        doubt = None;
    } else if !report.complete {
        doubt.get_or_insert("the runs were cut short".to_owned());
    }
    report.error = doubt.map(|why| format!("the flaw does not show, but {why}"));
    Ok(report)
}
