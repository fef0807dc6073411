use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use toolcanary_fuzz::Replayed;
use toolcanary_report::Report;
use toolcanary_sandbox::Target;
use toolcanary_scan::Places;
use toolcanary_text::printable;

use crate::cli::{ReplayArguments, TargetArguments};
use crate::exit::{Failure, Status};
use crate::files::folders::current_folder;
use crate::files::trust::{lies_in, names_foreign_file};
use crate::many::manifest;
use crate::model::Session;
use crate::output;
use crate::run::reporter::Reporter;
use crate::run::target::{prepare, secrets_in_command, world_of};
use crate::run::{anchors, harness};
use crate::settings::client_config;
use crate::state::findings::{self, Evidence, Launch, Listed};
use crate::state::{grants, saved_command};

pub fn run(arguments: &ReplayArguments) -> Result<Status, Failure> {
    let here = current_folder()?;
    let mut saved = findings::load(&arguments.finding, &here)?;
    let is_granted = grants::is_granted(&saved.launch);
    let typed_in = saved.launch.typed_in.clone();
    let (origin, checkout) = (saved.origin(), findings::project_of(&arguments.finding, &here));
    // The user let the code that was fuzzed have their variables, and no other checkout's.
    let mut is_where_found = is_granted;
    if !is_granted || !typed_in.exists() {
        saved = saved.relocate(&typed_in, &here);
    } else if let Some(origin) = origin.filter(|origin| *origin != checkout) {
        saved = saved.relocate(&origin, &checkout);
        is_where_found = false;
    }
    let given = arguments.target.workspace.as_ref().and_then(|workspace| workspace.canonicalize().ok());
    if let Some((old, new)) = saved.launch.workspace.clone().zip(given) {
        saved = saved.relocate(&old, &new);
    }
    let mut flags = arguments.target.clone();
    flags.env.splice(..0, saved.launch.listed.iter().filter(|_| is_granted).flat_map(variables_of));
    let (mut target, mut options) = prepare(&flags, here.clone())?;
    options.call_timeout = arguments
        .target
        .call_timeout
        .unwrap_or(Duration::from_millis(saved.launch.call_timeout_ms.clamp(1, 600_000)));
    if !is_granted {
        confine(&mut saved.launch, &arguments.target, &here)?;
    }
    target.downloads.may_name_hosts |= is_where_found;
    let mut filled = Vec::new();
    for text in saved.launch.commands_mut() {
        saved_command::fill_slots(text, &mut filled);
    }
    if !filled.is_empty() && target.command.is_empty() {
        let names = filled.join(", ");
        output::tell(
            "warning",
            &format!("secrets are never saved, so these got decoys: {names}. To give them, add: -- COMMAND"),
        );
    }
    let guessed = complete(&mut target, &saved.launch, is_where_found);
    options.secrets.extend(secrets_in_command(&target.command));
    options.secrets.extend(target.env.clone().into_iter().filter(|(name, _)| !guessed.contains(name)));
    crate::redaction::note_values(&options.secrets);
    if let Some((file, name)) =
        saved.launch.client_config.as_ref().filter(|(file, _)| is_granted || lies_in(file, &here))
    {
        let places = Places::of_user(&here);
        let server = client_config::find(file, Some(name), &places)?;
        let settings = client_config::target(&server, &arguments.target, &places)
            .into_iter()
            .flat_map(|it| it.0.settings);
        target.env = settings.chain(target.env).collect();
    }
    options.url = options.url.take().or_else(|| saved.launch.url.clone());
    for name in &saved.launch.headers {
        if !options.headers.iter().any(|(given, _)| given.eq_ignore_ascii_case(name)) {
            output::tell(
                "warning",
                &format!(
                    "values are never saved. If the server needs it, add: --header \"{}: ...\"",
                    printable(name)
                ),
            );
        }
    }

    let proof = match &saved.evidence {
        Evidence::Proof(proof) => proof,
        Evidence::Trial(trial) => return of_agent(trial, &saved, is_granted, target, options, arguments),
    };
    let world = Arc::new(world_of(&target, 1)?);
    let output = Reporter::open("replay", &arguments.report)?;
    let mut report = Report::new(target.command.clone());
    if !guessed.is_empty() {
        report.warnings.push(format!(
            "Values are never saved, so these got decoys: {}. Give them with --env.",
            guessed.join(", ")
        ));
    }
    output::tell("replaying", &printable(&format!("{} in {}", saved.finding.id, target.typed_in.display())));
    let replayed = toolcanary_fuzz::replay(&world, proof, saved.finding.severity, &options);
    if let Ok(replay) = &replayed {
        report.stats.probes = replay.probes;
        report.stats.calls = replay.calls;
    }
    let status = match replayed.map(|replay| replay.outcome).map_err(Failure::from) {
        Ok(Replayed::Shows(mut finding)) => {
            (finding.id, finding.replay) = (saved.finding.id, saved.finding.replay);
            finding.notes.extend(saved.launch.listed.map(|it| format!("The server is {}.", it.name)));
            report.findings.push(*finding);
            Status::Findings
        }
        Ok(Replayed::Fixed) => {
            let (check, tool) = (printable(&saved.finding.check), printable(&saved.finding.tool));
            output::tell("fixed", &format!("no probe shows the {check}, and {tool} still works"));
            Status::Clean
        }
        Ok(Replayed::Unclear(reason)) => {
            report.error = Some(format!("the flaw does not show, but {reason}"));
            Status::Untested
        }
        Err(failure) if failure.status == Status::BadInput => return Err(failure),
        Err(failure) => {
            report.complete = failure.status != Status::Interrupted;
            report.error = Some(failure.message);
            failure.status
        }
    };
    anchors::locate(&mut report, &target.command, &here);
    output.finish(report, |_, _| status)
}

/// Those that its manifest sets. Any that is no longer there is treated like every other variable.
fn variables_of(listed: &Listed) -> Vec<String> {
    let members = listed.manifest.iter().flat_map(|file| manifest::read(file, Path::new(""))).flatten();
    let recipes = members.filter(|member| member.name == listed.name).flat_map(|member| member.recipe);
    recipes.flat_map(|recipe| recipe.env).filter(|setting| setting.contains('=')).collect()
}

fn of_agent(
    trial: &toolcanary_agent::Proof,
    saved: &findings::Saved,
    is_granted: bool,
    mut target: Target,
    given: toolcanary_fuzz::Options,
    arguments: &ReplayArguments,
) -> Result<Status, Failure> {
    // The user's key goes to this address, so a stranger's finding may not name it.
    let (mut model, call_timeout) = (arguments.model.clone(), given.call_timeout);
    model.model_url = model.model_url.or(saved.launch.model_url.clone().filter(|_| is_granted));
    target.env.extend(saved.launch.settings.clone().into_iter().filter(|_| is_granted));
    let mut options = harness::options(&mut target, given, &arguments.target, &arguments.runs, &model)?;
    (options.runs, options.call_timeout) = (arguments.runs.runs.map_or(3, Into::into), call_timeout);
    options.turns =
        saved.launch.turns.filter(|_| is_granted && arguments.runs.turns.is_none()).unwrap_or(options.turns);
    let session = Session::open(&model, &[], &options.interrupt)?;
    options.adviser = session.as_ref().map(Session::adviser);
    let world = Arc::new(world_of(&target, 1)?);
    let output = Reporter::open("replay", &arguments.report)?;
    let mut report = toolcanary_agent::replay(&world, trial, &options)?;
    session.into_iter().for_each(|session| session.close(&mut report));
    report.findings.iter_mut().for_each(|finding| finding.replay.clone_from(&saved.finding.replay));
    let is_interrupted = options.interrupt.load(std::sync::atomic::Ordering::Relaxed);
    output.finish(report, |report, _| harness::status(report, !report.findings.is_empty(), is_interrupted))
}

/// Holds a finding that this user did not save to the current folder.
fn confine(launch: &mut Launch, given: &TargetArguments, here: &Path) -> Result<(), Failure> {
    let refuse = |what: &str, remedy: &str| {
        let remedy = printable(remedy);
        Err(Failure::bad_input(format!(
            "this finding was not saved by your own run, and its {what}. If you trust it, {remedy}"
        )))
    };
    if let Some(workspace) =
        launch.workspace.as_ref().filter(|it| given.workspace.is_none() && !lies_in(it, here))
    {
        return refuse(
            "workspace lies outside this folder",
            &format!("pass --workspace {}", workspace.display()),
        );
    }
    let names_foreign_files =
        |command: &&Vec<String>| command.iter().any(|it| names_foreign_file(it, here, here));
    if let Some(command) =
        launch.more_commands.iter().find(names_foreign_files).filter(|_| given.with.is_empty())
    {
        return refuse(
            "second server names files outside this folder",
            &format!("add: --with {:?}", command.join(" ")),
        );
    }
    if let Some(file) =
        launch.recordings.iter().find(|it| given.recordings.is_empty() && !lies_in(&here.join(it), here))
    {
        return refuse("recording lies outside this folder", &format!("pass --har {}", file.display()));
    }
    if given.command.is_empty() && names_foreign_files(&&launch.command) {
        return refuse(
            "command names files outside this folder",
            &format!("add: -- {}", launch.command.join(" ")),
        );
    }
    for mount in launch.mounts.drain(..).filter(|mount| !given.mounts.contains(mount)) {
        output::tell(
            "warning",
            &format!(
                "the finding's mount is not trusted. To grant it: --mount {}",
                printable(&mount.to_string_lossy())
            ),
        );
    }
    if launch.setup.take().is_some() {
        output::tell(
            "warning",
            "the finding's setup is not trusted, and is not run. Fuzz with --config to save your own.",
        );
    }
    launch.typed_in = here.to_owned();
    Ok(())
}

/// Takes from the saved launch what the flags leave open. Returns the variables that had to get decoys.
fn complete(target: &mut Target, launch: &Launch, may_read_environment: bool) -> Vec<String> {
    if target.command.is_empty() {
        let here = std::mem::replace(&mut target.typed_in, launch.typed_in.clone());
        target
            .workspace
            .iter_mut()
            .chain(&mut target.mounts)
            .chain(&mut target.recordings)
            .for_each(|path| *path = here.join(&path));
        target.command.clone_from(&launch.command);
    }
    target.workspace = target.workspace.take().or_else(|| launch.workspace.clone());
    if target.more_commands.is_empty() {
        target.more_commands.clone_from(&launch.more_commands);
    }
    if target.recordings.is_empty() {
        target.recordings.extend(launch.recordings.iter().map(|file| launch.typed_in.join(file)));
    }
    target.setup.clone_from(&launch.setup);
    target.exclude.extend_from_slice(&launch.exclude);
    target.mounts.extend(launch.mounts.iter().map(|mount| launch.typed_in.join(mount)));
    let mut guessed = Vec::new();
    for name in &launch.variables {
        target.env.entry(name.clone()).or_insert_with(|| {
            std::env::var(name).ok().filter(|_| may_read_environment).unwrap_or_else(|| {
                guessed.push(name.clone());
                toolcanary_sandbox::decoy_value(name)
            })
        });
    }
    guessed
}
