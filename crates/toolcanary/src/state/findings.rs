//! A finding as it is stored for `replay`.

use std::collections::BTreeMap;
use std::io;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use serde_json::Value;
use toolcanary_fuzz::Proof;
use toolcanary_report::{Finding, Report};
use toolcanary_text::printable;

use super::grants;
use super::launch::Launch;
use crate::exit::Failure;
use crate::files::state_dir::{FOLDER_NAME, StateDir, read_small_file};
use crate::files::user_file::checked_text;
use crate::redaction;

const FORMAT_VERSION: u64 = 1;
pub const SUBFOLDER: &str = "findings";
const MAX_FINDINGS: usize = 2000;

/// A finding with all that is needed to repeat it, as one file in `.toolcanary/findings/`.
#[derive(Serialize, Deserialize)]
pub struct SavedFinding {
    format_version: u64,
    pub finding: Finding,
    pub launch: Launch,
    /// The project's folder, for a server from a list or a client's config, which may start below it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    project: Option<PathBuf>,
    #[serde(flatten)]
    pub proof: SavedProof,
}

/// What is sent again to repeat a finding.
#[derive(Serialize, Deserialize)]
pub enum SavedProof {
    #[serde(rename = "proof")]
    Fuzz(Box<Proof>),
    #[serde(rename = "trial")]
    Agent(Box<toolcanary_agent::SavedTrial>),
    /// The launch's workspace is the skill's main file, or its zip.
    #[serde(rename = "skill")]
    Skill(toolcanary_agent::skills::SavedRun),
}

impl SavedProof {
    pub fn of_fuzz(&self) -> Option<&Proof> {
        if let Self::Fuzz(proof) = self { Some(proof) } else { None }
    }
}

/// Saves each finding that has a proof, and gives it its replay line. What cannot be saved is still reported.
pub fn save(report: &mut Report, proofs: BTreeMap<String, SavedProof>, launch: &Launch, project: &Path) {
    if proofs.is_empty() {
        return;
    }
    let launch = launch.without_secrets();
    grants::grant(&launch);
    redaction::report(report);
    if let Err(error) = write_all(&mut report.findings, proofs, &launch, project) {
        let warning = format!("Findings could not be saved in {FOLDER_NAME}/{SUBFOLDER} for replay: {error}");
        report.warnings.push(warning);
    }
}

/// One finding that cannot be written does not stop the others.
fn write_all(
    findings: &mut [Finding],
    mut proofs: BTreeMap<String, SavedProof>,
    launch: &Launch,
    project: &Path,
) -> io::Result<()> {
    let dir = StateDir::create(project, SUBFOLDER)?;
    let mut result = Ok(());
    for finding in findings {
        let Some(proof) = proofs.remove(&finding.id) else { continue };
        let saved = SavedFinding {
            format_version: FORMAT_VERSION,
            finding: Finding { replay: format!("toolcanary replay {}", finding.id), ..finding.clone() },
            launch: launch.clone(),
            project: launch.is_from_a_list().then(|| project.to_owned()),
            proof,
        };
        let mut document = serde_json::to_value(&saved)?;
        for key in ["proof", "trial"] {
            if let Some(proof) = document.get_mut(key) {
                redaction::inputs(proof);
            }
        }
        match dir.write(&format!("{}.json", finding.id), &serde_json::to_vec_pretty(&document)?) {
            Ok(()) => finding.replay = saved.finding.replay,
            Err(error) => result = Err(error),
        }
    }
    result.and(dir.keep_newest(MAX_FINDINGS))
}

/// Reads a finding. `name` is an id, the start of one, or a path.
pub fn load(name: &str, typed_in: &Path) -> Result<SavedFinding, Failure> {
    let bad = |problem: &dyn std::fmt::Display| {
        Failure::bad_input(format!("the finding {} cannot be used: {problem}", printable(name)))
    };
    let is_id = !name.contains(['/', '.']) && !typed_in.join(name).is_file();
    let content = if is_id { read_by_id(name, typed_in) } else { read_small_file(&typed_in.join(name)) };
    let text = checked_text(Path::new(name), &content.map_err(|error| bad(&error))?)?;
    let document: Value = serde_json::from_str(&text).map_err(|error| bad(&error))?;
    match document["format_version"].as_u64() {
        Some(FORMAT_VERSION) if ["proof", "trial", "skill"].iter().any(|key| document.get(key).is_some()) => {
        }
        Some(later) if later > FORMAT_VERSION => {
            return Err(bad(&format!("its format version {later} needs a later toolcanary")));
        }
        _ => return Err(bad(&format!("it is not a finding as saved in {FOLDER_NAME}/{SUBFOLDER}"))),
    }
    let saved: SavedFinding = serde_json::from_value(document).map_err(|error| bad(&error))?;
    if !saved.proof.of_fuzz().is_none_or(Proof::is_well_formed) {
        return Err(bad(&"its calls are damaged"));
    }
    tracing::debug!(%name, check = %saved.finding.check, "a saved finding was read");
    Ok(saved)
}

/// The project that the finding `name` belongs to now: the one whose state holds its file, or else `here`.
pub fn project_of(name: &str, here: &Path) -> PathBuf {
    let file = here.join(name);
    if file.is_file()
        && let Some(Ok(folder)) = file.parent().map(Path::canonicalize)
        && folder.ends_with(Path::new(FOLDER_NAME).join(SUBFOLDER))
    {
        return folder.ancestors().nth(2).unwrap_or(here).to_owned();
    }
    here.to_owned()
}

/// The project's saved findings, but for those that cannot be read.
pub fn all(project: &Path) -> Vec<SavedFinding> {
    let mut names = StateDir::open(project, SUBFOLDER).and_then(|dir| dir.names()).unwrap_or_default();
    names.sort();
    let ids = names.iter().filter_map(|name| name.strip_suffix(".json")).filter(|id| !id.contains('.'));
    ids.filter_map(|id| load(id, project).ok()).collect()
}

fn read_by_id(id: &str, typed_in: &Path) -> io::Result<Vec<u8>> {
    let none = || io::Error::other(format!("{} has no such finding", typed_in.join(FOLDER_NAME).display()));
    let dir = StateDir::open(typed_in, SUBFOLDER)
        .map_err(|error| if error.kind() == io::ErrorKind::NotFound { none() } else { error })?;
    let names = dir.names()?;
    let mut matching = names.iter().filter(|name| name.starts_with(id) && name.ends_with(".json"));
    match (matching.next(), matching.next()) {
        (Some(name), None) => dir.read(name),
        (Some(_), Some(_)) => Err(io::Error::other("several ids start like that")),
        (None, _) => Err(none()),
    }
}

impl SavedFinding {
    /// The folder that stands for the project among its paths.
    pub fn root(&self) -> &Path {
        let typed_in = &self.launch.typed_in;
        self.project.as_ref().filter(|project| typed_in.starts_with(project)).unwrap_or(typed_in)
    }

    /// The project that it was found in, if that can be told.
    pub fn origin(&self) -> Option<PathBuf> {
        let typed_in = &self.launch.typed_in;
        if !self.launch.is_from_a_list() || self.project.as_deref() == Some(self.root()) {
            return Some(self.root().to_owned());
        }
        // The server started outside the project, or an earlier release did not save the project's folder.
        let file = Path::new(FOLDER_NAME).join(SUBFOLDER).join(format!("{}.json", self.finding.id));
        typed_in.ancestors().find(|folder| folder.join(&file).is_file()).map(Into::into)
    }

    /// Rewrites every path under `old` to lie under `new`, for a project or a workspace that has moved.
    pub fn relocate(self, old: &Path, new: &Path) -> Self {
        let in_json =
            |path: &Path| Value::from(path.to_string_lossy()).to_string().trim_matches('"').to_owned();
        let moved = || {
            let mut text = serde_json::to_string(&self).ok()?;
            let old = in_json(old);
            // Probes name the folder itself, what is in it, and a sibling that adds a dash to its name.
            // A command line for a shell may go on after it.
            let sibling = format!("-{}", toolcanary_sandbox::MARKER_PREFIX);
            for end in ["\"", "/", &sibling, " ", ":", ";", "'", "\\\""] {
                text = text.replace(&format!("{old}{end}"), &format!("\0{end}"));
            }
            serde_json::from_str(&text.replace('\0', &in_json(new))).ok()
        };
        if old == new || old.parent().is_none() { self } else { moved().unwrap_or(self) }
    }
}
