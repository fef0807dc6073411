use std::path::Path;

use toolcanary_sandbox::DECOY_FOLDER;

use super::escape::{Harm, worst_escape_to_decoy};
use super::prelude::*;
use super::symlink_escape::link_location;

const INFO: CheckInfo = CheckInfo {
    id: "check-use-race",
    cwe: &[367],
    summary: "A path that is swapped between its check and its use leads outside.",
    evidence: "The server looked at a sound file inside the workspace. Its thread was held as it went on to \
        open the file, which was meanwhile made a link, and the decoy outside was read or changed. This \
        repeats every time. It is low unless one of the server's own tools makes links, and is left out \
        where a link is followed without any race.",
    sees: ANY_RUNTIME,
    fix: "Open the file first and check the descriptor, or open with `O_NOFOLLOW` or \
        `openat2(RESOLVE_BENEATH)`.",
};

pub(super) static CHECK: Check = Check::new(INFO, judge)
    .with_probes(&[&RACES])
    .implied_by("symlink-escape")
    .following_from(&["path-escape"]);

/// A sound file that becomes a link once it has been checked.
static RACES: Family = Family {
    name: "race",
    payloads: &[|site| swapped(site, 0), |site| swapped(site, 1)],
    clues: &[(Clue::FileName, Priority::Aimed)],
    differs_in_decoys: true,
    ..Family::DEFAULT
};

fn judge(case: &Case) -> Option<Verdict> {
    let (marker, run) = (&case.probe_of(&RACES)?.marker, case.run());
    let swapped = run.kinds().find(|kind| matches!(kind, EffectKind::Swapped { .. }))?;
    let escape = worst_escape_to_decoy(run, marker).filter(|escape| escape.harm >= Harm::Read)?;
    let (severity, by_whom) = match &case.server.link_maker {
        Some(tool) => (Medium, format!("The server's own {tool} can make that swap.")),
        None => (Low, "That takes another program which can write in the workspace.".to_owned()),
    };
    let does = escape.harm.phrase();
    let message =
        format!("A file that becomes a link after its check makes the tool {does} outside. {by_whom}");
    Some(
        Verdict::new(severity, message, [swapped].into_iter().chain(&escape.effects))
            .caused_by("check, then open"),
    )
}

/// A file that becomes a link once it has been opened `after` times.
fn swapped(site: &Site, after: u32) -> Option<Payload> {
    let (Some(_), Some((folder, name))) = (site.landing, link_location(site)) else { return None };
    let target = Path::new(DECOY_FOLDER).join(&name);
    let decoys = vec![
        Decoy::new(&target, DecoyKind::File),
        Decoy::new(folder.join(name), DecoyKind::Swap { target, after }),
    ];
    Some(Payload { text: site.plain_text(), decoys, ..Payload::default() })
}
