use std::num::NonZeroUsize;
use std::sync::Arc;

use toolcanary_fuzz::{Event, Options};
use toolcanary_report::{Report, Severity};
use toolcanary_sandbox::{Target, World};

use crate::cli::FuzzArguments;
use crate::corpus::Store;
use crate::exit::{Failure, Status};
use crate::output::{self, Output};
use crate::progress::Progress;
use crate::saved::{self, Launch};
use crate::{chains, config, grants};

pub fn run(mut arguments: FuzzArguments) -> Result<Status, Failure> {
    let warnings = config::apply(&mut arguments, &super::current_folder()?)?;
    run_as_given(&arguments, warnings)
}

pub(super) fn run_as_given(arguments: &FuzzArguments, mut warnings: Vec<String>) -> Result<Status, Failure> {
    let is_running = arguments.target.command.is_empty();
    if is_running && arguments.target.url.is_none() {
        warnings.iter().for_each(|warning| output::tell("warning", warning));
        return Err(Failure::bad_input(
            "give the server's COMMAND after `--`, as in: toolcanary fuzz -- node server.js",
        ));
    }
    let (target, mut options) = super::prepare(&arguments.target, super::current_folder()?)?;
    options.calls = arguments.calls.map(Into::into);
    options.time = arguments.time.or(options.time.filter(|_| options.calls.is_none()));
    options.seed = arguments.seed.unwrap_or_default();
    options.tools.clone_from(&arguments.tools);
    let (output, fuzzed) = if is_running {
        refuse_sandbox_flags(arguments)?;
        let (output, url) = (Output::open(&arguments.report)?, options.url.as_deref().unwrap_or_default());
        (output, toolcanary_fuzz::visit(url, &options).map_err(Failure::from))
    } else {
        options.contracts.clone_from(&arguments.contracts.edits);
        options.scripts = chains::load(&arguments.chains)?;
        options.workers = workers(arguments.jobs, &mut warnings);
        let cache = grants::cache_folder();
        let prepared = unless_bad_input(
            World::prepare(&target, options.workers, cache.as_deref()).map_err(Failure::from),
        )?;
        let output = Output::open(&arguments.report)?;
        (output, prepared.and_then(|world| campaign(world, &target, &mut options, arguments)))
    };
    let mut report = unless_bad_input(fuzzed)?.unwrap_or_else(|failure| {
        let mut report = Report::new(target.command);
        report.error = Some(failure.message);
        report
    });
    report.warnings.splice(..0, warnings);
    let is_interrupted = options.interrupt.load(std::sync::atomic::Ordering::Relaxed);
    report.complete &= !is_interrupted;
    let status = conclude(&mut report, arguments, is_interrupted);
    if let Some(error) = report.error.as_ref().filter(|_| !output.shares_the_screen()) {
        output::tell("error", error);
    }
    output.write(&report)?;
    Ok(status)
}

/// Bad input ends the run at once. Any other failure gets a report.
fn unless_bad_input<T>(result: Result<T, Failure>) -> Result<Result<T, Failure>, Failure> {
    match result {
        Err(failure) if failure.status == Status::BadInput => Err(failure),
        other => Ok(other),
    }
}

fn refuse_sandbox_flags(arguments: &FuzzArguments) -> Result<(), Failure> {
    let flags = [
        ("--chains", arguments.chains.is_empty()),
        ("--with", arguments.target.with.is_empty()),
        ("--har", arguments.target.recordings.is_empty()),
    ];
    match flags.iter().find(|(_, is_absent)| !is_absent) {
        Some((flag, _)) => Err(Failure::bad_input(format!(
            "{flag} needs the sandbox, which a server that is already running is not in. Give its COMMAND after `--`."
        ))),
        None => Ok(()),
    }
}

fn workers(jobs: Option<NonZeroUsize>, warnings: &mut Vec<String>) -> usize {
    let wanted = jobs.or_else(|| std::thread::available_parallelism().ok()).map_or(1, NonZeroUsize::get);
    let workers = wanted.min(toolcanary_sandbox::affordable_workers());
    if workers < wanted && jobs.is_some() {
        warnings.push(format!("This machine's memory allows only {workers} workers."));
    }
    workers
}

fn campaign(
    world: World,
    target: &Target,
    options: &mut Options,
    arguments: &FuzzArguments,
) -> Result<Report, Failure> {
    let launch = Launch::of(target, world.workspace(), options);
    let (store, progress) = (Store::of(&launch), Progress::start());
    if !arguments.fresh {
        options.corpus = store.load();
    }
    let mut outcome = toolcanary_fuzz::fuzz(&Arc::new(world), options, &|event| match event {
        Event::Checkpoint(corpus) => store.save(corpus),
        other => progress.show(other),
    })
    .map_err(|error| arguments.contracts.explain(error))?;
    saved::save(&mut outcome, &launch);
    outcome.report.warnings.extend(store.into_warning());
    Ok(outcome.report)
}

fn conclude(report: &mut Report, arguments: &FuzzArguments, is_interrupted: bool) -> Status {
    if is_interrupted {
        return Status::Interrupted;
    }
    if report.has_findings_from(arguments.report.fail_on.unwrap_or(Severity::Medium)) {
        return Status::Findings;
    }
    let (reached, all) = (report.tools_reached(), report.tools.len());
    if arguments.target.command.is_empty() && arguments.tools.is_empty() {
        report.error.get_or_insert_with(|| {
            "a server that is already running is called only where --tool says".to_owned()
        });
    } else if reached == 0 {
        report.error.get_or_insert_with(|| "no call of any tool succeeded".to_owned());
    } else if let Some(least) = arguments.min_reach.filter(|least| (reached as f64 / all as f64) < *least) {
        report.error =
            Some(format!("{reached} of {all} tools were reached, which is under --min-reach {least}"));
    } else if !report.complete {
        report.error = Some("the server could not be started again, so the search was cut short".to_owned());
    }
    if report.error.is_some() { Status::Untested } else { Status::Clean }
}
