//! A whole run: start the server, search it, prove what was seen, and report.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use toolcanary_contract::Tested;
use toolcanary_protocol::Client;
use toolcanary_report::{Report, shorten};
use toolcanary_sandbox::World;

use crate::error::Error;
use crate::launcher::Launcher;
use crate::options::{Event, Listener, Options};
use crate::proof::{self, Proof};
use crate::reach::Surroundings;
use crate::search::{self, Search, Searched};
use crate::server::Server;
use crate::{lock, subjects};

const PROGRESS_INTERVAL: Duration = Duration::from_millis(100);
const CHECKPOINT_INTERVAL: Duration = Duration::from_secs(3);

#[non_exhaustive]
pub struct Outcome {
    pub report: Report,
    /// By the id of the finding.
    pub proofs: BTreeMap<String, Proof>,
    pub tested: Vec<Tested>,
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
    let report = &mut outcome.report;
    let Some(mut searched) = explore(launcher, listener, report)? else {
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
        let blind = "No code coverage was seen, as for any runtime but Python and Node. New effects and new kinds of \
                     reply guided the search, and the checks that look inside a server saw nothing.";
        report.warnings.push(blind.to_owned());
    }

    launcher.control.allow(launcher.options.time.map(|time| time / 2));
    launcher.locate_sources();
    let conclusions = proof::conclude(searched, &report.target.name, launcher, listener);
    report.warnings.extend(conclusions.warnings);
    for (finding, proof) in conclusions.findings {
        outcome.proofs.insert(finding.id.clone(), proof);
        report.findings.push(finding);
    }
    Ok(())
}

/// Starts the server and searches it, unless it has no tools.
pub(crate) fn explore(
    launcher: &Launcher,
    listener: Listener,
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
    let around = Surroundings::of(launcher.world, launcher.url().is_some());
    let subjects = subjects::of(catalog, options, &around, report)?;
    if subjects.is_empty() {
        return Ok(None);
    }
    listener(Event::Ready { server: &report.target.name, tools: subjects.len() });
    let facts = subjects::facts(&report.target.name, launcher.world, options, &subjects);
    let fresh = Search::new(subjects, around, facts, server.client().revision(), options, listener);
    Ok(Some(search(fresh, server, launcher, listener, report)))
}

fn search<'a>(
    search: Search,
    server: Server<'a>,
    launcher: &'a Launcher,
    listener: Listener,
    report: &mut Report,
) -> Searched {
    let (search, workers, launches) = (Mutex::new(search), launcher.options.workers, launcher.launches());
    let started = Instant::now();
    launcher.control.allow(launcher.options.time);
    let ends: Vec<_> = std::thread::scope(|scope| {
        let mut first = Some(server);
        let spawn = |_| {
            let (search, server) = (&search, first.take());
            scope.spawn(move || search::work(search, launcher, server))
        };
        let threads: Vec<_> = (0..workers).map(spawn).collect();
        let is_over = || threads.iter().all(|thread| thread.is_finished());
        let mut saved = Instant::now();
        while !is_over() && !launcher.control.must_stop() {
            if saved.elapsed() >= CHECKPOINT_INTERVAL {
                let corpus = lock(&search).corpus();
                listener(Event::Checkpoint(&corpus));
                saved = Instant::now();
            }
            let progress = lock(&search).progress();
            listener(Event::Searching(progress));
            launcher.control.wait(PROGRESS_INTERVAL, is_over);
        }
        threads
            .into_iter()
            .map(|thread| thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)))
            .collect()
    });
    let ended = ends.iter().flatten().max().copied();
    report.stats.seconds = (ended.unwrap_or_else(Instant::now) - started).as_millis() as f64 / 1000.0;
    report.stats.restarts = (launcher.launches() - launches).saturating_sub(workers as u64 - 1);
    if let Some(Err(error)) = ends.iter().find(|end| end.is_err()) {
        report.complete = ended.is_some();
        report.warnings.push(format!("A worker gave up, because {error}"));
    }
    let search = search.into_inner().unwrap_or_else(std::sync::PoisonError::into_inner);
    listener(Event::Checkpoint(&search.corpus()));
    search.finish()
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
