//! `fuzz --all`: tests each server of a list in a process of its own, and joins their reports.

use std::path::Path;
use std::time::Duration;

use toolcanary_fuzz::Options;
use toolcanary_report::{Report, ServerReport, Shards, shorten_error};
use toolcanary_text::printable;

use crate::cli::FuzzArguments;
use crate::cli::many::Shard;
use crate::exit::{Failure, Status};
use crate::files::folders::current_folder;
use crate::many::child::{self, ServerResult};
use crate::many::journal::{self, EarlierResult, JournalEntry};
use crate::many::list::{self, ServerList};
use crate::many::server::ListedServer;
use crate::many::{fingerprint, supervisor};
use crate::output;
use crate::run::campaign::search_time;
use crate::run::reporter::Reporter;
use crate::run::target::{is_interrupted, prepare};
use crate::settings::config::{self, FuzzSettings};
use crate::settings::known_bugs;

/// The time for downloads, and for what a search does beside its budget.
const SLACK: Duration = Duration::from_secs(600);
/// Stands for `--time` where only `--calls` bounds a search.
const UNBOUNDED_SEARCH: Duration = Duration::from_secs(3600);
/// Of why a server was not tested, the progress shows a few lines. The report has more.
const MAX_REASON_CHARS: usize = 400;

/// A server that can be started.
struct Job<'a> {
    server: &'a ListedServer,
    journal: JournalEntry<'a>,
    timeout: Duration,
}

pub fn run(arguments: FuzzArguments) -> Result<Status, Failure> {
    let here = current_folder()?;
    if arguments.many.one_of_all {
        return child::run(&here);
    }
    let mut for_all = FuzzSettings::from(arguments);
    let warnings = config::apply_to_many(&mut for_all, &here)?;
    let arguments = for_all.flags;
    let ServerList { servers, problems } = list::read(&arguments, &here)?;
    let shards = shards(&servers, &arguments);
    let own = servers.iter().enumerate().filter(|(index, _)| shards.includes(*index)).map(|(_, it)| it);
    let own: Vec<&ListedServer> = own.collect();
    if arguments.many.list {
        for problem in &problems {
            output::tell("warning", &printable(problem));
        }
        let names: String = own.iter().map(|server| printable(&server.name) + "\n").collect();
        return output::print(&names).map(|()| Status::Clean);
    }
    // A bad flag would fail every server alike.
    prepare(&arguments.target, here.clone())?;
    known_bugs::load(&arguments.like, true, &mut Vec::new())?;
    let reporter = Reporter::of_fuzz(&arguments)?;

    let mut report = Report::of_many(shards);
    report.warnings = warnings;
    report.errors = problems;
    let mut jobs = Vec::new();
    for server in own {
        match job(server, &here) {
            Ok(job) => jobs.push(job),
            Err(failure) => add(&mut report, server, ServerResult::untested(failure.message), false),
        }
    }
    if arguments.fresh {
        for job in &jobs {
            job.journal.clear();
        }
    }
    let waiting = resume(&jobs, &mut report);
    let is_finished = test_each(&waiting, &mut report);
    report.complete = is_finished;
    report.conclude_servers();
    let status =
        reporter.finish(report, |report, has_findings| Status::of(report, has_findings, !is_finished))?;
    // Only now, since the report might not have been written.
    if is_finished {
        for job in &jobs {
            job.journal.clear();
        }
    } else {
        output::tell("note", "the same command goes on with the servers that are not yet tested");
    }
    journal::prune(&here);
    Ok(status)
}

fn shards(servers: &[ListedServer], arguments: &FuzzArguments) -> Shards {
    let Shard { number, total } =
        arguments.many.shard.or(arguments.many.shard_from_zero).unwrap_or(Shard { number: 1, total: 1 });
    let chooses_tools = servers.iter().flat_map(|server| &server.spec).any(|spec| !spec.tools.is_empty());
    Shards {
        included: [number].into(),
        total,
        servers: servers.iter().map(|server| server.name.clone()).collect(),
        plan: fingerprint::plan(servers, arguments),
        chosen: !arguments.servers.is_empty() || !arguments.parts.are_all_on() || chooses_tools,
    }
}

fn job<'a>(server: &'a ListedServer, here: &'a Path) -> Result<Job<'a>, Failure> {
    if server.is_disabled {
        return Err(Failure::bad_input("it is disabled. To test it, name it with --server."));
    }
    let (own, _) = server.settings(here)?;
    let arguments = &own.flags;
    let search = search_time(arguments).unwrap_or(UNBOUNDED_SEARCH);
    let start = arguments.target.start_timeout.unwrap_or(Options::default().start_timeout);
    let timeout = arguments.many.server_timeout.unwrap_or(SLACK + 2 * (start + search));
    Ok(Job { server, journal: JournalEntry::of(server, fingerprint::of_server(server, &own), here), timeout })
}

/// Takes over what an unfinished run has tested. Of the rest, those that it tried come last.
fn resume<'j>(jobs: &'j [Job<'j>], report: &mut Report) -> Vec<&'j Job<'j>> {
    let mut new = Vec::new();
    let mut tried = Vec::new();
    for job in jobs {
        match job.journal.read() {
            EarlierResult::Nothing => new.push(job),
            EarlierResult::Tried => tried.push(job),
            EarlierResult::Tested(outcome) => add(report, job.server, *outcome, true),
        }
    }
    let done = jobs.len() - new.len() - tried.len();
    if done > 0 {
        let note = format!("{done} of {} servers were tested by a run that did not finish", jobs.len());
        output::tell("resuming", &format!("{note}. To start over, pass --fresh."));
    }
    [new, tried].concat()
}

/// Returns whether each had its turn to the end.
fn test_each(jobs: &[&Job], report: &mut Report) -> bool {
    let mut is_finished = true;
    let mut unsaved = None;
    for (number, Job { server, journal, timeout }) in (1..).zip(jobs) {
        let outcome = if is_interrupted() {
            ServerResult::untested("the run was interrupted before its turn")
        } else {
            output::tell(&format!("server {number} of {}", jobs.len()), &printable(&server.name));
            unsaved = unsaved.or(journal.write(None));
            supervisor::test(server, *timeout)
        };
        match &outcome.report.error {
            None => unsaved = unsaved.or(journal.write(Some(&outcome))),
            Some(_) if is_interrupted() => is_finished = false,
            Some(why) => output::tell("not tested", &shorten_error(why, MAX_REASON_CHARS)),
        }
        add(report, server, outcome, false);
    }
    report.warnings.extend(unsaved);
    is_finished
}

fn add(report: &mut Report, server: &ListedServer, outcome: ServerResult, is_resumed: bool) {
    let row = ServerReport {
        name: server.name.clone(),
        file: server.file.display().to_string(),
        launch: server.launch.clone(),
        digest: outcome.digest,
        digest_of: outcome.code.iter().map(|place| place.display().to_string()).collect(),
        resumed: is_resumed,
        disabled: server.is_disabled,
        ..ServerReport::default()
    };
    report.add_server(row, outcome.report);
}
