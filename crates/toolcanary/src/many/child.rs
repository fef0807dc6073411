//! The process that fuzzes one server for the supervisor. It reads a [`ListedServer`] from standard input,
//! and writes a [`ServerResult`] to standard output.

use std::io::{self, BufRead};
use std::path::{Path, PathBuf};

use rustix::process::{Signal, getpid, kill_process_group};
use serde::{Deserialize, Serialize};
use toolcanary_report::{Report, Source};

use super::code;
use super::server::ListedServer;
use crate::exit::{Failure, Status};
use crate::output;
use crate::run::campaign::{FuzzRun, fuzz_server};
use crate::run::locations;
use crate::run::target::is_interrupted;

/// What testing one server gave.
#[derive(Serialize, Deserialize)]
pub struct ServerResult {
    pub report: Report,
    /// The files and folders that hold its code.
    pub code: Vec<PathBuf>,
    /// Of the code, as it was before the search.
    pub digest: Option<String>,
}

impl ServerResult {
    pub fn untested(why: impl Into<String>) -> Self {
        Self { report: Report::untested(Vec::new(), why.into()), code: Vec::new(), digest: None }
    }
}

pub fn run(here: &Path) -> Result<Status, Failure> {
    let line = io::stdin().lock().lines().next().and_then(Result::ok).unwrap_or_default();
    let server: ListedServer = serde_json::from_str(&line)
        .map_err(|_| Failure::bad_input("--one-of-all is for toolcanary's own use"))?;
    // The input ends when the supervisor dies, however it does.
    std::thread::spawn(|| {
        let _ = io::copy(&mut io::stdin(), &mut io::sink());
        let _ = kill_process_group(getpid(), Signal::KILL);
    });
    let mut outcome = test(&server, here).unwrap_or_else(|failure| ServerResult::untested(failure.message));
    crate::redaction::report(&mut outcome.report);
    let text = serde_json::to_string(&outcome).map_err(|error| Failure::bad_input(error.to_string()))?;
    output::print(&format!("\n{text}\n")).map(|()| Status::Clean)
}

fn test(server: &ListedServer, here: &Path) -> Result<ServerResult, Failure> {
    let (settings, folder) = server.settings(here)?;
    let FuzzRun { mut report, made: (code, digest) } =
        fuzz_server(&settings, folder.clone(), Vec::new(), |spec| {
            let commands = spec.map(|it| [it.command(), &it.more_commands().concat()].concat());
            let code = code::places(&commands.unwrap_or_default(), &folder);
            let digest = code::digest(&code);
            Ok((code, digest))
        })?;
    if is_interrupted() {
        report.error = Some("the run was interrupted during its test".to_owned());
    }
    // The project's other servers may have tools of the same names.
    for own in code.iter().filter(|place| place.starts_with(here) && place.is_dir()) {
        let command = report.target.command.clone();
        locations::locate(&mut report, &command, own);
        for place in report.findings.iter_mut().flat_map(|finding| &mut finding.location) {
            place.file = own.join(&place.file).display().to_string();
        }
    }
    let entry = Source { file: server.file.display().to_string(), line: server.line, text: String::new() };
    for finding in &mut report.findings {
        finding.location.get_or_insert_with(|| entry.clone());
    }
    Ok(ServerResult { report, code, digest })
}
