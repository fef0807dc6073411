//! The flags of `guard` and `audit`.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use clap::builder::PossibleValuesParser;
use clap::{Args, Parser, Subcommand, ValueEnum};
use toolcanary_text::clients;

use super::ReportArguments;
use super::confine::{AllowArguments, LearnArguments};
use super::login::{LoginArguments, RemoteServer};
use crate::files::folders::Folders;

#[derive(Args, Default)]
#[command(args_conflicts_with_subcommands = true)]
pub struct GuardArguments {
    #[command(subcommand)]
    pub task: Option<GuardTask>,
    #[command(flatten)]
    pub settings: GuardSettings,
    /// The server's name in rules and in the log [default: the one that it gives itself]
    #[arg(long)]
    pub name: Option<String>,
    /// Guard the server at this address, in place of a COMMAND
    #[arg(long, conflicts_with = "command")]
    pub url: Option<String>,
    /// With --url: serve HTTP on this loopback port, in place of standard input and output
    #[arg(long, value_name = "PORT", requires = "url")]
    pub listen: Option<String>,
    /// With --url: send this with each request, as "Name: value" (repeatable)
    #[arg(long = "header", value_name = "HEADER", requires = "url")]
    pub headers: Vec<String>,
    /// With --url: send the variable of this name as a header of that name (repeatable)
    #[arg(long = "header-env", value_name = "NAME", requires = "url")]
    pub header_variables: Vec<String>,
    /// What `uninstall` needs to know of the entry.
    #[arg(long, hide = true)]
    pub was: Vec<String>,
    /// The command that starts the server
    #[arg(last = true, value_name = "COMMAND")]
    pub command: Vec<String>,
}

#[derive(Args, Default)]
pub struct GuardSettings {
    /// Your policy [default: policy.toml in your toolcanary settings folder, or the built-in one]
    #[arg(long, value_name = "FILE")]
    pub policy: Option<PathBuf>,
    /// The audit log [default: audit.jsonl in your toolcanary state folder]
    #[arg(long, value_name = "FILE")]
    pub log: Option<PathBuf>,
    /// Stop nothing; only log and warn
    #[arg(long)]
    pub watch: bool,
    /// Guards of one name share what they see [default: $TOOLCANARY_CONVERSATION, or the client's process]
    #[arg(long, value_name = "NAME")]
    pub conversation: Option<String>,
    /// Also send decisions to this OpenTelemetry collector, by OTLP over HTTP
    #[arg(long, value_name = "URL")]
    pub otlp: Option<String>,
    /// Your home, which holds your policy, log and approvals, whatever the client's variables say [default:
    /// $HOME]
    #[arg(long, value_name = "DIR")]
    pub home: Option<PathBuf>,
    /// With --home: what $XDG_CONFIG_HOME is in your terminal [default: .config in that home]
    #[arg(long, value_name = "DIR", requires = "home")]
    pub config_home: Option<PathBuf>,
}

impl GuardSettings {
    /// The folders that the flags name, if they are this user's.
    pub fn named_folders(&self) -> Option<Folders> {
        Folders::named(self.home.as_deref(), self.config_home.as_deref())
    }

    /// The same settings as flags, for a process in another folder than `here`.
    pub fn as_flags(&self, here: &Path) -> Vec<OsString> {
        let paths = [
            ("--policy", &self.policy),
            ("--log", &self.log),
            ("--home", &self.home),
            ("--config-home", &self.config_home),
        ];
        let paths = paths
            .into_iter()
            .filter_map(|(flag, path)| Some([flag.into(), here.join(path.as_ref()?).into()]));
        let otlp = self.otlp.iter().map(|url| ["--otlp".into(), url.into()]);
        paths.chain(otlp).flatten().chain(self.watch.then(|| "--watch".into())).collect()
    }

    pub fn folders(&self) -> Folders {
        self.named_folders().unwrap_or_else(Folders::of_environment)
    }
}

#[derive(Subcommand)]
pub enum GuardTask {
    /// Wrap the servers in your clients' configs and set up their hooks, in watch mode
    #[command(before_help = "Example:\n  toolcanary guard install --dry-run")]
    Install {
        #[command(flatten)]
        configs: Configs,
        /// Stop calls, where watch mode only warns
        #[arg(long)]
        enforce: bool,
        /// Go back to only warning, where the guards stop calls
        #[arg(long, conflicts_with = "enforce")]
        watch: bool,
        /// Show a confinement for each server that was fuzzed in this folder, ask, and enforce it
        #[arg(long, conflicts_with = "watch")]
        confine: bool,
        /// With --confine: accept the draft without being asked
        #[arg(long, requires = "confine")]
        yes: bool,
        /// Have the guards use this policy
        #[arg(long, value_name = "FILE")]
        policy: Option<PathBuf>,
    },
    /// Take the guard out of your clients' configs
    #[command(before_help = "Example:\n  toolcanary guard uninstall .mcp.json")]
    Uninstall(Configs),
    /// Judge one event of a client's hooks, from standard input
    #[command(before_help = "Example:\n  toolcanary guard hook claude-code < event.json")]
    Hook(HookArguments),
    /// Sign in to a remote server, for `guard` and `scan --url`
    #[command(before_help = "Example:\n  toolcanary guard login https://mcp.example/mcp")]
    Login(Box<LoginArguments>),
    /// Revoke and delete the sign-in to a remote server
    #[command(before_help = "Example:\n  toolcanary guard logout https://mcp.example/mcp")]
    Logout(RemoteServer),
    /// Say what is protected, and what is not
    #[command(before_help = "Example:\n  toolcanary guard status")]
    Status {
        /// Clients' configs [default: those of every known client]
        #[arg(value_name = "FILE")]
        files: Vec<PathBuf>,
    },
    /// Draft a policy from fuzz runs or from a log
    #[command(before_help = "Example:\n  toolcanary guard learn --output policy.toml")]
    Learn(LearnArguments),
    /// Let a confined server use a file, a host or a variable, in a terminal
    #[command(before_help = "Example:\n  toolcanary guard allow --server notes --host api.example.com")]
    Allow(AllowArguments),
    /// List the questions that wait, or approve one in a terminal
    #[command(before_help = "Example:\n  toolcanary guard approve ID --for always")]
    Approve {
        /// The question to approve [default: list them]
        id: Option<String>,
        /// For how long the answer holds, for this tool and destination in this project
        #[arg(long = "for", value_name = "SPAN", default_value = "once", requires = "id")]
        span: ApprovalSpan,
    },
    /// List the answers that are remembered
    #[command(before_help = "Example:\n  toolcanary guard grants")]
    Grants,
    /// Take remembered answers back
    #[command(before_help = "Example:\n  toolcanary guard revoke ID")]
    Revoke {
        /// As `guard grants` lists them
        #[arg(value_name = "ID", required_unless_present = "all")]
        ids: Vec<String>,
        /// Take them all back
        #[arg(long, conflicts_with = "ids")]
        all: bool,
    },
    /// Show what was called, asked, approved and sent where, by day and server
    #[command(before_help = "Example:\n  toolcanary guard history --since 7d")]
    History(HistoryArguments),
    /// Check that a log has not been changed: exits 1 if it has
    #[command(before_help = "Example:\n  toolcanary guard verify audit.jsonl")]
    Verify {
        /// [default: audit.jsonl in your toolcanary state folder]
        log: Option<PathBuf>,
    },
    /// Stand in front of a model's API, where the user's request can be seen
    #[command(before_help = "Example:\n  toolcanary guard gateway --model-url http://127.0.0.1:8000")]
    Gateway {
        #[command(flatten)]
        settings: GuardSettings,
        /// The API's base URL
        #[arg(long, value_name = "URL")]
        model_url: String,
        /// The loopback port to serve on; 0 takes a free one
        #[arg(long, value_name = "PORT", default_value = "8700")]
        listen: String,
        /// Restate requests that check and then act, so that the check is made at the use
        #[arg(long)]
        rewrite: bool,
    },
    #[command(hide = true)]
    Hub { socket: PathBuf },
    #[command(hide = true)]
    Keeper,
}

#[derive(Parser)]
pub struct HookArguments {
    /// The client that the event is from
    #[arg(value_parser = PossibleValuesParser::new(clients::with_hooks().map(|(_, hooks)| hooks.id)))]
    pub client: String,
    #[command(flatten)]
    pub settings: GuardSettings,
    /// What `uninstall` needs to know of the files.
    #[arg(long, hide = true)]
    pub was: Vec<String>,
    /// Serve a session's events on this socket.
    #[arg(long, hide = true)]
    pub resident: Option<PathBuf>,
}

#[derive(Clone, Copy, ValueEnum)]
pub enum ApprovalSpan {
    Once,
    Conversation,
    Always,
}

#[derive(Args)]
pub struct HistoryArguments {
    /// [default: audit.jsonl in your toolcanary state folder]
    pub log: Option<PathBuf>,
    /// Only what happened within a time such as 12h or 7d, or from a date in UTC such as 2026-03-01
    #[arg(long, value_name = "T", value_parser = since)]
    pub since: Option<SystemTime>,
    /// How to show it
    #[arg(long, default_value = "text")]
    pub format: HistoryFormat,
    /// Write it to this file, and not to standard output
    #[arg(long, value_name = "FILE")]
    pub output: Option<PathBuf>,
}

#[derive(Clone, Copy, ValueEnum)]
pub enum HistoryFormat {
    Text,
    Json,
    Html,
}

fn since(text: &str) -> Result<SystemTime, &'static str> {
    let ago = humantime::parse_duration(text)
        .map(|it| SystemTime::now().checked_sub(it).unwrap_or(SystemTime::UNIX_EPOCH));
    let moment = |rest: &str| humantime::parse_rfc3339_weak(&format!("{text}{rest}")).ok();
    ago.ok()
        .or_else(|| ["", ":00", " 00:00:00"].into_iter().find_map(moment))
        .ok_or("expected a time such as 12h or 7d, or a date such as 2026-03-01")
}

#[derive(Args)]
pub struct Configs {
    /// Clients' configs [default: those of every known client]
    #[arg(value_name = "FILE")]
    pub files: Vec<PathBuf>,
    /// Only the server of this name (repeatable)
    #[arg(long = "server", value_name = "NAME")]
    pub servers: Vec<String>,
    /// Leave the clients' hooks as they are
    #[arg(long)]
    pub no_hooks: bool,
    /// Say what would change, and change nothing
    #[arg(long)]
    pub dry_run: bool,
}

#[derive(Args)]
pub struct AuditArguments {
    /// One {"tools": [...], "messages": [...]} a line, or a guard's log [default: audit.jsonl in your toolcanary
    /// state folder]
    #[arg(value_name = "CONVERSATIONS.jsonl")]
    pub file: Option<PathBuf>,
    /// The policy to try [default: the one that `guard` would use]
    #[arg(long, value_name = "FILE")]
    pub policy: Option<PathBuf>,
    #[command(flatten)]
    pub report: ReportArguments,
}
