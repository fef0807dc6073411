//! `guard allow`: adds to what a confined server may use.

use std::path::Path;

use toolcanary_guard::PolicyText;
use toolcanary_text::printable;

use super::answers::require_terminal;
use crate::cli::confine::AllowArguments;
use crate::exit::{Failure, Status};
use crate::files::folders::current_folder;
use crate::files::user_file::{problem, shown};
use crate::output;
use crate::settings::policies;

pub fn run(arguments: &AllowArguments) -> Result<Status, Failure> {
    require_terminal("allow")?;
    let file = policies::file_to_change(arguments.policy.as_deref())?;
    let here = current_folder()?;
    // The server may start in another folder.
    let absolute = |path: &String| {
        if path.starts_with(['~', '$']) { path.clone() } else { here.join(path).display().to_string() }
    };
    let lists = [
        ("read", arguments.read.iter().map(absolute).collect()),
        ("write", arguments.write.iter().map(absolute).collect()),
        ("hosts", arguments.hosts.clone()),
        ("variables", arguments.variables.clone()),
    ];
    let mut added = Vec::new();
    policies::change(&file, |policy| {
        let table = table_of(policy, arguments.server.as_deref(), &file)?;
        let table: Vec<&str> = table.iter().map(String::as_str).collect();
        added.clear();
        for (key, entries) in &lists {
            for entry in entries {
                if policy.add(&table, key, entry, "by `guard allow`")? {
                    added.push(format!("{key} {entry}"));
                }
            }
        }
        Ok(())
    })?;
    let text = if added.is_empty() {
        format!("{} allows that already.", shown(&file))
    } else {
        format!("{}: allowed: {}.", shown(&file), printable(&added.join(", ")))
    };
    output::print(&format!("{text} A server gets it when it is next started.\n")).map(|()| Status::Clean)
}

/// A table is never made here, since that would confine a server to this one entry.
fn table_of(policy: &PolicyText, server: Option<&str>, file: &Path) -> Result<Vec<String>, Failure> {
    let mut confined = policy.servers();
    confined.retain(|key| policy.has(&["servers", key, "confine"]));
    let of = |key: &str| Ok(["servers", key, "confine"].map(str::to_owned).into());
    match (server, confined.as_slice()) {
        (Some(key), _) if confined.iter().any(|it| it == key) => of(key),
        (None, _) if policy.has(&["confine"]) => Ok(vec!["confine".to_owned()]),
        (None, [key]) => of(key),
        (_, []) if server.is_some() && policy.has(&["confine"]) => {
            Err(problem(file, "its [confine] table is for every server, so leave out --server"))
        }
        (_, []) => {
            Err(problem(file, "it confines no server. To draft that: toolcanary guard install --confine"))
        }
        _ => Err(problem(file, format!("pass --server with one of: {}", printable(&confined.join(", "))))),
    }
}
