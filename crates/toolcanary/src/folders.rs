//! The user's own folders for toolcanary, outside any project.

use std::path::PathBuf;

fn folder(variable: &str, in_home: &str) -> Option<PathBuf> {
    let given = std::env::var_os(variable).map(PathBuf::from).filter(|path| path.is_absolute());
    Some(
        given
            .or_else(|| Some(std::env::home_dir().filter(|home| home.is_absolute())?.join(in_home)))?
            .join("toolcanary"),
    )
}

pub fn cache() -> Option<PathBuf> {
    folder("XDG_CACHE_HOME", ".cache")
}

pub fn settings() -> Option<PathBuf> {
    folder("XDG_CONFIG_HOME", ".config")
}

/// Clients start servers with few variables, and a terminal has to find the same folder, so only the home counts.
pub fn state() -> PathBuf {
    std::env::home_dir().unwrap_or_default().join(".local/state/toolcanary")
}
