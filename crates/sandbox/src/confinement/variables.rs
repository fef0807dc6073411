//! Which variables a confined command gets.

use crate::network::trust;

/// They say who and where the user is, and how the machine reaches the network.
const ROUTINE: &[&str] = &[
    "ALL_PROXY",
    "HOME",
    "HTTPS_PROXY",
    "HTTP_PROXY",
    "LANG",
    "LANGUAGE",
    "LC_*",
    "LOGNAME",
    "NO_PROXY",
    "PATH",
    "PWD",
    "SHELL",
    "SSL_CERT_DIR",
    "TERM",
    "TMPDIR",
    "TZ",
    "USER",
    "XDG_CACHE_HOME",
    "XDG_CONFIG_HOME",
    "XDG_DATA_HOME",
    "XDG_STATE_HOME",
];

/// Whether any program may need it. A profile leaves these out, and a confinement passes them on.
pub fn is_routine_variable(name: &str) -> bool {
    is_variable_among(&name.to_ascii_uppercase(), ROUTINE) || trust::VARIABLES.contains(&name)
}

/// An entry that ends in a star stands for each name that starts as it does.
pub fn is_variable_among(name: &str, entries: &[impl AsRef<str>]) -> bool {
    let covers = |entry: &str| entry.strip_suffix('*').map_or(entry == name, |start| name.starts_with(start));
    entries.iter().any(|entry| covers(entry.as_ref()))
}
