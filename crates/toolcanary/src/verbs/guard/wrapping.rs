//! The command line that `guard install` writes into a file, which depends on whose file that is.

use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use toolcanary_guard::Wrapping;

use super::entry;
use crate::exit::Failure;
use crate::files::folders::{Folders, current_folder};
use crate::files::user_file::problem;
use crate::run::package_runner;
use crate::settings::policies;

const NAME: &str = "toolcanary";

/// What the user has asked `guard install` for.
pub struct Wrappings {
    /// With the program's path, and without the user's folders.
    pub plain: Wrapping,
    pub folders: Folders,
    with_folders: Wrapping,
    program: PathBuf,
}

impl Wrappings {
    pub fn new(enforces: Option<bool>, policy: Option<&Path>) -> Result<Self, Failure> {
        // A guard does not start with a policy that is broken, and would take its server with it.
        policies::load(policy, &current_folder()?)?;
        let program = std::env::current_exe()
            .map_err(|error| Failure::bad_input(format!("this program's own path is not known: {error}")))?;
        if let Some(command) = package_runner::install_command(&program) {
            return Err(Failure::bad_input(format!(
                "toolcanary is running from a cache, and no guarded server would start once that is emptied. \
                 Install it with `{command}`, and then run `toolcanary guard install`."
            )));
        }
        let policy = policy.map(named_policy).transpose()?;
        let plain = Wrapping { program: Some(word_of(&program)?), enforces, policy, ..Wrapping::default() };
        let folders = Folders::of_environment();
        let is_usual =
            |folder: &&Path| folders.home.as_ref().is_some_and(|home| home.join(".config") == *folder);
        let with_folders = Wrapping {
            home: folders.home.as_deref().map(word_of).transpose()?,
            config_home: folders
                .config_home
                .as_deref()
                .filter(|it| !is_usual(it))
                .map(word_of)
                .transpose()?,
            ..plain.clone()
        };
        Ok(Self { plain, folders, with_folders, program })
    }

    /// For a file that is this user's alone.
    pub fn for_own(&self, file: &Path) -> &Wrapping {
        if self.is_for_another_user(file) { &self.plain } else { &self.with_folders }
    }

    /// For a file that git tracks, which must name nobody's paths. An error says why that cannot be.
    pub fn for_shared(&self) -> Result<Wrapping, &'static str> {
        if self.plain.policy.is_some() {
            return Err("git tracks it, and --policy would put your own path into it");
        }
        let found = entry::find(NAME, Path::new("")).and_then(|it| it.canonicalize().ok());
        if found != self.program.canonicalize().ok() {
            return Err(
                "git tracks it, so it can name the guard only as `toolcanary`. Put this program on your PATH",
            );
        }
        Ok(Wrapping { program: Some(NAME.to_owned()), is_shared: true, ..self.mode_alone() })
    }

    /// It changes nothing of a wrapped entry but whether it enforces.
    pub fn mode_alone(&self) -> Wrapping {
        Wrapping { enforces: self.plain.enforces, ..Wrapping::default() }
    }

    /// Whether root is editing a user's config from a home that is not that user's, as under `sudo`.
    fn is_for_another_user(&self, config: &Path) -> bool {
        let owner = |path: &Path| path.metadata().map(|about| about.uid()).ok();
        rustix::process::geteuid().is_root()
            && owner(config).is_some_and(|it| it != 0)
            && owner(config) != self.folders.home.as_deref().and_then(owner)
    }
}

/// A config holds only text, so any other path would name another file there.
fn word_of(path: &Path) -> Result<String, Failure> {
    let word = path.to_str().ok_or_else(|| problem(path, "a config cannot name a path that is not UTF-8"))?;
    Ok(word.to_owned())
}

/// Its path for an entry. A link stays one, so that the guard follows it when it is changed.
fn named_policy(file: &Path) -> Result<String, Failure> {
    if !file.is_file() || file.starts_with("/dev") {
        let why = "each guard reads its policy when it starts, so it must be an ordinary file";
        return Err(problem(file, why));
    }
    let folder =
        crate::files::atomic::folder_of(file).canonicalize().map_err(|error| problem(file, error))?;
    word_of(&folder.join(file.file_name().unwrap_or_default()))
}
