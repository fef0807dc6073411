//! Repeats one saved finding of `fuzz`, of an agent or of a skill that was run.

use std::path::Path;
use std::sync::Arc;

use toolcanary_agent::skills::{SavedRun, detonate};
use toolcanary_fuzz::{Proof, Replayed};
use toolcanary_report::{Finding, Report, Severity};
use toolcanary_sandbox::Target;
use toolcanary_scan::ConfigRoots;
use toolcanary_text::printable;

use super::launch::Relaunch;
use crate::cli::ReplayArguments;
use crate::exit::{Failure, Status};
use crate::files::user_file::problem;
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
        SavedProof::Skill(run) => of_skill(run, &saved, &relaunch, here),
    }
}

/// Runs the skill as it is now, since a fix may have moved its commands.
fn of_skill(
    run: &SavedRun,
    saved: &SavedFinding,
    relaunch: &Relaunch,
    here: &Path,
) -> Result<(Report, Status), Failure> {
    let Target { typed_in, workspace, mounts, env, recordings, .. } = relaunch.target.clone();
    let source = typed_in.join(workspace.unwrap_or_default());
    let found = toolcanary_scan::read(std::slice::from_ref(&source), &ConfigRoots::of_user(here));
    let mut named = found.servers.iter().filter(|server| server.name == run.skill);
    let Some((server, skill)) = named.find_map(|server| Some((server, server.skill.as_ref()?))) else {
        return Err(problem(&source, format!("the skill {} is not there", printable(&run.skill))));
    };
    tell("replaying", &printable(&format!("{} in {}", saved.finding.id, server.file.display())));
    let target = Target { typed_in, mounts, env, recordings, ..Target::default() };
    let detonation = detonate(server, skill, &target, &relaunch.options, |target| sandbox_spec(target, 1))?;
    let mut report = Report::new(Vec::new());
    let least = saved.finding.severity.min(Severity::Medium);
    for (finding, _) in detonation.findings.into_iter().filter(|(it, own)| own == run && it.severity >= least)
    {
        report.findings.push(Finding {
            id: saved.finding.id.clone(),
            replay: saved.finding.replay.clone(),
            ..finding
        });
    }
    report.checklist = detonation.account;
    if report.findings.is_empty() && detonation.left_out > 0 {
        report.mark_untested(
            "it does not show, but the skill has too many commands to run them all".to_owned(),
        );
    } else if report.findings.is_empty() {
        tell("fixed", &printable(&format!("no command of {} shows the {}", run.skill, saved.finding.check)));
    }
    let status = Status::of(&report, !report.findings.is_empty(), false);
    Ok((report, status))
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
    let session = Session::open(&model, &[], &given.interrupt)?;
    // A finding that names no address was made on a program.
    let local =
        session.as_ref().and_then(Session::as_local_model).filter(|_| saved.launch.model_url.is_none());
    let mut options = agents::options(&mut target, given, &arguments.target, &arguments.runs, &model, local)?;
    options.runs = arguments.runs.runs.map_or(DEFAULT_AGENT_RUNS, Into::into);
    options.call_timeout = call_timeout;
    if is_granted && arguments.runs.turns.is_none() {
        options.turns = saved.launch.turns;
    }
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
