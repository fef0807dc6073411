//! `guard install --confine`: drafts a confinement for each server that was tested, shows it, and saves it.

use std::collections::BTreeMap;
use std::io::{self, IsTerminal, Write};
use std::path::{Path, PathBuf};

use toolcanary_guard::{Needs, PolicyText, add_servers, may_be_tracked};
use toolcanary_sandbox::Confined;
use toolcanary_scan::{ConfigRoots, Maintainer, Server};
use toolcanary_text::printable;
use toolcanary_text::secrets::shown_command;

use super::entry;
use super::install::configured;
use crate::cli::guard::Configs;
use crate::exit::{Failure, Status};
use crate::files::folders::current_folder;
use crate::files::user_file::shown;
use crate::output;
use crate::settings::{client_config, policies};
use crate::state::runs::{self, Run};

/// Returns whether the servers are to be wrapped now, which they are unless the user declines.
pub fn draft_and_save(configs: &Configs, policy: Option<&Path>, is_agreed: bool) -> Result<bool, Failure> {
    Confined::check().map_err(|why| Failure { status: Status::Untested, message: why.to_string() })?;
    let by_file = needs_by_policy(configs, policy)?;
    if by_file.is_empty() {
        return Err(Failure::bad_input(
            "no server has been tested in this folder. First run: toolcanary fuzz --all",
        ));
    }
    let mut drafts = Vec::new();
    for (file, servers) in &by_file {
        let mut text = policies::to_change(file)?;
        let before = text.text();
        let changed = add_servers(&mut text, servers)?;
        if !changed.is_empty() {
            let tables: String = changed.iter().map(|key| text.server_text(key)).collect();
            output::print(&format!("# For {}\n{tables}\n", shown(file)))?;
            drafts.push((file, before, text.text()));
        }
    }
    if drafts.is_empty() {
        output::print("Each server that was tested has all that it needs in its policy.\n")?;
    }
    if drafts.is_empty() || configs.dry_run {
        return Ok(true);
    }
    if !is_agreed && !ask()? {
        return output::print("Nothing was changed.\n").map(|()| false);
    }
    for (file, before, after) in drafts {
        policies::change(file, |text| {
            if text.text() != before {
                return Err(Failure::bad_input(format!(
                    "{} has changed meanwhile. Run this again.",
                    shown(file)
                )));
            }
            *text = PolicyText::parse(&after)?;
            Ok(())
        })?;
        output::tell("wrote", &format!("{}. It holds for a server from its next start.", shown(file)));
    }
    Ok(true)
}

fn ask() -> Result<bool, Failure> {
    if !io::stdin().is_terminal() {
        return Err(Failure::bad_input(
            "nothing was changed, since there is no terminal to ask in. To accept the draft, add --yes.",
        ));
    }
    let _ = write!(io::stderr(), "Confine these servers so, and have the guards enforce? [y/N] ");
    let answer = io::stdin().lines().next().and_then(Result::ok).unwrap_or_default();
    Ok(["y", "yes"].contains(&answer.trim().to_lowercase().as_str()))
}

/// The needs of each server, under the policy that its guard will read. It says why any server has none.
fn needs_by_policy(
    configs: &Configs,
    policy: Option<&Path>,
) -> Result<BTreeMap<PathBuf, Vec<Needs>>, Failure> {
    let here = current_folder()?;
    let roots = ConfigRoots::of_user(&here);
    let saved = runs::all(&here).unwrap_or_default();
    let runs: Vec<Run> = saved
        .iter()
        .map(|(name, content)| runs::parse(Path::new(name), content))
        .collect::<Result<_, _>>()?;
    let (mut servers, _) = configured(&configs.files)?;
    crate::verbs::scan::select(&mut servers, &configs.servers)?;
    let mut by_file: BTreeMap<PathBuf, Vec<Needs>> = BTreeMap::new();
    for server in servers.iter().filter(|server| !server.is_disabled) {
        let guard = entry::arguments(server).ok();
        let is_left_alone = configs.files.is_empty()
            && guard.is_none()
            && (server.maintainer != Maintainer::User || may_be_tracked(&server.file));
        let found =
            if is_left_alone { Err("its config is left alone") } else { needs_of(server, &runs, &roots) };
        match found {
            Ok(needs) => {
                let own = guard.as_ref().and_then(|it| it.settings.policy.as_deref());
                let file = policies::file_to_change(policy.or(own))?;
                let name =
                    guard.as_ref().and_then(|it| it.name.clone()).unwrap_or_else(|| server.name.clone());
                by_file.entry(file).or_default().push(needs.named(name));
            }
            Err(why) => {
                let (name, file) = (printable(&server.name), shown(&server.file));
                output::tell("warning", &format!("{name} in {file} gets no confinement, since {why}."));
            }
        }
    }
    Ok(by_file)
}

fn needs_of(server: &Server, runs: &[Run], roots: &ConfigRoots) -> Result<Needs, &'static str> {
    let (target, folder) =
        client_config::target(server, &Default::default(), roots).ok_or("it runs elsewhere")?;
    let command = shown_command(&target.command);
    let file = roots.project.join(&server.file);
    let is_its_own = |run: &&Run| {
        run.launch.as_ref().is_some_and(|launch| {
            launch.command == command
                && match &launch.client_config {
                    Some((own, entry)) => *own == file && [&server.name, &server.entry].contains(&entry),
                    None => folder.canonicalize().is_ok_and(|it| it == launch.typed_in),
                }
        })
    };
    let run = runs.iter().filter(is_its_own).max_by_key(|run| run.report.tools_reached());
    let needs = run.ok_or("it has not been tested in this folder as it is now")?.needs()?;
    // The config may give it more than a run by hand did.
    Ok(needs.given(target.settings.keys()))
}
