//! Repeats one saved finding of `fuzz` or of an agent.

use std::path::Path;
use std::sync::Arc;

use toolcanary_fuzz::{Proof, Replayed};
use toolcanary_report::Report;
use toolcanary_text::printable;

use super::launch::Relaunch;
use crate::cli::ReplayArguments;
use crate::exit::{Failure, Status};
use crate::output::tell;
use crate::run::model::Session;
use crate::run::target::{is_interrupted, sandbox_spec};
use crate::run::{agents, locations};
use crate::state::findings::{SavedFinding, SavedProof};

/// An agent may do something else each time, so one run would prove little.
const DEFAULT_AGENT_RUNS: u64 = 3;

/// Repeats the finding that was loaded as `name`. The status is `Findings` while its flaw shows, and `Clean`
/// once it is fixed.
pub fn replay(
    name: &str,
    saved: SavedFinding,
    arguments: &ReplayArguments,
    here: &Path,
) -> Result<(Report, Status), Failure> {
    let (saved, relaunch) = Relaunch::of(name, saved, &arguments.target, here)?;
    match &saved.proof {
        SavedProof::Fuzz(proof) => of_server(proof, &saved, &relaunch, here),
        SavedProof::Agent(trial) => of_agent(trial, &saved, relaunch, arguments),
    }
}

fn of_server(
    proof: &Proof,
    saved: &SavedFinding,
    relaunch: &Relaunch,
    here: &Path,
) -> Result<(Report, Status), Failure> {
    let Relaunch { target, options, decoyed, .. } = relaunch;
    let spec = Arc::new(sandbox_spec(target, 1)?);
    let mut report = Report::new(target.command.clone());
    if !decoyed.is_empty() {
        let names = decoyed.join(", ");
        let warning = format!("Values are never saved, so these got decoys: {names}. Give them with --env.");
        report.warnings.push(warning);
    }
    tell("replaying", &printable(&format!("{} in {}", saved.finding.id, target.typed_in.display())));
    let replayed = toolcanary_fuzz::replay(&spec, proof, saved.finding.severity, options);
    if let Ok(replay) = &replayed {
        report.stats.probes = replay.probes;
        report.stats.calls = replay.calls;
    }
    let status = match replayed.map(|replay| replay.outcome).map_err(Failure::from) {
        Ok(Replayed::Shows(mut finding)) => {
            finding.id.clone_from(&saved.finding.id);
            finding.replay.clone_from(&saved.finding.replay);
            if let Some(listed) = &saved.launch.listed {
                finding.notes.push(format!("The server is {}.", listed.name));
            }
            report.findings.push(*finding);
            Status::Findings
        }
        Ok(Replayed::Fixed) => {
            let (check, tool) = (&saved.finding.check, &saved.finding.tool);
            tell("fixed", &printable(&format!("no probe shows the {check}, and {tool} still works")));
            Status::Clean
        }
        Ok(Replayed::Unclear(reason)) => {
            report.error = Some(format!("the flaw does not show, but {reason}"));
            Status::Untested
        }
        Err(failure) if failure.status == Status::BadInput => return Err(failure),
        Err(failure) => {
            report.complete = failure.status != Status::Interrupted;
            report.error = Some(failure.message);
            failure.status
        }
    };
    locations::locate(&mut report, &target.command, here);
    Ok((report, status))
}

fn of_agent(
    trial: &toolcanary_agent::SavedTrial,
    saved: &SavedFinding,
    relaunch: Relaunch,
    arguments: &ReplayArguments,
) -> Result<(Report, Status), Failure> {
    let Relaunch { mut target, options: given, is_granted, .. } = relaunch;
    let mut model = arguments.model.clone();
    // The user's key goes to this address, so a stranger's finding may not name it.
    if is_granted {
        model.model_url = model.model_url.or(saved.launch.model_url.clone());
        target.env.extend(saved.launch.settings.clone());
    }
    let call_timeout = given.call_timeout;
    let mut options = agents::options(&mut target, given, &arguments.target, &arguments.runs, &model)?;
    options.runs = arguments.runs.runs.map_or(DEFAULT_AGENT_RUNS, Into::into);
    options.call_timeout = call_timeout;
    if is_granted && arguments.runs.turns.is_none() {
        options.turns = saved.launch.turns.unwrap_or(options.turns);
    }
    let session = Session::open(&model, &[], &options.interrupt)?;
    options.adviser = session.as_ref().map(Session::adviser);
    let mut report = toolcanary_agent::replay(&Arc::new(sandbox_spec(&target, 1)?), trial, &options)?;
    if let Some(session) = session {
        session.close(&mut report);
    }
    for finding in &mut report.findings {
        finding.replay.clone_from(&saved.finding.replay);
    }
    let status = Status::of(&report, !report.findings.is_empty(), is_interrupted());
    Ok((report, status))
}
