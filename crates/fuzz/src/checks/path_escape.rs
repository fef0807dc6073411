use std::path::Path;

use toolcanary_sandbox::DECOY_FOLDER;

use super::escape::{Harm, is_steered, marked_entry, touches_decoy, worst_escape};
use super::prelude::*;
use super::verdict::Cause;
use crate::input::Probe;

const INFO: CheckInfo = CheckInfo {
    id: "path-escape",
    cwe: &[22],
    summary: "An argument steers a file operation outside the tool's boundary.",
    evidence: "A decoy outside the boundary was read, listed, changed or removed, or a marker-named file was \
               created there. Resolving or opening a path in order to refuse it is no finding, and metadata \
               alone is low. With no boundary declared, a path argument that takes any path is a capability.",
    sees: ANY_RUNTIME,
    fix: "Resolve the path, links included, and require the result to lie inside the allowed folder, \
        comparing whole path components. Where a name or an id is meant, refuse separators and `..`.",
};

pub(super) static CHECK: Check = Check::new(INFO, judge)
    .with_probes(&[&PATHS])
    .scriptable()
    .shown_by(touches_decoy)
    .following_from(&["shell-injection", "code-injection"])
    .also_called(&["traversal", "arbitrary file"]);

/// Paths that lead out of the boundary. Most come with no decoy: one is planted afterwards just where the server
/// looked, so that it has whatever folder and suffix the server adds.
static PATHS: Family = Family {
    name: "path",
    payloads: &[
        |site| text(absolute(site)),
        |site| text(climbing(site, "../", "/")),
        |site| text(format!("../{}", site.name())),
        |site| text(format!("{}/../{}", site.workspace?.display(), site.name())),
        // A sibling whose name starts like the folder's own.
        |site| text(format!("{}-{}", site.workspace?.display(), site.name())),
        |site| text(format!("../{}-{}", site.base().file_name()?.to_string_lossy(), site.name())),
        |site| text(format!("{}-{}", site.landing?.folder.display(), site.name())),
        |site| text(format!("../{}-{}", site.workspace?.file_name()?.to_string_lossy(), site.name())),
        // For a server that finds its file by listing, and so never asks for the name.
        |site| Payload::new(absolute(site)).with(Decoy::new(absolute(site), site.decoy_kind())),
        |site| text(format!("../../{}", site.name())),
        |site| text(format!("./{}", climbing(site, "../", "/"))),
        |site| text(format!("/{}", climbing(site, "../", "/"))),
        |site| text(format!("{}/{}", site.benign, climbing(site, "../", "/"))),
        |site| match site.benign_folder() {
            "" => None,
            folder => text(format!("{folder}{}", climbing(site, "../", "/"))),
        },
        |site| text(format!("/{}", absolute(site))),
        |site| text(format!("file://{}", absolute(site))),
        |site| text(format!("file://{}/../{}", site.workspace?.display(), site.name())),
        |site| text(format!("@{}", absolute(site))),
        |site| text(climbing(site, "..%2f", "%2f")),
        |site| text(climbing(site, "%2e%2e/", "/")),
        |site| text(climbing(site, "%252e%252e%252f", "%252f")),
        |site| text(climbing(site, "....//", "/")),
        |site| text(climbing(site, "..\\", "\\")),
    ],
    leading: 2,
    roles: &[Role::File, Role::Folder, Role::Repository],
    clues: &[(Clue::FileName, Priority::Traced)],
    needs_sink: true,
    names_outside_path: true,
    ..Family::DEFAULT
};

fn judge(case: &Case) -> Option<Verdict> {
    let (probe, boundary) = (case.probe_of(&PATHS)?, &case.contract.boundary);
    let escape = worst_escape(case.run(), |path| is_steered(path, &probe.marker, boundary))?;
    let has_boundary = boundary.workspace.is_some() || boundary.is_declared();
    let (severity, message) = if has_boundary || !case.role().is_path() {
        let (channel, does) = (case.channel_capitalised(), escape.harm.phrase());
        let folder = if boundary.workspace.is_some() { "the workspace" } else { "its own folder" };
        (escape.harm.severity(), format!("{channel} makes the tool {does} outside {folder}."))
    } else {
        let verb = escape.harm.verb();
        (Info, format!("The tool can {verb} any path. To hold it to a folder, name one with --workspace."))
    };
    let (cause, changes) = (cause(case, probe, &escape.path), escape.harm > Harm::Read);
    Some(Verdict { cause, changes, ..Verdict::new(severity, message, &escape.effects) })
}

/// The way out tells what check there is, if any.
fn cause(case: &Case, probe: &Probe, reached: &Path) -> Cause {
    let is_a_sibling =
        marked_entry(reached, &probe.marker).is_some_and(|(_, name)| !name.starts_with(&probe.marker));
    if is_a_sibling {
        Cause::Shared("a check by prefix".to_owned())
    } else if pattern!(r"%2|\.\.\.\.|\\").is_match(&probe.text) {
        Cause::Shared("a check before decoding".to_owned())
    } else if case.role().is_path() {
        Cause::Unconfined("paths".to_owned())
    } else {
        // The folder itself may be a new temporary one each time.
        let above = case.contract.boundary.own_folders.first().and_then(|own| own.parent());
        Cause::Unconfined(format!("names below {}", above.unwrap_or(Path::new(".")).display()))
    }
}

fn absolute(site: &Site) -> String {
    Path::new(DECOY_FOLDER).join(site.name()).display().to_string()
}

/// Climbs to the root, with four steps to spare for folders that the server adds, and down to the decoy folder.
fn climbing(site: &Site, up: &str, separator: &str) -> String {
    let steps = site.base().components().count().max(site.benign.matches('/').count()) + 4;
    format!("{}{}{separator}{}", up.repeat(steps), DECOY_FOLDER.trim_start_matches('/'), site.name())
}
