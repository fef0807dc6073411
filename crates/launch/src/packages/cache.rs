//! Installed packages, kept between runs.
//!
//! Each request has a folder, with a copy for each way that it has resolved and a link to the latest. A copy
//! is built aside and renamed into place, and never changes after that, so other runs can go on using it.

use std::fs::{self, File};
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};
use tracing::debug;

use crate::error::{Result, RunnerError};
use crate::paths::{children, name_of, text_of};
use crate::planner::builder::PlanBuilder;

/// Its name holds the format's version.
const FOLDER: &str = "packages-1";
const LATEST: &str = "latest";
const UNFINISHED: &str = "unfinished-";
const NOTES: &str = "notes.json";
/// A version from one registry is not the same version from another. These go into each folder's name.
const REGISTRY_VARIABLES: &[&str] =
    &["npm_config_registry", "NPM_CONFIG_REGISTRY", "UV_DEFAULT_INDEX", "UV_INDEX", "UV_INDEX_URL"];

/// A set of packages to install together.
pub(crate) struct PackageRequest {
    /// As the user would name it.
    pub name: String,
    /// All that decides what is installed, apart from what the registry holds.
    pub key: String,
    pub is_pinned: bool,
    pub is_offline: bool,
}

/// How one installer fills a copy.
pub(crate) trait Recipe {
    /// Chooses versions, and returns text that differs whenever the installed files would.
    fn resolve(&mut self, folder: &Path, has_fallback: bool) -> Result<Resolution>;
    fn install(&mut self, folder: &Path) -> Result<Notes>;
    /// What [`Self::install`] does, as the user is told.
    fn doing(&self) -> &'static str {
        "downloading"
    }

    /// Whether what a copy needs from the machine is still there.
    fn is_usable(&self, _copy: &Path) -> bool {
        true
    }
}

/// The versions that an installer chose.
pub(crate) struct Resolution {
    pub versions: String,
    /// Whether the installer got no answer, and went by what it remembered.
    pub is_stale: bool,
}

/// What each run that uses a copy tells the user.
#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Notes {
    pub versions: Vec<String>,
    pub warnings: Vec<String>,
}

fn short_hex(digest: Sha256) -> String {
    data_encoding::HEXLOWER.encode(&digest.finalize()[..10])
}

fn digest_of(text: &str) -> String {
    short_hex(Sha256::new_with_prefix(text))
}

pub(crate) fn digest_of_file(path: &Path) -> Result<String> {
    let unreadable = |error| RunnerError::bad_file(path, error);
    let mut file = File::open(path).map_err(unreadable)?;
    let mut digest = Sha256::new();
    let mut block = vec![0; 1 << 16];
    loop {
        match file.read(&mut block).map_err(unreadable)? {
            0 => return Ok(short_hex(digest)),
            length => digest.update(&block[..length]),
        }
    }
}

/// The canonical folder in which the request is installed, which may take a download.
pub(crate) fn fetch(
    plan: &mut PlanBuilder,
    request: &PackageRequest,
    recipe: &mut dyn Recipe,
) -> Result<PathBuf> {
    let cache = plan.request.cache.ok_or_else(|| io::Error::other("there is no home folder"))?;
    let registries: Vec<_> = REGISTRY_VARIABLES.iter().map(|name| plan.request.host_env.get(*name)).collect();
    let key = format!("{} {registries:?} {}", std::env::consts::ARCH, request.key);
    let copies = cache.join(FOLDER).join(digest_of(&key));
    let latest =
        |recipe: &dyn Recipe| copies.join(LATEST).canonicalize().ok().filter(|it| recipe.is_usable(it));
    let copy = match latest(recipe) {
        Some(copy) if request.is_pinned || request.is_offline => copy,
        None if request.is_offline => {
            return Err(RunnerError::NotInstalled { wanted: request.name.clone(), because: "--offline" });
        }
        _ => {
            let _lock = lock_folder(plan, &copies, &request.name)?;
            match latest(recipe) {
                Some(copy) if request.is_pinned => copy,
                fallback => renew(plan, &copies.canonicalize()?, request, recipe, fallback)?,
            }
        }
    };
    let notes: Notes = serde_json::from_str(&text_of(&copy.join(NOTES))).unwrap_or_default();
    if !notes.versions.is_empty() {
        plan.warn(format!("this run used {}, from toolcanary's package cache", notes.versions.join(", ")));
    }
    for warning in notes.warnings {
        plan.warn(warning);
    }
    debug!(packages = %request.name, copy = ?copy, "using a copy in the package cache");
    Ok(copy)
}

fn lock_folder(plan: &PlanBuilder, copies: &Path, name: &str) -> io::Result<File> {
    fs::create_dir_all(copies)?;
    let lock = File::create(copies.join("lock"))?;
    if lock.try_lock().is_err() {
        plan.request.downloads.tell_user(&format!("waiting for another run that is downloading {name}"));
        lock.lock()?;
    }
    for left in children(copies).iter().filter(|entry| name_of(entry).starts_with(UNFINISHED)) {
        let _ = fs::remove_dir_all(left);
    }
    Ok(lock)
}

fn renew(
    plan: &mut PlanBuilder,
    copies: &Path,
    request: &PackageRequest,
    recipe: &mut dyn Recipe,
    fallback: Option<PathBuf>,
) -> Result<PathBuf> {
    let (copy, is_stale) = match (build(plan, copies, request, recipe, fallback.is_some()), fallback) {
        (Err(error @ (RunnerError::Failed { .. } | RunnerError::NoInstaller(_))), Some(copy)) => {
            debug!(%error, "falling back to the cached copy");
            (copy, true)
        }
        (built, _) => built?,
    };
    if is_stale {
        let name = &request.name;
        plan.warn(format!("the registry could not be asked for the newest `{name}`, so a cached copy ran"));
    }
    Ok(copy)
}

fn build(
    plan: &PlanBuilder,
    copies: &Path,
    request: &PackageRequest,
    recipe: &mut dyn Recipe,
    has_fallback: bool,
) -> Result<(PathBuf, bool)> {
    // A name of its own, since the installer of a killed run may still be writing.
    let aside = tempfile::Builder::new().prefix(UNFINISHED).tempdir_in(copies)?;
    let folder = aside.path().join("copy");
    fs::create_dir(&folder)?;
    plan.request.downloads.tell_user(&format!("looking up {}", request.name));
    let resolution = recipe.resolve(&folder, has_fallback)?;
    let name = digest_of(&resolution.versions);
    let copy = copies.join(&name);
    if !copy.exists() {
        debug!(packages = %request.name, "installing");
        let sentence =
            format!("{} {}; none of its code runs outside the sandbox", recipe.doing(), request.name);
        plan.request.downloads.tell_user(&sentence);
        let notes = serde_json::to_vec(&recipe.install(&folder)?).map_err(io::Error::other)?;
        fs::write(folder.join(NOTES), notes)?;
        fs::rename(&folder, &copy)?;
    }
    std::os::unix::fs::symlink(name, aside.path().join(LATEST))?;
    fs::rename(aside.path().join(LATEST), copies.join(LATEST))?;
    Ok((copy, resolution.is_stale))
}
