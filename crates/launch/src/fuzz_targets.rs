//! The parsers of this crate, for the target in `fuzz/`.

use std::collections::BTreeMap;
use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use crate::request::{Downloads, LaunchRequest};
use crate::runtimes::python::uv::requirement::{Requirement, name_in};

/// `None` if the input was refused.
pub fn read(parser: &str, input: &[u8], scratch: &Path) -> Option<()> {
    let text = str::from_utf8(input).ok()?;
    match parser {
        "requirement" => requirement(text),
        "shell" => shell(text, scratch),
        _ => None,
    }
}

fn requirement(line: &str) -> Option<()> {
    let parsed = Requirement::parse(line)?;
    assert_eq!(name_in(line), parsed.name);
    let written = parsed.line(parsed.versions);
    assert_eq!(Requirement::parse(&written).map(|again| again.line(again.versions)), Some(written));
    Some(())
}

fn shell(text: &str, folder: &Path) -> Option<()> {
    // The files that it names are read, so they have to be in the folder.
    let bare = text.replace(['"', '\'', '\\'], "");
    let is_absolute = |(at, _)| !bare[..at].ends_with(|it: char| it.is_alphanumeric() || "}%".contains(it));
    if bare.contains("..") || bare.match_indices('/').any(is_absolute) {
        return None;
    }
    for program in ["sh", "node"].map(|name| folder.join(name)).iter().filter(|it| !it.exists()) {
        fs::write(program, "\x7fELF").ok()?;
        fs::set_permissions(program, fs::Permissions::from_mode(0o755)).ok()?;
    }
    fs::write(folder.join("start.sh"), text).ok()?;
    let request = LaunchRequest {
        command: &["sh", "-c", text].map(str::to_owned),
        typed_in: folder,
        workspace: None,
        mounts: &[],
        host_env: &BTreeMap::from([("PATH".to_owned(), folder.to_str()?.to_owned())]),
        given_env: &BTreeMap::new(),
        cache: None,
        downloads: Downloads::default(),
        has_secret_name: |_| false,
    };
    crate::plan(&request).is_ok().then_some(())
}

#[cfg(test)]
#[path = "../../../fuzz/src/seeds.rs"]
mod seeds;
