//! `guard status`: which servers are protected, by which policy, and what is not.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use rustix::fs::{Access, access};
use toolcanary_scan::{ConfigRoots, Server};
use toolcanary_text::printable;

use super::entry;
use crate::exit::{Failure, Status};
use crate::files::folders::{Folders, current_folder};
use crate::output;
use crate::settings::{client_config, policies};

/// What a wrapped entry comes to when its client starts it.
enum Standing {
    /// Under this policy, or else the built-in one.
    Enforced(Option<PathBuf>),
    /// It starts, but is no protection for this reason.
    Lacking(String),
    /// Its policy has a key that can have no effect.
    Mistaken(String),
}

pub fn run(files: &[PathBuf]) -> Result<Status, Failure> {
    let (servers, mut is_whole) = super::install::configured(files)?;
    let roots = ConfigRoots::of_user(&current_folder()?);
    let mut enforced = Vec::new();
    let mut gaps = Vec::new();
    let mut policy_files = BTreeSet::new();
    for server in servers.iter().filter(|server| !server.is_disabled) {
        let named = format!("{} in {}", server.name, server.file.display());
        if !server.inventory().guarded {
            gaps.push(format!("{named} is not wrapped."));
            continue;
        }
        match standing(server, &roots, &mut policy_files) {
            Ok(Standing::Enforced(Some(policy))) => {
                enforced.push(format!("{named}, by the policy {}", policy.display()))
            }
            Ok(Standing::Enforced(None)) => enforced.push(format!("{named}, by the built-in policy")),
            Ok(Standing::Lacking(why)) => gaps.push(format!("{named} {why}")),
            Ok(Standing::Mistaken(why)) => {
                is_whole = false;
                gaps.push(format!("{named} has an error in its policy: {why}"));
            }
            Err(why) => {
                is_whole = false;
                gaps.push(format!("{named} will not start: {why}"));
            }
        }
    }
    let clients = servers.iter().map(|it| if it.client.is_empty() { "your client" } else { &it.client });
    for client in clients.collect::<BTreeSet<&str>>() {
        gaps.push(format!(
            "The built-in tools of {client}, such as its shell, editor and web access, pass no guard. \
             `guard gateway` can judge them."
        ));
    }
    let guarded = servers.iter().filter(|server| server.inventory().guarded);
    let configs = guarded.map(|server| server.file.clone()).collect();
    for (kind, files) in [("policy", policy_files), ("config", configs)] {
        for file in files.iter().filter(|file| is_writable(file)) {
            gaps.push(format!(
                "An agent that runs as you can write the {kind} {}. Give it and its folder to another user.",
                file.display()
            ));
        }
    }
    let shell = "An agent with a shell of its own can rewrite the log, and the files that hold your answers.";
    gaps.push(shell.to_owned());
    let list = |lines: &[String]| {
        if lines.is_empty() {
            "  nothing\n".to_owned()
        } else {
            lines.iter().map(|line| format!("  {}\n", printable(line))).collect()
        }
    };
    output::print(&format!("Protected:\n{}\nNot protected:\n{}", list(&enforced), list(&gaps)))?;
    Ok(if is_whole { Status::Clean } else { Status::BadInput })
}

/// An error says why the guard would not start. Adds the file that it reads its policy from, or would if
/// there were one, to `policy_files`.
fn standing(
    server: &Server,
    roots: &ConfigRoots,
    policy_files: &mut BTreeSet<PathBuf>,
) -> Result<Standing, String> {
    let (launch, folder) = client_config::target(server, &Default::default(), roots).unwrap_or_default();
    entry::check_program(server, &folder)
        .map_err(|why| format!("{why}. To repair it: toolcanary guard install"))?;
    let settings = entry::arguments(server)?.settings;
    let given = settings.policy.as_ref().map(|policy| folder.join(policy));
    let folders = settings.folders();
    let yours = Folders::of_environment();
    policy_files.extend(given.clone().or_else(|| folders.policy_file()));
    let (policy, _) = policies::load_for(&folders, given.as_deref(), &roots.project)
        .map_err(|failure| failure.message.lines().next().unwrap_or_default().to_owned())?;
    if let Err(failure) = policies::check(&policy) {
        return Ok(Standing::Mistaken(failure.message));
    }
    if settings.watch {
        let why = "is only watched. To stop calls: toolcanary guard install --enforce";
        return Ok(Standing::Lacking(why.to_owned()));
    }
    let own = policies::own_file(&folders, given.as_deref());
    let your_own = policies::own_file(&yours, None);
    if policy.only_watches() {
        let file = own.unwrap_or_default();
        let why = format!("is only watched. To stop calls, take `mode` out of {}", file.display());
        return Ok(Standing::Lacking(why));
    }
    let may_miss_yours = if settings.named_folders().is_some() {
        your_own.is_some() && own != your_own
    } else {
        // Such a guard goes by its variables, which the entry may set and the client may drop.
        let is_set = |name| launch.settings.contains_key(name);
        let home = yours.home.clone().filter(|_| !is_set("HOME"));
        policies::own_file(&Folders { home, config_home: None }, None) != your_own
            || is_set("XDG_CONFIG_HOME") && your_own.is_some()
    };
    if given.is_none() && may_miss_yours {
        let name = your_own.map_or("the built-in one".to_owned(), |file| file.display().to_string());
        let why =
            format!("may get another policy than yours, {name}. To repair it: toolcanary guard install");
        return Ok(Standing::Lacking(why));
    }
    Ok(Standing::Enforced(own))
}

/// Whoever can write a folder can replace what is in it.
fn is_writable(file: &Path) -> bool {
    let file = std::path::absolute(file).unwrap_or_default();
    file.ancestors().filter(|it| it.exists()).take(2).any(|it| access(it, Access::WRITE_OK).is_ok())
}
