//! Lets a target start the machine's Chromium.

use std::path::{Component, Path};

use crate::constants::MARKER_PREFIX;

/// What drivers call the browser that they look for.
const NAMES: [&str; 7] = [
    "chrome",
    "chrome-headless-shell",
    "chromium",
    "chromium-browser",
    "google-chrome",
    "google-chrome-stable",
    "headless_shell",
];

/// Where Debian, Arch, Fedora and Alpine install the program itself, behind their scripts.
const PROGRAMS: [&str; 3] = [
    "/usr/lib/chromium/chromium",
    "/usr/lib64/chromium-browser/chromium-browser",
    "/usr/lib/chromium/chrome",
];

/// Its own sandbox needs namespaces that ours denies, there is no screen, and its own traffic is not the target's.
const FLAGS: &str = "--no-sandbox --headless=new --disable-gpu --disable-dev-shm-usage --disable-crash-reporter \
     --disable-background-networking --disable-component-update --no-first-run --renderer-process-limit=2";

/// Debian's script reads its flags from here, for a target that finds the browser by itself.
pub(crate) const FLAGS_FILE: &str = "/etc/chromium.d/toolcanary";

pub(crate) fn flags_file() -> String {
    format!("export CHROMIUM_FLAGS=\"$CHROMIUM_FLAGS {FLAGS}\"\n")
}

/// Whether a program of this name is Chrome or Chromium.
pub fn is_a_browser(name: &str) -> bool {
    NAMES.contains(&name)
}

pub(crate) fn is_named_like_one(path: &Path) -> bool {
    path.is_absolute()
        && path.file_name().and_then(|name| name.to_str()).is_some_and(is_a_browser)
        && path.components().all(|part| part != Component::ParentDir)
        && !path.to_string_lossy().contains(MARKER_PREFIX)
}

pub(crate) fn is_the_program(path: &Path) -> bool {
    PROGRAMS.iter().any(|program| path == Path::new(program))
}

pub(crate) fn is_its_folder(folder: &Path) -> bool {
    PROGRAMS.iter().any(|program| Path::new(program).parent() == Some(folder))
}

/// A script that starts it, if the machine has it.
pub(crate) fn script() -> Option<String> {
    let program = PROGRAMS.iter().find(|program| Path::new(program).is_file())?;
    Some(format!("#!/bin/sh\nexec {program} {FLAGS} \"$@\"\n"))
}
