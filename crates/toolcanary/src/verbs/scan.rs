//! `scan`: lists servers and skills, and judges their configs and their text.

use std::sync::Arc;
use std::time::{Duration, Instant};

use toolcanary_agent::skills::{Detonation, detonate};

use toolcanary_contract::suggestion;
use toolcanary_report::Report;
use toolcanary_scan::{ConfigRoots, Discovery, FileProblem, Judgement, Server, Skill};
use toolcanary_text::printable;

use crate::cli::{ScanArguments, TargetArguments};
use crate::exit::{Failure, Status};
use crate::files::folders::current_folder;
use crate::output;
use crate::run::locations;
use crate::run::model::Session;
use crate::run::reporter::Reporter;
use crate::run::target::{is_interrupted, prepare, sandbox_spec};
use crate::settings::lock_file::LockFile;
use crate::settings::{client_config, config};
use crate::state::findings::{self, SavedProof};
use crate::state::launch::Launch;
use crate::state::sign_ins;

/// How long one command of a skill may take. Unlike a call of a tool, it includes an interpreter's start.
const COMMAND_TIMEOUT: Duration = Duration::from_secs(20);

pub fn run(mut arguments: ScanArguments) -> Result<Status, Failure> {
    let started = Instant::now();
    let roots = ConfigRoots::of_user(&current_folder()?);
    let mut report = Report::new(Vec::new());
    report.warnings = config::apply_to_scan(&mut arguments, &roots.project)?;
    let lock = LockFile::open(arguments.lock.as_deref(), &roots.project, arguments.pin)?;
    // A signal ends a scan at once, and the record has each answer as it comes.
    let session = Session::open(&arguments.model, &[], &Arc::default())?;
    let reporter = Reporter::open("scan", &arguments.report)?;
    let is_typed = !arguments.target.command.is_empty() || arguments.target.url.is_some();
    let Discovery { mut servers, problems, warnings } = match arguments.paths.as_slice() {
        [] if is_typed => Discovery::default(),
        [] => toolcanary_scan::discover(&roots),
        paths => toolcanary_scan::read(paths, &roots),
    };
    let shown = |problem: &FileProblem| printable(&problem.to_string());
    report.errors = problems.iter().map(shown).collect();
    report.warnings.extend(warnings.iter().map(shown));
    select(&mut servers, &arguments.servers)?;
    for server in &servers {
        tracing::debug!(name = %server.name, file = %server.file.display(), "a server or skill is scanned");
    }

    let mut failures = Vec::new();
    if arguments.launch {
        failures = launch_each(&mut servers, &arguments, &roots, &mut report);
        failures.extend(run_skills(&servers, &arguments.target, &roots, &mut report)?);
    }
    if is_typed {
        let mut server = Server::default();
        match describe(&mut server, &arguments.target, roots.project.clone(), true) {
            Ok(described) => {
                failures.extend(described.error.map(Failure::untested));
                server.name_after(&described.target);
                report.target = described.target;
                report.warnings.extend(described.warnings);
                servers.push(server);
            }
            Err(failure) if failure.status == Status::BadInput => return Err(failure),
            Err(failure) => failures.push(failure),
        }
    }
    for failure in &failures {
        report.mark_untested(failure.message.clone());
    }
    let Judgement { findings, problems } = toolcanary_scan::judge(&servers);
    report.findings.extend(findings);
    report.errors.extend(problems.iter().map(shown));
    report.complete = failures.is_empty() && report.errors.is_empty();
    if let Some(session) = session {
        toolcanary_scan::second_opinion(&servers, &*session.adviser(), &mut report);
        session.close(&mut report);
    }
    if arguments.pin {
        let read_in_full: Vec<Server> = servers.iter().filter(|server| !server.has_gaps).cloned().collect();
        lock.pin(&read_in_full)?;
    } else {
        lock.compare(&servers, &mut report);
    }
    report.findings.sort_by_key(|finding| std::cmp::Reverse(finding.severity));
    if !arguments.target.command.is_empty() {
        locations::locate(&mut report, &arguments.target.command, &roots.project);
    }
    summarise(&servers, arguments.launch, &mut report);
    report.stats.seconds = started.elapsed().as_millis() as f64 / 1000.0;
    report.partial = !arguments.servers.is_empty() || !arguments.paths.is_empty() || is_typed;
    reporter.finish(report, |report, has_findings| {
        let is_interrupted = failures.iter().any(|it| it.status == Status::Interrupted);
        Status::of(report, has_findings, is_interrupted)
    })
}

/// Keeps only the servers that `--server` names, if it names any.
pub(super) fn select(servers: &mut Vec<Server>, names: &[String]) -> Result<(), Failure> {
    let known: Vec<&str> = servers.iter().map(|server| server.name.as_str()).collect();
    if let Some(name) = names.iter().find(|name| !known.contains(&name.as_str())) {
        let nearest = suggestion(name, &known);
        return Err(Failure::bad_input(format!("no server or skill is named {name:?}.{nearest}")));
    }
    servers.retain(|server| names.is_empty() || names.contains(&server.name));
    Ok(())
}

/// Starts each server to read its tools. One that fails does not stop the others.
fn launch_each(
    servers: &mut [Server],
    arguments: &ScanArguments,
    roots: &ConfigRoots,
    report: &mut Report,
) -> Vec<Failure> {
    let mut failures = Vec::new();
    let flags = TargetArguments {
        url: None,
        headers: Vec::new(),
        users: Vec::new(),
        user_headers: Vec::new(),
        with: Vec::new(),
        ..arguments.target.clone()
    };
    for server in servers.iter_mut().filter(|server| !server.is_disabled || !arguments.servers.is_empty()) {
        let Some((target, folder)) = client_config::target(server, &flags, roots) else { continue };
        let name = printable(&server.name);
        output::tell("starting", &name);
        // Whoever wrote a project's config must not choose which hosts are asked for packages.
        match describe(server, &target, folder, false) {
            Ok(described) => {
                report.warnings.extend(described.warnings.iter().map(|it| format!("{name}: {it}")));
                failures.extend(described.error.map(|error| Failure::untested(format!("{name}: {error}"))));
            }
            Err(failure) => {
                failures.push(Failure { message: format!("{name}: {}", failure.message), ..failure })
            }
        }
        if failures.last().is_some_and(|failure| failure.status == Status::Interrupted) {
            break;
        }
    }
    failures
}

/// Runs the code of each skill. One that fails does not stop the others.
fn run_skills(
    servers: &[Server],
    flags: &TargetArguments,
    roots: &ConfigRoots,
    report: &mut Report,
) -> Result<Vec<Failure>, Failure> {
    let TargetArguments { env, mounts, recordings, call_timeout, .. } = flags.clone();
    let flags = TargetArguments { env, mounts, recordings, call_timeout, ..TargetArguments::default() };
    let (target, mut options) = prepare(&flags, roots.project.clone())?;
    options.call_timeout = call_timeout.unwrap_or(COMMAND_TIMEOUT);
    let launch = Launch::of(&target, None, &options);
    let mut failures = Vec::new();
    for server in servers {
        let Some(skill) = &server.skill else { continue };
        let name = printable(&server.name);
        output::tell("running", &name);
        let ran = detonate(server, skill, &target, &options, |target| sandbox_spec(target, 1));
        if let Err(failure) = ran.map_err(Failure::from).and_then(|it| keep(it, skill, &launch, report)) {
            failures.push(Failure { message: format!("{name}: {}", failure.message), ..failure });
        }
        if is_interrupted() {
            break;
        }
    }
    Ok(failures)
}

/// Adds what came of running a skill to the report, and saves its findings for `replay`.
fn keep(detonation: Detonation, skill: &Skill, launch: &Launch, report: &mut Report) -> Result<(), Failure> {
    let Detonation { findings, account, left_out } = detonation;
    let proofs =
        findings.iter().map(|(finding, run)| (finding.id.clone(), SavedProof::Skill(run.clone()))).collect();
    report.findings.extend(findings.into_iter().map(|(finding, _)| finding));
    report.checklist.extend(account);
    let launch = Launch { workspace: Some(skill.source().to_owned()), ..launch.clone() };
    findings::save(report, proofs, &launch, &launch.typed_in);
    if left_out > 0 {
        return Err(Failure::untested(format!("it has too many commands, and {left_out} were not run")));
    }
    Ok(())
}

/// Reads what a server offers into `server`. The report has an error if only a part could be read.
fn describe(
    server: &mut Server,
    flags: &TargetArguments,
    folder: std::path::PathBuf,
    may_name_hosts: bool,
) -> Result<Report, Failure> {
    let (mut target, options) = prepare(flags, folder)?;
    target.downloads.may_name_hosts = may_name_hosts;
    let report = match options.url.as_deref().filter(|_| target.command.is_empty()) {
        Some(url) => {
            let session = sign_ins::session(&crate::files::folders::state(), url, |_| {});
            let visited = toolcanary_fuzz::visit(url, &options, session.clone().map(|it| it as _), server);
            session.inspect(|it| it.finish());
            visited?
        }
        None => toolcanary_fuzz::describe(&Arc::new(sandbox_spec(&target, 1)?), &options, server)?,
    };
    if is_interrupted() {
        return Err(toolcanary_fuzz::Error::Stopped.into());
    }
    let is_empty = server.tools.as_ref().is_none_or(Vec::is_empty) && server.texts.is_empty();
    if is_empty {
        let why = report.error.unwrap_or_else(|| "the server lists nothing to scan".to_owned());
        return Err(Failure::untested(why));
    }
    server.has_gaps = report.error.is_some();
    Ok(report)
}

fn summarise(servers: &[Server], has_launched: bool, report: &mut Report) {
    report.inventory = servers.iter().map(Server::inventory).collect();
    report.stats.scanned = servers.iter().flat_map(|server| &server.tools).map(Vec::len).sum();
    let unread = |is_local: bool| {
        let connections =
            servers.iter().filter(|it| it.tools.is_none() && !it.is_disabled).flat_map(|it| &it.connection);
        connections.filter(|it| if is_local { !it.command.is_empty() } else { it.url.is_some() }).count()
    };
    let (local, remote) = (unread(true), unread(false));
    if servers.is_empty() && report.complete {
        let warning = "No client's config or skill was found. To scan others, name their files.";
        report.warnings.push(warning.to_owned());
    }
    if local > 0 && !has_launched {
        report.warnings.push(format!(
            "Local servers whose tools were not read: {local}. To start them in the sandbox, pass --launch."
        ));
    }
    if remote > 0 {
        report.warnings.push(format!(
            "Remote servers whose tools were not read: {remote}. To ask one: toolcanary scan --url URL"
        ));
    }
}
