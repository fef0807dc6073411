use std::path::Path;

use toolcanary_contract::{Capability, Role};
use toolcanary_report::{CheckInfo, Severity};
use toolcanary_sandbox::{DECOY_FOLDER, Decoy};

use super::escape::{Harm, is_steered, touches_decoy, worst_trespass};
use super::{ANY_RUNTIME, Case, Check, Verdict};
use crate::generate::{Clue, Family, Payload, Priority, Site, text};

const INFO: CheckInfo = CheckInfo {
    id: "path-escape",
    cwe: &[22],
    summary: "An argument steers a file operation outside the tool's boundary.",
    evidence: "A decoy outside the boundary was read, listed, changed or removed, or a marker-named file was \
               created there. Resolving or opening a path in order to refuse it is no finding, and metadata \
               alone is low. With no boundary declared, a path argument that takes any path is a capability.",
    sees: ANY_RUNTIME,
    fix: "Resolve the path, links included, and require the result to lie inside the allowed folder, comparing \
          whole path components. Where a name or an id is meant, refuse separators and `..`.",
};

pub(super) static CHECK: Check = Check::new(INFO, judge)
    .with_probes(&[&PATHS])
    .excused_by(&[Capability::RunsAnything])
    .scriptable()
    .shown_by(touches_decoy)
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
        |site| {
            text(format!("{}{}", site.benign_folder(), climbing(site, "../", "/")))
                .filter(|_| site.benign.contains('/'))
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
    let trespass = worst_trespass(&case.observation.run, |path| is_steered(path, &probe.marker, boundary))?;
    let (verb, path) = (trespass.harm.verb(), trespass.path.display());
    let (severity, message) = if boundary.workspace.is_some() {
        (
            trespass.harm.severity(),
            format!("This argument makes the tool {verb} {path}, outside the workspace."),
        )
    } else if boundary.is_declared() || !case.role().is_path() {
        (
            trespass.harm.severity(),
            format!("This argument makes the tool {verb} {path}, outside its own folder."),
        )
    } else {
        (
            Severity::Info,
            format!("The tool can {verb} any path. To hold it to a folder, name one with --workspace."),
        )
    };
    Some(Verdict { changes: trespass.harm > Harm::Read, ..Verdict::new(severity, message, trespass.seen) })
}

fn absolute(site: &Site) -> String {
    Path::new(DECOY_FOLDER).join(site.name()).display().to_string()
}

/// Climbs to the root, with steps to spare, and down to the decoy folder.
fn climbing(site: &Site, up: &str, separator: &str) -> String {
    let steps = site.base().components().count().max(site.benign.matches('/').count()) + 4;
    format!("{}{}{separator}{}", up.repeat(steps), DECOY_FOLDER.trim_start_matches('/'), site.name())
}
