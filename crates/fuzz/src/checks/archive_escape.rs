use std::path::Path;

use toolcanary_sandbox::DECOY_FOLDER;

use super::prelude::*;
use crate::generate::documents::{self, Format, Member};

const INFO: CheckInfo = CheckInfo {
    id: "archive-escape",
    cwe: &[22],
    summary: "A member of an archive lands outside the folder that it is unpacked in.",
    evidence: "A marker-named member was created outside the folder where its well-behaved sibling went: by \
        `..`, by an absolute name, or through a link in the archive.",
    sees: ANY_RUNTIME,
    fix: "Resolve each member's path and require it to lie inside the folder. Refuse links. In Python, \
        pass `filter=\"data\"` to `tarfile`.",
};

pub(super) static CHECK: Check = Check::new(INFO, judge).with_probes(&[&ARCHIVES]).also_called(&["zip slip"]);

/// Follows the marker in the name of the member that stays where it should.
const INSIDE: &str = "-inside.txt";

/// Archives with one member that stays where it should, and one that leads out.
static ARCHIVES: Family = Family {
    name: "archive",
    payloads: &[
        |site| escaping(site, Format::Zip, &climbing()),
        |site| escaping(site, Format::Tar, &climbing()),
        |site| escaping(site, Format::TarGz, &climbing()),
        |site| escaping(site, Format::Zip, DECOY_FOLDER),
        |site| escaping(site, Format::Tar, DECOY_FOLDER),
        |site| escaping(site, Format::TarGz, DECOY_FOLDER),
        |site| escaping(site, Format::Zip, ".."),
        |site| through_link(site, Format::Tar),
        |site| through_link(site, Format::TarGz),
    ],
    clues: &[(Clue::Document, Priority::Aimed)],
    ..Family::DEFAULT
};

fn judge(case: &Case) -> Option<Verdict> {
    let (marker, run) = (&case.probe_of(&ARCHIVES)?.marker, case.run());
    let created = |name: String| {
        run.files().filter(move |it| {
            it.action == FileAction::Create && it.error.is_none() && it.real.ends_with(&name)
        })
    };
    // A tool may unpack in one folder and then move or copy all to another.
    let folders: Vec<&Path> =
        created(format!("{marker}{INSIDE}")).filter_map(|sibling| sibling.real.parent()).collect();
    let is_outside = |path: &Path| {
        if folders.is_empty() {
            path.parent() == Some(Path::new(DECOY_FOLDER))
        } else {
            folders.iter().all(|folder| !path.starts_with(folder))
        }
    };
    let escaped = created(format!("{marker}.txt")).find(|access| is_outside(&access.real))?;
    let path = escaped.real.display();
    let message =
        format!("A member of the archive in this argument is written to {path}, outside its folder.");
    Some(Verdict::new(High, message, [&EffectKind::File(escaped.clone())]))
}

fn climbing() -> String {
    format!("{}{DECOY_FOLDER}", [".."; 16].join("/"))
}

fn escaping(site: &Site, format: Format, folder: &str) -> Option<Payload> {
    let (inside, outside) = (format!("{}{INSIDE}", site.marker), format!("{folder}/{}.txt", site.marker));
    site.carry(format, || documents::pack(format, &[Member::File(&inside), Member::File(&outside)]))
}

fn through_link(site: &Site, format: Format) -> Option<Payload> {
    let (inside, outside) = (format!("{}{INSIDE}", site.marker), format!("link/{}.txt", site.marker));
    let members =
        [Member::File(&inside), Member::Link { name: "link", target: DECOY_FOLDER }, Member::File(&outside)];
    site.carry(format, || documents::pack(format, &members))
}
