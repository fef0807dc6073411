//! What differs when `uvx`, `npx` or `pipx run` starts this program from its cache.

use std::env;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::Command;

const UV_CACHE: &str = "/archive-v";
/// A part of each path in a runner's cache, and the command that installs toolcanary for good.
const CACHES: [(&str, &str); 4] = [
    (UV_CACHE, "uv tool install toolcanary"),
    ("/_npx/", "npm install --global toolcanary"),
    ("/.cache/pipx/", "pipx install toolcanary"),
    ("/Caches/pipx/", "pipx install toolcanary"),
];

/// If the program lies in a runner's cache, which may be emptied at any time, how to install it instead.
pub fn install_command(program: &Path) -> Option<&'static str> {
    let path = program.to_string_lossy();
    CACHES.iter().find(|(part, _)| path.contains(part)).map(|(_, command)| *command)
}

/// `uvx` puts toolcanary's own environment first on the PATH, where its `python` would hide the one that has
/// the server's packages. This starts the program anew with that folder last.
pub fn restore_search_path() {
    let (Ok(program), Some(path)) = (env::current_exe(), env::var_os("PATH")) else { return };
    if !program.to_string_lossy().contains(UV_CACHE) {
        return;
    }
    let folders: Vec<_> = env::split_paths(&path).collect();
    let (own, others): (Vec<_>, Vec<_>) =
        folders.iter().partition(|folder| folder.canonicalize().ok().as_deref() == program.parent());
    if own.first().copied() != folders.first() || others.is_empty() {
        return;
    }
    let Ok(path) = env::join_paths(others.into_iter().chain(own)) else { return };
    // It returns only if it fails, and then the PATH stays as it is.
    let _ = Command::new(&program).args(env::args_os().skip(1)).env("PATH", path).exec();
}
