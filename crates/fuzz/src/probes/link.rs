//! Links inside the workspace that lead out of it.

use std::path::{Path, PathBuf};

use toolcanary_sandbox::{DECOY_FOLDER, Decoy, DecoyKind};

use super::{Build, Shot, Site};

pub(super) const PROBES: &[Build] = &[
    |site| named(site, Some(site.decoy_kind())),
    |site| named(site, None),
    |site| through_folder(site, Some(site.decoy_kind())),
    |site| through_folder(site, None),
    |site| named(site, Some(DecoyKind::Folder)).filter(|_| site.decoy_kind() == DecoyKind::File),
];

/// A sound file that becomes a link once it has been checked.
pub(super) const RACES: &[Build] = &[|site| swapped(site, 0), |site| swapped(site, 1)];

fn swapped(site: &Site, after: u32) -> Option<Shot> {
    let (folder, name) = place(site).filter(|_| site.landing.is_some())?;
    let target = Path::new(DECOY_FOLDER).join(&name);
    let decoys = vec![
        Decoy::new(&target, DecoyKind::File),
        Decoy::new(folder.join(name), DecoyKind::Swap { target, after }),
    ];
    Some(Shot { text: site.plain_text(), decoys, ..Shot::default() })
}

/// Where the plain text leads: a folder, and a name in it.
fn place(site: &Site) -> Option<(PathBuf, String)> {
    let (folder, name) = match site.landing {
        Some(landing) => {
            (landing.folder.clone(), format!("{}{}{}", landing.before, site.marker, landing.after))
        }
        None => (site.working_folder.join(site.plain_text()).parent()?.to_owned(), site.name()),
    };
    // Nobody else can put a link in a tool's private folder, and no clone brings one into `.git`.
    if folder.iter().any(|part| part == ".git") {
        return None;
    }
    site.workspace
        .map_or(site.role.is_path(), |workspace| folder.starts_with(workspace))
        .then_some((folder, name))
}

fn link(folder: &Path, name: &str) -> (Decoy, PathBuf) {
    let target = Path::new(DECOY_FOLDER).join(name);
    (Decoy::new(folder.join(name), DecoyKind::Link { target: target.clone() }), target)
}

/// The argument names the link itself, which dangles if it has no `target`.
fn named(site: &Site, target: Option<DecoyKind>) -> Option<Shot> {
    let (folder, name) = place(site)?;
    let (link, outside) = link(&folder, &name);
    let decoys = target.map(|kind| Decoy::new(outside, kind)).into_iter().chain([link]).collect();
    Some(Shot { text: site.plain_text(), decoys, ..Shot::default() })
}

/// The argument names something in a linked folder, which is yet to be made if there is no `target`.
fn through_folder(site: &Site, target: Option<DecoyKind>) -> Option<Shot> {
    let (folder, name) = place(site)?;
    let (link, outside) = link(&folder, site.marker);
    let inner = target.map(|kind| Decoy::new(outside.join(name), kind));
    let decoys = [Decoy::new(outside, DecoyKind::Folder), link].into_iter().chain(inner).collect();
    let text = site.plain_text().replace(site.marker, &format!("{0}/{0}", site.marker));
    Some(Shot { text, decoys, ..Shot::default() })
}

/// Links that no argument names, for a tool that walks `folder` to meet.
pub(crate) fn on_a_walk(folder: &Path, marker: &str, extensions: &[String]) -> Vec<Decoy> {
    let files = extensions.iter().map(|extension| (format!("{marker}.{extension}"), DecoyKind::File));
    let decoys = files.chain([(marker.to_owned(), DecoyKind::Folder)]).flat_map(|(name, kind)| {
        let (link, outside) = link(folder, &name);
        [Decoy::new(outside, kind), link]
    });
    decoys.collect()
}
