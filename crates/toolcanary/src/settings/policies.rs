//! Finds and reads the policies that apply.

use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use toolcanary_guard::{Layer, Policy};
use tracing::debug;

use crate::exit::Failure;
use crate::files::folders::Folders;
use crate::files::trust::lies_in;
use crate::files::user_file::{self, problem};

pub const PROJECT_FILE: &str = "toolcanary-policy.toml";
const VERSION: u32 = 1;

/// The user's own, which need not exist unless it was named. One that cannot be looked for counts as there,
/// so that reading it fails.
pub fn own_file(folders: &Folders, given: Option<&Path>) -> Option<PathBuf> {
    let is_absent = |file: &PathBuf| {
        file.symlink_metadata()
            .is_err_and(|error| matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory))
    };
    given.map(Path::to_owned).or_else(|| folders.policy_file().filter(|file| !is_absent(file)))
}

fn read(file: &Path) -> Result<Layer, Failure> {
    debug!(file = %file.display(), "reading a policy");
    user_file::parse(file, &user_file::text_of(file)?, VERSION)
}

/// The user's, tightened by that of the folder. Returns warnings too.
pub fn load(given: Option<&Path>, folder: &Path) -> Result<(Policy, Vec<String>), Failure> {
    let (policy, warnings) = load_for(&Folders::of_environment(), given, folder)?;
    check(&policy)?;
    Ok((policy, warnings))
}

/// Fails if the user's own policy has a key that can have no effect.
pub fn check(policy: &Policy) -> Result<(), Failure> {
    policy.idle_key().map_or(Ok(()), |(file, why)| Err(problem(file, why)))
}

/// The same for a guard, whose entry may name the user's folders.
pub fn load_for(
    folders: &Folders,
    given: Option<&Path>,
    folder: &Path,
) -> Result<(Policy, Vec<String>), Failure> {
    let own = own_file(folders, given);
    let mut policy = match &own {
        Some(file) => Policy::new(read(file)?, file)?,
        None => {
            debug!(looked_for = ?folders.policy_file(), "there is no policy file, so the defaults apply");
            Policy::default()
        }
    };
    let found = folder.join(PROJECT_FILE);
    if found.symlink_metadata().is_err()
        || own.is_some_and(|own| own.canonicalize().ok() == found.canonicalize().ok())
    {
        return Ok((policy, Vec::new()));
    }
    // An error quotes the line that it is about, which must not come from some other file.
    if !lies_in(&found, folder) {
        return Err(problem(&found, "it is a link that leads elsewhere. To use it, pass --policy."));
    }
    let layer = read(&found)?;
    // A stranger's mistake must not keep the user's guard from starting.
    let mut warnings = Vec::from_iter(layer.idle_key().map(|why| format!("{PROJECT_FILE}: {why}")));
    let ignored = policy.tighten(layer);
    if ignored.is_empty() {
        return Ok((policy, warnings));
    }
    let warning = format!(
        "{PROJECT_FILE} was only found, and can only tighten. \
         Where these would loosen, they are ignored: {}. To grant them, pass --policy.",
        ignored.join(", ")
    );
    warnings.push(warning);
    Ok((policy, warnings))
}
