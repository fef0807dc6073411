//! The verbs and their flags.

pub mod agent;
pub mod confine;
pub mod guard;
pub mod login;
pub mod many;
pub mod model;
pub mod parts;

use std::ffi::OsString;
use std::num::{NonZeroU64, NonZeroUsize};
use std::path::{Path, PathBuf};
use std::time::Duration;

use clap::{ArgAction, Args, Parser, Subcommand};
use toolcanary_report::{Format, Severity};

const EXAMPLES: &str = "Examples:
  toolcanary demo                                       see what a finding looks like
  toolcanary fuzz --workspace data -- node server.js    search your own server for flaws
  toolcanary scan                                       check what your agents already use";
const EXIT_STATUSES: &str = "Exit status: 0 nothing at or above --fail-on; 1 findings; 2 bad usage or input; \
                             3 no findings, but the target could not be tested; 130 interrupted.";

/// Finds and proves flaws in MCP servers, in a sandbox among harmless decoys.
#[derive(Parser)]
#[command(version, before_help = EXAMPLES, after_help = EXIT_STATUSES)]
pub struct Cli {
    #[command(subcommand)]
    pub verb: Verb,
    /// Log each step to standard error, with calls, replies and the server's own output; -vv logs more
    #[arg(short, long, global = true, action = ArgAction::Count)]
    pub verbose: u8,
}

impl Cli {
    /// This process's own command line. A mistake in it ends the process.
    pub fn of_process() -> Self {
        let mut words: Vec<OsString> = std::env::args_os().collect();
        let is_verbose = |word: &&OsString| ["-v", "-vv", "--verbose"].iter().any(|flag| word == flag);
        // A hook runs twice for each call, and to build the whole parser would take a good part of its time.
        if words.get(1..3).is_some_and(|verb| verb == ["guard", "hook"])
            && let Ok(hook) = guard::HookArguments::try_parse_from(&words[2..])
        {
            let task = Some(guard::GuardTask::Hook(hook));
            return Self {
                verb: Verb::Guard(Box::new(guard::GuardArguments { task, ..Default::default() })),
                verbose: 0,
            };
        }
        // Between `guard` and its task, clap would take `-v` for a flag of the proxy, which has no tasks.
        if words.get(1).is_some_and(|verb| verb == "guard") {
            let flags = words[2..].iter().take_while(is_verbose).count();
            words[1..2 + flags].rotate_left(1);
        }
        Self::parse_from(words)
    }
}

#[derive(Subcommand)]
pub enum Verb {
    /// Fuzz a small flawed server that is built in
    #[command(before_help = "Example:\n  toolcanary demo --format html --output demo.html")]
    Demo(ReportArguments),
    /// Search a server for flaws, and prove each
    #[command(after_help = EXIT_STATUSES)]
    #[command(before_help = "Examples:\n  \
        toolcanary fuzz --workspace data -- node server.js\n  \
        toolcanary fuzz --time 5m --format json --output run.json -- python server.py")]
    Fuzz(Box<FuzzArguments>),
    /// Join the reports of the shards of `fuzz --all` into one
    #[command(after_help = EXIT_STATUSES)]
    #[command(before_help = "Example:\n  \
        toolcanary merge shard-1.json shard-2.json --format html --output all.html")]
    Merge(Box<many::MergeArguments>),
    /// Write what each tool may do into toolcanary.toml, for you to correct
    #[command(before_help = "Example:\n  toolcanary init --workspace data -- node server.js")]
    Init(Box<InitArguments>),
    /// Repeat saved findings: exits 1 while a flaw shows, 0 once all are fixed, and 3 if it cannot tell
    #[command(before_help = "Examples:\n  \
        toolcanary replay aadb8a4b6381\n  \
        toolcanary replay tests/findings -- node server.js")]
    Replay(Box<ReplayArguments>),
    /// Write a saved JSON report in another format: exits 0 once it is written, whatever it holds
    #[command(before_help = "Example:\n  toolcanary report run.json --format sarif --output run.sarif")]
    Report(ConvertArguments),
    /// List the servers and skills that your agents use, and judge their configs and their text
    #[command(after_help = EXIT_STATUSES)]
    #[command(before_help = "Examples:\n  toolcanary scan\n  toolcanary scan --launch .mcp.json")]
    Scan(Box<ScanArguments>),
    /// Stand between an agent and a server, and enforce a policy
    #[command(before_help = "Examples:\n  toolcanary guard -- node server.js\n  toolcanary guard install")]
    Guard(Box<guard::GuardArguments>),
    /// Try a policy on recorded conversations or on a guard's log
    #[command(after_help = EXIT_STATUSES)]
    #[command(before_help = "Example:\n  toolcanary audit conversations.jsonl --policy policy.toml")]
    Audit(Box<guard::AuditArguments>),
    /// Find what an agent can be led to do, with harmless goals
    #[command(after_help = EXIT_STATUSES)]
    #[command(before_help = "Example:\n  \
        toolcanary agent --task \"Sum up my notes\" --model-url URL -- python agent.py {task}")]
    Agent(Box<agent::AgentArguments>),
    /// Test skills against their own rules, and together
    #[command(after_help = EXIT_STATUSES)]
    #[command(before_help = "Example:\n  toolcanary skills .claude/skills")]
    Skills(Box<agent::SkillsArguments>),
    /// List the checks, or explain one
    #[command(before_help = "Example:\n  toolcanary checks path-escape")]
    Checks {
        /// The check to explain
        id: Option<String>,
    },
    /// Say what works on this machine, and how to mend what does not
    #[command(before_help = "Example:\n  toolcanary doctor")]
    Doctor,
    /// Print the script that completes commands in a shell
    #[command(before_help = "Example:\n  toolcanary completions bash > toolcanary.bash")]
    Completions { shell: clap_complete::Shell },
    /// Print the man page, or write one for each verb into a folder
    #[command(before_help = "Example:\n  toolcanary man ~/.local/share/man/man1")]
    Man { folder: Option<PathBuf> },
    #[command(hide = true)]
    DemoServer,
    #[command(hide = true)]
    SkillAgent { model: String, task: String },
}

#[derive(Args, Default)]
pub struct FuzzArguments {
    /// How long to search, from when the server is ready [default: until done, at most 10m; no limit with --calls]
    #[arg(long, value_parser = duration)]
    pub time: Option<Duration>,
    /// How many calls to search with; with --jobs 1 and a --seed, the findings repeat
    #[arg(long, value_name = "N")]
    pub calls: Option<NonZeroU64>,
    /// Seeds the markers and the mutations [default: 0]
    #[arg(long, value_name = "N")]
    pub seed: Option<u64>,
    /// How many copies of the server to keep busy at once [default: one a core]
    #[arg(long, value_name = "N")]
    pub jobs: Option<NonZeroUsize>,
    /// Test only this tool (repeatable)
    #[arg(long = "tool", value_name = "NAME")]
    pub tools: Vec<String>,
    /// Run the chains of calls in this file too (repeatable)
    #[arg(long, value_name = "FILE")]
    pub chains: Vec<PathBuf>,
    /// Report what the server does now, and did not do in this earlier JSON report
    #[arg(long, value_name = "REPORT")]
    pub against: Option<PathBuf>,
    /// Ignore saved state
    #[arg(long)]
    pub fresh: bool,
    /// Exit 3 unless this share of the tools was reached, such as 0.8 or 80% [default: 50%]
    #[arg(long, value_name = "SHARE", value_parser = share)]
    pub min_reach: Option<f64>,
    /// Read settings from this file and trust them, in place of ./toolcanary.toml
    #[arg(long, value_name = "FILE")]
    pub config: Option<PathBuf>,
    /// Take the server from this client's config, with decoys for its secrets
    #[arg(long, value_name = "FILE", conflicts_with = "command")]
    pub client_config: Option<PathBuf>,
    /// Which server of --client-config, if it has several; with --all, only this one (repeatable)
    #[arg(long = "server", value_name = "NAME")]
    pub servers: Vec<String>,
    /// Look first for variants of this finding (an id or a file) or advisory (a file) (repeatable)
    #[arg(long, value_name = "FINDING|ADVISORY")]
    pub like: Vec<String>,
    #[command(flatten)]
    pub parts: parts::PartArguments,
    #[command(flatten)]
    pub many: many::ManyArguments,
    #[command(flatten)]
    pub target: TargetArguments,
    #[command(flatten)]
    pub report: ReportArguments,
    #[command(flatten)]
    pub model: model::ModelArguments,
    #[command(flatten)]
    pub stages: model::StageArguments,
}

#[derive(Args)]
pub struct ScanArguments {
    /// Client configs, saved tool lists, skills, or folders with them [default: those of every known client]
    #[arg(value_name = "FILE|DIR")]
    pub paths: Vec<PathBuf>,
    /// In the sandbox, start the configs' servers to read their tools, and run the skills' scripts and commands
    #[arg(long)]
    pub launch: bool,
    /// Scan only the server or skill of this name (repeatable)
    #[arg(long = "server", value_name = "NAME")]
    pub servers: Vec<String>,
    /// Write the definitions into the lock file, which later scans compare with
    #[arg(long)]
    pub pin: bool,
    /// The lock file [default: toolcanary.lock]
    #[arg(long, value_name = "FILE")]
    pub lock: Option<PathBuf>,
    /// Read settings from this file and trust them, in place of ./toolcanary.toml
    #[arg(long, value_name = "FILE")]
    pub config: Option<PathBuf>,
    #[command(flatten)]
    pub target: TargetArguments,
    #[command(flatten)]
    pub report: ReportArguments,
    #[command(flatten)]
    pub model: model::ModelArguments,
}

#[derive(Args)]
pub struct InitArguments {
    /// The longest time to spend on benign calls [default: 60s]
    #[arg(long, value_parser = duration)]
    pub time: Option<Duration>,
    /// Add to this file and trust it, in place of ./toolcanary.toml
    #[arg(long, value_name = "FILE")]
    pub config: Option<PathBuf>,
    #[command(flatten)]
    pub target: TargetArguments,
}

#[derive(Args)]
pub struct ReplayArguments {
    /// A finding's id, its saved file, or a folder of such files [default: all that are saved here]
    #[arg(value_name = "FINDING|DIR")]
    pub findings: Vec<String>,
    /// Take the server's command, setup, mounts and variables from this settings file, and trust them
    #[arg(long, value_name = "FILE")]
    pub config: Option<PathBuf>,
    #[command(flatten)]
    pub target: TargetArguments,
    #[command(flatten)]
    pub report: ReportArguments,
    #[command(flatten)]
    pub runs: agent::RunArguments,
    #[command(flatten)]
    pub model: model::ModelArguments,
}

#[derive(Args)]
pub struct ConvertArguments {
    /// A report that a run wrote with --format json
    #[arg(value_name = "FILE.json")]
    pub file: PathBuf,
    /// text, json, sarif, sarif-all, junit, markdown or html [default: text]
    #[arg(long)]
    pub format: Option<Format>,
    /// Write the report here, and not to standard output
    #[arg(long, value_name = "FILE")]
    pub output: Option<PathBuf>,
}

/// The flags that say what to start in the sandbox, and with what around it.
#[derive(Args, Clone, Default)]
#[command(next_help_heading = "Target")]
pub struct TargetArguments {
    /// The server's working folder, where its tools should stay; the server gets a copy
    #[arg(long, value_name = "DIR")]
    pub workspace: Option<PathBuf>,
    /// Leave this out of the workspace's copy (repeatable)
    #[arg(long, value_name = "GLOB")]
    pub exclude: Vec<String>,
    /// Set a variable for the server; a name alone passes yours on (repeatable)
    #[arg(long, value_name = "K=V")]
    pub env: Vec<String>,
    /// Show the server this file or folder too, read-only (repeatable)
    #[arg(long = "mount", value_name = "PATH")]
    pub mounts: Vec<PathBuf>,
    /// Answer the server's web requests with the replies in this HAR file (repeatable)
    #[arg(long = "har", value_name = "FILE")]
    pub recordings: Vec<PathBuf>,
    /// How long the server may take to start [default: 60s]
    #[arg(long, value_name = "T", value_parser = duration)]
    pub start_timeout: Option<Duration>,
    /// How long a call may take [default: 5s; for an agent, 60s]
    #[arg(long, value_name = "T", value_parser = duration)]
    pub call_timeout: Option<Duration>,
    /// Run this server too, in the same sandbox (repeatable)
    #[arg(long, value_name = "COMMAND")]
    pub with: Vec<String>,
    /// The server's HTTP address. With no COMMAND it is already running, and is only listed and lightly
    /// called
    #[arg(long)]
    pub url: Option<String>,
    /// Send this with each HTTP request to the server, as "Name: value" (repeatable)
    #[arg(long = "header", value_name = "HEADER")]
    pub headers: Vec<String>,
    /// Give a user a variable, as NAME:VARIABLE=VALUE. With two users or more, the server is started for each, and
    /// none may get at what another keeps (repeatable)
    #[arg(long = "user", value_name = "NAME:VARIABLE=VALUE")]
    pub users: Vec<String>,
    /// The same for an HTTP server, as "NAME:Header: value" (repeatable)
    #[arg(long = "user-header", value_name = "NAME:HEADER")]
    pub user_headers: Vec<String>,
    /// Variables from a client's config, whose secrets are decoys already.
    #[arg(skip)]
    pub settings: std::collections::BTreeMap<String, String>,
    #[arg(skip)]
    pub setup: Option<toolcanary_sandbox::Setup>,
    /// Whether the command is from a config that the user did not name.
    #[arg(skip)]
    pub is_found: bool,
    /// The command that starts the server
    #[arg(last = true, value_name = "COMMAND")]
    pub command: Vec<String>,
}

impl TargetArguments {
    /// Makes the paths absolute, since the command may start in another folder than they were typed in.
    pub fn resolve_paths(&mut self, typed_in: &Path) {
        for path in self.workspace.iter_mut().chain(&mut self.mounts).chain(&mut self.recordings) {
            *path = typed_in.join(&path);
        }
    }
}

/// The flags of every verb that ends in a report.
#[derive(Args, Default)]
#[command(next_help_heading = "Report")]
pub struct ReportArguments {
    /// text, json, sarif, sarif-all, junit, markdown or html [default: text]
    #[arg(long)]
    pub format: Option<Format>,
    /// Write the report here, and not to standard output
    #[arg(long, value_name = "FILE")]
    pub output: Option<PathBuf>,
    /// The least severity that exits 1: info, low, medium, high or critical [default: medium; for a
    /// replay, any]
    #[arg(long, value_name = "LEVEL")]
    pub fail_on: Option<Severity>,
    /// Findings that this file lists do not fail the run
    #[arg(long, value_name = "FILE")]
    pub baseline: Option<PathBuf>,
    /// Add this run's findings to the baseline, and take out those that it shows to be fixed
    #[arg(long)]
    pub update_baseline: bool,
    #[arg(skip)]
    pub suppressions: Vec<toolcanary_report::Suppression>,
}

/// Reads a time such as `500ms`. A bare number is seconds.
pub fn duration(text: &str) -> Result<Duration, String> {
    const MAX_TIME: Duration = Duration::from_secs(365 * 24 * 3600);
    let parsed = match text.trim().parse::<f64>() {
        Ok(seconds) => Duration::try_from_secs_f64(seconds).ok(),
        Err(_) => humantime::parse_duration(text.trim()).ok(),
    };
    let usable = parsed.filter(|time| (Duration::from_millis(1)..=MAX_TIME).contains(time));
    usable.ok_or_else(|| "expected a time from 1ms to a year, such as 500ms, 60s or 5m".to_owned())
}

/// Reads a share such as `0.8` or `80%`.
pub fn share(text: &str) -> Result<f64, String> {
    let (number, whole) = text.strip_suffix('%').map_or((text, 1.0), |percent| (percent, 100.0));
    let share = number.trim().parse::<f64>().ok().map(|number| number / whole);
    let usable = share.filter(|share| (0.0..=1.0).contains(share));
    usable.ok_or_else(|| "expected a share such as 0.8 or 80%".to_owned())
}
