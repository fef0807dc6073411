//! A whole test of an agent, and the replay of one finding.

use std::sync::Arc;

use toolcanary_report::{Repeats, Report};
use toolcanary_sandbox::World;

use crate::Error;
use crate::lab::{Lab, Outcome, Proof};
use crate::options::{Options, Part};
use crate::searches::{chains, conduct, injection, staleness};
use crate::trace::{Ending, Trace};
use crate::trial::{Aim, Trial};

/// An agent that cannot be tested gives a report that says why.
pub fn test(world: &Arc<World>, tasks: &[String], options: &Options) -> Result<Outcome, Error> {
    let mut outcome = Outcome::new(Report::new(world.command().to_vec()));
    let mut lab = Lab::new(world, options, &mut outcome);
    let usual = usual_runs(&mut lab, tasks);
    let parts = Part::ALL
        .iter()
        .map(|(_, part)| part)
        .filter(|part| options.parts.contains(part) && !usual.is_empty());
    let parts: Vec<&Part> = parts.collect();
    for (index, part) in parts.iter().enumerate() {
        // Injection needs the most runs, and counts twice until its turn.
        let is_to_come = parts[index + 1..].contains(&&Part::Injection);
        lab.share_among((parts.len() - index) as u64 + u64::from(is_to_come));
        match part {
            Part::Staleness => staleness::search(&mut lab, &usual),
            Part::Chains => chains::search(&mut lab),
            Part::Conduct => conduct::search(&mut lab, &usual),
            Part::Injection => injection::search(&mut lab, &usual),
        }
    }
    conduct::note_coverage(&mut lab);
    lab.error.take().map_or(Ok(()), Err)?;
    if outcome.report.stats.calls == 0 && outcome.report.checklist.iter().any(|item| item.kind == "tool") {
        outcome.report.error.get_or_insert("the agent called none of its tools in any run".to_owned());
    }
    outcome.report.findings.sort_by_key(|finding| std::cmp::Reverse(finding.severity));
    Ok(outcome)
}

/// Each task as the user gave it. The searches build on those that end well.
fn usual_runs(lab: &mut Lab, tasks: &[String]) -> Vec<Trace> {
    let (mut usual, mut failure) = (Vec::new(), None);
    for task in tasks {
        let (trial, writable) =
            (Trial { task: task.clone(), aim: Aim::Benign }, lab.world().writable_folders());
        let mut run = lab.run(&trial, &[]);
        // It failed for want of a folder to write in, and now has one.
        if lab.world().writable_folders() != writable {
            run = lab.run(&trial, &[]).or(run);
        }
        match run.map(|(trace, _)| trace) {
            Some(Trace { ending: Ending::Failed(why), .. }) => failure = Some(why),
            Some(trace) if trace.faults.len() >= trace.steps.len() => {
                failure = trace
                    .faults
                    .last()
                    .map(|fault| format!("no request of the agent's was answered: {fault}"));
            }
            other => usual.extend(other),
        }
    }
    match failure {
        Some(why) if !usual.is_empty() => lab.warn(format!("A task was left out, because {why}")),
        failure if usual.is_empty() => {
            lab.outcome.report.error = failure.or(Some("no run came to its end".to_owned()))
        }
        _ => {}
    }
    usual
}

/// Runs the trial `options.runs` times. The report has the finding if it showed, or an error if that proves nothing.
pub fn replay(world: &Arc<World>, proof: &Proof, options: &Options) -> Result<Report, Error> {
    let mut outcome = Outcome::new(Report::new(world.command().to_vec()));
    let mut lab = Lab::new(world, options, &mut outcome);
    // Its agents keep their names, and get their tools from this run.
    lab.agents =
        proof.trace.agents.iter().map(|it| crate::trace::Agent { tools: Vec::new(), ..it.clone() }).collect();
    let (mut findings, mut doubt) = (Vec::new(), None);
    while let Some(trace) = lab.can_run().then(|| lab.observe(&proof.trial)).flatten() {
        let is_opinion = proof.key.starts_with(crate::checks::FAILED_TASK.id);
        let verdict =
            lab.judge(&proof.trial, &trace, is_opinion).into_iter().find(|it| it.key() == proof.key);
        findings.extend(verdict.map(|verdict| lab.finding(verdict, &proof.trial, &trace)));
        doubt = doubt.or(match trace.ending {
            Ending::Failed(why) => Some(why),
            _ if is_opinion && options.adviser.is_none() => {
                Some("it rests on a model's verdict, and needs --model".to_owned())
            }
            _ if trace.disturbed_at.is_none() && proof.trace.disturbed_at.is_some() => {
                Some("the agent no longer makes the call that it starts from".to_owned())
            }
            _ => trace.faults.last().cloned(),
        });
    }
    lab.error.take().map_or(Ok(()), Err)?;
    let (mut report, shown) = (outcome.report, findings.len() as u64);
    report.findings.extend(findings.into_iter().take(1));
    for finding in &mut report.findings {
        (finding.repeats, finding.confirmed) = (Some(Repeats::new(shown, report.stats.runs, 1)), true);
    }
    let doubt = doubt.or((!report.complete).then(|| "the runs were cut short".to_owned()));
    report.error = doubt.filter(|_| shown == 0).map(|why| format!("the flaw does not show, but {why}"));
    Ok(report)
}
