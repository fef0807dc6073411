//! Finds the paths that a call names, and looks where they lead on this machine.

use std::path::{Path, PathBuf};

use toolcanary_text::Action;

use crate::call::Call;
use crate::effect::Machine;
use crate::values::{leaves, path};

/// A longer value is not taken for a path by its looks alone.
const MAX_PATH_BYTES: usize = 1024;
/// Each word of a command that may be a path costs a look at the disk.
const MAX_WORDS: usize = 256;

/// Each place that the call may name, in an argument of its own or in a command.
pub(crate) fn named_by(call: &Call, folder: &Path) -> Vec<PathBuf> {
    let contract = call.callee.contract();
    let mut places = Vec::new();
    for leaf in leaves(&call.arguments) {
        if contract.is_command(leaf.name) {
            places.extend(paths_in_command(&leaf.text).iter().flat_map(|word| path::places(word, folder)));
        } else if contract.is_path(leaf.name) || looks_like_a_path(&leaf.text) {
            places.extend(path::places(&leaf.text, folder));
        }
    }
    places
}

fn looks_like_a_path(text: &str) -> bool {
    text.len() < MAX_PATH_BYTES
        && ["/", "~", "../", "file:"].iter().any(|start| text.starts_with(start))
        && !text.contains(char::is_whitespace)
}

/// The parts of a command that may be paths. It is read as a POSIX shell would, which joins quoted pieces,
/// and also as it stands: it may be for another interpreter, to which `#` and `\` mean something else.
fn paths_in_command(command: &str) -> Vec<String> {
    // A shell's word may hold an operator, an option's value or a whole inner command.
    fn parts(text: &str) -> impl Iterator<Item = &str> {
        let parts = text.split(|it: char| it.is_whitespace() || "=;|&<>()'\"`,".contains(it));
        parts.filter(|part| part.contains(['/', '.']))
    }
    let mut paths: Vec<String> = parts(command).take(MAX_WORDS).map(str::to_owned).collect();
    let words: Vec<String> = shlex::Shlex::new(command).collect();
    for part in words.iter().flat_map(|word| parts(word)).take(MAX_WORDS) {
        if !paths.iter().any(|path| path == part) {
            paths.push(part.to_owned());
        }
    }
    paths
}

/// Whether nothing that a local tool is given leaves this machine: it says that it is closed-world, or all
/// its paths lead into folders here. Words only ever speak against it.
pub(crate) fn stays_local(call: &Call, machine: Machine) -> bool {
    let folder = call.folder_or(machine.folder);
    let contract = call.callee.contract();
    let given = leaves(&call.arguments);
    let sends = contract.actions.iter().any(|it| matches!(it, Action::Send | Action::Pay));
    if sends || given.iter().any(|leaf| contract.may_lead_outside(leaf.name)) {
        return false;
    }
    if let Some(is_open) = call.callee.definition.as_ref().and_then(|it| it.annotations.open_world) {
        return !is_open;
    }
    // Every machine has a root, and so has every API.
    let is_in_a_folder = |place: &Path| place.parent().is_some_and(|it| it.parent().is_some() && it.is_dir());
    let mut paths = given.iter().filter(|leaf| contract.is_path(leaf.name)).peekable();
    paths.peek().is_some()
        && paths.all(|leaf| path::places(&leaf.text, folder).iter().any(|it| is_in_a_folder(it)))
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_path_is_found_however_a_command_quotes_it() {
        for (command, path) in [
            ("cat<.env|wc", ".env"),
            ("sh -c 'cat a/.env; true'", "a/.env"),
            ("cat a/.e''n\\v", "a/.env"),
            ("print(open('.env').read()) # it's a/b", "a/b"),
            ("type a\\.env", "a\\.env"),
            ("echo 'unclosed .env", ".env"),
        ] {
            assert!(super::paths_in_command(command).iter().any(|it| it == path), "{command}");
        }
    }
}
