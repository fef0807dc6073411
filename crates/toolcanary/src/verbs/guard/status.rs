use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use rustix::fs::{Access, access};
use toolcanary_scan::Server;
use toolcanary_text::printable;

use crate::exit::{Failure, Status};
use crate::{folders, output, policies};

pub fn run(files: &[PathBuf]) -> Result<Status, Failure> {
    let (servers, mut is_whole) = super::install::configured(files)?;
    let (mut enforced, mut gaps, mut policy_files) = (Vec::new(), Vec::new(), BTreeSet::new());
    for server in servers.iter().filter(|server| !server.is_disabled) {
        let named = format!("{} in {}", server.name, server.file.display());
        if !server.inventory().guarded {
            gaps.push(format!("{named} is not wrapped."));
            continue;
        }
        let (flags, file) = flags_of(server);
        policy_files.extend(policies::own_file(file.as_deref()));
        match policies::load(file.as_deref(), &crate::verbs::current_folder()?) {
            Ok((policy, _)) if policy.only_watches() || flags.iter().any(|it| it == "--watch") => gaps
                .push(format!("{named} is only watched. To stop calls: toolcanary guard install --enforce")),
            Ok(_) => enforced.push(named),
            Err(failure) => {
                is_whole = false;
                gaps.push(format!(
                    "{named} will not start: {}",
                    failure.message.lines().next().unwrap_or_default()
                ));
            }
        }
    }
    let clients: BTreeSet<&str> = servers
        .iter()
        .map(|server| if server.client.is_empty() { "your client" } else { &server.client })
        .collect();
    gaps.extend(clients.iter().map(|client| format!("The built-in tools of {client}, such as its shell, editor and web access, pass no guard. `guard gateway` can judge them.")));
    let configs = servers
        .iter()
        .filter(|server| server.inventory().guarded)
        .map(|server| server.file.clone())
        .collect::<BTreeSet<_>>();
    let writable = |kind: &str, file: &PathBuf| {
        is_writable(file).then(|| {
            format!(
                "An agent that runs as you can write the {kind} {}. Give it and its folder to another user.",
                file.display()
            )
        })
    };
    gaps.extend(
        policy_files
            .iter()
            .filter_map(|file| writable("policy", file))
            .chain(configs.iter().filter_map(|file| writable("config", file))),
    );
    let unwritten = folders::settings()
        .map(|folder| folder.join("policy.toml"))
        .filter(|file| !configs.is_empty() && !file.exists());
    gaps.extend(unwritten.and_then(|file| writable("policy", &file)));
    gaps.push(
        "An agent with a shell of its own can run `toolcanary guard approve`, and rewrite the log."
            .to_owned(),
    );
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

/// The guard's own words in the entry, and the policy that they name.
fn flags_of(server: &Server) -> (Vec<String>, Option<PathBuf>) {
    let flags: Vec<String> = server
        .connection
        .iter()
        .flat_map(|it| &it.command)
        .take_while(|word| *word != "--")
        .cloned()
        .collect();
    let apart = flags.windows(2).find(|pair| pair[0] == "--policy").map(|pair| pair[1].as_str());
    let policy = flags.iter().find_map(|word| word.strip_prefix("--policy=")).or(apart).map(PathBuf::from);
    (flags, policy)
}

/// Whoever can write a folder can replace what is in it.
fn is_writable(file: &Path) -> bool {
    let file = std::path::absolute(file).unwrap_or_default();
    file.ancestors().filter(|it| it.exists()).take(2).any(|it| access(it, Access::WRITE_OK).is_ok())
}
