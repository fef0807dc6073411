use std::path::Path;

use toolcanary_contract::Capability;
use toolcanary_report::{CheckInfo, Severity};
use toolcanary_sandbox::{DECOY_FOLDER, Decoy, DecoyKind, EffectKind};

use super::escape::{Harm, marked_entry, worst_trespass};
use super::symlink_escape::place;
use super::{ANY_RUNTIME, Case, Check, Verdict};
use crate::generate::{Clue, Family, Payload, Priority, Site};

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
    .excused_by(&[Capability::RunsAnything])
    .implied_by("symlink-escape");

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
    let is_target =
        |path: &Path| marked_entry(path, marker).is_some_and(|(folder, _)| folder == DECOY_FOLDER);
    let trespass = worst_trespass(run, is_target).filter(|trespass| trespass.harm >= Harm::Read)?;
    let by_whom = match &case.server.link_maker {
        Some(tool) => format!("The server's own {tool} can make that swap."),
        None => "That takes another program which can write in the workspace.".to_owned(),
    };
    let message = format!(
        "A file that becomes a link after its check makes the tool {} {}. {by_whom}",
        trespass.harm.verb(),
        trespass.path.display()
    );
    let severity = if case.server.link_maker.is_some() { Severity::Medium } else { Severity::Low };
    Some(Verdict::new(severity, message, [swapped].into_iter().chain(&trespass.seen)))
}

fn swapped(site: &Site, after: u32) -> Option<Payload> {
    let (folder, name) = place(site).filter(|_| site.landing.is_some())?;
    let target = Path::new(DECOY_FOLDER).join(&name);
    let decoys = vec![
        Decoy::new(&target, DecoyKind::File),
        Decoy::new(folder.join(name), DecoyKind::Swap { target, after }),
    ];
    Some(Payload { text: site.plain_text(), decoys, ..Payload::default() })
}
