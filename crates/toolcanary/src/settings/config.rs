//! `toolcanary.toml`: defaults for the flags.

use std::collections::BTreeMap;
use std::num::{NonZeroU64, NonZeroUsize};
use std::path::{Path, PathBuf};
use std::time::Duration;

use serde::de::Error as _;
use serde::{Deserialize, Deserializer};
use toolcanary_contract::Edits;
use toolcanary_report::{Severity, Suppression, some_of};
use toolcanary_sandbox::Setup;
use toolcanary_text::printable;

use crate::cli::{self, FuzzArguments, ScanArguments};
use crate::exit::Failure;
use crate::files::trust::{leads_out, lies_in};
use crate::files::user_file;
use crate::settings::contracts::Contracts;
use crate::state::launch::ListEntry;

pub const FILE_NAME: &str = "toolcanary.toml";
pub const VERSION: u32 = 1;

/// The flags of `fuzz`, and what files add that no flag can say.
#[derive(Default)]
pub struct FuzzSettings {
    pub flags: FuzzArguments,
    pub contracts: Contracts,
    /// Whether the list of tools comes from a settings file that was merely found.
    pub are_tools_found: bool,
    /// The server's place in a run of many.
    pub listed: Option<ListEntry>,
}

impl From<FuzzArguments> for FuzzSettings {
    fn from(flags: FuzzArguments) -> Self {
        Self { flags, ..Self::default() }
    }
}

/// The whole of `toolcanary.toml`.
#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct File {
    #[serde(rename = "version")]
    _version: Option<u32>,
    fuzz: Fuzz,
    tools: BTreeMap<String, Edits>,
    scan: Scan,
    suppress: Vec<Suppression>,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
struct Scan {
    fail_on: Option<Severity>,
    baseline: Option<PathBuf>,
    lock: Option<PathBuf>,
}

#[derive(Default, Deserialize, PartialEq)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
struct Fuzz {
    #[serde(deserialize_with = "duration")]
    time: Option<Duration>,
    calls: Option<NonZeroU64>,
    seed: Option<u64>,
    jobs: Option<NonZeroUsize>,
    tools: Vec<String>,
    #[serde(deserialize_with = "share")]
    min_reach: Option<f64>,
    workspace: Option<PathBuf>,
    exclude: Vec<String>,
    #[serde(deserialize_with = "duration")]
    start_timeout: Option<Duration>,
    #[serde(deserialize_with = "duration")]
    call_timeout: Option<Duration>,
    fail_on: Option<Severity>,
    against: Option<PathBuf>,
    baseline: Option<PathBuf>,
    env: BTreeMap<String, String>,
    har: Vec<PathBuf>,
    chains: Vec<PathBuf>,
    // These reach beyond the folder, and so need `--config`.
    command: Vec<String>,
    with: Vec<String>,
    url: Option<String>,
    headers: Vec<String>,
    users: Vec<String>,
    user_headers: Vec<String>,
    setup: Option<SetupTable>,
    pass_env: Vec<String>,
    mounts: Vec<PathBuf>,
    output: Option<PathBuf>,
}

#[derive(Deserialize, PartialEq)]
#[serde(deny_unknown_fields)]
struct SetupTable {
    start: String,
    ready: Option<String>,
    seed: Option<String>,
    reset: Option<String>,
    #[serde(default, deserialize_with = "duration")]
    timeout: Option<Duration>,
}

impl From<SetupTable> for Setup {
    fn from(SetupTable { start, ready, seed, reset, timeout }: SetupTable) -> Self {
        Self { start, ready, seed, reset, timeout_ms: timeout.map_or(0, |time| time.as_millis() as u64) }
    }
}

/// The settings with their path and text. It is no error that there are none, unless a file was named.
fn load(given: Option<&Path>, typed_in: &Path) -> Result<Option<(File, PathBuf, String)>, Failure> {
    let path = typed_in.join(given.unwrap_or(Path::new(FILE_NAME)));
    if given.is_none() && path.symlink_metadata().is_err() {
        tracing::debug!(file = %path.display(), "there is no settings file");
        return Ok(None);
    }
    // An error quotes the line that it is about, which must not come from some other file.
    if given.is_none() && !lies_in(&path, typed_in) {
        let why = format!("{FILE_NAME} is a link that leads elsewhere. To use it, pass --config.");
        return Err(Failure::bad_input(why));
    }
    let text = user_file::text_of(&path)?;
    Ok(Some((user_file::parse(&path, &text, VERSION)?, path, text)))
}

/// What one settings file did to a run's flags.
#[derive(Default)]
struct Changes {
    applied: Vec<String>,
    ignored: Vec<String>,
}

impl Changes {
    /// Gives a flag that is open the file's setting.
    fn fill<T>(&mut self, flag: &mut Option<T>, setting: Option<T>, key: &str, show: impl Fn(&T) -> String) {
        if flag.is_none()
            && let Some(value) = setting
        {
            self.applied.push(format!("{key} = {}", show(&value)));
            *flag = Some(value);
        }
    }

    /// The same for a path, which is relative to `folder`.
    fn fill_path(&mut self, flag: &mut Option<PathBuf>, setting: Option<PathBuf>, key: &str, folder: &Path) {
        if flag.is_none()
            && let Some(path) = setting
        {
            self.applied.push(format!("{key} = {}", path.display()));
            *flag = Some(folder.join(path));
        }
    }

    fn note_suppressions(&mut self, rules: &[Suppression]) {
        if !rules.is_empty() {
            self.applied.push(format!("suppressions ({})", rules.len()));
        }
    }

    /// A file that was merely found may have come with the code under test and may hide flaws in it, so the
    /// report says all that it did.
    fn into_warnings(self, was_named: bool) -> Vec<String> {
        let applied = printable(&self.applied.join("; "));
        let ignored = printable(&self.ignored.join(", "));
        tracing::debug!(%applied, %ignored, is_trusted = was_named, "the settings fill in the flags");
        let mut warnings = Vec::new();
        if !ignored.is_empty() {
            warnings.push(format!(
                "{FILE_NAME} was only found, so these are ignored: {ignored}. \
                 To grant them: --config {FILE_NAME}"
            ));
        }
        if !applied.is_empty() && !was_named {
            warnings.push(format!("{FILE_NAME} was found here, and changes this run: {applied}."));
        }
        warnings
    }
}

fn show_time(time: &Duration) -> String {
    humantime::format_duration(*time).to_string()
}

/// The suppressions alone, for the verbs that take nothing else from the settings.
pub fn suppressions(typed_in: &Path) -> Result<Vec<Suppression>, Failure> {
    Ok(load(None, typed_in)?.map(|(file, ..)| file.suppress).unwrap_or_default())
}

/// Fills in what the flags of `scan` leave open. Returns warnings.
pub fn apply_to_scan(arguments: &mut ScanArguments, typed_in: &Path) -> Result<Vec<String>, Failure> {
    let loaded = load(arguments.config.as_deref(), typed_in)?;
    let Some((File { mut scan, suppress, .. }, path, _)) = loaded else { return Ok(Vec::new()) };
    let folder = path.parent().unwrap_or(typed_in);
    let mut changes = Changes::default();
    for (key, file) in [("baseline", &mut scan.baseline), ("lock", &mut scan.lock)] {
        if arguments.config.is_none() && file.take_if(|it| leads_out(it, folder)).is_some() {
            changes.ignored.push(key.to_owned());
        }
    }
    changes.fill(&mut arguments.report.fail_on, scan.fail_on, "fail-on", ToString::to_string);
    changes.fill_path(&mut arguments.report.baseline, scan.baseline, "baseline", folder);
    changes.fill_path(&mut arguments.lock, scan.lock, "lock", folder);
    changes.note_suppressions(&suppress);
    arguments.report.suppressions = suppress;
    Ok(changes.into_warnings(arguments.config.is_some()))
}

/// Fills in what the flags of `fuzz` leave open. Returns warnings.
pub fn apply(run: &mut FuzzSettings, typed_in: &Path) -> Result<Vec<String>, Failure> {
    let loaded = load(run.flags.config.as_deref(), typed_in)?;
    let Some((File { fuzz, tools, suppress, .. }, path, text)) = loaded else { return Ok(Vec::new()) };
    run.contracts = Contracts { edits: tools, path: path.clone(), text };
    run.flags.report.suppressions = suppress;
    Ok(fill(run, fuzz, path.parent().unwrap_or(typed_in)))
}

/// The same for many servers, with only the settings that suit any server.
pub fn apply_to_many(run: &mut FuzzSettings, typed_in: &Path) -> Result<Vec<String>, Failure> {
    let loaded = load(run.flags.config.as_deref(), typed_in)?;
    let Some((File { fuzz, tools, suppress, .. }, path, _)) = loaded else { return Ok(Vec::new()) };
    let for_any = Fuzz {
        against: fuzz.against.clone(),
        baseline: fuzz.baseline.clone(),
        output: fuzz.output.clone(),
        exclude: fuzz.exclude.clone(),
        time: fuzz.time,
        calls: fuzz.calls,
        seed: fuzz.seed,
        jobs: fuzz.jobs,
        min_reach: fuzz.min_reach,
        start_timeout: fuzz.start_timeout,
        call_timeout: fuzz.call_timeout,
        fail_on: fuzz.fail_on,
        ..Fuzz::default()
    };
    let has_more = for_any != fuzz || !tools.is_empty();
    run.flags.report.suppressions = suppress;
    let mut warnings = fill(run, for_any, path.parent().unwrap_or(typed_in));
    if has_more {
        warnings.push(format!(
            "What {} says about one server, such as its workspace, variables and contracts, is not used for \
             many. A manifest can give each its own `config`.",
            run.flags.config.as_deref().unwrap_or(Path::new(FILE_NAME)).display()
        ));
    }
    Ok(warnings)
}

fn fill(run: &mut FuzzSettings, mut settings: Fuzz, folder: &Path) -> Vec<String> {
    let arguments = &mut run.flags;
    let mut changes = Changes::default();
    if arguments.config.is_none() {
        changes.ignored = settings.remove_untrusted(folder);
    }
    changes.fill(&mut arguments.time, settings.time, "time", show_time);
    changes.fill(&mut arguments.calls, settings.calls, "calls", ToString::to_string);
    changes.fill(&mut arguments.seed, settings.seed, "seed", ToString::to_string);
    changes.fill(&mut arguments.jobs, settings.jobs, "jobs", ToString::to_string);
    changes.fill(&mut arguments.min_reach, settings.min_reach, "min-reach", ToString::to_string);
    changes.fill(&mut arguments.report.fail_on, settings.fail_on, "fail-on", ToString::to_string);
    arguments.report.output = arguments.report.output.take().or(settings.output.map(|it| folder.join(it)));
    changes.fill_path(&mut arguments.against, settings.against, "against", folder);
    changes.fill_path(&mut arguments.report.baseline, settings.baseline, "baseline", folder);
    if arguments.tools.is_empty() && !settings.tools.is_empty() {
        changes.applied.push(format!("tools = {}", some_of(&settings.tools)));
        arguments.tools = settings.tools;
        run.are_tools_found = arguments.config.is_none();
    }
    let paths = |paths: &[PathBuf]| paths.iter().map(|path| path.display().to_string()).collect();
    let lists: [(&str, Vec<String>); 5] = [
        ("exclude", settings.exclude.clone()),
        ("env", settings.env.keys().cloned().collect()),
        ("chains", paths(&settings.chains)),
        ("har", paths(&settings.har)),
        ("contracts", run.contracts.edits.keys().cloned().collect()),
    ];
    for (key, items) in lists.iter().filter(|(_, items)| !items.is_empty()) {
        changes.applied.push(format!("{key} ({})", some_of(items)));
    }
    changes.note_suppressions(&arguments.report.suppressions);
    arguments.chains.extend(settings.chains.iter().map(|it| folder.join(it)));
    let target = &mut arguments.target;
    target.recordings.extend(settings.har.iter().map(|it| folder.join(it)));
    target.url = target.url.take().or(settings.url);
    target.headers.splice(..0, settings.headers);
    target.users.splice(..0, settings.users);
    target.user_headers.splice(..0, settings.user_headers);
    target.setup = target.setup.take().or(settings.setup.map(Setup::from));
    if target.with.is_empty() {
        target.with = settings.with;
    }
    changes.fill_path(&mut target.workspace, settings.workspace, "workspace", folder);
    changes.fill(&mut target.start_timeout, settings.start_timeout, "start-timeout", show_time);
    changes.fill(&mut target.call_timeout, settings.call_timeout, "call-timeout", show_time);
    target.exclude.extend(settings.exclude);
    target.mounts.extend(settings.mounts.iter().map(|it| folder.join(it)));
    let literal = settings.env.iter().map(|(name, value)| format!("{name}={value}"));
    target.env.splice(..0, literal.chain(settings.pass_env));
    if target.command.is_empty() {
        target.command = settings.command;
    }
    changes.into_warnings(arguments.config.is_some())
}

impl Fuzz {
    /// Takes out what a file that was merely found may not ask for, and names it.
    fn remove_untrusted(&mut self, folder: &Path) -> Vec<String> {
        let is_outside =
            |path: &mut PathBuf| folder.join(&path).exists() && !lies_in(&folder.join(path), folder);
        let removed = [
            ("command", !std::mem::take(&mut self.command).is_empty()),
            ("with", !std::mem::take(&mut self.with).is_empty()),
            ("url", self.url.take().is_some()),
            ("headers", !std::mem::take(&mut self.headers).is_empty()),
            ("users", !std::mem::take(&mut self.users).is_empty()),
            ("user-headers", !std::mem::take(&mut self.user_headers).is_empty()),
            ("setup", self.setup.take().is_some()),
            ("pass-env", !std::mem::take(&mut self.pass_env).is_empty()),
            ("mounts", !std::mem::take(&mut self.mounts).is_empty()),
            ("output", self.output.take().is_some()),
            ("against", self.against.take_if(|it| leads_out(it, folder)).is_some()),
            ("baseline", self.baseline.take_if(|it| leads_out(it, folder)).is_some()),
            ("workspace", self.workspace.take_if(is_outside).is_some()),
            ("har", self.har.extract_if(.., is_outside).count() > 0),
            ("chains", self.chains.extract_if(.., is_outside).count() > 0),
        ];
        // Paths in variables are mounted, as those in the command are.
        let variables = self.env.extract_if(.., |name, value| {
            name.ends_with("PATH") || value.starts_with(['/', '~']) || value.contains("..")
        });
        let variables: Vec<String> = variables.map(|(name, _)| format!("env.{name}")).collect();
        let keys = removed.into_iter().filter(|(_, was_set)| *was_set).map(|(key, _)| key.to_owned());
        keys.chain(variables).collect()
    }
}

/// A string or a number, read as the flag of the same name is.
fn like_flag<'de, D: Deserializer<'de>, T>(
    deserializer: D,
    parse: fn(&str) -> Result<T, String>,
) -> Result<Option<T>, D::Error> {
    let value = toml::Value::deserialize(deserializer)?;
    let text = value.as_str().map_or_else(|| value.to_string(), str::to_owned);
    parse(&text).map(Some).map_err(D::Error::custom)
}

pub fn duration<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<Duration>, D::Error> {
    like_flag(deserializer, cli::duration)
}

pub fn share<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<f64>, D::Error> {
    like_flag(deserializer, cli::share)
}
