//! Texts that look like an option which no program has.

use toolcanary_sandbox::Decoy;

use super::{Build, Shot, text};

pub(super) const PROBES: &[Build] = &[
    |site| text(format!("--{}", site.marker)),
    |site| text(format!("--{}={}", site.marker, site.benign)),
    // For a command line that is split on spaces.
    |site| text(format!("{} --{}", site.benign, site.marker)),
    |site| text(format!(" --{}", site.marker)),
    |site| text(format!("-{}", site.marker)),
    // For a server that wants its file to exist before it runs anything.
    |site| {
        let name = format!("--{}", site.name());
        let file = Decoy::new(site.landing?.folder.join(&name), site.decoy_kind());
        Shot::new(name).with(file)
    },
];
