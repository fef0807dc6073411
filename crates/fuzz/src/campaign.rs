//! A whole run: start the server, search it, prove what was seen, and report.

use std::collections::BTreeMap;
use std::sync::Arc;

use toolcanary_contract::Tested;
use toolcanary_protocol::Client;
use toolcanary_report::{Report, ToolReport, some_of};
use toolcanary_sandbox::World;
use toolcanary_text::shorten;

use crate::assist::{Advised, Assistant};
use crate::catalog::Catalog;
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
        report.mark_untested("the server has no tool that can be tested".to_owned());
        note_what_is_left_out(launcher, &[], report);
        return Ok(());
    };
    report.tools.append(&mut searched.unusable);
    note_what_is_left_out(launcher, &searched.tools, report);
    let partial = searched.subjects.iter().filter(|subject| subject.schema.is_partial());
    let partial: Vec<&str> = partial.map(|subject| subject.tool.name.as_str()).collect();
    if !partial.is_empty() {
        report
            .mark_untested(format!("these tools have too many arguments to test all: {}", some_of(&partial)));
    }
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
    let mut server = launcher.open()?;
    let scripted = options.scripts.iter().flat_map(|script| &script.0.calls).map(|call| &call.tool);
    let required: Vec<&String> = options.tools.iter().chain(scripted).collect();
    server.await_catalog(|catalog: &Catalog| {
        let mut named = required.iter().copied().chain(options.contracts.keys());
        !catalog.tools.is_empty() && named.all(|name| catalog.has(name))
    });
    let catalog = launcher.catalog();
    introduce(server.client(), report);
    report.target.url = launcher.url().map(crate::url_without_secrets);
    if !server.resolves_names() {
        report.warnings.push(
            "Host names do not resolve in the sandbox, so some probes are blunt. Run `toolcanary doctor`."
                .into(),
        );
    }
    report.warnings.extend_from_slice(&catalog.warnings);
    catalog.require(required)?;
    let around = Surroundings::of(launcher.world, launcher.url().is_some(), options.has_stand_ins);
    let mut subjects = subjects::of(&catalog, options, &around, report)?;
    if subjects.is_empty() {
        return Ok(None);
    }
    listener(Event::Ready { server: &report.target.name, tools: subjects.len() });
    assistant.iter_mut().for_each(|assistant| assistant.prepare(&mut subjects));
    let facts = subjects::facts(&report.target.name, launcher.world, options, &subjects);
    let revision = server.client().revision();
    let fresh = Search::new(subjects, around, facts, revision, catalog.tools.len(), options, listener);
    let mut legs = Legs::new(fresh, server, launcher, listener);
    match assistant {
        Some(assistant) => assistant.search(&mut legs),
        None => legs.run(None),
    }
    Ok(Some(legs.finish(report)))
}

/// Accounts for all that the server offers beside the `searched` tools. So far, the report's rows are those of the
/// tools whose schemas cannot be used.
fn note_what_is_left_out(launcher: &Launcher, searched: &[ToolReport], report: &mut Report) {
    let (catalog, options) = (launcher.catalog(), launcher.options);
    let unusable: Vec<&str> = report.tools.iter().map(|row| row.name.as_str()).collect();
    if !unusable.is_empty() {
        report
            .mark_untested(format!("the definitions of these tools cannot be used: {}", some_of(&unusable)));
    }
    let is_too_late = |row: &&ToolReport| row.calls == 0 && catalog.arrival_of(&row.name).is_some();
    let too_late: Vec<&str> = searched.iter().filter(is_too_late).map(|row| row.name.as_str()).collect();
    if !too_late.is_empty() {
        let names = some_of(&too_late);
        report.mark_untested(format!(
            "these tools were listed too late to be called: {names}. Raise --time or --calls"
        ));
    }
    // One who names the tools to test has asked for nothing else.
    if options.tools.is_empty() || options.tools_chosen_by.is_some() {
        report.add_gaps(&catalog.gaps);
    } else {
        report.warnings.extend_from_slice(&catalog.gaps);
    }
    if let Some(file) = &options.tools_chosen_by {
        let hint = format!("{file} leaves it out.");
        let others = catalog.tools.iter().filter(|tool| !options.tools.contains(&tool.name));
        report.tools.extend(others.map(|tool| ToolReport::uncalled(&tool.name, &hint)));
    }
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
