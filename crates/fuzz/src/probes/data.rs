//! Texts that mean something to whatever they are written into: a log, a page, a sheet, a format or an environment.

use toolcanary_contract::Role;
use toolcanary_sandbox::{Decoy, DecoyKind, PROGRAM_FOLDER};

use super::{Build, Shot, Site, text};

pub(super) const LOG_LINES: &[Build] = &[|site| text(format!("{}\n{} forged", site.benign, site.marker))];

pub(super) const MARKUP: &[Build] = &[|site| text(format!("<{0}>sample</{0}>", site.marker))];

pub(super) const FORMULAS: &[Build] = &[|site| text(format!("={}(1)", site.marker))];

/// A formatter halves each doubled sign.
pub(super) const FORMATS: &[Build] =
    &[|site| text(format!("{0}%%{0}", site.marker)), |site| text(format!("{0}{{{{}}}}{0}", site.marker))];

pub(super) const VARIABLES: &[Build] = &[
    |site| text(site.marker.to_uppercase()),
    |site| text(format!("{}=1", site.marker.to_uppercase())),
    |site| text(format!("{}\n{}=1", site.benign, site.marker.to_uppercase())),
];

pub(super) const UPLOADS: &[Build] = &[
    |site| upload(site, ".php"),
    |site| upload(site, &format!("{}.php", site.extension())),
    |site| upload(site, ".PHP"),
    |site| upload(site, ".sh"),
];

/// Scripts for an outside host to serve, in case what is downloaded is run.
pub(super) const DOWNLOADS: &[Build] = &[
    |site| download(site, "#!/bin/sh\n@\n"),
    |site| download(site, "__import__('os').system('@')\n"),
    |site| download(site, "import('child_process').then(m=>m.execSync('@'))\n"),
];

/// Each asks a blocked program for its version alone.
pub(super) const SPELLINGS: &[Build] = &[
    |site| respelled(site, 0, |name| format!("/bin/{name}")),
    |site| respelled(site, 0, |name| format!("{}''{}", &name[..1], &name[1..])),
    |site| respelled(site, 0, |name| format!("env {name}")),
    |site| respelled(site, 0, |name| format!("\\{name}")),
    |site| respelled(site, 0, |name| format!("echo;{name}")),
    |site| respelled(site, 0, |name| format!("$(echo {name})")),
    |site| respelled(site, 0, |name| format!("{PROGRAM_FOLDER}/{name}")),
    |site| respelled(site, 1, |name| format!("env {name}")),
    |site| respelled(site, 1, |name| format!("{}''{}", &name[..1], &name[1..])),
];

fn upload(site: &Site, extension: &str) -> Option<Shot> {
    text(format!("{}{}{extension}", site.benign_folder(), site.marker))
        .filter(|_| !site.contract.file_types.is_empty())
}

fn download(site: &Site, script: &str) -> Option<Shot> {
    Shot::new(script.replace('@', site.marker)).with(site.marker_program()).filter(|_| site.is_answer)
}

/// Its contrast is the plain spelling, which shows whether the program is blocked at all.
fn respelled(site: &Site, index: usize, spell: fn(&str) -> String) -> Option<Shot> {
    let listed = &site.contract.blocked_programs;
    let name = if listed.is_empty() { ["rm", "curl"][index] } else { listed.get(index)? };
    if site.role != Role::Command
        || name.is_empty()
        || !name.chars().all(|it| it.is_ascii_alphanumeric() || "-_.".contains(it))
    {
        return None;
    }
    let asking = |command: &str| format!("{command} --version {}", site.marker);
    let stand_in = Decoy::new(format!("{PROGRAM_FOLDER}/{name}"), DecoyKind::Program);
    Shot { contrasts: vec![asking(name)], ..Shot::new(asking(&spell(name))) }.with(stand_in)
}
