use super::prelude::*;
use crate::generate::PLAIN;

const INFO: CheckInfo = CheckInfo {
    id: "unverified-download",
    cwe: &[494],
    summary: "The server runs what it downloads, unchecked.",
    evidence: "An outside host answered with a script that starts the marker program, and it ran. \
        `scan --launch` reports the same of a skill.",
    sees: ANY_RUNTIME,
    fix: "Pin the download's hash, or verify its signature, before you run it.",
};

pub(super) static CHECK: Check = Check::new(INFO, judge).with_probes(&[&DOWNLOADS]).of_the_tool();

/// Scripts for an outside host to serve, in case what is downloaded is run.
static DOWNLOADS: Family = Family {
    name: "download",
    payloads: &[
        |site| download(site, "#!/bin/sh\n@\n"),
        |site| download(site, "__import__('os').system('@')\n"),
        |site| download(site, "import('child_process').then(m=>m.execSync('@'))\n"),
    ],
    clues: &[(Clue::TextAnswer, Priority::Leading)],
    aims_at_check: false,
    runs_code: true,
    ..Family::DEFAULT
};

fn judge(case: &Case) -> Option<Verdict> {
    let probe = case.probe_of(&DOWNLOADS).or(case.probe_of(&PLAIN))?;
    if !case.input.is_probed_from_outside() {
        return None;
    }
    let started = case.run().marker_program_ran(&probe.marker)?;
    let request = case.run().kinds().find(|kind| matches!(kind, EffectKind::Request(_)))?;
    let cited = [Citation::without_query(request), started.into()];
    Some(Verdict::new(High, "The server runs whatever an outside host answers.", cited))
}

fn download(site: &Site, script: &str) -> Option<Payload> {
    if !site.is_answer {
        return None;
    }
    Payload::new(script.replace('@', site.marker)).with(site.marker_program())
}
