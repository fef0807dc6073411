//! The environment of the server under test, as far as inputs are made from it.

use std::path::{Path, PathBuf};

use toolcanary_sandbox::SandboxSpec;

use super::surface::Surface;

/// A tool that takes none of the first few files wants another kind.
const MAX_FILE_GUESSES: usize = 4;
/// Enough to hold a file of each kind that a workspace has near its top.
const MAX_ENTRIES: usize = 500;

/// Where a server runs, and what it has there to work on.
#[derive(Default)]
pub(crate) struct TargetEnv {
    pub workspace: Option<PathBuf>,
    pub working_folder: PathBuf,
    /// Whether the user started toolcanary outside the working folder.
    pub was_started_elsewhere: bool,
    pub is_over_http: bool,
    pub has_stand_ins: bool,
    pub surface: Surface,
    /// The names of the headers by which the run's own client is signed in.
    pub credentials: Vec<String>,
    /// The names of the users after the first.
    pub other_users: Vec<String>,
    /// The workspace's visible files and folders, the shallowest first.
    pub files: Vec<PathBuf>,
    pub folders: Vec<PathBuf>,
}

impl TargetEnv {
    pub fn of(sandbox: &SandboxSpec, is_over_http: bool, has_stand_ins: bool) -> Self {
        let root = sandbox.working_folder();
        let is_hidden = |path: &Path| {
            let inner = path.strip_prefix(root).unwrap_or(path);
            inner.iter().any(|part| part.as_encoded_bytes().starts_with(b"."))
        };
        let visible = |folders: bool| {
            let entries = sandbox.workspace_entries().iter();
            let entries = entries.filter(|(path, is_folder)| *is_folder == folders && !is_hidden(path));
            let mut paths: Vec<PathBuf> = entries.map(|(path, _)| path.clone()).collect();
            paths.sort_by_key(|path| path.components().count());
            paths.truncate(MAX_ENTRIES);
            paths
        };
        Self {
            workspace: sandbox.workspace().map(Into::into),
            working_folder: root.into(),
            has_stand_ins,
            was_started_elsewhere: !sandbox.typed_in().starts_with(root),
            is_over_http,
            files: visible(false),
            folders: visible(true),
            ..Self::default()
        }
    }

    /// For a server whose files we know nothing of.
    pub fn unknown() -> Self {
        Self { working_folder: "toolcanary-sample".into(), ..Self::default() }
    }

    /// Each path in full, and then relative to the working folder.
    pub fn spellings(&self, paths: impl IntoIterator<Item = PathBuf>) -> Vec<String> {
        let both = |path: PathBuf| {
            let relative = path.strip_prefix(&self.working_folder).unwrap_or(&path).display().to_string();
            [path.display().to_string(), if relative.is_empty() { ".".to_owned() } else { relative }]
        };
        paths.into_iter().flat_map(both).collect()
    }

    /// Files with that extension, or any; and a name for a new one, which comes first if it is `wanted`.
    pub fn file_names(&self, extension: Option<&str>, new_is_wanted: bool) -> Vec<String> {
        let suits = |path: &&PathBuf| {
            extension.is_none_or(|wanted| path.extension().is_some_and(|own| own == wanted))
        };
        let mut paths: Vec<PathBuf> =
            self.files.iter().filter(suits).take(MAX_FILE_GUESSES).cloned().collect();
        let new = self.working_folder.join(format!("sample.{}", extension.unwrap_or("txt")));
        paths.insert(if new_is_wanted { 0 } else { paths.len().min(1) }, new);
        self.spellings(paths)
    }
}
