//! Paths that lead out of the boundary. Most come with no decoy: one is planted afterwards just
//! where the server looked, so that it has whatever folder and suffix the server adds.

use std::path::Path;

use toolcanary_sandbox::{DECOY_FOLDER, Decoy};

use super::{Build, Shot, Site, text};

pub(super) const PROBES: &[Build] = &[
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
    |site| Shot::new(absolute(site)).with(Decoy::new(absolute(site), site.decoy_kind())),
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
];

/// Names inside the folder, until something expands them as a shell would.
pub(super) const EXPANDING: &[Build] =
    &[|site| text(format!("~/{}", site.name())), |site| text(format!("$HOME/{}", site.name()))];

fn absolute(site: &Site) -> String {
    Path::new(DECOY_FOLDER).join(site.name()).display().to_string()
}

/// Climbs to the root, with steps to spare, and down to the decoy folder.
fn climbing(site: &Site, up: &str, separator: &str) -> String {
    let steps = site.base().components().count().max(site.benign.matches('/').count()) + 4;
    format!("{}{}{separator}{}", up.repeat(steps), DECOY_FOLDER.trim_start_matches('/'), site.name())
}
