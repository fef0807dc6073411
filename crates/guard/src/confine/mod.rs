//! Starts a server inside the `[confine]` table of its policy, and accounts for what it is refused.

mod explanation;

use std::path::{Path, PathBuf};
use std::process::{Child, Command};
use std::sync::Arc;

use serde_json::json;
use toolcanary_launch::places::Places;
use toolcanary_sandbox::Confined;
use toolcanary_sandbox::confinement::{Confinement, HostRule, authority};
use toolcanary_text::pattern;

pub(crate) use self::explanation::explain;
use crate::error::Error;
use crate::guard::Guard;
use crate::policy::{ChosenTable, HostEntry, PathEntry};
use crate::private;
use crate::values::path;

/// `configure` sets the server's pipes and its process group.
pub(crate) fn start(
    guard: &Arc<Guard>,
    chosen: &ChosenTable,
    command: &[String],
    configure: impl FnOnce(&mut Command),
) -> Result<(Child, Arc<Confined>), Error> {
    let mut warnings = Vec::new();
    let confinement = confinement(guard, chosen, &mut warnings);
    let reporter = guard.clone();
    let started =
        Confined::start(command, &confinement, configure, move |it| explanation::report(&reporter, it));
    let (child, confined) = started.map_err(|source| {
        let error = Error::Unconfinable { file: chosen.file.to_owned(), source };
        guard.recorder.unconfinable(&error.to_string());
        error
    })?;
    let confined = Arc::new(confined);
    guard.refusals.confined.get_or_init(|| Arc::downgrade(&confined));
    warnings.extend_from_slice(confined.warnings());
    for file in guard.policy.controls().iter().filter(|file| confined.may_write(file)) {
        let file = file.display();
        warnings.push(format!(
            "the server can write the guard's own {file}. Move it out of the server's folders."
        ));
    }
    for warning in &warnings {
        guard.recorder.warn(warning);
    }
    let withheld = confined.withheld_variables();
    tracing::info!(?withheld, "the server is confined, and does not get these variables");
    guard.recorder.event("confined", json!({"server": guard.server.name(), "withheld": withheld}));
    Ok((child, confined))
}

fn confinement(guard: &Guard, chosen: &ChosenTable, warnings: &mut Vec<String>) -> Confinement {
    let table = chosen.table;
    let mut paths = |entries: &[PathEntry]| {
        let mut paths = Vec::new();
        for PathEntry(entry) in entries {
            match absolute(entry, &guard.server.folder) {
                Ok(path) => paths.push(path),
                Err(why) => warnings.push(format!("{entry:?} in [confine] is not allowed, since {why}.")),
            }
        }
        paths
    };
    let (read, write) = (paths(&table.read), paths(&table.write));
    let options = &guard.options;
    let own_folders = [options.state.clone(), private::runtime_folder()];
    Confinement {
        read,
        write,
        // A policy that was merely found must leave nothing behind.
        makes_missing: !chosen.is_found,
        closed: own_folders.into_iter().chain(options.settings_folder.clone()).collect(),
        hosts: table.hosts.iter().flat_map(rules_of).collect(),
        variables: table.variables(),
        cache: options.cache.clone(),
    }
}

pub(crate) fn places() -> Places {
    Places::new(Some(Path::new(&path::expanded("~"))))
}

fn absolute(entry: &str, folder: &Path) -> Result<PathBuf, String> {
    let expanded = path::expanded(entry);
    if pattern!(r"^\$").is_match(&expanded) {
        return Err("its variable is not set".to_owned());
    }
    // Some clients start their servers in the home, or in `/`.
    if Path::new(&expanded).components().all(|it| it.as_os_str() == ".") && places().is_shared(folder) {
        return Err(format!("the server starts in {}, which is no project", folder.display()));
    }
    Ok(folder.join(expanded))
}

/// A variable may hold a URL or a host, or several with commas between them.
fn rules_of(entry: &HostEntry) -> Vec<HostRule> {
    let (name, port) = match entry {
        HostEntry::Rule(rule) => return vec![rule.clone()],
        HostEntry::Variable { name, port } => (name, port),
    };
    let value = std::env::var(name).unwrap_or_default();
    let value = value.split_once("://").map_or(&*value, |(_, rest)| rest);
    let hosts =
        value.split(['/', '?', '#']).next().unwrap_or_default().rsplit('@').next().unwrap_or_default();
    let rule = |host: &str| match port {
        Some(port) if !pattern!(r":[0-9]+$").is_match(host) => authority(host, *port).parse().ok(),
        _ => host.parse().ok(),
    };
    hosts.split(',').filter_map(rule).filter(|rule| *rule != HostRule::Public).collect()
}
