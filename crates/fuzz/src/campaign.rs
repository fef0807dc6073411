//! A whole run: start the server, search it, prove what was seen, and report.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use toolcanary_contract::schema::Schema;
use toolcanary_protocol::Tool;
use toolcanary_report::{Report, ToolReport, shorten};
use toolcanary_sandbox::World;

use crate::error::Error;
use crate::launcher::Launcher;
use crate::lock;
use crate::options::{Event, Listener, Options};
use crate::proof::{self, Proof};
use crate::reach::Surroundings;
use crate::search::{self, Search, Searched, Subject};
use crate::server::Server;

const PROGRESS_INTERVAL: Duration = Duration::from_millis(100);

#[non_exhaustive]
pub struct Outcome {
    pub report: Report,
    /// By the id of the finding.
    pub proofs: BTreeMap<String, Proof>,
}

/// A server that cannot be tested gives a report that says why. An error is the machine's fault or the caller's.
pub fn fuzz(
    world: &Arc<World>,
    options: &Options,
    listener: &(dyn Fn(Event) + Sync),
) -> Result<Outcome, Error> {
    let launcher = Launcher::new(world, options);
    let mut outcome = Outcome { report: Report::new(world.command().to_vec()), proofs: BTreeMap::new() };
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
    let texts = report.warnings.iter_mut().chain(&mut report.error).chain(&mut report.target.command);
    texts.for_each(|text| launcher.redactor.redact(text));
    Ok(outcome)
}

fn run(launcher: &Launcher, listener: Listener, outcome: &mut Outcome) -> Result<(), Error> {
    let (options, report) = (launcher.options, &mut outcome.report);
    let mut server = launcher.launch()?;
    let info = server.client.server();
    (report.target.name, report.target.version) = (info.name.clone(), info.version.clone());
    report.target.revision = server.client.revision().to_string();
    if !server.resolves_names() {
        report.warnings.push(
            "Host names do not resolve in the sandbox, so some probes are blunt. Run `toolcanary doctor`."
                .into(),
        );
    }
    let listed = server.client.list_tools(options.start_timeout).map_err(Error::ToolList)?;
    report.warnings.extend(listed.warnings);
    let around = Surroundings::of(launcher.world);
    let subjects = subjects(select(listed.tools, &options.tools)?, &around, report);
    if subjects.is_empty() {
        report.error = Some("the server has no tool that can be tested".to_owned());
        return Ok(());
    }
    listener(Event::Ready { server: &report.target.name, tools: subjects.len() });

    let searched =
        search(Search::new(subjects, around, options, listener), server, launcher, listener, report);
    report.tools.splice(..0, searched.subjects.iter().map(Subject::report));
    (report.stats.calls, report.stats.coverage) = (searched.calls, searched.coverage);
    report.warnings.extend(searched.warnings);
    if searched.coverage == 0 && report.tools_reached() > 0 {
        let blind = "No code coverage was seen, as for any runtime but Python and Node. New effects and new kinds of \
                     reply guided the search.";
        report.warnings.push(blind.to_owned());
    }

    launcher.control.allow(options.time.map(|time| time / 2));
    let conclusions =
        proof::conclude(searched.suspects, &searched.subjects, &report.target.name, launcher, listener);
    report.warnings.extend(conclusions.warnings);
    for (finding, proof) in conclusions.findings {
        outcome.proofs.insert(finding.id.clone(), proof);
        report.findings.push(finding);
    }
    Ok(())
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
        while !is_over() && !launcher.control.must_stop() {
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
    search.into_inner().unwrap_or_else(std::sync::PoisonError::into_inner).finish()
}

fn select(tools: Vec<Tool>, wanted: &[String]) -> Result<Vec<Tool>, Error> {
    if let Some(name) = wanted.iter().find(|name| tools.iter().all(|tool| tool.name != **name)) {
        let known = tools.iter().map(|tool| tool.name.as_str()).collect::<Vec<_>>().join(", ");
        return Err(Error::UnknownTool {
            name: name.clone(),
            known: if tools.is_empty() { "none".into() } else { shorten(&known, 2000) },
        });
    }
    Ok(tools.into_iter().filter(|tool| wanted.is_empty() || wanted.contains(&tool.name)).collect())
}

/// A tool whose schema is past the limits is reported as not reached, and the rest go on.
fn subjects(tools: Vec<Tool>, around: &Surroundings, report: &mut Report) -> Vec<Subject> {
    let mut subjects = Vec::new();
    for tool in tools {
        match Schema::compile(&tool.input_schema) {
            Ok(schema) => {
                report.warnings.extend(
                    schema.warning().map(|warning| format!("The schema of {}: {warning}", tool.name)),
                );
                subjects.push(Subject::new(tool, schema, around));
            }
            Err(error) => {
                report.warnings.push(format!("{} was not tested: {error}", tool.name));
                let mut row = ToolReport::default();
                (row.name, row.error) = (tool.name, Some(error.to_string()));
                row.hint = Some("Simplify its input schema.".to_owned());
                report.tools.push(row);
            }
        }
    }
    subjects
}

fn replaced_secrets(world: &World) -> Option<String> {
    let files = world.replaced_secrets().iter().map(|(path, names)| match names.as_slice() {
        [] => format!("\n{}", path.display()),
        names => format!("\n{}: {}", path.display(), shorten(&names.join(", "), 200)),
    });
    let files: String = files.collect();
    (!files.is_empty()).then(|| format!("The server saw decoys in place of the secrets in:{files}"))
}
