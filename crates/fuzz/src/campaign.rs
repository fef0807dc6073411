//! A whole run: start the server, search it, prove what was seen, and report.

use std::collections::BTreeMap;
use std::sync::Arc;

use toolcanary_contract::Tested;
use toolcanary_protocol::Client;
use toolcanary_report::Report;
use toolcanary_sandbox::World;
use toolcanary_text::shorten;

use crate::assist::{Advised, Assistant};
use crate::error::Error;
use crate::launcher::Launcher;
use crate::options::{Event, Listener, Options};
use crate::proof::{self, Proof};
use crate::reach::Surroundings;
use crate::search::{Legs, Search, Searched};
use crate::subjects;

#[non_exhaustive]
pub struct Outcome {
    pub report: Report,
    /// By the id of the finding.
    pub proofs: BTreeMap<String, Proof>,
    pub tested: Vec<Tested>,
    pub advised: Advised,
}

/// A server that cannot be tested gives a report that says why. An error is the machine's fault or the caller's.
pub fn fuzz(
    world: &Arc<World>,
    options: &Options,
    listener: &(dyn Fn(Event) + Sync),
) -> Result<Outcome, Error> {
    let launcher = Launcher::new(world, options);
    let mut outcome = Outcome {
        report: Report::new(world.command().to_vec()),
        proofs: BTreeMap::new(),
        tested: Vec::new(),
        advised: Advised::default(),
    };
    outcome.report.target.workspace = world.workspace().map(|folder| folder.display().to_string());
    outcome.report.warnings.extend_from_slice(world.warnings());
    outcome.report.warnings.extend(replaced_secrets(world));
    (outcome.report.stats.seed, outcome.report.stats.workers) = (options.seed, options.workers);
    match run(&launcher, listener, &mut outcome) {
        Ok(()) => {}
        Err(_) if launcher.control.is_interrupted() => {}
        Err(error @ (Error::Start(_) | Error::ToolList(_))) => outcome.report.error = Some(error.to_string()),
        Err(error) => return Err(error),
    }
    let report = &mut outcome.report;
    report.complete &= !launcher.control.is_interrupted();
    report.warnings.extend(provisions(world));
    launcher.redactor.redact_report(report);
    Ok(outcome)
}

fn run(launcher: &Launcher, listener: Listener, outcome: &mut Outcome) -> Result<(), Error> {
    let (report, mut assistant) = (&mut outcome.report, Assistant::of(launcher));
    let Some(mut searched) = explore(launcher, listener, assistant.as_mut(), report)? else {
        report.error = Some("the server has no tool that can be tested".to_owned());
        return Ok(());
    };
    report.tools.splice(..0, std::mem::take(&mut searched.tools));
    (report.stats.calls, report.stats.coverage) = (searched.calls, searched.coverage);
    (report.stats.transitions, report.stats.odd_messages) = (searched.transitions, searched.odd_messages);
    outcome.tested = std::mem::take(&mut searched.tested);
    report.stats.timeline = std::mem::take(&mut searched.timeline);
    report.warnings.append(&mut searched.warnings);
    if searched.coverage == 0 && report.tools_reached() > 0 {
        let blind = "No code coverage was seen, as for any runtime but Python and Node, or with --without coverage. New effects and new kinds of \
                     reply guided the search, and the checks that look inside a server saw nothing.";
        report.warnings.push(blind.to_owned());
    }

    outcome.advised = assistant.as_ref().map(|it| it.advised(&searched.subjects)).unwrap_or_default();

    launcher.control.allow(launcher.options.time.map(|time| time / 2));
    launcher.locate_sources();
    let conclusions = proof::conclude(searched, &report.target.name, launcher, listener);
    report.warnings.extend(conclusions.warnings);
    for (mut finding, proof) in conclusions.findings {
        assistant.iter().for_each(|assistant| assistant.credit(&mut finding, &proof.input));
        outcome.proofs.insert(finding.id.clone(), proof);
        report.findings.push(finding);
    }
    report.warnings.extend(assistant.into_iter().flat_map(Assistant::into_warnings));
    Ok(())
}

/// Starts the server and searches it, unless it has no tools.
pub(crate) fn explore(
    launcher: &Launcher,
    listener: Listener,
    mut assistant: Option<&mut Assistant>,
    report: &mut Report,
) -> Result<Option<Searched>, Error> {
    let options = launcher.options;
    let (server, catalog) = launcher.open()?;
    introduce(server.client(), report);
    report.target.url = launcher.url().map(crate::url_without_secrets);
    if !server.resolves_names() {
        report.warnings.push(
            "Host names do not resolve in the sandbox, so some probes are blunt. Run `toolcanary doctor`."
                .into(),
        );
    }
    report.warnings.extend_from_slice(&catalog.warnings);
    let scripted = options.scripts.iter().flat_map(|script| &script.0.calls).map(|call| &call.tool);
    catalog.require(options.tools.iter().chain(scripted))?;
    let around = Surroundings::of(launcher.world, launcher.url().is_some(), options.has_stand_ins);
    let mut subjects = subjects::of(catalog, options, &around, report)?;
    if subjects.is_empty() {
        return Ok(None);
    }
    listener(Event::Ready { server: &report.target.name, tools: subjects.len() });
    assistant.iter_mut().for_each(|assistant| assistant.prepare(&mut subjects));
    let facts = subjects::facts(&report.target.name, launcher.world, options, &subjects);
    let fresh = Search::new(subjects, around, facts, server.client().revision(), options, listener);
    let mut legs = Legs::new(fresh, server, launcher, listener);
    match assistant {
        Some(assistant) => assistant.search(&mut legs),
        None => legs.run(None),
    }
    Ok(Some(legs.finish(report)))
}

pub(crate) fn introduce(client: &Client, report: &mut Report) {
    let info = client.server();
    (report.target.name, report.target.version) = (info.name.clone(), info.version.clone());
    report.target.revision = client.revision().to_string();
}

fn replaced_secrets(world: &World) -> Option<String> {
    let files = world.replaced_secrets().iter().map(|(path, names)| match names.as_slice() {
        [] => format!("\n{}", path.display()),
        names => format!("\n{}: {}", path.display(), shorten(&names.join(", "), 200)),
    });
    let files: String = files.collect();
    (!files.is_empty()).then(|| format!("The server saw decoys in place of the secrets in:{files}"))
}

/// What the server was given because it asked for it.
fn provisions(world: &World) -> Vec<String> {
    let lists = [
        ("variables, which got decoy values. To set your own, use --env", world.decoy_variables()),
        ("programs, which this machine lacks and which got stand-ins", world.stand_ins()),
    ];
    let given = lists.into_iter().filter(|(_, names)| !names.is_empty());
    given.map(|(what, names)| format!("The server asked for these {what}: {}", names.join(", "))).collect()
}
