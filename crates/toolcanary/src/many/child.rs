//! The process that fuzzes one server for the supervisor: a [`Member`] comes in, and an [`Outcome`] goes out.

use std::io::{self, BufRead};
use std::path::{Path, PathBuf};

use rustix::process::{Signal, getpid, kill_process_group};
use serde::{Deserialize, Serialize};
use toolcanary_report::{Report, Source};

use super::code;
use super::member::Member;
use crate::exit::{Failure, Status};
use crate::output;
use crate::run::anchors;
use crate::run::campaign::{Examined, examine};

#[derive(Serialize, Deserialize)]
pub struct Outcome {
    pub report: Report,
    pub code: Vec<PathBuf>,
    /// Of the code, as it was before the search.
    pub digest: Option<String>,
}

impl Outcome {
    pub fn untested(why: impl Into<String>) -> Self {
        let mut report = Report::new(Vec::new());
        report.error = Some(why.into());
        Self { report, code: Vec::new(), digest: None }
    }
}

pub fn run(here: &Path) -> Result<Status, Failure> {
    let line = io::stdin().lock().lines().next().and_then(Result::ok).unwrap_or_default();
    let member: Member = serde_json::from_str(&line)
        .map_err(|_| Failure::bad_input("--one-of-all is for toolcanary's own use"))?;
    // The input ends when the supervisor dies, however it does.
    std::thread::spawn(|| {
        let _ = io::copy(&mut io::stdin(), &mut io::sink());
        let _ = kill_process_group(getpid(), Signal::KILL);
    });
    let mut outcome = test(&member, here).unwrap_or_else(|failure| Outcome::untested(failure.message));
    crate::redaction::report(&mut outcome.report);
    let text = serde_json::to_string(&outcome).map_err(|error| Failure::bad_input(error.to_string()))?;
    output::print(&format!("\n{text}\n")).map(|()| Status::Clean)
}

fn test(member: &Member, here: &Path) -> Result<Outcome, Failure> {
    let (settings, folder) = member.settings(here)?;
    let Examined { mut report, made: (code, digest), is_interrupted } =
        examine(&settings, folder.clone(), Vec::new(), |world| {
            let commands = world.map(|it| [it.command(), &it.more_commands().concat()].concat());
            let code = code::places(&commands.unwrap_or_default(), &folder);
            let digest = code::digest(&code);
            Ok((code, digest))
        })?;
    if is_interrupted {
        report.error = Some("the run was interrupted during its test".to_owned());
    }
    // The project's other servers may have tools of the same names.
    for own in code.iter().filter(|place| place.starts_with(here) && place.is_dir()) {
        let command = report.target.command.clone();
        anchors::locate(&mut report, &command, own);
        for place in report.findings.iter_mut().flat_map(|finding| &mut finding.location) {
            place.file = own.join(&place.file).display().to_string();
        }
    }
    let entry = Source { file: member.file.display().to_string(), line: member.line, text: String::new() };
    report.findings.iter_mut().for_each(|finding| _ = finding.location.get_or_insert_with(|| entry.clone()));
    Ok(Outcome { report, code, digest })
}
