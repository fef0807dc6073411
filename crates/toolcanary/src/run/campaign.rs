//! Fuzzes one server, and saves what the search found and learnt.

use std::collections::BTreeMap;
use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use toolcanary_fuzz::{AUDITOR, Advised, Assistance, Event, Options, PROBER, SUPERVISOR};
use toolcanary_report::{Report, ToolReport, some_of};
use toolcanary_sandbox::{SandboxSpec, Target};
use toolcanary_scan::Server;

use crate::cli::FuzzArguments;
use crate::exit::Failure;
use crate::files::digest::digest;
use crate::files::folders::current_folder;
use crate::output;
use crate::output::progress::Progress;
use crate::run::model::Session;
use crate::run::target::{is_interrupted, prepare, sandbox_spec, unless_bad_input};
use crate::settings::config::{self, FuzzSettings};
use crate::settings::{chains, contracts, known_bugs, sources};
use crate::state::corpus::CorpusStore;
use crate::state::findings::{self, SavedProof};
use crate::state::launch::{Launch, ListEntry};
use crate::state::runs;

/// The share of the tools that a run must reach, unless `--min-reach` gives another.
const DEFAULT_MIN_REACH: f64 = 0.5;

/// The result of fuzzing one server.
pub struct FuzzRun<T> {
    pub report: Report,
    /// What `before_launch` gave.
    pub made: T,
}

/// Tests one server. `before_launch` is called once the input is known to be good.
pub fn fuzz_server<T>(
    settings: &FuzzSettings,
    folder: PathBuf,
    mut warnings: Vec<String>,
    before_launch: impl FnOnce(Option<&SandboxSpec>) -> Result<T, Failure>,
) -> Result<FuzzRun<T>, Failure> {
    let arguments = &settings.flags;
    let is_running = arguments.target.command.is_empty();
    if is_running && arguments.target.url.is_none() {
        output::tell_each("warning", &warnings);
        let why = "give the server's COMMAND after `--`, as in: toolcanary fuzz -- node server.js";
        return Err(Failure::bad_input(why));
    }
    let (target, mut options) = prepare(&arguments.target, folder)?;
    options.calls = arguments.calls.map(Into::into);
    options.time = arguments.time;
    options.seed = arguments.seed.unwrap_or_default();
    options.tools.clone_from(&arguments.tools);
    options.tools_chosen_by = settings.are_tools_found.then(|| config::FILE_NAME.to_owned());
    arguments.parts.apply(&mut options)?;
    let (made, fuzzed) = if is_running {
        refuse_sandbox_flags(arguments)?;
        (before_launch(None)?, visit(options.url.as_deref().unwrap_or_default(), &options))
    } else {
        options.contracts.clone_from(&settings.contracts.edits);
        options.scripts = chains::load(&arguments.chains)?;
        options.workers = workers(arguments.jobs, &mut warnings);
        options.spares = toolcanary_sandbox::spare_sandboxes(options.workers);
        options.known_bugs = known_bugs::load(&arguments.like, arguments.model.is_given(), &mut warnings)?;
        let session = assist(arguments, &mut options, &mut warnings)?;
        let prepared =
            unless_bad_input(sandbox_spec(&target, options.workers + options.spares).map_err(Failure::from))?;
        let made = before_launch(prepared.as_ref().ok())?;
        (made, prepared.and_then(|spec| campaign(spec, &target, &mut options, settings, session)))
    };
    let untested = |failure: Failure| Report::untested(target.command.clone(), failure.message);
    let mut report = unless_bad_input(fuzzed)?.unwrap_or_else(untested);
    report.warnings.splice(..0, warnings);
    let is_interrupted = is_interrupted();
    report.complete &= !is_interrupted;
    report.target.entry = arguments.client_config.as_ref().map(|file| file.display().to_string());
    report.partial = !arguments.tools.is_empty() || !arguments.parts.are_all_on();
    // A run that tested too little must not mark anything fixed.
    if !is_interrupted && !report.tools.is_empty() {
        for reason in shortfalls(&report, settings) {
            report.mark_untested(reason);
        }
    }
    Ok(FuzzRun { report, made })
}

/// How long the search may take. `--calls` alone lifts the cap.
pub fn search_time(arguments: &FuzzArguments) -> Option<Duration> {
    if arguments.calls.is_some() { arguments.time } else { arguments.time.or(Some(Options::MAX_TIME)) }
}

/// Lists and lightly calls a server that is already running.
fn visit(url: &str, options: &Options) -> Result<Report, Failure> {
    let mut server = Server::default();
    // These are real calls, so they are never made with an account that the user did not give for them.
    let mut report = toolcanary_fuzz::visit(url, options, None, &mut server)?;
    if report.error.is_none() && report.tools.is_empty() {
        report.mark_untested("the server has no tool that can be tested".to_owned());
    }
    server.name_after(&report.target);
    report.findings = toolcanary_scan::judge(&[server]).findings;
    let blind = "This server was already running, so it could not be contained. It got no probes, and its \
                 files, programs and connections could not be seen. To fuzz it, give the command that \
                 starts it.";
    report.warnings.push(blind.to_owned());
    Ok(report)
}

fn refuse_sandbox_flags(arguments: &FuzzArguments) -> Result<(), Failure> {
    let flags = [
        ("--chains", arguments.chains.is_empty()),
        ("--against", arguments.against.is_none()),
        ("--with", arguments.target.with.is_empty()),
        ("--user", arguments.target.users.is_empty()),
        ("--user-header", arguments.target.user_headers.is_empty()),
        ("--like", arguments.like.is_empty()),
        ("--model", !arguments.model.is_given()),
        ("--har", arguments.target.recordings.is_empty()),
    ];
    let Some((flag, _)) = flags.iter().find(|(_, is_absent)| !is_absent) else { return Ok(()) };
    Err(Failure::bad_input(format!(
        "{flag} needs the sandbox, which a server that is already running is not in. \
         Give its COMMAND after `--`."
    )))
}

fn workers(jobs: Option<NonZeroUsize>, warnings: &mut Vec<String>) -> usize {
    let wanted = jobs.or_else(|| std::thread::available_parallelism().ok()).map_or(1, NonZeroUsize::get);
    let workers = wanted.min(toolcanary_sandbox::affordable_workers());
    if workers < wanted && jobs.is_some() {
        warnings.push(format!("This machine's memory allows only {workers} workers."));
    }
    workers
}

/// Lets a model help the search, if the flags name one.
fn assist(
    arguments: &FuzzArguments,
    options: &mut Options,
    warnings: &mut Vec<String>,
) -> Result<Option<Session>, Failure> {
    let stages = &arguments.stages;
    let roles = [
        (PROBER, &stages.prober_model),
        (AUDITOR, &stages.auditor_model),
        (SUPERVISOR, &stages.supervisor_model),
    ];
    let Some(session) = Session::open(&arguments.model, &roles, &options.interrupt)? else { return Ok(None) };
    let mut assistance = Assistance::new(session.adviser());
    assistance.probes = stages.probe;
    assistance.has_supervisor = stages.supervisor_model.is_some();
    assistance.sources =
        stages.assume.as_deref().map(|it| sources::read(it, warnings)).transpose()?.unwrap_or_default();
    options.assistance = Some(assistance);
    Ok(Some(session))
}

/// Saves what a model wrote as a contract and as chains, which a later run can use without it.
fn keep(Advised { contracts, chains, .. }: &Advised, session: &Session) {
    if !contracts.is_empty() {
        session.save("contract.toml", &contracts::additions(contracts));
    }
    if !chains.is_empty() {
        session.save("seeds.toml", &chains::to_toml(chains));
    }
}

/// Runs the search in the sandbox, and saves its findings, its corpus and the run.
fn campaign(
    spec: SandboxSpec,
    target: &Target,
    options: &mut Options,
    settings: &FuzzSettings,
    session: Option<Session>,
) -> Result<Report, Failure> {
    let arguments = &settings.flags;
    let here = current_folder()?;
    let mut launch = Launch::of(target, spec.workspace(), options);
    launch.variables.retain(|name| arguments.target.settings.get(name) != target.env.get(name));
    launch.client_config =
        arguments.client_config.as_ref().map(|file| here.join(file)).zip(arguments.servers.first().cloned());
    launch.listed.clone_from(&settings.listed);
    let store = CorpusStore::of(&launch, &here);
    let progress = Progress::start();
    if !arguments.fresh {
        options.corpus = store.load();
    }
    let mut outcome = toolcanary_fuzz::fuzz(
        &Arc::new(arguments.parts.apply_to_spec(spec)),
        options,
        &|event| match event {
            Event::Checkpoint(corpus) => store.save(corpus),
            other => progress.show(other),
        },
    )
    .map_err(|error| settings.contracts.explain(error))?;
    drop(progress);
    if let Some(session) = session {
        keep(&outcome.advised, &session);
        session.close(&mut outcome.report);
    }
    if let Some(ListEntry { name, .. }) = &launch.listed {
        for finding in &mut outcome.report.findings {
            let proof = outcome.proofs.remove(&finding.id);
            finding.assign_to(name);
            if let Some(proof) = proof {
                outcome.proofs.insert(finding.id.clone(), proof);
            }
        }
    }
    let definitions: BTreeMap<_, _> = outcome.tested.iter().map(|tool| (&tool.name, &tool.digest)).collect();
    outcome.report.target.definitions_digest = (!definitions.is_empty()).then(|| digest(&definitions));
    let proofs = outcome.proofs.into_iter().map(|(id, proof)| (id, SavedProof::Fuzz(Box::new(proof))));
    findings::save(&mut outcome.report, proofs.collect(), &launch, &here);
    let unsaved = runs::save(&outcome.report, outcome.tested, &launch, &here);
    outcome.report.warnings.extend(store.into_warning().or(unsaved));
    Ok(outcome.report)
}

/// Each reason why the run does not count as a test of the server.
fn shortfalls(report: &Report, settings: &FuzzSettings) -> Vec<String> {
    let arguments = &settings.flags;
    let is_running = arguments.target.command.is_empty();
    if is_running && arguments.tools.is_empty() {
        return vec!["a server that is already running is called only where --tool says".to_owned()];
    }
    // Such a server has a row for every tool, though only those that the user named were to be called.
    let is_asked_for =
        |tool: &&ToolReport| !is_running || settings.are_tools_found || arguments.tools.contains(&tool.name);
    let reached = report.tools_reached();
    let all = report.tools.iter().filter(is_asked_for).count();
    let min_reach = arguments.min_reach.unwrap_or(DEFAULT_MIN_REACH);
    let mut reasons = Vec::new();
    let names = report.tools.iter().map(|tool| &tool.name);
    let left_out: Vec<&String> = names.filter(|name| !arguments.tools.contains(name)).collect();
    if settings.are_tools_found && !left_out.is_empty() {
        let file = config::FILE_NAME;
        let names = some_of(&left_out);
        reasons.push(format!(
            "{file} leaves out {names}. To test only some tools, pass --config {file} or --tool"
        ));
    }
    if reached == 0 {
        reasons.push("no call of any tool succeeded".to_owned());
    } else if (reached as f64 / all as f64) < min_reach {
        reasons
            .push(format!("{reached} of {all} tools were reached, which is under --min-reach {min_reach}"));
    }
    let unprobed = report.tools.iter().filter(|tool| tool.lacks_first_round());
    let unprobed: Vec<&str> = unprobed.map(|tool| tool.name.as_str()).collect();
    if !unprobed.is_empty() {
        reasons.push(format!(
            "{} of {reached} reached tools did not get their first round of probes: {}. \
             Raise --time or --calls",
            unprobed.len(),
            some_of(&unprobed)
        ));
    }
    if !report.complete {
        reasons.push("the server could not be started again, so the search was cut short".to_owned());
    }
    reasons
}
