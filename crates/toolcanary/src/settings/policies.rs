//! Finds and reads the policies that apply.

use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use toolcanary_guard::{Layer, Policy, PolicyText};
use toolcanary_text::Editable;
use tracing::debug;

use crate::exit::Failure;
use crate::files::folders::Folders;
use crate::files::ownership;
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
    let ignored = policy.tighten(layer, &found);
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

/// The one that is named, or else the user's own. It need not exist.
pub fn file_to_change(given: Option<&Path>) -> Result<PathBuf, Failure> {
    let file = given.map(Path::to_owned).or_else(|| Folders::of_environment().policy_file());
    file.ok_or_else(|| Failure::bad_input("your home is not known, so name a policy with --policy"))
}

/// Its text as it is now.
pub fn to_change(file: &Path) -> Result<PolicyText, Failure> {
    let content = file.exists().then(|| user_file::logged(file, std::fs::read(file))).transpose()?;
    Ok(editable(file, content.as_deref())?.0)
}

/// With the way back to its own encoding.
fn editable(file: &Path, content: Option<&[u8]>) -> Result<(PolicyText, Editable), Failure> {
    let new = format!("version = {VERSION}\n");
    let content = content.unwrap_or(new.as_bytes());
    validate(file, content)?;
    let saved = Editable::open(content).ok_or_else(|| problem(file, "it is damaged. Save it as UTF-8."))?;
    Ok((PolicyText::parse(&saved.text).map_err(|error| problem(file, error))?, saved))
}

fn validate(file: &Path, content: &[u8]) -> Result<(), Failure> {
    user_file::parse::<Layer>(file, &user_file::checked_text(file, content)?, VERSION).map(drop)
}

/// Edits a policy, or makes it. It stays as it is unless the result is one that a guard can read.
pub fn change(
    file: &Path,
    mut edit: impl FnMut(&mut PolicyText) -> Result<(), Failure>,
) -> Result<(), Failure> {
    let folder = crate::files::atomic::folder_of(file);
    ownership::create_folders(folder, 0o700).map_err(|error| problem(folder, error))?;
    user_file::update(file, |old| {
        let (mut policy, saved) = editable(file, old)?;
        let before = policy.text();
        edit(&mut policy)?;
        let text = policy.text();
        let content = saved.encode(&text);
        let unfit =
            |failure: Failure| Failure::bad_input(format!("nothing was changed. {}", failure.message));
        validate(file, &content).map_err(unfit)?;
        Ok((text != before).then_some(content))
    })?;
    Ok(())
}
