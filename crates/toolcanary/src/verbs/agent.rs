//! `agent`: finds what an agent can be led to do.

use std::path::Path;
use std::sync::Arc;

use toolcanary_agent::{Outcome, SECOND_JUDGE, SearchKind};
use toolcanary_fuzz::Route;
use toolcanary_report::Report;

use crate::cli::agent::AgentArguments;
use crate::exit::{Failure, Status};
use crate::files::folders::current_folder;
use crate::run::model::Session;
use crate::run::reporter::Reporter;
use crate::run::target::{is_interrupted, prepare, sandbox_spec, unless_bad_input};
use crate::run::{agents, locations};
use crate::settings::config;
use crate::state::findings::{self, SavedProof};
use crate::state::launch::Launch;

pub fn run(mut arguments: AgentArguments) -> Result<Status, Failure> {
    if arguments.target.command.is_empty() {
        let why = "give the agent's COMMAND after `--`, as in: -- python agent.py {task}";
        return Err(Failure::bad_input(why));
    }
    let here = current_folder()?;
    arguments.report.suppressions = config::suppressions(&here)?;
    let (mut target, given) = prepare(&arguments.target, here.clone())?;
    let mut launch = Launch::of(&target, None, &given);
    let mut options =
        agents::options(&mut target, given, &arguments.target, &arguments.runs, &arguments.model, None)?;
    if !arguments.only.is_empty() {
        options.parts.clone_from(&arguments.only);
    }
    options.routes = routes(&arguments.chains, &here)?;
    let session =
        Session::open(&arguments.model, &[(SECOND_JUDGE, &arguments.second_model)], &options.interrupt)?;
    options.adviser = session.as_ref().map(Session::adviser);
    let reporter = Reporter::open("agent", &arguments.report)?;
    let tested = sandbox_spec(&target, 1).map_err(Failure::from).and_then(|spec| {
        launch.add_agent(&spec, &options);
        Ok(toolcanary_agent::test(&Arc::new(spec), &arguments.tasks, &options)?)
    });
    let untested = |failure: Failure| Outcome::new(Report::untested(target.command.clone(), failure.message));
    let Outcome { mut report, proofs, .. } = unless_bad_input(tested)?.unwrap_or_else(untested);
    let wants_chains = arguments.only.contains(&SearchKind::Chains) || !arguments.chains.is_empty();
    if wants_chains && report.checklist.iter().all(|item| item.kind != "chain") {
        let warning = "No saved finding of `fuzz` is about this agent's tools. Fuzz its servers here first.";
        report.warnings.push(warning.to_owned());
    }
    if let Some(session) = session {
        session.close(&mut report);
    }
    let proofs = proofs.into_iter().map(|(id, proof)| (id, SavedProof::Agent(Box::new(proof))));
    findings::save(&mut report, proofs.collect(), &launch, &here);
    locations::locate(&mut report, &target.command, &here);
    report.partial = !arguments.only.is_empty();
    reporter.finish(report, |report, has_findings| Status::of(report, has_findings, is_interrupted()))
}

/// The saved findings of `fuzz` to lead the agent along: those that are named, or else all, the worst first.
fn routes(named: &[String], here: &Path) -> Result<Vec<Route>, Failure> {
    let route = |saved: findings::SavedFinding| Route::of(&saved.finding, saved.proof.of_fuzz()?);
    if named.is_empty() {
        let mut routes: Vec<Route> = findings::all(here).into_iter().filter_map(route).collect();
        routes.sort_by_key(|route| (std::cmp::Reverse(route.severity), route.calls.len()));
        return Ok(routes);
    }
    let unfit =
        |name| Failure::bad_input(format!("--chain {name}: no effect on a decoy would show that finding"));
    named.iter().map(|name| route(findings::load(name, here)?).ok_or_else(|| unfit(name))).collect()
}
