use std::num::NonZeroUsize;
use std::sync::Arc;

use toolcanary_report::{Report, Severity};
use toolcanary_sandbox::World;

use crate::cli::FuzzArguments;
use crate::exit::{Failure, Status};
use crate::output::{self, Output};
use crate::progress::Progress;
use crate::saved::{self, Launch};
use crate::{config, grants};

pub fn run(mut arguments: FuzzArguments) -> Result<Status, Failure> {
    let warnings = config::apply(&mut arguments, &super::current_folder()?)?;
    run_as_given(&arguments, warnings)
}

pub(super) fn run_as_given(arguments: &FuzzArguments, mut warnings: Vec<String>) -> Result<Status, Failure> {
    if arguments.target.command.is_empty() {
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
    let wanted =
        arguments.jobs.or_else(|| std::thread::available_parallelism().ok()).map_or(1, NonZeroUsize::get);
    options.workers = wanted.min(toolcanary_sandbox::affordable_workers());
    if options.workers < wanted && arguments.jobs.is_some() {
        warnings.push(format!("This machine's memory allows only {} workers.", options.workers));
    }

    let prepared =
        World::prepare(&target, options.workers, grants::cache_folder().as_deref()).map_err(Failure::from);
    let prepared = match prepared {
        Err(failure) if failure.status == Status::BadInput => return Err(failure),
        other => other,
    };
    let output = Output::open(&arguments.report)?;
    let fuzzed = prepared.and_then(|world| {
        let (world, progress) = (Arc::new(world), Progress::start());
        let mut outcome = toolcanary_fuzz::fuzz(&world, &options, &|event| progress.show(event))?;
        saved::save(&mut outcome, &Launch::of(&target, world.workspace(), options.call_timeout));
        Ok(outcome.report)
    });
    let mut report = match fuzzed {
        Ok(report) => report,
        Err(failure) if failure.status == Status::BadInput => return Err(failure),
        Err(failure) => {
            let mut report = Report::new(target.command);
            report.error = Some(failure.message);
            report
        }
    };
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

fn conclude(report: &mut Report, arguments: &FuzzArguments, is_interrupted: bool) -> Status {
    if is_interrupted {
        return Status::Interrupted;
    }
    if report.has_findings_from(arguments.report.fail_on.unwrap_or(Severity::Medium)) {
        return Status::Findings;
    }
    let (reached, all) = (report.tools_reached(), report.tools.len());
    if reached == 0 {
        report.error.get_or_insert_with(|| "no call of any tool succeeded".to_owned());
    } else if let Some(least) = arguments.min_reach.filter(|least| (reached as f64 / all as f64) < *least) {
        report.error =
            Some(format!("{reached} of {all} tools were reached, which is under --min-reach {least}"));
    } else if !report.complete {
        report.error = Some("the server could not be started again, so the search was cut short".to_owned());
    }
    if report.error.is_some() { Status::Untested } else { Status::Clean }
}
