use std::path::Path;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use toolcanary_fuzz::Options;
use toolcanary_report::{Report, Shards};
use toolcanary_text::printable;

use crate::cli::FuzzArguments;
use crate::cli::many::Shard;
use crate::exit::{Failure, Status};
use crate::files::folders::current_folder;
use crate::many::child::{self, Outcome};
use crate::many::journal::{self, Page, Past};
use crate::many::member::Member;
use crate::many::roster::{self, Roster};
use crate::many::{settings, supervisor};
use crate::output;
use crate::run::reporter::Reporter;
use crate::run::target::prepare;
use crate::settings::config::FuzzSettings;
use crate::settings::{config, known_bugs};

/// For downloads, and for what a search does beside its budget.
const SLACK: Duration = Duration::from_secs(600);
/// Stands for `--time` where only `--calls` bounds a search.
const UNBOUNDED_SEARCH: Duration = Duration::from_secs(3600);

/// A server that can be started.
struct Job<'a> {
    member: &'a Member,
    page: Page<'a>,
    limit: Duration,
}

pub fn run(arguments: FuzzArguments) -> Result<Status, Failure> {
    let here = current_folder()?;
    if arguments.many.one_of_all {
        return child::run(&here);
    }
    let mut for_all = FuzzSettings::from(arguments);
    let warnings = config::apply_to_many(&mut for_all, &here)?;
    let arguments = for_all.flags;
    let Roster { members, problems } = roster::read(&arguments, &here)?;
    let shards = shards(&members, &arguments);
    let own = members.iter().enumerate().filter(|(index, _)| shards.includes(*index)).map(|(_, it)| it);
    let own: Vec<&Member> = own.collect();
    if arguments.many.list {
        for problem in &problems {
            output::tell("warning", &printable(problem));
        }
        let names: String = own.iter().map(|member| printable(&member.name) + "\n").collect();
        return output::print(&names).map(|()| Status::Clean);
    }
    // A bad flag would fail every server alike.
    let (_, Options { interrupt, .. }) = prepare(&arguments.target, here.clone())?;
    known_bugs::load(&arguments.like, true, &mut Vec::new())?;
    let output = Reporter::open("fuzz", &arguments.report)?;

    let mut report = Report::of_many(shards);
    (report.warnings, report.errors) = (warnings, problems);
    let mut jobs = Vec::new();
    for member in own {
        match job(member, &here) {
            Ok(job) => jobs.push(job),
            Err(failure) => add(&mut report, member, Outcome::untested(failure.message), false),
        }
    }
    if arguments.fresh {
        jobs.iter().for_each(|job| job.page.clear());
    }
    let waiting = resume(&jobs, &mut report);
    let is_finished = test_each(&waiting, &interrupt, &mut report);
    report.complete = is_finished;
    report.conclude_servers();
    let status = output.finish(report, |report, has_findings| {
        if is_finished { Status::of(report, has_findings) } else { Status::Interrupted }
    })?;
    // Only now, since the report might not have been written.
    if is_finished {
        jobs.iter().for_each(|job| job.page.clear());
    } else {
        output::tell("note", "the same command goes on with the servers that are not yet tested");
    }
    journal::prune(&here);
    Ok(status)
}

fn shards(members: &[Member], arguments: &FuzzArguments) -> Shards {
    let Shard { number, total } =
        arguments.many.shard.or(arguments.many.shard_from_zero).unwrap_or(Shard { number: 1, total: 1 });
    let names = members.iter().map(|member| member.name.clone()).collect();
    let mut shards = Shards::new(number, total, names, settings::plan(members, arguments));
    let mut recipes = members.iter().flat_map(|member| &member.recipe);
    shards.chosen = !arguments.servers.is_empty()
        || !arguments.parts.are_all_on()
        || recipes.any(|recipe| !recipe.tools.is_empty());
    shards
}

fn job<'a>(member: &'a Member, here: &'a Path) -> Result<Job<'a>, Failure> {
    if member.is_disabled {
        return Err(Failure::bad_input("it is disabled. To test it, name it with --server."));
    }
    let (own, _) = member.settings(here)?;
    let arguments = &own.flags;
    let defaults = Options::default();
    let search = arguments.time.or(defaults.time.filter(|_| arguments.calls.is_none()));
    let start = arguments.target.start_timeout.unwrap_or(defaults.start_timeout);
    let limit =
        arguments.many.server_timeout.unwrap_or(SLACK + 2 * (start + search.unwrap_or(UNBOUNDED_SEARCH)));
    Ok(Job { member, page: Page::of(member, settings::of_member(member, &own), here), limit })
}

/// Takes over what an unfinished run has tested. Of the rest, those that it tried come last.
fn resume<'j>(jobs: &'j [Job<'j>], report: &mut Report) -> Vec<&'j Job<'j>> {
    let (mut new, mut tried) = (Vec::new(), Vec::new());
    for job in jobs {
        match job.page.read() {
            Past::Nothing => new.push(job),
            Past::Tried => tried.push(job),
            Past::Tested(outcome) => add(report, job.member, *outcome, true),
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
fn test_each(jobs: &[&Job], interrupt: &AtomicBool, report: &mut Report) -> bool {
    let (mut is_finished, mut unsaved) = (true, None);
    for (number, Job { member, page, limit }) in (1..).zip(jobs) {
        let outcome = if interrupt.load(Ordering::Relaxed) {
            Outcome::untested("the run was interrupted before its turn")
        } else {
            output::tell(&format!("server {number} of {}", jobs.len()), &printable(&member.name));
            unsaved = unsaved.or(page.write(None));
            supervisor::test(member, *limit, interrupt)
        };
        match &outcome.report.error {
            None => unsaved = unsaved.or(page.write(Some(&outcome))),
            Some(_) if interrupt.load(Ordering::Relaxed) => is_finished = false,
            Some(why) => output::tell("not tested", why.lines().next().unwrap_or_default()),
        }
        add(report, member, outcome, false);
    }
    report.warnings.extend(unsaved);
    is_finished
}

fn add(report: &mut Report, member: &Member, outcome: Outcome, is_resumed: bool) {
    let mut row = member.row();
    row.digest_of = outcome.code.iter().map(|place| place.display().to_string()).collect();
    (row.digest, row.resumed) = (outcome.digest, is_resumed);
    report.add_server(row, outcome.report);
}
