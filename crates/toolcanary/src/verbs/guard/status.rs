//! `guard status`: which servers are protected, by which policy, and what is not.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use rustix::fs::{Access, access};
use toolcanary_guard::Policy;
use toolcanary_report::some_of;
use toolcanary_sandbox::confinement::{ConfineError, is_routine_variable, is_variable_among};
use toolcanary_sandbox::{Confined, starts_a_container};
use toolcanary_scan::{ConfigRoots, Server};
use toolcanary_text::clients::{self, HookEvent};
use toolcanary_text::printable;

use super::entry;
use super::hook_files::HookFiles;
use crate::cli::guard::GuardSettings;
use crate::exit::{Failure, Status};
use crate::files::folders::{Folders, current_folder};
use crate::output;
use crate::settings::{client_config, policies};

/// What a wrapped entry or a hook comes to when its client starts it.
enum Standing {
    /// Under this policy, or else the built-in one.
    Enforced(Option<PathBuf>, Box<Policy>),
    /// It starts, but is no protection for this reason.
    Lacking(String),
    /// Its policy has a key that can have no effect.
    Mistaken(String),
}

/// The lines of the report, as they are gathered.
#[derive(Default)]
struct Summary {
    enforced: Vec<String>,
    confined: Vec<String>,
    gaps: Vec<String>,
    has_errors: bool,
}

impl Summary {
    /// Returns whether what is `named` is protected.
    fn add(&mut self, named: &str, standing: Result<Standing, String>) -> bool {
        self.has_errors |= matches!(standing, Err(_) | Ok(Standing::Mistaken(_)));
        let is_enforced = matches!(standing, Ok(Standing::Enforced(..)));
        let line = match standing {
            Ok(Standing::Enforced(Some(policy), _)) => format!("{named}, by the policy {}", policy.display()),
            Ok(Standing::Enforced(None, _)) => format!("{named}, by the built-in policy"),
            Ok(Standing::Lacking(why)) => format!("{named} {why}"),
            Ok(Standing::Mistaken(why)) => format!("{named} has an error in its policy: {why}"),
            Err(why) => format!("{named} will not start: {why}"),
        };
        if is_enforced { &mut self.enforced } else { &mut self.gaps }.push(line);
        is_enforced
    }
}

pub fn run(files: &[PathBuf]) -> Result<Status, Failure> {
    let (servers, is_whole) = super::install::configured(files)?;
    let roots = ConfigRoots::of_user(&current_folder()?);
    let mut summary = Summary { has_errors: !is_whole, ..Summary::default() };
    let mut policy_files = BTreeSet::new();
    let mut hook_files = HookFiles::of_clients(&roots, &[]);
    hook_files.retain(|it| files.is_empty() || servers.iter().any(|server| server.client == it.client.name));
    let mut hooked = Vec::new();
    let mut unhooked: BTreeSet<&str> = servers.iter().map(|it| it.client.as_str()).collect();
    for files in &hook_files {
        let name = files.client.name;
        unhooked.insert(name);
        let Some(standing) = standing_of_hooks(files, &roots, &mut policy_files).transpose() else {
            continue;
        };
        unhooked.remove(name);
        if summary.add(&format!("The hook for the tools of {name} in {}", files.file.display()), standing) {
            hooked.push(files);
        }
    }
    for server in servers.iter().filter(|server| !server.is_disabled) {
        let named = format!("{} in {}", server.name, server.file.display());
        if server.inventory().guarded {
            let mut standing = standing_of_server(server, &roots, &mut policy_files);
            if let Ok(Standing::Enforced(_, policy)) = &mut standing {
                match confinement(server, policy, &roots) {
                    Ok(Confinement::Held(remark)) => summary.confined.push(format!("{named}{remark}")),
                    Ok(Confinement::Lacking(why)) => {
                        summary.gaps.push(format!("{named} is not confined{why}"))
                    }
                    Err(why) => standing = Err(why),
                }
            }
            summary.add(&named, standing);
        } else if hooked.iter().any(|files| files.client.name == server.client) {
            summary
                .gaps
                .push(format!("{named} is not wrapped. The hook judges its calls, but not its definitions."));
        } else {
            summary.gaps.push(format!("{named} is not wrapped."));
        }
    }
    let Summary { enforced, confined, mut gaps, has_errors } = summary;
    for client in unhooked {
        let advice = if clients::with_hooks().any(|(known, _)| known.name == client) {
            "To judge them: toolcanary guard install"
        } else {
            "If you can set the address of its model, `guard gateway` may be able to judge them."
        };
        let client = if client.is_empty() { "your client" } else { client };
        gaps.push(format!(
            "The built-in tools of {client}, such as its shell, editor and web access, pass no guard. {advice}"
        ));
    }
    let guarded = servers.iter().filter(|server| server.inventory().guarded);
    let configs =
        guarded.map(|server| server.file.clone()).chain(hooked.iter().map(|it| it.file.clone())).collect();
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
    let [enforced, confined, gaps] = [enforced, confined, gaps].map(|lines| list(&lines));
    output::print(&format!("Protected:\n{enforced}\nConfined:\n{confined}\nNot protected:\n{gaps}"))?;
    Ok(if has_errors { Status::BadInput } else { Status::Clean })
}

fn standing_of_server(
    server: &Server,
    roots: &ConfigRoots,
    policy_files: &mut BTreeSet<PathBuf>,
) -> Result<Standing, String> {
    let (launch, folder) = client_config::target(server, &Default::default(), roots).unwrap_or_default();
    check_program(entry::command(server), &folder)?;
    standing(&entry::arguments(server)?.settings, &launch.settings, &folder, roots, policy_files)
}

/// Whether a server whose calls are judged is confined too. Each has the rest of its line.
enum Confinement {
    Held(String),
    Lacking(&'static str),
}

/// An error says why its guard will not start it.
fn confinement(server: &Server, policy: &mut Policy, roots: &ConfigRoots) -> Result<Confinement, String> {
    let guard = entry::arguments(server)?;
    if guard.url.is_some() {
        return Ok(Confinement::Lacking(", since the guard does not start it."));
    }
    let (launch, _) = client_config::target(server, &Default::default(), roots).unwrap_or_default();
    policy.choose_server(guard.name.as_deref(), &launch.command);
    let is_a_container = starts_a_container(&launch.command);
    let Some(chosen) = policy.confinement() else {
        let advice = ". To confine it: toolcanary fuzz --all, and then toolcanary guard install --confine";
        return Ok(Confinement::Lacking(if is_a_container { " beyond its container." } else { advice }));
    };
    let mechanism = if is_a_container { Err(ConfineError::Container) } else { Confined::check() };
    mechanism.map_err(|why| format!("its policy confines it, and {why}"))?;
    let allowed = chosen.table.variables();
    let is_withheld = |name: &&String| !is_routine_variable(name) && !is_variable_among(name, &allowed);
    let withheld: Vec<&String> = launch.settings.keys().filter(is_withheld).collect();
    Ok(Confinement::Held(match withheld.as_slice() {
        [] => String::new(),
        names => format!(
            ". It does not get {}, which `toolcanary guard allow --variable` passes on.",
            some_of(names)
        ),
    }))
}

/// `None` if the client has no hook of the guard's.
fn standing_of_hooks(
    files: &HookFiles,
    roots: &ConfigRoots,
    policy_files: &mut BTreeSet<PathBuf>,
) -> Result<Option<Standing>, String> {
    let file = files.read().map_err(|failure| failure.message)?;
    let installed = file.installed();
    let is_for = |event: &HookEvent| installed.iter().find(|hook| hook.event == event.name);
    let Some(gate) = files.hooks.events.iter().filter(|it| it.is_gate).find_map(is_for).or(installed.first())
    else {
        return Ok(None);
    };
    check_program(&gate.words, &roots.project)?;
    let lack = if !files.hooks.events.iter().all(|event| is_for(event).is_some()) {
        "is not set up for every event. To repair it: toolcanary guard install"
    } else if file.is_switched_off() {
        "does not run, since that file turns all hooks off."
    } else if !files.are_trusted(&installed).map_err(|failure| failure.message)? {
        "does not run, since the client's settings do not trust it. To repair it: toolcanary guard install"
    } else {
        let settings = entry::hook_settings(&gate.words)?;
        return standing(&settings, &BTreeMap::new(), &roots.project, roots, policy_files).map(Some);
    };
    Ok(Some(Standing::Lacking(lack.to_owned())))
}

fn check_program(command: &[String], folder: &Path) -> Result<(), String> {
    entry::check_program(command, folder)
        .map_err(|why| format!("{why}. To repair it: toolcanary guard install"))
}

/// An error says why a guard with these flags and `variables` would not start in `folder`. Adds the file that it
/// reads its policy from, or would if there were one, to `policy_files`.
fn standing(
    settings: &GuardSettings,
    variables: &BTreeMap<String, String>,
    folder: &Path,
    roots: &ConfigRoots,
    policy_files: &mut BTreeSet<PathBuf>,
) -> Result<Standing, String> {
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
        let is_set = |name| variables.contains_key(name);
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
    Ok(Standing::Enforced(own, Box::new(policy)))
}

/// Whoever can write a folder can replace what is in it.
fn is_writable(file: &Path) -> bool {
    let file = std::path::absolute(file).unwrap_or_default();
    file.ancestors().filter(|it| it.exists()).take(2).any(|it| access(it, Access::WRITE_OK).is_ok())
}
