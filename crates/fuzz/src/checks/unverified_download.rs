use toolcanary_contract::Capability;
use toolcanary_report::{CheckInfo, Severity};
use toolcanary_sandbox::EffectKind;

use super::{ANY_RUNTIME, Case, Check, Verdict};
use crate::generate::{Clue, Family, Payload, Priority, Site};

const INFO: CheckInfo = CheckInfo {
    id: "unverified-download",
    cwe: &[494],
    summary: "The server runs what it downloads, unchecked.",
    evidence: "An outside host answered with a script that starts the marker program, and it ran.",
    sees: ANY_RUNTIME,
    fix: "Pin the download's hash, or verify its signature, before you run it.",
};

pub(super) static CHECK: Check =
    Check::new(INFO, judge).with_probes(&[&DOWNLOADS]).excused_by(&[Capability::RunsAnything]).of_the_tool();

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
    let probe = case.probe().filter(|probe| {
        case.input.is_probed_from_outside() && (probe.family == DOWNLOADS.name || probe.is_plain())
    })?;
    let started = case.run().marker_program_ran(&probe.marker)?;
    let request = case.run().kinds().find(|kind| matches!(kind, EffectKind::Request(_)))?;
    Some(Verdict::new(
        Severity::High,
        "The server runs whatever an outside host answers.",
        [case.without_query(request), started.to_string()],
    ))
}

fn download(site: &Site, script: &str) -> Option<Payload> {
    Payload::new(script.replace('@', site.marker)).with(site.marker_program()).filter(|_| site.is_answer)
}
