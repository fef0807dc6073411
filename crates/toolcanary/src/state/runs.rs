//! The last run of each server, as it is stored for `guard learn`.

use std::io;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use toolcanary_contract::TestedTool;
use toolcanary_guard::Needs;
use toolcanary_report::{Profiled, Report};
use toolcanary_sandbox::is_a_browser;
use toolcanary_text::secrets::shown_command;

use crate::exit::Failure;
use crate::files::folders;
use crate::files::state_dir::{FOLDER_NAME, StateDir};
use crate::files::user_file::problem;
use crate::redaction;
use crate::state::launch::Launch;

pub const FORMAT_VERSION: u64 = 1;
const SUBFOLDER: &str = "runs";
const MAX_RUNS: usize = 64;

/// A file in `.toolcanary/runs/`: the report of a search, and what it learnt of each tool.
#[derive(Serialize, Deserialize)]
pub struct Run {
    format_version: u64,
    pub report: Report,
    pub tools: Vec<TestedTool>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub launch: Option<RunLaunch>,
}

/// What tells the server of a run from others.
#[derive(Serialize, Deserialize)]
pub struct RunLaunch {
    /// As it was typed, without its secrets.
    pub command: Vec<String>,
    pub typed_in: PathBuf,
    /// The config and the server in it that the command came from.
    pub client_config: Option<(PathBuf, String)>,
    /// Its name in that config or in a manifest.
    pub name: Option<String>,
}

impl Run {
    /// One for each server of a report, with no more than that says.
    pub fn all_in(report: Report) -> Vec<Self> {
        let run = |report| Self { format_version: FORMAT_VERSION, report, tools: Vec::new(), launch: None };
        report.into_each_server().into_iter().map(run).collect()
    }

    pub fn name(&self) -> &str {
        self.launch.as_ref().and_then(|it| it.name.as_deref()).unwrap_or(&self.report.target.name)
    }

    /// An error says why the server cannot be confined by this run.
    pub fn needs(&self) -> Result<Needs, &'static str> {
        let (report, command) = (&self.report, self.launch.as_ref().map_or(&[][..], |it| &it.command));
        let profiled = report.profiled();
        let server = profiled.first().ok_or("its run has no behaviour profile")?;
        if toolcanary_sandbox::starts_a_container(command) {
            Err("it runs in a container")
        } else if report.target.url.is_some() {
            Err("it serves HTTP, and the guard does not start such a server")
        } else if report.tools_reached() == 0 {
            Err("no call of its tools succeeded in the test")
        } else if writes_into_the_cache(server) {
            // What it has stored so far lies in the runner's own copy, and would seem lost.
            Err(
                "it writes among its own downloaded files. Give it another place for its data, and test it again",
            )
        } else if server.parts().flat_map(|(_, it)| &it.ordinary.programs).any(|it| is_a_browser(it)) {
            // The test's has no screen either, so its profile is not that of the user's.
            Err("it starts a browser, whose own sandbox cannot be set up inside a confinement")
        } else {
            let workspace = report.target.workspace.as_deref();
            Ok(Needs::of(server, command, workspace, &self.tools).named(self.name().to_owned()))
        }
    }
}

fn writes_into_the_cache(server: &Profiled) -> bool {
    let Some(cache) = folders::cache_path().and_then(|it| it.canonicalize().ok()) else { return false };
    server.parts().flat_map(|(_, it)| &it.ordinary.writes).any(|entry| Path::new(entry).starts_with(&cache))
}

pub fn parse(file: &Path, content: &[u8]) -> Result<Run, Failure> {
    let run: Run = serde_json::from_slice(content).map_err(|error| problem(file, error))?;
    if run.format_version > FORMAT_VERSION {
        Err(problem(file, "it needs a later toolcanary"))
    } else {
        Ok(run)
    }
}

/// Saves a run that tested any tool. Returns a warning if it could not.
pub fn save(report: &Report, tools: Vec<TestedTool>, launch: &Launch, project: &Path) -> Option<String> {
    if tools.is_empty() {
        return None;
    }
    let listed = launch.listed.as_ref().map(|it| it.name.clone());
    let own = RunLaunch {
        command: shown_command(&launch.command),
        typed_in: launch.typed_in.clone(),
        client_config: launch.client_config.clone(),
        name: listed.or_else(|| launch.client_config.as_ref().map(|(_, name)| name.clone())),
    };
    let mut run = Run { format_version: FORMAT_VERSION, report: report.clone(), tools, launch: Some(own) };
    redaction::report(&mut run.report);
    let write = || {
        let mut document = serde_json::to_value(&run)?;
        redaction::inputs(&mut document["tools"]);
        let dir = StateDir::create(project, SUBFOLDER)?;
        dir.write(&launch.file_name(&launch.command), &serde_json::to_vec(&document)?)?;
        dir.keep_newest(MAX_RUNS)
    };
    write().err().map(|error: io::Error| {
        format!("The run could not be saved in {FOLDER_NAME}/{SUBFOLDER} for `guard learn`: {error}")
    })
}

/// The path and the content of each saved run.
pub fn all(project: &Path) -> io::Result<Vec<(String, Vec<u8>)>> {
    let dir = StateDir::open(project, SUBFOLDER)?;
    let names = dir.names()?.into_iter().filter(|name| name.ends_with(".json"));
    names.map(|name| Ok((format!("{FOLDER_NAME}/{SUBFOLDER}/{name}"), dir.read(&name)?))).collect()
}
