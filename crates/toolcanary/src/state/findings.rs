//! A finding as it is stored for `replay`.

use std::collections::BTreeMap;
use std::io;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use serde_json::Value;
use toolcanary_fuzz::{Options, Proof};
use toolcanary_report::{Finding, Report};
use toolcanary_sandbox::{Setup, Target, World};

use crate::exit::Failure;
use crate::files::digest::digest;
use crate::files::state_dir::{FOLDER_NAME, StateDir, read_small_file};
use crate::redaction;
use crate::state::grants;
use crate::state::saved_command::with_slots;

const FORMAT_VERSION: u64 = 1;
const SHELF: &str = "findings";
const MOST_FINDINGS: usize = 2000;

#[derive(Serialize, Deserialize)]
pub struct Saved {
    format_version: u64,
    pub finding: Finding,
    pub launch: Launch,
    #[serde(flatten)]
    pub evidence: Evidence,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Evidence {
    Proof(Box<Proof>),
    /// Of an agent.
    Trial(Box<toolcanary_agent::Proof>),
}

impl Evidence {
    pub fn of_fuzz(&self) -> Option<&Proof> {
        if let Self::Proof(proof) = self { Some(proof) } else { None }
    }
}

/// How the server was started.
#[derive(Clone, Serialize, Deserialize)]
pub struct Launch {
    pub typed_in: PathBuf,
    pub command: Vec<String>,
    pub workspace: Option<PathBuf>,
    pub exclude: Vec<String>,
    pub mounts: Vec<PathBuf>,
    /// Names alone.
    pub variables: Vec<String>,
    pub call_timeout_ms: u64,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub setup: Option<Setup>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub more_commands: Vec<Vec<String>>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub recordings: Vec<PathBuf>,
    /// Of the server in the sandbox.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub url: Option<String>,
    /// Names alone.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub headers: Vec<String>,
    /// The config and the server in it whose variables it got.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub client_config: Option<(PathBuf, String)>,
    /// Variables of our own making.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub settings: BTreeMap<String, String>,
    /// Where an agent's requests went.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub model_url: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub turns: Option<usize>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub listed: Option<Listed>,
}

/// A server's place among many.
#[derive(Clone, Serialize, Deserialize)]
pub struct Listed {
    pub name: String,
    /// Which holds the values of its variables.
    pub manifest: Option<PathBuf>,
}

impl Launch {
    pub fn of(target: &Target, workspace: Option<&Path>, options: &Options) -> Self {
        Self {
            typed_in: target.typed_in.clone(),
            command: target.command.clone(),
            workspace: workspace.map(Into::into),
            exclude: target.exclude.clone(),
            mounts: target.mounts.clone(),
            variables: target.env.keys().cloned().collect(),
            call_timeout_ms: options.call_timeout.as_millis() as u64,
            setup: target.setup.clone(),
            more_commands: target.more_commands.clone(),
            recordings: target.recordings.clone(),
            url: options.url.as_deref().map(toolcanary_fuzz::url_without_secrets),
            headers: options.headers.iter().map(|(name, _)| name.clone()).collect(),
            client_config: None,
            settings: BTreeMap::new(),
            model_url: None,
            turns: None,
            listed: None,
        }
    }

    /// Each word of its commands, and each step of its setup.
    pub fn commands_mut(&mut self) -> impl Iterator<Item = &mut String> {
        let words = self.command.iter_mut().chain(self.more_commands.iter_mut().flatten());
        words.chain(self.setup.iter_mut().flat_map(Setup::commands_mut))
    }

    /// As it is stored.
    fn without_secrets(&self) -> Self {
        let mut stored = self.clone();
        for command in [&mut stored.command].into_iter().chain(&mut stored.more_commands) {
            *command = with_slots(command);
        }
        for step in stored.setup.iter_mut().flat_map(Setup::commands_mut) {
            *step = with_slots(std::slice::from_ref(step)).concat();
        }
        stored
    }

    /// The name of a file about this server. Among many, several may have the same command.
    pub fn file_name(&self, key: &impl Serialize) -> String {
        let key = self.listed.as_ref().map_or_else(|| digest(key), |listed| digest(&(key, &listed.name)));
        format!("{key:.16}.json")
    }

    pub fn of_agent(&mut self, world: &World, options: &toolcanary_agent::Options) {
        (self.workspace, self.turns) = (world.workspace().map(Into::into), Some(options.turns));
        self.call_timeout_ms = options.call_timeout.as_millis() as u64;
        self.model_url = Some(toolcanary_fuzz::url_without_secrets(&options.model_url));
    }
}

/// Saves each finding and gives it its replay line. What cannot be saved is still reported.
pub fn save(
    report: &mut Report,
    proofs: impl Iterator<Item = (String, Evidence)>,
    launch: &Launch,
    project: &Path,
) {
    let mut proofs: BTreeMap<_, _> = proofs.collect();
    if proofs.is_empty() {
        return;
    }
    let launch = &launch.without_secrets();
    grants::grant(launch);
    redaction::report(report);
    let mut save_all = || {
        let shelf = StateDir::create(project, SHELF)?;
        let mut result = Ok(());
        for finding in &mut report.findings {
            let Some(evidence) = proofs.remove(&finding.id) else { continue };
            let mut saved = Saved {
                format_version: FORMAT_VERSION,
                finding: finding.clone(),
                launch: launch.clone(),
                evidence,
            };
            saved.finding.replay = format!("toolcanary replay {}", finding.id);
            let mut document = serde_json::to_value(&saved)?;
            for evidence in ["proof", "trial"] {
                if let Some(evidence) = document.get_mut(evidence) {
                    redaction::inputs(evidence);
                }
            }
            match shelf.write(&format!("{}.json", finding.id), &serde_json::to_vec_pretty(&document)?) {
                Ok(()) => finding.replay = saved.finding.replay,
                Err(error) => result = Err(error),
            }
        }
        result.and(shelf.keep_newest(MOST_FINDINGS))
    };
    let saved: io::Result<()> = save_all();
    if let Err(error) = saved {
        report
            .warnings
            .push(format!("Findings could not be saved in {FOLDER_NAME}/{SHELF} for replay: {error}"));
    }
}

/// `name` is an id, the start of one, or a path.
pub fn load(name: &str, typed_in: &Path) -> Result<Saved, Failure> {
    let bad = |problem: &dyn std::fmt::Display| {
        Failure::bad_input(format!("the finding {name} cannot be used: {problem}"))
    };
    let is_id = !name.contains(['/', '.']) && !typed_in.join(name).is_file();
    let content = if is_id { read_by_id(name, typed_in) } else { read_small_file(&typed_in.join(name)) };
    let text =
        crate::files::user_file::checked_text(Path::new(name), &content.map_err(|error| bad(&error))?)?;
    let document: Value = serde_json::from_str(&text).map_err(|error| bad(&error))?;
    match document["format_version"].as_u64() {
        Some(FORMAT_VERSION) if document.get("proof").or(document.get("trial")).is_some() => {}
        Some(later) if later > FORMAT_VERSION => {
            return Err(bad(&format!("its format version {later} needs a later toolcanary")));
        }
        _ => return Err(bad(&format!("it is not a finding as saved in {FOLDER_NAME}/{SHELF}"))),
    }
    let saved: Saved = serde_json::from_value(document).map_err(|error| bad(&error))?;
    if saved.evidence.of_fuzz().is_none_or(Proof::is_well_formed) {
        Ok(saved)
    } else {
        Err(bad(&"its calls are damaged"))
    }
}

/// The project that the finding `name` belongs to now: the one whose shelf holds its file, or else the current folder.
pub fn project_of(name: &str, here: &Path) -> PathBuf {
    let file = here.join(name);
    let shelf = file.parent().and_then(|folder| folder.canonicalize().ok()).filter(|_| file.is_file());
    let shelf = shelf.filter(|shelf| shelf.ends_with(Path::new(FOLDER_NAME).join(SHELF)));
    shelf.as_deref().and_then(|shelf| shelf.ancestors().nth(2)).unwrap_or(here).to_owned()
}

/// Those that can be read.
pub fn all(project: &Path) -> Vec<Saved> {
    let mut names = StateDir::open(project, SHELF).and_then(|shelf| shelf.names()).unwrap_or_default();
    names.sort();
    names
        .iter()
        .filter_map(|name| load(name.strip_suffix(".json").filter(|id| !id.contains('.'))?, project).ok())
        .collect()
}

fn read_by_id(id: &str, typed_in: &Path) -> io::Result<Vec<u8>> {
    let none = || io::Error::other(format!("{} has no such finding", typed_in.join(FOLDER_NAME).display()));
    let shelf = StateDir::open(typed_in, SHELF)
        .map_err(|error| if error.kind() == io::ErrorKind::NotFound { none() } else { error })?;
    let names = shelf.names()?;
    let mut matching = names.iter().filter(|name| name.starts_with(id) && name.ends_with(".json"));
    match (matching.next(), matching.next()) {
        (Some(name), None) => shelf.read(name),
        (Some(_), Some(_)) => Err(io::Error::other("several ids start like that")),
        (None, _) => Err(none()),
    }
}

impl Saved {
    /// The project that it was found in. A server from a list may have started in a folder below that, or elsewhere.
    pub fn origin(&self) -> Option<PathBuf> {
        let Launch { typed_in, listed, client_config, .. } = &self.launch;
        if listed.is_none() && client_config.is_none() {
            return Some(typed_in.clone());
        }
        let file = Path::new(FOLDER_NAME).join(SHELF).join(format!("{}.json", self.finding.id));
        typed_in.ancestors().find(|folder| folder.join(&file).is_file()).map(Into::into)
    }

    /// Rewrites every path under `old` to lie under `new`, for a project or a workspace that has moved.
    pub fn relocate(self, old: &Path, new: &Path) -> Self {
        let in_json =
            |path: &Path| Value::from(path.to_string_lossy()).to_string().trim_matches('"').to_owned();
        let moved = || {
            let (text, old, new) = (serde_json::to_string(&self).ok()?, in_json(old), in_json(new));
            // Probes name the folder itself, what is in it, and a sibling that adds a dash to its name.
            // A command line for a shell may go on after it.
            let sibling = format!("-{}", toolcanary_sandbox::MARKER_PREFIX);
            let endings = ["\"", "/", &sibling, " ", ":", ";", "'", "\\\""];
            let text = endings
                .iter()
                .fold(text, |text, end| text.replace(&format!("{old}{end}"), &format!("\0{end}")));
            serde_json::from_str(&text.replace('\0', &new)).ok()
        };
        if old == new || old.parent().is_none() { self } else { moved().unwrap_or(self) }
    }
}
