use std::io::Write;
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};

use toolcanary_guard::{Rewired, Wrapping};
use toolcanary_scan::{Places, Server};

use crate::cli::guard::Configs;
use crate::exit::{Failure, Status};
use crate::user_file::{self, problem};
use crate::verbs::current_folder;
use crate::{folders, output, policies};

pub fn install(configs: &Configs, enforces: bool, policy: Option<&Path>) -> Result<Status, Failure> {
    // A guard does not start with a policy that is broken, and would take its server with it.
    policies::load(policy, &current_folder()?)?;
    let program = std::env::current_exe()
        .map_err(|error| Failure::bad_input(format!("this program's own path is not known: {error}")))?;
    let mut wrapping = Wrapping::default();
    (wrapping.program, wrapping.enforces) = (program.display().to_string(), enforces);
    wrapping.policy = policy.and_then(|file| file.canonicalize().ok()).map(|file| file.display().to_string());
    let (status, count) = rewire(configs, "guarded", |file, content, servers| {
        toolcanary_guard::wrap_servers(file, content, servers, &wrapping)
    })?;
    if count > 0 && !enforces && !configs.dry_run {
        output::tell(
            "note",
            "New guards only watch. Restart the client, use it, and read `toolcanary audit ~/.local/state/toolcanary/audit.jsonl`.\nThen run this again with --enforce.",
        );
    }
    Ok(status)
}

pub fn uninstall(configs: &Configs) -> Result<Status, Failure> {
    rewire(configs, "restored", toolcanary_guard::unwrap_servers).map(|(status, _)| status)
}

/// The servers of these configs or of all, and whether all could be read.
pub(super) fn configured(files: &[PathBuf]) -> Result<(Vec<Server>, bool), Failure> {
    let places = Places::of_user(&current_folder()?);
    let found = if files.is_empty() {
        toolcanary_scan::discover(&places)
    } else {
        toolcanary_scan::read(files, &places)
    };
    let problems: Vec<_> = found.problems.iter().filter(|it| !it.file.ends_with("SKILL.md")).collect();
    problems.iter().for_each(|problem| output::tell("error", &problem.to_string()));
    Ok((
        found.servers.into_iter().filter(|server| server.connection.is_some()).collect(),
        problems.is_empty(),
    ))
}

/// One file that fails does not stop the others. Returns how many servers changed.
fn rewire(
    configs: &Configs,
    done: &str,
    edit: impl Fn(&Path, &[u8], &[&Server]) -> Result<Rewired, toolcanary_guard::Error>,
) -> Result<(Status, usize), Failure> {
    let ((mut servers, mut is_whole), mut count) = (configured(&configs.files)?, 0);
    crate::verbs::scan::select(&mut servers, &configs.servers)?;
    for servers in servers.chunk_by(|a, b| a.file == b.file) {
        let file = &servers[0].file;
        let mut change = || {
            let content = std::fs::read(file).map_err(|error| problem(file, error))?;
            let rewired = edit(file, &content, &servers.iter().collect::<Vec<_>>())?;
            rewired
                .warnings
                .iter()
                .for_each(|warning| output::tell("warning", &format!("{}: {warning}", file.display())));
            if rewired.changed.is_empty() {
                return Ok(());
            }
            let mut line = format!(
                "{}: {} {}",
                file.display(),
                if configs.dry_run { format!("would be {done}:") } else { format!("{done}:") },
                rewired.changed.join(", ")
            );
            if !configs.dry_run {
                let backup = back_up(file, &content).map_err(|error| {
                    problem(file, format!("it is unchanged, since no backup could be made: {error}"))
                })?;
                user_file::replace(file, &rewired.content).map_err(|error| problem(file, error))?;
                line += &format!("\n  The old file is kept as {}", backup.display());
            }
            count += rewired.changed.len();
            output::print(&(toolcanary_text::printable_lines(&line, 0) + "\n"))
        };
        is_whole &= change().inspect_err(|failure| _ = failure.announce()).is_ok();
    }
    if count == 0 {
        output::print(if servers.is_empty() {
            "No client's config names a server.\n"
        } else {
            "Nothing to change.\n"
        })?;
    }
    Ok((if is_whole { Status::Clean } else { Status::BadInput }, count))
}

/// Not beside the config, where its secrets could be committed with it.
fn back_up(file: &Path, content: &[u8]) -> std::io::Result<PathBuf> {
    let folder = folders::state().join("backups");
    std::os::unix::fs::DirBuilderExt::mode(std::fs::DirBuilder::new().recursive(true), 0o700)
        .create(&folder)?;
    let name = file.file_name().unwrap_or_default().to_string_lossy();
    let backup =
        folder.join(format!("{:.12}-{}", crate::state::digest(&content), name.trim_start_matches('.')));
    let mut copy =
        std::fs::File::options().write(true).create(true).truncate(true).mode(0o600).open(&backup)?;
    copy.write_all(content).and_then(|()| copy.sync_data()).map(|()| backup)
}
