//! One run of the binary, and its JSON report.

use std::fs::File;
use std::io::{Read, Seek};
use std::process::{Child, Command, ExitStatus, Stdio};
use std::time::{Duration, Instant};

use rustix::process::{Pid, Signal, kill_process};
use serde::Deserialize;
use serde_json::Value;

use super::processes::eventually;

/// Far above what any test needs, so that a stuck run fails its own test and not the whole suite.
const RUN_TIMEOUT: Duration = Duration::from_secs(240);

pub struct Running {
    child: Child,
    stdout: File,
    stderr: File,
    started: Instant,
}

impl Running {
    pub fn start(command: &mut Command) -> Self {
        println!("$ {command:?}");
        // Files, since a process that was left behind would hold a pipe open.
        let (stdout, stderr) = (tempfile::tempfile().unwrap(), tempfile::tempfile().unwrap());
        command.stdin(Stdio::null()).stdout(stdout.try_clone().unwrap()).stderr(stderr.try_clone().unwrap());
        Self { child: command.spawn().unwrap(), stdout, stderr, started: Instant::now() }
    }

    pub fn signal(&self, signal: Signal) {
        kill_process(Pid::from_child(&self.child), signal).unwrap();
    }

    pub fn finish(mut self) -> Run {
        let has_ended = eventually(RUN_TIMEOUT, || self.child.try_wait().unwrap().is_some());
        let (stdout, stderr) = (read_back(&mut self.stdout), read_back(&mut self.stderr));
        // The test harness shows these only when the test fails.
        println!("stdout:\n{}\nstderr:\n{}", excerpt(&stdout), excerpt(&stderr));
        assert!(has_ended, "the run did not end");
        let status = self.child.wait().unwrap();
        assert_ne!(status.code(), Some(101), "toolcanary panicked");
        Run { status, stdout, stderr, elapsed: self.started.elapsed() }
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

fn read_back(file: &mut File) -> String {
    let mut text = String::new();
    file.rewind().unwrap();
    file.read_to_string(&mut text).expect("the output is UTF-8");
    text
}

fn excerpt(text: &str) -> String {
    text.chars().take(12_000).map(|c| if c.is_control() && c != '\n' { '\u{fffd}' } else { c }).collect()
}

pub struct Run {
    pub status: ExitStatus,
    pub stdout: String,
    pub stderr: String,
    pub elapsed: Duration,
}

impl Run {
    pub fn of(command: &mut Command) -> Self {
        Running::start(command).finish()
    }

    #[track_caller]
    pub fn exits(self, status: i32) -> Self {
        self.exits_with_one_of(&[status])
    }

    #[track_caller]
    pub fn exits_with_one_of(self, statuses: &[i32]) -> Self {
        let is_expected = self.status.code().is_some_and(|code| statuses.contains(&code));
        assert!(is_expected, "wanted exit status {statuses:?}, got {}", self.status);
        self
    }

    /// Asserts that standard output or standard error holds the text.
    #[track_caller]
    pub fn says(self, text: &str) -> Self {
        assert!(self.stdout.contains(text) || self.stderr.contains(text), "the output lacks {text:?}");
        self
    }

    /// Asserts that standard error holds the text.
    #[track_caller]
    pub fn complains(self, text: &str) -> Self {
        assert!(self.stderr.contains(text), "standard error lacks {text:?}");
        self
    }

    #[track_caller]
    pub fn report(&self) -> Report {
        serde_json::from_str(&self.stdout).expect("standard output is a JSON report")
    }
}

#[derive(Debug, Deserialize)]
pub struct Report {
    pub format_version: u32,
    pub complete: bool,
    pub findings: Vec<Finding>,
    pub tools: Vec<Tool>,
    pub warnings: Vec<String>,
    pub stats: Stats,
    #[serde(default)]
    pub target: Value,
    pub inventory: Vec<Value>,
    pub errors: Vec<String>,
    pub fixed: Vec<String>,
    #[serde(default)]
    pub model: Value,
    #[serde(default)]
    pub checklist: Vec<Value>,
}

#[derive(Debug, Deserialize, PartialEq)]
pub struct Finding {
    pub id: String,
    pub cause_id: Option<String>,
    pub seen_at_call: Option<u64>,
    pub check: String,
    pub severity: String,
    pub evidence: String,
    pub tool: String,
    pub argument: Option<String>,
    pub message: String,
    pub calls: Vec<Call>,
    pub confirmed: bool,
    pub replay: String,
    pub effects: Vec<String>,
    #[serde(default)]
    pub trail: Vec<String>,
    #[serde(default)]
    pub source: Value,
    #[serde(default)]
    pub notes: Vec<String>,
    pub server: String,
    pub status: String,
    #[serde(default)]
    pub location: Value,
    #[serde(default)]
    pub exchanges: Vec<Value>,
    #[serde(default)]
    pub repeats: Value,
}

#[derive(Debug, Deserialize, PartialEq)]
pub struct Call {
    pub tool: String,
    pub arguments: Value,
}

#[derive(Debug, Deserialize)]
pub struct Tool {
    pub name: String,
    pub calls: u64,
    pub succeeded: u64,
    pub probes_sent: u64,
    pub probes_planned: u64,
    pub error: Option<String>,
    pub hint: Option<String>,
}

#[derive(Debug, Deserialize)]
pub struct Stats {
    pub calls: u64,
    pub seconds: f64,
    pub coverage: u64,
    pub restarts: u64,
    pub first_round_seconds: Option<f64>,
}

impl Finding {
    pub fn tools_called(&self) -> Vec<&str> {
        self.calls.iter().map(|call| call.tool.as_str()).collect()
    }

    pub fn is_alarm(&self) -> bool {
        ["medium", "high", "critical"].contains(&self.severity.as_str())
    }
}

impl Report {
    #[track_caller]
    pub fn tool(&self, name: &str) -> &Tool {
        self.tools.iter().find(|tool| tool.name == name).unwrap_or_else(|| panic!("{name} is not listed"))
    }

    /// Asserts that the tool has the flaw, at any severity but info.
    #[track_caller]
    pub fn shows(&self, check: &str, tool: &str) -> &Finding {
        let found =
            self.findings.iter().find(|it| it.check == check && it.tool == tool && it.severity != "info");
        found.unwrap_or_else(|| panic!("no {check} was found in {tool}"))
    }

    #[track_caller]
    pub fn assert_warns(&self, text: &str) {
        assert!(self.warnings.iter().any(|warning| warning.contains(text)), "no warning says {text:?}");
    }

    /// Asserts that the flaw was witnessed at medium or above, whatever the argument.
    #[track_caller]
    pub fn witnessed_in(&self, check: &str, tool: &str) -> &Finding {
        self.alarms(check, tool).next().unwrap_or_else(|| panic!("no {check} was witnessed in {tool}"))
    }

    /// Asserts that the flaw was witnessed at medium or above, and reported once.
    #[track_caller]
    pub fn witnessed(&self, check: &str, tool: &str, argument: &str) -> &Finding {
        let found: Vec<_> = self
            .alarms(check, tool)
            .filter(|finding| finding.argument.as_deref() == Some(argument))
            .collect();
        assert_eq!(found.len(), 1, "wanted one witnessed {check} in {tool} at {argument}");
        found[0]
    }

    fn alarms(&self, check: &str, tool: &str) -> impl Iterator<Item = &Finding> {
        let wanted = (check.to_owned(), tool.to_owned());
        self.findings.iter().filter(move |finding| {
            (&finding.check, &finding.tool) == (&wanted.0, &wanted.1)
                && finding.evidence == "witnessed"
                && finding.is_alarm()
        })
    }

    /// Asserts that the tool's declared capability is noted, at `info` alone.
    #[track_caller]
    pub fn assert_capability(&self, check: &str, tool: &str) {
        let noted = self.findings.iter().filter(|finding| finding.check == check && finding.tool == tool);
        assert_eq!(noted.map(|finding| finding.severity.as_str()).collect::<Vec<_>>(), ["info"]);
    }

    #[track_caller]
    pub fn assert_reached(&self, tools: &[&str]) {
        for name in tools {
            assert!(self.tool(name).succeeded > 0, "{name} was not reached: {:?}", self.tool(name));
        }
    }

    #[track_caller]
    pub fn assert_all_reached(&self) {
        assert!(!self.tools.is_empty(), "the server listed no tool");
        self.assert_reached(&self.tools.iter().map(|tool| tool.name.as_str()).collect::<Vec<_>>());
    }

    /// Asserts silence that means something: every tool was reached, and these had all their probes.
    #[track_caller]
    pub fn assert_clean(&self, tools: &[&str]) {
        let alarms: Vec<_> = self.findings.iter().filter(|finding| finding.is_alarm()).collect();
        assert!(alarms.is_empty(), "false alarms: {alarms:#?}");
        self.assert_all_reached();
        for tool in tools.iter().map(|name| self.tool(name)) {
            assert!(tool.probes_sent >= tool.probes_planned, "probes were left unsent: {tool:?}");
        }
    }
}
